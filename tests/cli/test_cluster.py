import itertools
import os
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy import sparse

import sortal
from sortal.cli import main
from sortal.cluster.head import MIN_STEPS
from sortal.metrics import clustering_accuracy
from sortal.persistence.atomic import replace_files
from sortal.workflows.cluster import CLUSTERS, LABELS, MODEL, REPORT
from tests.helpers import refusal, results, run, small_imsat, write_sentences

pytestmark = pytest.mark.usefixtures("quick_tree")


@pytest.fixture
def table(blobs):
    return pl.DataFrame(blobs[0], schema=list("abcdef"))


def test_demo(capsys, monkeypatch):
    monkeypatch.setattr("sortal.cluster.head.MIN_STEPS", MIN_STEPS)  # the real one
    run("demo")
    assert "1,797 items in" in capsys.readouterr().out
    labels = pl.read_csv("sortal-demo/labels.csv")
    assert clustering_accuracy(sortal.datasets.digits()[1], labels["cluster"]) > 0.75


@pytest.mark.parametrize("name", ["x.npy", "x.npz", "sparse.npz", "named.csv", "BARE.CSV"])
def test_cluster_then_predict(name, blobs, table):
    X, y = blobs
    np.save("x.npy", X)
    np.savez("x.npz", vectors=X, y=y)
    sparse.save_npz("sparse.npz", sparse.csc_matrix(X))
    table.write_csv("named.csv")
    np.savetxt("BARE.CSV", X, delimiter=",")
    run(f"cluster {name} -o out")
    labels, clusters = pl.read_csv("out/labels.csv"), pl.read_csv("out/clusters.csv")
    assert labels.columns == ["id", "cluster", "confidence", "outlier"]
    assert labels["id"].to_list() == list(range(300))
    assert labels["outlier"].dtype == pl.Boolean
    assert clustering_accuracy(y, labels["cluster"]) == 1
    assert clusters["size"].to_list() == [100, 100, 100]
    run(f"predict out/model.sortal {name} -o again.csv")
    assert Path("again.csv").read_text() == Path("out/labels.csv").read_text()


def test_named_columns_stay_out_of_the_features(blobs, table, capsys):
    ids = ["0870", "=1+1", "'@home", *map(str, range(297))]
    table.with_columns(key=pl.Series(ids), kind=blobs[1], note=pl.lit("hi")).write_csv("in.csv")
    run("cluster in.csv -o out -k 3 --id key --truth kind --ignore note --seed 4")
    assert "accuracy 100.0%" in capsys.readouterr().out
    model = sortal.load("out/model.sortal")
    assert (model.reader_.names("number", "category"), model.random_state) == (list("abcdef"), 4)
    written = pl.read_csv("out/labels.csv", infer_schema=False)["id"]
    assert written[:3].to_list() == ["0870", "'=1+1", "'@home"]
    assert sortal.read_table("out/labels.csv")["id"][:2].to_list() == ids[:2]


def test_predict_finds_columns_by_name(table, capsys):
    small_imsat().fit(table).save("model")
    table.select(reversed(table.columns), extra=pl.lit("x")).write_csv("in.csv")
    run("predict model in.csv -o out.csv")
    assert pl.read_csv("out.csv")["cluster"].to_list() == sortal.load("model").labels_.tolist()
    table.drop("c").write_csv("in.csv")
    assert main(["predict", "model", "in.csv", "-o", "out.csv"]) == 1
    assert "has no column 'c'" in capsys.readouterr().err


def test_previous_keeps_ids(blobs):
    X, y = blobs
    np.save("old.npy", X[y > 0])
    np.save("new.npy", X)
    run("cluster old.npy -o old")
    run("cluster new.npy -o new --previous old/model.sortal")
    old, new = (pl.read_csv(f"{name}/labels.csv")["cluster"].to_numpy() for name in ("old", "new"))
    np.testing.assert_array_equal(new[y > 0], old)
    assert set(new[y == 0]) == {2}


@pytest.mark.filterwarnings("default")
def test_gaps_are_reported_once(table, capsys):
    table[3, "f"] = None
    table.write_csv("in.csv")
    run("cluster in.csv -o out")
    assert capsys.readouterr().err.count("Note: Filled 1 missing") == 1


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("cluster absent.npy -o out", "absent.npy: No such file"),
        ("cluster notes.pdf -o out", "sortal reads .csv, .tsv"),
        ("cluster words.csv -o out --role a=colour", "no role 'colour'"),
        ("cluster words.csv -o out --truth b --text b", "cannot be both"),
        ("cluster words.csv -o out --ignore a --ignore b", "no column left"),
        ("cluster words.csv -o out --id c", "no column 'c'"),
        ("cluster eye.npy -o out --text c", "is no table"),
        ("cluster . -o out", "holds no images"),
        ("cluster words.csv -o out --ignore c", "no column 'c'"),
        ("cluster empty.csv -o out", "empty.csv"),
        ("cluster objects.npy -o out", "holds Python objects"),
        ("cluster two.npz -o out", "call it X"),
        ("cluster nan.npy -o out", "rows 0, 1, 2"),
        ("cluster eye.npy -o out -k 4", "needs at least 4 items"),
        ("cluster eye.npy -o out --device tpu", "no device 'tpu'"),
        ("cluster eye.npy -o words.csv", "words.csv"),
        ("cluster labels.csv -o .", "would overwrite the input"),
        ("predict eye.npy nan.npy -o out.csv", "not a sortal model"),
        ("predict eye.npy words.csv -o words.csv", "would overwrite the input"),
    ],
)
def test_a_refusal_is_one_line(command, message, capsys):
    Path("words.csv").write_text("a,b\n1,2\n3,many\n")
    Path("notes.pdf").touch()
    Path("labels.csv").write_text("a,b\n1,2\n")
    Path("empty.csv").touch()
    np.save("objects.npy", np.array([{}]))
    np.save("nan.npy", np.full((3, 3), np.nan))
    np.save("eye.npy", np.eye(3))
    np.savez("two.npz", a=np.eye(3), b=np.eye(3))
    assert message in refusal(command, capsys)


def test_roles_are_printed_and_can_be_overruled(blobs, table, capsys):
    table.with_columns(zip=blobs[1] + 10, row=pl.int_range(300), unit=pl.lit("cm")).write_csv(
        "x.csv"
    )
    run("cluster x.csv -o out --role zip=category --role f=ignore")
    lines = [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]
    assert lines[1:5] == [
        "number a, b, c, d, e",
        "category zip",
        "id row",
        "ignore f, unit (constant)",
    ]


def test_the_id_column_that_was_named_is_remembered(table):
    table.with_columns(id=pl.int_range(300), code=pl.lit("same")).write_csv("in.csv")
    run("cluster in.csv -o out --id code")
    run("predict out/model.sortal in.csv -o again.csv")
    assert set(results("again.csv")["id"]) == {"same"}


def test_truth_is_scored_and_never_read(blobs, table, capsys):
    known = pl.Series(["ash", "elm", "oak"])[blobs[1]]
    table.with_columns(tree=known.scatter(0, None)).write_csv("in.csv")
    run("cluster in.csv -o out --truth tree")
    printed = capsys.readouterr().out
    assert "accuracy 100.0%" in printed
    assert sorted(printed.splitlines()[-3].split()[1:])[:2] == [".", "."]
    table.write_csv("bare.csv")
    run("cluster bare.csv -o bare")
    assert results().equals(results("bare/labels.csv"))


@pytest.mark.parametrize("source", ["lines.txt", "folder", "table.csv"])
def test_texts_in_any_container(source):
    texts, topics = write_sentences(90)
    Path("lines.txt").write_text("\r\n".join(texts) + "\r\n\r\n", newline="")
    pl.DataFrame({"message": texts}).write_csv("table.csv")
    Path("folder").mkdir()
    for number, text in enumerate(texts):
        Path(f"folder/{number:02}.txt").write_text(text)
    run(f"cluster {source} -o out -k 3 --encoder tfidf")
    assert clustering_accuracy(topics, results()["cluster"]) == 1
    for new in ("lines.txt", "folder", "table.csv --text message"):
        run(f"predict out/model.sortal {new} -o again.csv")
        assert results("again.csv")["cluster"].equals(results()["cluster"])


def test_names_from_an_edited_cluster_table(table, capsys):
    table.write_csv("in.csv")
    run("cluster in.csv -o out")
    edited = results("out/clusters.csv").with_columns(name=pl.Series(["x", "y", "=z"]))
    edited.write_csv("names.csv", separator=";")
    run("predict out/model.sortal in.csv -o new.csv --names names.csv")
    assert set(results("new.csv")["cluster", "name"].rows()) == {(0, "x"), (1, "y"), (2, "'=z")}
    run("cluster in.csv -o other -k 5")
    command = "predict other/model.sortal in.csv -o new.csv --names names.csv"
    assert "does not match" in refusal(command, capsys)


@pytest.mark.parametrize(
    ("step", "turn"), [("fsync", 1), ("fsync", 5), ("replace", 3), ("replace", 4), ("replace", 6)]
)
@pytest.mark.parametrize("fault", [KeyboardInterrupt, OSError("No space left on device")])
def test_a_failed_run_leaves_the_earlier_results_whole(step, turn, fault, monkeypatch):
    monkeypatch.setattr("sortal.cluster.head.MIN_STEPS", 2)
    np.save("x.npy", np.eye(12))
    Path("out").mkdir()
    before = {Path("out", name): name.encode() for name in [REPORT, LABELS, CLUSTERS, MODEL]}
    replace_files(before)
    real, calls = getattr(os, step), itertools.count(1)

    def fail_once(*arguments):
        if next(calls) == turn:
            raise fault
        real(*arguments)

    monkeypatch.setattr(os, step, fail_once)
    assert main(["cluster", "x.npy", "-o", "out"]) != 0
    assert {path: path.read_bytes() for path in Path("out").glob("[!.]*")} == before
    assert {path.name for path in Path("out").glob(".*")} <= {".unfinished"}
