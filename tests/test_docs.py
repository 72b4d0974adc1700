"""The docs' examples run, on made-up files and with short fits, and their links lead somewhere."""

import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from PIL import Image

import sortal
from sortal.cli import main
from sortal.cli.parser import build_parser
from sortal.nn.training import Trainer
from sortal.preprocessing.encoders import images, texts
from tests.helpers import draw_shapes, shop, write_sentences

pytestmark = pytest.mark.usefixtures("quick_tree")

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
#: What a page's commands take to be there already
BEFORE = {
    "report.md": ["sortal cluster tickets.csv -o results", "cp results/clusters.csv names.csv"]
}


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("docs")
    ids, texts = [f"{n:04}" for n in range(850, 970)], write_sentences(120)[0]
    tables = dict.fromkeys(["tickets", "new"], pl.DataFrame({"id": ids, "text": texts}))
    people = shop(120).select(
        "zip", "plan", "visits", "paid", number=pl.Series(ids), notes=pl.Series(texts)
    )
    tables |= dict.fromkeys(
        ["customers", "penguins"], people.drop("paid").with_columns(length=np.arange(120) % 3 * 99)
    )
    tables["penguins"] = tables["penguins"]["plan", "visits", "length"]
    tables["houses"] = people.select("visits", price=pl.when(pl.col("visits") > 45).then("paid"))
    days = pl.date_range(pl.date(2026, 1, 1), pl.date(2026, 3, 1), eager=True)
    tables |= dict.fromkeys(
        ["sales", "sales-now", "sensors"],
        pl.DataFrame({"date": days, "units": people["visits"][:60]}),
    )
    walks = sortal.datasets.DoorKey().walks(400)
    tables["walks"] = pl.DataFrame(walks.reshape(-1, 3), ["x", "y", "key"]).with_columns(
        run=np.arange(400).repeat(50)
    )
    tables["history"] = pl.DataFrame({"x": [0.1, 0.1], "y": [-0.6, -0.5], "key": [1, 1]})
    for name, table in tables.items():
        table.write_csv(folder / f"{name}.csv")
    (folder / "events").mkdir()
    people.drop("notes").write_parquet(folder / "events/0.parquet")
    images, kinds = draw_shapes(40)
    for name in ("rows", "data"):
        np.save(folder / name, images[:, 9] + kinds[:, None])
    places = {f"photos/{n}.jpg": n for n in range(30)} | {
        f"photos/more/{n}.jpg": n for n in range(30, 40)
    }
    places |= {f"runs/{run}/{step}.png": step % 6 for run in range(3) for step in range(12)}
    for name, row in (places | {"cat.jpg": 0, "here.png": 0, "there.png": 4}).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray((255 * images[row]).astype(np.uint8)).save(folder / name)
    return folder


@pytest.fixture
def workplace(files, bert, dino, monkeypatch):
    shutil.copytree(files, ".", dirs_exist_ok=True)
    monkeypatch.setattr(texts, "DEFAULT", str(bert))
    monkeypatch.setattr(images, "DEFAULT", str(dino))
    monkeypatch.setattr("sortal.generate.base.N_PICTURES", 1)
    monkeypatch.setattr("sortal.generate.scores.N_SAMPLES", 100)
    train = Trainer.train

    def briefly(trainer, updates, batches, n_steps, label, **options):
        most = {"Planner": 300, "Learning the clusters": 20}.get(label, 2)
        train(trainer, updates, batches, min(n_steps, most), label, **options)

    monkeypatch.setattr(Trainer, "train", briefly)


def fill_in(sheet):
    table = pl.read_csv(sheet, infer_schema=False)
    table.with_columns(label=pl.Series(np.resize(["a", "b"], len(table)))).write_csv(sheet)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "python")], ids=lambda p: p.name)
def test_python_examples_run(page, workplace):
    scope = {}
    for block in blocks(page, "python"):
        exec(block, scope)
    assert (
        any(type(value).__module__.startswith("sortal.") for value in scope.values())
        or "table" in scope
    )


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    "page",
    [p for p in PAGES if "\nsortal " in "\n".join(["", *blocks(p, "sh")])],
    ids=lambda p: p.name,
)
def test_commands_run(page, workplace, monkeypatch):
    monkeypatch.setattr("matplotlib.figure.Figure.savefig", lambda *_, **__: None)  # see tests/cli
    lines = [*BEFORE.get(page.name, []), *"".join(blocks(page, "sh")).splitlines()]
    for program, *arguments in (shlex.split(line, comments=True) for line in lines):
        if program == "cp":
            shutil.copy(*arguments)
        elif "--ray" in arguments or "-m" in arguments:  # these have tests of their own
            assert build_parser().parse_args(
                arguments[arguments.index("sortal") + 1 :] if "-m" in arguments else arguments
            )
        elif program == "sortal":
            assert main(arguments) == 0, arguments
            for sheet in Path().glob("*/to-label.csv"):
                fill_in(sheet)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_a_file_and_a_heading(page):
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / name if name else page
        assert target.exists(), name
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]


def test_the_reference_has_every_public_name():
    text = (ROOT / "docs/api.md").read_text("utf-8")
    assert not [name for name in sortal.__all__ if f"`{name}" not in text]
