"""Every command takes a saved model in the same ways."""

import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import sortal
from tests.helpers import refusal, results, run, write_sentences

pytestmark = pytest.mark.usefixtures("quick_tree")

TABLE = pl.DataFrame({"x": np.abs(np.arange(40.0) - 20)})


@pytest.fixture(scope="module")
def models():
    return {
        "predict": sortal.Clusterer(2).fit(TABLE),
        "generate": sortal.GAN(n_steps=1).fit(TABLE),
        "forecast": sortal.TDVAE(n_steps=1).fit(TABLE),
        "plan": sortal.Planner(n_steps=1, beliefs=False).fit(TABLE),
    }


@pytest.mark.parametrize(
    ("command", "options", "name"),
    [
        ("predict", "in.csv -o out/answers.csv", "answers.csv"),
        ("generate", "-o out -n 3 --seed 1", "samples.csv"),
        ("generate", "in.csv -o out -n 3 --seed 1", "samples.csv"),
        ("forecast", "in.csv -o out -n 3 --horizon 1", "forecast.csv"),
        ("plan", "-o out --start 3 --goal 3", "plan.csv"),
    ],
)
def test_a_file_of_any_name_or_a_folder_first_or_as_an_option(
    command, options, name, models, no_pictures
):
    TABLE.write_csv("in.csv")
    for file in ("saved/model.sortal", "kept.csv"):
        models[command].save(file)
    answers = set()
    for model in ("saved/model.sortal", "saved", "kept.csv", "--model saved", "--model kept.csv"):
        run(f"{command} {model} {options}")
        answers.add(Path("out", name).read_bytes())
        shutil.rmtree("out")
    assert len(answers) == 1


def test_a_folder_with_two_models_gives_the_one_that_fits(models, capsys):
    models["predict"].save("both/model.sortal")
    models["generate"].save("both/generator.sortal")
    run("generate both -o out -n 3")
    assert pl.read_csv("out/samples.csv").shape == (3, 1)
    assert "Name one" in refusal("predict both out/samples.csv -o new.csv", capsys)
    models["forecast"].save("other.sortal")
    assert "beside the model" in refusal("forecast other.sortal -o out", capsys)


def test_the_model_is_never_the_output(models, capsys):
    models["predict"].save("saved/model.sortal")
    assert "would overwrite" in refusal("export saved -o saved/model.sortal", capsys)


def test_a_moved_encoder_serves_predict_and_a_refit(bert, capsys):
    shutil.copytree(bert, "first")
    Path("in.txt").write_text("\n".join(write_sentences(20)[0]))
    run("cluster in.txt -o out -k 2 --encoder first")
    Path("first").rename("moved")
    shutil.rmtree("cache")
    run("cluster in.txt -o again -k 2 --previous out --encoder moved")
    run("predict out in.txt -o new.csv --encoder moved")
    assert results("new.csv").equals(results())
    assert results("again/labels.csv")["cluster"].equals(results()["cluster"])
