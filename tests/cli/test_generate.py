"""`sortal generate`, and the figures of generators."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest
from matplotlib import pyplot
from PIL import Image

import sortal
from sortal import VAE, InfoGAN, plot
from tests.helpers import draw_shapes, refusal, results, run, shop

pytestmark = pytest.mark.usefixtures("quick_tree")

QUICK = "--set n_steps=2 --set batch_size=8"


@pytest.fixture
def table(blobs):
    X, y = blobs
    columns = {"id": range(300), "=x $a$": X[:, 0] * 1e-7, "cluster": X[:, 1].round(), "kind": y}
    pl.DataFrame(columns).with_columns(tag=pl.Series(["=1+1", "b"] * 150)).write_csv("in.csv")


@pytest.fixture
def photos():
    Path("photos").mkdir()
    for number, image in enumerate(draw_shapes(30, (12, 18))[0]):
        Image.fromarray((image[..., None] * [255, 90, 0]).astype("u1")).save(f"photos/{number}.png")


def written():
    return sorted(path.name for path in Path("out").glob("[!.]*"))


def test_a_table_gives_rows_of_a_chosen_kind(table, capsys):
    run("generate in.csv -o out -k 3 --cluster 1 -n 40 --truth kind --set n_steps=250")
    assert "classes found 3" in capsys.readouterr().out
    assert written() == ["generator.sortal", "progress", "samples.csv", "samples.png"]
    assert [path.name for path in Path("out/progress").iterdir()] == ["step-000250.png"]
    assert not any(cell.startswith("=") for cell in Path("out/samples.csv").read_text().split(","))
    made = sortal.read_table("out/samples.csv")
    assert made.columns == ["=x $a$", "cluster", "tag", "generated_cluster"]
    assert made["=x $a$"].n_unique() > 30
    assert set(made["tag"]) <= {"=1+1", "b"}
    assert set(made["generated_cluster"]) == {"1"}
    run("predict out/generator.sortal out/samples.csv -o labels.csv")
    assert (results("labels.csv")["cluster"] == 1).mean() > 0.9


def test_a_saved_generator_makes_fresh_items_unless_seeded(table, no_pictures):
    run(f"generate in.csv -o out --method gan --set label_smoothing=0.1 {QUICK}")
    assert sortal.load("out/generator.sortal").label_smoothing == 0.1

    def again(options=""):
        run(f"generate out/generator.sortal -o more -n 5 {options}")
        return Path("more/samples.csv").read_text()

    assert again() != again()
    assert again("--seed 3") == again("--seed 3 --real in.csv")


def test_typed_columns_come_back_from_the_csv_as_they_were(no_pictures):
    shop(40).write_parquet("in.parquet")
    run(f"generate in.parquet -o out --method vae -n 60 {QUICK}")
    model = sortal.load("out/generator.sortal")
    written = model.read(sortal.read_table("out/samples.csv")).items
    np.testing.assert_allclose(written, model._sample_with_clusters(60, 0)[0], rtol=1e-6)


def test_photos_give_image_files_sheets_and_traversals(photos):
    run(f"generate photos -o out --method infogan -k 2 -n 12 {QUICK}")
    assert {"samples.png", "style-0.png", "style-1.png"} < set(written())
    Path("out/images/mine.png").touch()
    run("generate out/generator.sortal -o out -n 3 --cluster 1")
    listed = pl.read_csv("out/samples.csv")
    assert listed["cluster"].to_list() == [1, 1, 1]
    on_disk = sorted(path.relative_to("out").as_posix() for path in Path("out/images").iterdir())
    assert on_disk == ["images/mine.png", *listed["file"]]
    with Image.open(f"out/{listed['file'][0]}") as image:
        assert (image.size, image.mode) == ((18, 12), "RGB")


def test_a_vae_on_an_array_gives_an_array_and_its_latent_space(blobs):
    np.savez("in.npz", X=blobs[0], y=blobs[1])
    run(f"generate in.npz -o out --method vae --set n_components=2 --truth y {QUICK}")
    assert {"latent.png", "latent.html"} < set(written())
    assert np.load("out/samples.npy").shape == (1000, 6)
    np.save("new.npy", blobs[0][:4])
    run("predict out/generator.sortal new.npy -o latents.csv")
    assert results("latents.csv").columns == ["id", "score", "vae0", "vae1"]


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("in.csv -o out --method gan -k 3", "gan has no setting 'n_clusters'"),
        ("in.csv -o out --method vae --cluster 0", "VAE has no clusters"),
        ("in.csv -o out -k 3 --cluster 3", "no cluster 3"),
        ("in.csv -o out --set n_steps=many", "'n_steps' parameter"),
        ("in.csv -o out --real in.csv", "goes with a saved model"),
        ("photos -o photos/out", "among the files of photos"),
        ("other.sortal -o out", "is a Clusterer"),
        ("other.sortal -o out -k 3", "fitted already"),
    ],
)
def test_refusals_come_before_any_fit(command, message, table, photos, fitted, capsys):
    fitted.save("other.sortal")
    assert message in refusal(f"generate {command}", capsys)
    assert not Path("out").exists()


def test_figures_show_what_they_should(blobs):
    X, y = blobs
    vae, images = VAE(4, n_steps=2).fit(X), draw_shapes(20, (10, 10))[0]
    assert plot.latent(vae, X, y).collections[0].get_offsets().shape == (300, 2)
    ax = plot.latent(vae, X, y, ax=pyplot.figure().add_subplot(projection="3d"))
    assert [text.get_text() for text in ax.get_legend().texts] == ["0", "1", "2"]
    assert len(plot.samples(vae, X).axes) == 1 + 6
    model = InfoGAN(3, n_steps=2).fit(images)
    for figure in plot.samples(model), plot.traversal(model, 1):
        assert figure.axes[0].images[0].get_array().shape[:2] == (3 * 11, 10 * 11)
