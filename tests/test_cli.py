import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from conftest import small_imsat
from scipy import sparse

import sortal
from sortal.cli import main
from sortal.inputs.files import read_source
from sortal.metrics import clustering_accuracy


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def table(blobs):
    return pl.DataFrame(blobs[0], schema=list("abcdef"))


def run(command):
    assert main(command.split()) == 0


def read_text(text, **options):
    Path("in.csv").write_text(text, encoding="utf-8", newline="")
    return read_source(Path("in.csv"), **options)


def test_help_does_not_import_torch():
    command = [sys.executable, "-X", "importtime", "-m", "sortal", "cluster", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "usage: sortal cluster" in result.stdout
    assert "sortal.cli.parser" in result.stderr
    assert "torch" not in result.stderr
    assert "numpy" not in result.stderr


def test_demo(capsys):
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
    assert (model.feature_names_in_.tolist(), model.random_state) == (list("abcdef"), 4)
    written = pl.read_csv("out/labels.csv", infer_schema=False)["id"]
    assert written[:3].to_list() == ["0870", "'=1+1", "'@home"]
    assert read_source(Path("out/labels.csv"), ignore=["outlier"]).ids[:2].to_list() == ids[:2]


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
    "text",
    [
        "1,2.5\n3,4\n",
        "0,1\n1,2.5\n3,4\n",
        ",0,1\n0,1,2.5\n1,3,4\n",
        "a,b,,\n1,2.5,,\n3,4,,\n",
        "ID,a,b\n7,1,2.5\n8,3,4",
        '\ufeff"a", b\r\n 1,"2.5"\r\n\r\n3,4e0\r\n,\r\n',
    ],
)
def test_csv_as_tools_write_it(text):
    assert read_text(text).items.rows() == [(1, 2.5), (3, 4)]


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("cluster absent.npy -o out", "absent.npy: No such file"),
        ("cluster notes.txt -o out", "reads .npy, .npz and .csv"),
        ("cluster words.csv -o out", "column 'b' holds 'many' in data row 2"),
        ("cluster words.csv -o out --ignore c", "no column 'c'"),
        ("cluster semicolons.csv -o out", "Use commas between columns"),
        ("cluster title.csv -o out", "no title above"),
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
    Path("semicolons.csv").write_text("a;b\n1;2\n")
    Path("labels.csv").write_text("a,b\n1,2\n")
    Path("title.csv").write_text("Results,,\na,b,c\n1,2,3\n")
    Path("empty.csv").touch()
    np.save("objects.npy", np.array([{}]))
    np.save("nan.npy", np.full((3, 3), np.nan))
    np.save("eye.npy", np.eye(3))
    np.savez("two.npz", a=np.eye(3), b=np.eye(3))
    assert main(command.split()) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
