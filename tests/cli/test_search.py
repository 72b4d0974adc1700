"""sortal index, search and duplicates."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest
from PIL import Image

import sortal
from sortal.cli import main
from sortal.cluster import images
from sortal.search import hasher
from tests.helpers import draw_shapes, refusal, results, run, small_hasher, write_sentences

pytestmark = pytest.mark.usefixtures("quick_tree")

HOSTILE = "<script>alert(1)</script> rocket orbit"


@pytest.fixture(autouse=True)
def brief_training(monkeypatch):
    monkeypatch.setattr(hasher, "MIN_STEPS", 20)
    monkeypatch.setattr(images, "MIN_STEPS", 5)


@pytest.fixture
def texts():
    texts = [
        *(f"{text} {n}" for n, text in enumerate(write_sentences(40)[0])),
        HOSTILE,
        HOSTILE.replace("orbit", "orbti"),
    ]
    ids = [f"{row:04}" for row in range(len(texts) - 1)] + ["=1+1"]
    pl.DataFrame({"id": ids, "text": texts}).write_csv("texts.csv")
    run("index texts.csv -o index --encoder tfidf")
    return texts


def test_search_by_text_id_and_file(texts, capsys):
    assert main(["search", "index", "--query", texts[3], "-k", "2", "-o", "out"]) == 0
    found = results("out/results.csv")
    assert found.columns == ["query", "rank", "id", "distance"]
    assert (found.row(0), len(found)) == ((0, 1, "0003", 0.0), 2)
    assert f"0003  {texts[3]}" in capsys.readouterr().out

    run("search index --like 0003 -k 1 -o out")
    assert results("out/results.csv")["id"].to_list() == [found["id"][1]]
    Path("queries.txt").write_text("\n".join(texts[:7]))
    run("search index queries.txt -k 1 -o out")
    assert results("out/results.csv")["id"].to_list() == [f"000{row}" for row in range(7)]


def test_duplicates_within_and_across(texts):
    run("duplicates index -o out")
    assert results("out/duplicates.csv").rows() == [(0, "0040", True), (0, "'=1+1", False)]
    page = Path("out/duplicates.html").read_text()
    assert "&lt;script&gt;" in page
    assert "<script" not in page

    pl.DataFrame({"question": ["quite a new thing", f"{texts[5]}!"]}).write_csv("test.csv")
    run("duplicates index test.csv --text question -o out")
    assert sortal.read_table("out/duplicates.csv").rows() == [("1", "0005")]


def test_extending_by_id(texts, capsys):
    pl.DataFrame({"id": ["0001", "new"], "text": [texts[1], "plum comet"]}).write_csv("more.csv")
    run("index more.csv -o index")
    assert "Already in the index: 1 item.\nAdded 1 item" in capsys.readouterr().out
    pl.DataFrame({"id": ["new"], "text": ["violin tempo"]}).write_csv("more.csv")
    assert "--replace" in refusal("index more.csv -o index", capsys)
    run("index more.csv -o index --replace")
    index = sortal.load("index")
    assert (len(index), index.search(["violin tempo"], 1)[0].item()) == (len(texts) + 1, "new")
    run("index more.csv -o index --prefix more/")
    assert sortal.load("index").ids[-1] == "more/new"


def test_a_table_with_other_columns_is_asked_plain_texts(capsys):
    texts, topics = write_sentences(60)
    columns = {"text": texts, "topic": topics, "size": np.arange(60) % 7, "day": "2024-05-0"}
    table = pl.DataFrame(columns).with_columns(day=pl.col("day") + (pl.col("size") + 1).cast(str))
    table.write_csv("rows.csv")
    run("index rows.csv -o index --encoder tfidf")
    assert main(["search", "index", "--query", "violin melody chord", "-k", "5", "-o", "out"]) == 0
    assert {topics[int(id)] for id in results("out/results.csv")["id"]} == {"music"}
    assert "without this --role" in refusal("index rows.csv -o index --ignore topic", capsys)


def test_removing(texts):
    run("index -o index --remove 0001 =1+1")
    assert sortal.load("index").ids.tolist() == [f"{row:04}" for row in range(41) if row != 1]


def test_rows_without_ids_are_numbered_on(blobs):
    for name, rows in {"a": slice(50), "grown": slice(60), "b": slice(60, 80)}.items():
        np.save(f"{name}.npy", blobs[0][rows])
        run(f"index {name}.npy -o index")
    run(f"index {name}.npy -o index")  # again
    assert sortal.load("index").ids.tolist() == list(map(str, range(80)))


@pytest.mark.filterwarnings("ignore:Skipped")
def test_photos_are_searched_by_file_and_shown(capsys):
    Path("photos").mkdir()
    for number, shape in enumerate(draw_shapes(12, (40, 40))[0]):
        Image.fromarray((255 * shape).astype(np.uint8)).save(f"photos/é {number}.png")
    Path("photos/a.jpg").write_text("no picture")
    run("index photos -o index --encoder pixels")
    assert "a.jpg: not an image" in capsys.readouterr().out
    Image.open("photos/é 4.png").save("query.jpg")
    run("search index photos -k 1 -o out")
    assert (found := results("out/results.csv"))["id"].to_list() == found["query"].to_list()
    Path("photos").rename("moved")
    run("search index query.jpg -k 3 -o out")
    assert results("out/results.csv").row(0)[:3] == ("query.jpg", 1, "é 4.png")
    assert Path("out/results.html").read_text().count("data:image/webp") == 4
    assert "holds photos" in refusal("search index --query cat", capsys)


def test_codes_only_and_predict(blobs, capsys):
    np.save("rows.npy", blobs[0])
    run("index rows.npy -o index --codes-only --bits 16")
    run("search index --like 0 -o out")
    assert results("out/results.csv")["distance"].dtype == pl.Int64
    assert "only codes" in refusal("duplicates index", capsys)

    model = small_hasher(16).fit(blobs[0])
    model.save("model.sortal")
    run("predict model.sortal rows.npy -o codes.csv")
    assert bytes.fromhex(results("codes.csv")["code"][0][2:]) == bytes(model.transform(blobs[0])[0])
    assert "not an index" in refusal("search model.sortal --like 0", capsys)


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("search index", "one of these"),
        ("search index texts.csv --like 0001", "one of these"),
        ("search index lost-card", "give --query"),
        ("search index --like 1", "no item with the id '1'"),
        ("duplicates .", "sortal index"),
        ("duplicates index --tolerance nan", "tolerance"),
        ("index texts.csv -o index --bits 32", "without this --bits"),
        ("index texts.csv -o texts.csv", "an index is a folder"),
        ("index -o index", "either an input"),
        ("index -o index --remove 0001 7", "no item with the id '7'"),
        ("index -o other --remove 0001", "holds no index"),
        ("predict index texts.csv -o labels.csv", "not a model"),
    ],
)
def test_refusals(texts, command, message, capsys):
    assert message in refusal(command, capsys)


def test_ids_must_be_whole_and_distinct(capsys):
    Path("rows.csv").write_text("id,a\nx,1\nx,2\n")
    assert "Several items have the id 'x'" in refusal("index rows.csv -o index", capsys)
    Path("rows.csv").write_text("id,a\nx,1\n,2\n")
    assert "row 2 has no id" in refusal("index rows.csv -o index", capsys)
