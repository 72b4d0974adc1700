"""Table files as people save them."""

import datetime
import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import xlsxwriter

from sortal import Clusterer, read_table
from sortal.io import frames, text
from sortal.io.tables import to_csv
from tests.helpers import refusal, results, run

pytestmark = pytest.mark.filterwarnings("ignore:Skipped the", "ignore:Read t")

HEADING = ["sample", "größe", "mass", "town", "seen"]


@pytest.fixture(scope="module")
def rows():
    rng = np.random.default_rng(0)
    return [
        [
            f"{row:04}",
            round(rng.normal(10 + 8 * (row % 3)), 2),
            round(rng.normal(900 + 600 * (row % 3), 40), 1),
            ["Köln", "São Paulo", "Zürich, Altstadt"][row % 3],
            datetime.date(2024, 1, 1) + datetime.timedelta(row),
        ]
        for row in range(60)
    ]


def write(rows, separator=",", number=str, date=str, end="\n", before="", after="", code="utf-8"):
    def cell(value):
        form = {float: number, datetime.date: date}.get(type(value), str)
        return f'"{form(value)}"' if separator in form(value) else form(value)

    lines = [separator.join(map(cell, row)) for row in [HEADING, *rows]]
    Path("in.csv").write_bytes((before + end.join(lines) + end + after).encode(code))
    return "in.csv"


def understood(path):
    """The ids, the roles and the features that a fit would get from a file."""
    table = read_table(path)
    reading = Clusterer().read(table, fitting=True)
    return table["sample"].to_list(), reading.reader.summary(), reading.items.round(4).tolist()


def german(value):
    return f"{value:,}".translate(str.maketrans(",.", ".,"))


@pytest.mark.parametrize(
    "style",
    [
        {"separator": ";"},
        {"separator": "\t"},
        {"separator": "|"},
        {"separator": ";", "number": german, "date": "{:%d.%m.%Y}".format},
        {"number": german},
        {"number": "${:,}".format, "date": "{:%m/%d/%y}".format},
        {"date": "{:%d/%m/%Y} 00:00".format},
        {"date": "{:%b %d, %Y}".format},
        {"code": "utf-8-sig"},
        {"code": "cp1252"},
        {"code": "utf-16", "separator": "\t"},
        {"end": "\r\n"},
        {"end": "\r"},
        {"end": "\n\n"},
        {"end": ",,\n,,,,,,\n"},
        {"before": "Field season, 2024\n\n"},
        {"before": "Results,,,,\nExported,today,,,\n"},
        {"before": "sep=;\n", "separator": ";"},
        {"after": "Total,1080,90000,,\n"},
        {"after": "\nSource: the survey\n"},
    ],
)
def test_a_csv_file_reads_as_the_clean_one(rows, style):
    clean = understood(write(rows))
    assert understood(write(rows, **style)) == clean


def test_other_formats_read_as_the_csv_file(rows):
    clean = understood(write(rows))
    pl.DataFrame(rows, HEADING, orient="row").write_parquet("in[1].parquet")
    records = [json.dumps(dict(zip(HEADING, row, strict=True)), default=str) for row in rows]
    Path("in.jsonl").write_text("\ufeff" + "\r\n".join(records), "utf-8")
    with xlsxwriter.Workbook("in.xlsx", {"default_date_format": "dd/mm/yy"}) as book:
        book.add_worksheet("Notes").write_row(0, 0, ["About this file"])
        sheet = book.add_worksheet("Data")
        for line, row in enumerate([["Results"], [], HEADING, *rows]):
            sheet.write_row(line, 1, row)
    for name in ("in[1].parquet", "in.jsonl", "in.xlsx"):
        assert understood(name) == clean
    with pytest.raises(ValueError, match="no rows of data under"):
        read_table("in.xlsx", sheet="Notes")


def test_json_of_uneven_records():
    lines = ['{"a": 1, "b": {"c": NaN}, "tags": ["x", "y"]}', '{"a": "two", "b": {"c": 0.5}}']
    Path("in.jsonl").write_text("\n".join(lines))
    Path("in.json").write_text(f"[{', '.join(lines)}]")
    for name in ("in.jsonl", "in.json"):
        columns = read_table(name).to_dict(as_series=False)
        assert columns == {"a": ["1", "two"], "b.c": [None, 0.5], "tags": ["x, y", None]}


def test_awkward_texts_each_get_a_row():
    texts = ["", 'a 5" nail', "two\r\nlines", "word " * 100_000, "東京 Москва 😀", "", "a, b; c"]
    texts += [f"plain text number {number}" for number in range(20)]
    pl.DataFrame({"text": [text or None for text in texts]}).write_csv("in.csv")
    assert read_table("in.csv")["text"].to_list() == texts
    run("cluster in.csv -o out --encoder tfidf")
    assert len(results()) == len(texts)


def test_ids_come_back_verbatim(rows):
    run(f"cluster {write(rows)} -o out")
    assert results()["id"].to_list() == [row[0] for row in rows]
    run("predict out/model.sortal in.csv -o again.csv")
    assert results("again.csv").equals(results())


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("in.csv", 'a,b\n1,"open\n2,3\n', "line 2 has a quotation mark"),
        ("in.csv", "a,b\n1,2\n3,4,5\n6,7\n", "Data row 2, '3, 4, 5', has more cells"),
        ("in.csv", "x\n1,5\n2,5\n", "too short to be a heading"),
        ("in.csv", "a,*\n1,2\n", "reads as a pattern"),
        ("in.csv", "a,b\n", "no rows of data"),
        ("in.csv", "day,n\n01/02/2024,1\n03/04/2024,2\n", "day or the month comes first"),
        ("in.xlsx", "a,b\n1,2\n", "is not a .xlsx file"),
        ("in.parquet", "a,b\n1,2\n", "is not a .parquet file"),
        ("in.jsonl", '{"a": 1}\n{"a": ', "Line 2 is not JSON"),
        ("in.zip", "a,b\n1,2\n", "not a zip archive"),
    ],
)
def test_what_cannot_be_read_is_explained(name, content, message, capsys):
    Path(name).write_text(content)
    assert message in refusal(f"cluster {name} -o out", capsys)


def test_limits(capsys):
    with Path("huge.csv").open("wb") as file:
        file.truncate(text.MAX_BYTES + 1)
    assert "reads up to 2 GB" in refusal("cluster huge.csv -o out", capsys)
    Path("wide.csv").write_text("1," * frames.MAX_COLUMNS + "1\n")
    assert "100,001 columns" in refusal("cluster wide.csv -o out", capsys)


@pytest.mark.parametrize("dtype", [pl.String, pl.Categorical, pl.Enum(["=1+1", "-5", "@a"])])
def test_text_of_any_type_stays_text_in_a_spreadsheet(dtype):
    table = pl.DataFrame({"x": pl.Series(["=1+1", "-5", "@a"], dtype=dtype)})
    assert to_csv(table).decode().split() == ["x", "'=1+1", "-5", "'@a"]
