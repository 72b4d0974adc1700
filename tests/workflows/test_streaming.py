"""Inputs that are read a part at a time. The parts are made small, so that tests can be."""

import tracemalloc
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from PIL import Image
from sklearn.datasets import make_blobs

import sortal
from sortal import Clusterer, Index
from sortal.cli import main
from sortal.metrics import clustering_accuracy
from sortal.preprocessing.arrays import hash_rows
from sortal.workflows import jobs
from tests.helpers import draw_shapes, refusal, results, run, small_hasher, write_sentences

pytestmark = pytest.mark.usefixtures("quick_tree")


@pytest.fixture(autouse=True)
def small_parts(monkeypatch):
    for module in ("io.parquet", "preprocessing.base", "search.index"):
        monkeypatch.setattr(f"sortal.{module}.PART_ROWS", 250)
    for module in ("index", "collection"):
        monkeypatch.setattr(f"sortal.search.{module}.MAX_ROWS", 500)
    monkeypatch.setattr("sortal.preprocessing.encoders.images.PART_PHOTOS", 4)
    monkeypatch.setattr("sortal.search.hasher.MIN_STEPS", 30)


@pytest.fixture
def table():
    """1,200 rows, also as files of unequal length, one of them empty, as Spark leaves them."""
    X, y = make_blobs(1200, centers=12 * np.eye(3, 4), random_state=0)
    whole = pl.DataFrame(X, list("abcd"), orient="row").with_row_index("row")
    whole = whole.with_columns(kind=pl.Series(np.array(list("xyz"))[y]))
    Path("data/_temporary").mkdir(parents=True)
    for number, (start, stop) in enumerate([(0, 700), (700, 700), (700, 703), (703, 1200)]):
        part = whole[start:stop]
        part[part.columns[:: -1 if number == 3 else 1]].write_parquet(f"data/part-{number}.parquet")
    for name in ("_SUCCESS", "README.md", "_temporary/part-9.parquet"):
        Path("data", name).touch()
    return whole


def test_a_folder_gives_what_its_whole_table_gives(table):
    model = Clusterer(roles={"kind": "ignore"}).fit("data")
    assert model.reader_.names("id") == ["row"]
    assert clustering_accuracy(table["kind"], model.labels_) == 1
    np.testing.assert_array_equal(model.predict_proba(Path("data")), model.predict_proba(table))
    np.testing.assert_array_equal(model.predict(table), model.labels_)
    assert sortal.read_table("data").equals(table)
    assert sortal.describe(model, "data").equals(sortal.describe(model, table))


def test_the_commands_stream_a_folder(table, monkeypatch, capsys):
    monkeypatch.setattr("sortal.viz.summary.MAX_SHOWN", 1000)
    monkeypatch.setattr("sortal.viz.summary.N_SHOWN", 300)
    monkeypatch.setattr("sortal.viz.summary.FROM_A_LEAF", 1)
    run("cluster data -o out --truth kind")
    assert "accuracy 100.0%" in capsys.readouterr().out
    assert pl.read_csv("out/clusters.csv")["size"].to_list() == [400] * 3
    run("predict out/model.sortal data -o new.csv")
    assert Path("new.csv").read_bytes() == Path("out/labels.csv").read_bytes()
    run("predict out/model.sortal data -o new.parquet")
    assert pl.read_parquet("new.parquet")["id", "cluster"].equals(results()["id", "cluster"])
    assert not list(Path().glob(".*.parts"))
    assert "a part of data" in refusal("predict out/model.sortal data -o data/new.parquet", capsys)


def test_an_index_is_built_in_segments_and_extended_by_what_is_new(table, capsys):
    run("index data -o index")
    assert len(list(Path("index").glob("segment*"))) == 3
    index = sortal.load("index")
    assert index.ids.tolist() == list(map(str, range(1200)))
    assert index.search(table[::100], 1)[0].ravel().tolist() == index.ids[::100].tolist()
    table[5].with_columns(row=pl.lit(1200, pl.UInt32)).write_parquet("data/part-4.parquet")
    run("index data -o index")
    assert "Added 1 item " in capsys.readouterr().out
    assert ["5", "1200"] in sortal.load("index").duplicates(tolerance=0)


def test_a_late_conflict_adds_nothing(table):
    index = Index(small_hasher()).add(table[:10], ids=range(1190, 1200))
    with pytest.raises(ValueError, match="other items under the ids"):
        index.add("data", ids=range(1200))
    assert len(index) == 10


def test_partition_folders_give_a_column_and_types_may_widen():
    for year, dtype in [(2025, pl.Int32), (2026, pl.Float64)]:
        Path(f"data/year={year}").mkdir(parents=True)
        pl.DataFrame({"a": pl.Series([1, 2], dtype=dtype)}).write_parquet(
            f"data/year={year}/0.parquet"
        )
    assert sortal.read_table("data").rows() == [(1, 2025), (2, 2025), (1, 2026), (2, 2026)]


def test_files_that_do_not_belong_are_named(table, capsys):
    table.drop("b").write_parquet("data/part-5.parquet")
    assert "part-5.parquet are not parts of one table" in refusal("cluster data -o out", capsys)
    Path("data/part-5.parquet").write_bytes(Path("data/part-0.parquet").read_bytes()[:-9])
    assert "part-5.parquet is damaged" in refusal("cluster data -o out", capsys)


def test_a_file_is_answered_the_same_in_parts_as_whole_in_the_fits_notation():
    days = pl.date_range(pl.date(2020, 1, 1), pl.date(2021, 12, 31), eager=True).to_frame("day")
    written = pl.col("day").dt.strftime("%d/%m/%Y")
    (model := Clusterer(4).fit(days.select(written))).save("model")
    days = days.sort(pl.col("day").dt.day())  # the first part could also be read month first
    days.select(written).write_csv("in.csv")
    run("predict model in.csv -o new.csv")
    in_parts = results("new.csv")["cluster"].to_list()
    assert in_parts == model.predict("in.csv").tolist() == model.predict(days).tolist()


def test_a_refusal_names_its_part(fitted, blobs, capsys):
    X = blobs[0].copy()
    X[160] = np.nan
    np.save("in.npy", X)
    fitted.save("model")
    assert "skips 150 rows: Found NaN or infinity in rows 10 " in refusal(
        "predict model in.npy -o new.csv", capsys
    )


@pytest.mark.filterwarnings("default:.*Skipped")
def test_a_part_of_only_unreadable_photos_is_skipped(monkeypatch, capsys):
    monkeypatch.setattr("sortal.cluster.images.MIN_STEPS", 2)
    Path("photos").mkdir()
    for number, image in enumerate(draw_shapes(16)[0]):
        Image.fromarray((255 * image).astype(np.uint8)).save(
            file := Path(f"photos/{number:02}.png")
        )
        if 3 < number < 9:
            file.write_bytes(b"broken")
    run("index photos -o index --encoder pixels")
    sortal.load("index").hasher.save("model")
    run("predict model photos -o new.csv")
    assert capsys.readouterr().out.count("Skipped 5 files") == 2
    assert results("new.csv")["id"].to_list() == sortal.load("index").ids.tolist()


@pytest.mark.parametrize(
    "command", ["predict model in.txt -o out", "index in.txt -o out --encoder tfidf"]
)
def test_a_stopped_run_goes_on_from_its_parts_unless_the_input_changed(command, monkeypatch):
    texts = write_sentences(1000)[0]
    Path("in.txt").write_text("\n".join(texts))
    small_hasher(encoder="tfidf").fit(texts).save("model")
    outcome, numbers, stops = jobs.Job.outcome, [], []

    def stop_once(job, number):
        if number in stops:
            stops.clear()
            raise KeyboardInterrupt
        numbers.append(number)
        return outcome(job, number)

    monkeypatch.setattr(jobs.Job, "outcome", stop_once)
    for changes, expected in [(False, [0, 1, 2, 3]), (True, [0, 1, 0, 1, 2, 3])]:
        numbers.clear()
        stops.append(2)
        assert main(command.split()) == 130
        if changes:
            Path("in.txt").write_text("\n".join([*texts[:-1], texts[-1]]) + "\n")
        run(command)
        assert numbers == expected
    assert len(sortal.load("out") if "index" in command else results("out")) == 1000


def test_a_rare_kind_survives_the_sample_and_a_mapped_array_stays_on_disk(monkeypatch):
    monkeypatch.setattr("sortal.cluster.sampling.MAX_POINTS", 1500)
    monkeypatch.setattr("sortal.cluster.sampling.N_OUTLIERS", 500)
    X, y = make_blobs([150_000, 100_000, 30], centers=20 * np.eye(3, 100), random_state=0)
    np.save("in.npy", X)
    tracemalloc.start()
    labels = Clusterer(scale=False).fit(np.load("in.npy", mmap_mode="r")).labels_
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert clustering_accuracy(y, labels) == 1
    assert peak < X.nbytes / 3


@pytest.mark.parametrize("dtype", ["u1", ">f4", "f8", "?"])
def test_rows_have_one_hash_only_if_equal(dtype):
    X = np.asfortranarray(np.random.default_rng(0).integers(2, size=(3000, 9)).astype(dtype))
    assert clustering_accuracy(np.unique(X, axis=0, return_inverse=True)[1], hash_rows(X)) == 1
