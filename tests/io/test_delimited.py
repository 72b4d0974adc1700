"""Quotes and row names in CSV and its kin."""

from pathlib import Path

import pandas as pd
import pytest

from sortal import Clusterer, read_table
from sortal.exceptions import DataWarning, InputError
from sortal.io.dataset import read_dataset


@pytest.mark.parametrize("separator", ["\t", "|"])
@pytest.mark.parametrize(
    "rows",
    [
        [("1", '"Hello'), ("2", "b"), ("3", 'bye"'), ("4", "d")],
        [('"Hello', "1"), ("b", "2"), ('bye"', "3"), ("d", "4")],
        [("1", '"Hello'), ('bye"', "2"), ("3", "c")],
        [('"Hello', 'bye"'), ("2", "b")],
        [("1", '"Hi" she said'), ("2", '"Bye"')],
        [("1,5", '"never closed'), ("2,5", "b"), ("3,5", "c"), ("4,5", "d")],
    ],
)
def test_quotes_in_a_file_that_was_never_quoted_are_text(rows, separator):
    Path("in.tsv").write_text("".join(f"{separator.join(row)}\n" for row in [("x", "y"), *rows]))
    assert read_table("in.tsv").rows() == rows


@pytest.mark.parametrize("end", ["\n", "\r\n"])
@pytest.mark.parametrize("text", ["two\nlines", "a\n\nb\nc", "a\ttab", '"Hi" she said', 'x"\n"y'])
@pytest.mark.parametrize("order", [["n", "text"], ["text", "n"], ["n", "text", "m"]])
def test_a_quoted_tsv_file_keeps_its_cells(text, order, end):
    table = pd.DataFrame({"n": list("123"), "text": ["plain", text, text], "m": list("456")})[order]
    table.to_csv("in.tsv", sep="\t", index=False, lineterminator=end)
    assert read_table("in.tsv").to_dict(as_series=False) == table.to_dict("list")


@pytest.mark.parametrize("name", ["in.txt", "in.csv", "in.tsv"])
@pytest.mark.parametrize("separator", [" ", ",", "\t", ";"])
def test_a_table_from_r(name, separator):
    rows = [
        '"mpg"~"note"',
        '"Mazda RX4"~21~"a, b"',
        '"Fiat 128"~32.4~"an \\"old\\" one"',
        '"Volvo"~NA~"c, d"',
    ]
    Path(name).write_text("\n".join(rows).replace("~", separator))
    assert read_dataset(name).items.to_dict(as_series=False) == {
        "": ["Mazda RX4", "Fiat 128", "Volvo"],
        "mpg": ["21", "32.4", "NA"],
        "note": ["a, b", 'an "old" one', "c, d"],
    }


@pytest.mark.parametrize(
    "text", ['"x"\n"1" 0.5\n"2" 0.7\n', '"x"\n"1",0.5\n"2",0.7\n', '"x"\n"1"\t0.5\n"2"\t0.7\n']
)
def test_one_column_from_r(text):
    Path("in.txt").write_text(text)
    assert read_table("in.txt").to_dict(as_series=False) == {"": ["1", "2"], "x": ["0.5", "0.7"]}


@pytest.mark.parametrize("separator", [" ", ",", "\t"])
def test_unquoted_row_names_are_ids(separator):
    rows = [f"{n} {n % 3}.5 {'oak' if n % 2 else 'elm'}" for n in range(1, 21)]
    Path("in.txt" if separator != "," else "in.csv").write_text(
        "\n".join(["size kind", *rows]).replace(" ", separator)
    )
    with pytest.warns(DataWarning, match="as row names"):
        reader = Clusterer().read(next(Path().glob("in.*")), fitting=True).reader
    assert reader.roles == {"": "id", "size": "number", "kind": "category"}


@pytest.mark.filterwarnings("ignore:Read the first column")
@pytest.mark.parametrize(
    "top", ['"2019","2020"\n"1",1,2', "2019,2020\nw,1,2", "a,b\nw,NA,NA", '"a","b"\n"w","x","y"']
)
def test_row_names_under_years_or_before_gaps(top):
    Path("in.csv").write_text(f"{top}\nx,1,2\ny,3,4\n")
    table = read_table("in.csv")
    assert (table.shape, table[""][-1]) == ((3, 3), "y")


def test_other_short_first_lines_give_no_row_names():
    Path("in.csv").write_text("a,b\n1,2,\n3,4,\n")
    assert read_table("in.csv").to_dict(as_series=False) == {"a": ["1", "3"], "b": ["2", "4"]}
    Path("in.csv").write_text("Field season, May\nname,a,b\nx,1,2\ny,3,4\n")
    with pytest.warns(DataWarning, match="Skipped the title"):
        assert read_table("in.csv").columns == ["name", "a", "b"]
    Path("in.csv").write_text("kind,price\noak,1,5\noak,2,5\n")
    with pytest.raises(InputError, match="too short to be a heading"):
        read_table("in.csv")


@pytest.mark.parametrize(
    "text", ['"Hello there"\n"Bye" she said\nOK', "To do\n1 buy milk\n2 call my old bank"]
)
def test_lines_of_prose_are_no_table(text):
    Path("in.txt").write_text(text)
    assert read_dataset("in.txt").kind == "texts"
