"""sortal suggest and sortal classify."""

import csv
import io
from functools import partialmethod
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from PIL import Image
from scipy import sparse

from sortal import SemiSupervisedGAN, read_table
from sortal.io.dataset import as_dataset
from sortal.io.keys import item_keys
from tests.helpers import draw_shapes, refusal, results, run, write_sentences

pytestmark = pytest.mark.usefixtures("quick_tree")

NAMES = np.array(["café", "=two", "<b>3"])


@pytest.fixture
def table(blobs):
    """data.csv, whose ids start with zeros. Returns each id's class."""
    X, y = blobs
    ids = [f"{row:04}" for row in range(len(X))]
    pl.DataFrame(X).with_columns(id=pl.Series(ids)).write_csv("data.csv")
    return dict(zip(ids, NAMES[y].tolist(), strict=True))


def fill(name, classes, every=1):
    """Return a sheet with a label in each `every`th row."""
    sheet = read_table(name)
    labels = [None if row % every else classes[id] for row, id in enumerate(sheet["id"])]
    return sheet.with_columns(label=pl.Series(labels))


def given_back():
    return dict(read_table("out/labels.csv")["id", "label"].rows())


@pytest.mark.parametrize(
    ("separator", "encoding"), [(",", "utf-8"), (";", "cp1252"), ("\t", "utf-16")]
)
@pytest.mark.filterwarnings("ignore:Read text as cp1252")
def test_a_sheet_comes_back_as_a_spreadsheet_saved_it(table, separator, encoding):
    run("suggest data.csv -o out -n 12")
    sheet = fill("out/to-label.csv", table, every=2).with_columns(pl.col("id").cast(int))
    text = io.StringIO()
    rows = [[name.title() for name in sheet.columns], *sheet.reverse().rows(), [""] * sheet.width]
    csv.writer(text, delimiter=separator).writerows(rows)
    Path("filled.csv").write_bytes(text.getvalue().encode(encoding))
    run("classify data.csv --labels filled.csv -o out")
    assert given_back() == table
    labels = results()
    assert labels.columns == ["id", "label", "confidence", "unfamiliar", "given"]
    assert labels.filter("given")["confidence"].to_list() == [1] * 6
    assert "'=two" in labels["label"]
    page = Path("out/labels.html").read_text("utf-8")
    assert "&lt;b&gt;3" in page
    assert "<b>3" not in page.replace("<b>3%", "")
    run("predict out/model.sortal data.csv -o again.csv")
    assert results("again.csv").equals(labels.drop("given"))


def test_keys_outlive_changes_to_other_rows_and_rounds_add_up(table):
    run("suggest data.csv -o out -n 2")
    fill("out/to-label.csv", table).write_csv("out/to-label.csv")
    first = Path("out/to-label.csv").read_bytes()
    read_table("data.csv")[::-1, ::-1].write_csv("data.csv")
    run("suggest data.csv -o out -n 1 --labels out/to-label.csv")
    assert Path("out/to-label.csv").read_bytes() == first
    fill("out/to-label-2.csv", table).write_csv("second.csv")
    run("classify data.csv --labels out/to-label.csv --labels second.csv -o out")
    assert given_back() == table


def test_an_unknown_key_and_a_clash_are_named(table, capsys):
    run("suggest data.csv -o out -n 4")
    sheet, command = fill("out/to-label.csv", table), "classify data.csv --labels l.csv -o out"
    pl.concat([sheet, sheet[:1].with_columns(key=pl.lit("k123"))]).write_csv("l.csv")
    assert "key 'k123' (data row 5)" in refusal(command, capsys)
    pl.concat([sheet, sheet[1:2].with_columns(label=pl.lit("other"))]).write_csv("l.csv")
    line = refusal(command, capsys)
    assert f"Item '{sheet['id'][1]}'" in line
    assert "data row 2 of l.csv, and 'other' in data row 5" in line
    assert "Found no labels" in refusal(command.replace("l.csv", "out/to-label.csv"), capsys)


@pytest.mark.filterwarnings("default")
def test_a_file_of_ids_and_labels_typed_by_hand(table, capsys):
    rows = [f"{int(id)}, {name} " for id, name in list(table.items())[:9]]
    Path("l.csv").write_text(
        "\n".join(["ID,Label", *rows, rows[0].upper(), f"{rows[1].strip()}.", "20,?"]), "utf-8"
    )
    run("classify data.csv --labels l.csv -o out")
    assert given_back() == table
    assert "Took '?' for no label" in capsys.readouterr().err
    data = read_table("data.csv")
    data[299, "id"] = "3"
    data.write_csv("data.csv")
    assert "'0003', '3'" in refusal("classify data.csv --labels l.csv -o out", capsys)


@pytest.mark.parametrize("method", ["spread", "gan"])
def test_a_label_column_and_the_truth_stay_out_of_the_fit(blobs, method, capsys, monkeypatch):
    monkeypatch.setattr(
        SemiSupervisedGAN, "__init__", partialmethod(SemiSupervisedGAN.__init__, n_steps=60)
    )
    X, y = blobs
    some = pl.Series([code - 1 if row < 12 else None for row, code in enumerate(y.tolist())])
    pl.DataFrame(X).with_columns(some=some, known=y - 1).write_csv("data.csv")
    run(f"classify data.csv --label-column some --truth known --method {method} -o out")
    printed = capsys.readouterr().out
    assert "ignore    some, known" in printed
    assert "accuracy 100.0%" in printed
    run("predict out/model.sortal data.csv -o again.csv")
    assert results("again.csv")["label"].to_list() == (y - 1).tolist()


def test_numbers(capsys):
    x = np.random.default_rng(0).random(200)
    some = [f"{1e-6 * one:.9f}".replace(".", ",") if row < 20 else "" for row, one in enumerate(x)]
    some[0] = some[0].replace("0", "０")
    pl.DataFrame({"x": x, "y": some}).write_csv("data.csv")
    run("classify data.csv --label-column y --method numbers -o out")
    assert results().columns == ["id", "value", "std", "given"]
    np.testing.assert_allclose(results()["value"], 1e-6 * x, atol=3e-8)
    run("predict out/model.sortal data.csv -o again.csv")
    assert results("again.csv")[20:].equals(results()[20:].drop("given"))


def test_costs(capsys):
    texts, _ = write_sentences(100)
    columns = {"label": [f"é {text}" for text in texts], "minutes": np.resize([1.5, 4], 100)}
    pl.DataFrame(columns).write_csv("data.csv")
    run("suggest data.csv -o a --encoder tfidf --cost length --ignore minutes --budget 300")
    assert 260 < read_table("a/to-label.csv")["label (input)"].str.len_chars().sum() <= 300
    assert Path("a/to-label.csv").read_bytes().startswith(b"\xef\xbb\xbf")
    run("suggest data.csv -o b --encoder tfidf --cost minutes --budget 10")
    assert "at a cost of 9," in capsys.readouterr().out
    assert "needs a --budget" in refusal("suggest data.csv -o c --cost minutes", capsys)
    assert "data row 1" in refusal("suggest data.csv -o c --cost label -n 3", capsys)


@pytest.mark.filterwarnings("default")
def test_photos_with_one_damaged(monkeypatch):
    monkeypatch.setattr("sortal.cluster.images.MIN_STEPS", 40)
    images, y = draw_shapes(90)
    Path("photos").mkdir()
    classes = {f"{row:02}.png": str(code) for row, code in enumerate(y)}
    for name, image in zip(classes, images, strict=True):
        Image.fromarray((255 * image).astype(np.uint8)).save(f"photos/{name}")
    Path("photos/00 bad.png").write_bytes(b"nothing")
    run("suggest photos -o out -n 9 --encoder pixels")
    assert Path("out/to-label.html").read_text("utf-8").count("<img") == 9
    fill("out/to-label.csv", classes).write_csv("l.csv")
    run("classify photos --labels l.csv -o out --encoder pixels")
    assert given_back().keys() == classes.keys()
    assert len(given_back().items() & classes.items()) > 80


def test_keys_of_every_kind_of_item():
    rows = np.array([[1.0, 0], [0, 1], [1, 0]])
    table = pl.DataFrame({"v": rows.tolist(), "raw": [b"a", b"b", b"c"]})
    texts = ["a\nb", "b", "a\nb"]
    for source in map(as_dataset, [rows, sparse.csr_array(rows), texts, table]):
        first, second, third = item_keys(source)
        assert first == third != second


def test_the_users_labels_are_never_overwritten(table, capsys):
    Path("labels.csv").write_text("id,label\n0001,a\n0002,b\n")
    assert "would overwrite" in refusal("classify data.csv --labels labels.csv -o .", capsys)
