"""What the commands do, from Python."""

from datetime import date
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import sklearn

import sortal
from sortal import Clusterer, FewLabelClassifier, FewLabelRegressor, InputError, OutputWarning
from tests.helpers import results, small_hasher

pytestmark = pytest.mark.usefixtures("quick_tree")

SIZES = np.repeat([1.0, 9.0], 15) + np.arange(30) / 100
TABLE = pl.DataFrame(
    {"name": [f"n{row}" for row in range(30)], "size": SIZES, "kind": np.repeat(["a", "b"], 15)}
)
FEW = TABLE.with_columns(kind=pl.when(pl.int_range(30) % 5 == 0).then("kind"))
WALK = np.abs(np.arange(40.0) - 20)


def index():
    return sortal.Index(small_hasher(n_steps=1)).add(SIZES[:, None])


def test_a_frame_is_clustered_by_a_copy_and_answered_with_names():
    model = Clusterer(2)
    result = sortal.cluster_file(model, TABLE, "out", truth="kind", id_column="name")
    assert (model.roles, hasattr(model, "labels_")) == (None, False)
    assert result.scores["accuracy"] == 1
    assert sorted(map(sorted, result.confusion.drop("class").rows())) == [[0, 15], [0, 15]]
    assert all(file.exists() for file in result.files)
    result.clusters.with_columns(name=pl.Series(["x", "y"])).write_csv("names.csv")
    for names in ("names.csv", {0: "x", 1: "y"}):
        assert sortal.predict_file(result.model, TABLE, "new.csv", names=names).n_rows == 30
        assert set(results("new.csv")["cluster", "name"].rows()) == {(0, "x"), (1, "y")}
    assert results("new.csv")["id"].equals(TABLE["name"].alias("id"))


def test_a_sheet_is_suggested_filled_in_and_spread():
    TABLE.drop("kind").write_csv("in.csv")
    dataset, kinds = (
        sortal.read_dataset("in.csv", id_column="name"),
        dict(TABLE["name", "kind"].rows()),
    )
    sheet = sortal.suggest_file(FewLabelClassifier(), dataset, "out", budget=4).sheet
    sheet.with_columns(label=pl.col("id").replace(kinds)).write_csv("filled.csv")
    result = sortal.classify_file(FewLabelClassifier(), dataset, "out", labels="filled.csv")
    assert dict(result.labels["id", "label"].rows()) == kinds


def test_an_index_is_built_from_a_fitted_hasher_and_asked():
    rows = TABLE["name", "size"]
    hasher = small_hasher(n_steps=1, roles={"name": "id"}).fit(rows)
    assert sortal.index_file(hasher, rows[:20], "index").n_added == 20
    result = sortal.index_file(hasher, rows, "index")
    assert (result.n_added, result.n_known) == (10, 20)
    assert sortal.search_file(result.index, rows[25], k=1).table["id"].to_list() == ["n25"]
    found = sortal.duplicates_file(result.index, rows[3], tolerance=0)
    assert found.table.rows() == [("n3", "n3")]


def test_a_sequence_model_gives_its_states():
    model = sortal.TDVAE(n_steps=1).fit(WALK)
    np.save("in.npy", WALK)
    written = sortal.predict_file(model, "in.npy", "out.parquet")
    assert (written.n_rows, written.columns[:3]) == (40, ["series", "time", "belief0"])
    with pytest.raises(InputError, match="ray= is for models of separate items"):
        sortal.predict_file(model, "in.npy", "out.parquet", ray="local")


@pytest.mark.parametrize(
    ("call", "advice"),
    [
        (lambda: sortal.cluster_file(Clusterer(), "labels.csv", "."), "Give output= another"),
        (lambda: sortal.cluster_file(sortal.VAE(), TABLE, "out"), "needs a Clusterer, not VAE"),
        (lambda: sortal.classify_file(FewLabelClassifier(), TABLE, "out"), "label_column="),
        (lambda: sortal.suggest_file(FewLabelClassifier(), TABLE, "out", cost="size"), "budget="),
        (lambda: sortal.generate_file(sortal.GAN(), None, "out"), "Give data="),
        (lambda: sortal.plan_file(sortal.Planner(), WALK, "out", start=[0]), "goal="),
        (lambda: sortal.plan_file(sortal.Planner(), None, "out"), "either recordings"),
        (lambda: sortal.search_file(index()), "like="),
        (lambda: sortal.search_file(sortal.Index(sortal.Hasher()), like=[0]), "before it had any"),
    ],
)
def test_advice_is_in_the_terms_of_python(call, advice):
    TABLE.write_csv("labels.csv")
    with pytest.raises(InputError, match=advice):
        call()


#: For each workflow: what draws its picture, a call, and a result's name and the picture's
WORKFLOWS = {
    "cluster.render": (
        lambda: sortal.cluster_file(Clusterer(2), TABLE, "out"),
        "labels.csv report.html",
    ),
    "label.render_gallery": (
        lambda: sortal.suggest_file(FewLabelClassifier(), TABLE, "out", budget=2),
        "to-label.csv to-label.html",
    ),
    "label.render_classes": (
        lambda: sortal.classify_file(FewLabelClassifier(), FEW, "out", label_column="kind"),
        "labels.csv labels.html",
    ),
    "search.render_gallery": (
        lambda: sortal.duplicates_file(index(), None, "out"),
        "duplicates.csv duplicates.html",
    ),
    "generate.draw_samples": (
        lambda: sortal.generate_file(sortal.GAN(n_steps=1).fit(TABLE), None, "out", n=3),
        "samples.csv samples.png",
    ),
    "sequences.draw_fans": (
        lambda: sortal.forecast_file(sortal.TDVAE(n_steps=1), WALK, "out", n_samples=3),
        "forecast.csv forecast.png",
    ),
    "sequences.draw_plan": (
        lambda: sortal.plan_file(
            sortal.Planner(n_steps=1, beliefs=False), WALK, "out", start=[3.0], goal="3"
        ),
        "plan.csv plan.png",
    ),
}


@pytest.mark.parametrize("drawing", WORKFLOWS)
def test_a_picture_that_fails_costs_no_result(drawing, monkeypatch):
    def fail(*_):
        raise OverflowError("too far")

    monkeypatch.setattr(f"sortal.workflows.{drawing}", fail)
    call, names = WORKFLOWS[drawing]
    table, picture = (Path("out", name) for name in names.split())
    with pytest.warns(OutputWarning, match=f"Could not make .*{picture.name}: too far"):
        result = call()
    assert table in result.files
    assert (table.exists(), picture.exists()) == (True, False)


@pytest.mark.filterwarnings("ignore::sortal.OutputWarning")
def test_rows_are_generated_from_dates_that_cannot_be_drawn():
    days = [date(2024, 1, 1 + row % 28) if row % 10 else date(9999, 12, 31) for row in range(60)]
    table = pl.DataFrame({"until": days, "size": np.arange(60.0) % 7})
    sortal.generate_file(sortal.VAE(n_steps=1), table, "out", n=20, random_state=0)
    assert len(pl.read_csv("out/samples.csv")) == 20


def test_answers_are_the_same_when_scikit_learn_is_set_to_give_frames():
    X, y = SIZES[:, None], np.where(np.arange(30) % 3, np.nan, SIZES)
    models = [small_hasher(n_steps=1), sortal.VAE(2, n_steps=1), FewLabelRegressor("polynomial")]
    for model in models:
        sortal.predict_file(model.fit(X, y if model is models[2] else None), X, "plain.csv")
        with sklearn.config_context(transform_output="pandas"):
            sortal.predict_file(model, X, "frames.csv")
        assert Path("frames.csv").read_bytes() == Path("plain.csv").read_bytes()


def test_an_export_moves_the_users_file_aside(monkeypatch):
    onnx = pytest.importorskip("onnx")
    proto = onnx.ModelProto(producer_name="sortal")
    monkeypatch.setattr("sortal.workflows.export.export_onnx", lambda *_, **__: proto)
    Path("model.onnx").write_text("mine")
    with pytest.warns(OutputWarning, match=r"model.backup-1.onnx"):
        sortal.export_file(Clusterer(), "model.onnx")
    sortal.export_file(Clusterer(), "model.onnx")
    assert (Path("model.backup-1.onnx").read_text(), onnx.load("model.onnx")) == ("mine", proto)
