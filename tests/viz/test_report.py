"""The report, in headless Chromium."""

import re
import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from playwright.sync_api import expect, sync_playwright

import sortal
from tests.helpers import draw_shapes, results, run, write_sentences

CHROMIUM = next(
    filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None
)
pytestmark = [
    pytest.mark.usefixtures("quick_head"),
    pytest.mark.skipif(CHROMIUM is None, reason="Chromium is not on the PATH"),
]

MARKUP = '</script><img src=x onerror="document.title=1"><script>document.title=1</script>'
ODD_IDS = ["0870", "=1+1", MARKUP, 'café 😀 "a", [b]']


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture(scope="module")
def tickets(tmp_path_factory):
    """The folder of a run on 300 texts, one of which is markup."""
    folder = tmp_path_factory.mktemp("tickets")
    texts, topics = write_sentences(300)
    texts[5] = MARKUP
    ids = [*ODD_IDS, *(f"t{row}" for row in range(4, 300))]
    table = pl.DataFrame({"id": ids, "text": texts, "topic": topics, "secret": "hunter2"})
    table.write_csv(folder / "in.csv")
    run(f"cluster {folder}/in.csv -o {folder} -k 3 --encoder tfidf --truth topic --ignore secret")
    return folder


@pytest.fixture
def visit(browser):
    """Opens a report offline, and fails on any error or request that it makes."""
    faults, pages = [], []

    def open_page(path, ready=".cluster", **options):
        page = browser.new_page(offline=True, **options)
        pages.append(page)
        page.on("pageerror", faults.append)
        page.on("console", faults.append)
        page.on("request", lambda r: r.is_navigation_request() or faults.append(r))
        page.goto(Path(path).resolve().as_uri())
        expect(page.locator(ready).first).to_be_visible()
        return page

    yield open_page
    for page in pages:
        page.close()
    assert not faults


@pytest.fixture
def page(visit, tickets):
    return visit(tickets / "report.html")


def click(page, name):
    page.get_by_role("button", name=name, exact=True).first.click()


def download(page, name):
    with page.expect_download() as event:
        click(page, name)
    event.value.save_as(event.value.suggested_filename)
    return event.value.suggested_filename


def picture_of_map(page):
    page.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")
    return page.locator("canvas").evaluate("canvas => canvas.toDataURL()")


def find_point(page):
    """The place on the screen of some coloured point."""
    picture_of_map(page)
    return page.locator("canvas").evaluate(
        """canvas => {
            const { width, height } = canvas, box = canvas.getBoundingClientRect();
            const pixels = canvas.getContext("2d").getImageData(0, 0, width, height).data;
            let at = 4 * width * (height >> 2);
            while (Math.abs(pixels[at] - pixels[at + 2]) < 50) at += 4;
            const scale = box.width / width;
            return [box.x + scale * (at / 4 % width), box.y + scale * (at / 4 / width)];
        }"""
    )


def test_clusters_show_their_facts_and_examples(page, tickets):
    first = results(tickets / "clusters.csv").row(0, named=True)
    expect(page.locator("#summary")).to_contain_text("300 items in 3 clusters")
    expect(page.locator(".cluster").first).to_contain_text(f"{first['size']} items")
    click(page, first["name"])
    expect(page.locator(".open h3")).to_contain_text(["What sets it apart", "Typical"])
    click(page, f"List all {first['size']} items")
    click(page, "Show more")
    expect(page.locator(".open .items").last.locator("li")).to_have_count(96)


def test_the_map_shows_picks_zooms_and_pans(page):
    x, y = find_point(page)
    page.mouse.move(x, y)
    expect(page.locator("#tip .text")).to_contain_text("the ")
    page.mouse.click(x, y)
    expect(page.locator(".open .name")).to_have_text(page.locator("#tip b").inner_text())
    click(page, "Show the whole map")
    pictures = [picture_of_map(page)]
    page.mouse.move(x, y)
    page.mouse.wheel(0, -400)
    click(page, "Zoom in")
    pictures.append(picture_of_map(page))
    page.mouse.move(x, y)
    page.mouse.down()
    page.mouse.move(x + 60, y + 40)
    page.mouse.up()
    page.mouse.move(0, 0)
    pictures.append(picture_of_map(page))
    assert len(set(pictures)) == 3
    click(page, "Show the whole map")
    assert picture_of_map(page) == pictures[0]


def test_search_finds_items_and_keeps_markup_as_text(page, tickets):
    expected = sortal.read_table(tickets / "in.csv")["text"].str.contains(
        "comet.*lunar|lunar.*comet"
    )
    page.get_by_role("searchbox").fill("Lunar comet")
    expect(page.locator(".note")).to_contain_text(f"and {expected.sum()} items match")
    page.get_by_role("searchbox").fill("onerror")
    expect(page.locator("#view .id").first).to_have_text(MARKUP)
    expect(page.locator("#view .text").last).to_have_text(MARKUP)
    assert (page.title(), page.locator("img").count()) == ("in.csv · sortal", 0)
    page.get_by_role("searchbox").fill("hunter2")
    expect(page.locator(".note")).to_contain_text("0 items match")


def test_outliers_scores_and_roles_have_their_tabs(page, tickets):
    page.get_by_role("tab", name="Outliers").click()
    assert results(tickets / "labels.csv")["outlier"][5]
    expect(page.locator("#view .text").first).to_have_text(MARKUP)
    page.get_by_role("tab", name="Known classes").click()
    cells = page.locator(".confusion tbody td").all_inner_texts()
    assert (len(cells), sum(int(cell or 0) for cell in cells)) == (9, 300)
    page.get_by_role("tab", name="About").click()
    expect(page.locator("#view")).to_contain_text("tf-idf")


def test_names_given_at_another_level_reach_predict(page, tickets):
    click(page, "Coarser")
    expect(page.locator(".cluster")).to_have_count(2)
    for _ in range(2):
        click(page, "Finer")
    expect(page.locator(".cluster")).to_have_count(4)
    click(page, "Rename")
    page.keyboard.type('=Ripe, "sweet"\n')
    expect(page.locator(".name").first).to_have_text('=Ripe, "sweet"')

    labels, names = download(page, "Download labels"), download(page, "Download names")
    run(f"predict {tickets}/model.sortal {tickets}/in.csv -o new.csv --names {names}")
    assert results("new.csv")[results(labels).columns].equals(results(labels))
    assert "'=Ripe" in Path(labels).read_text("utf-8")
    assert results(labels)["id"][1] == "'=1+1"
    assert sortal.read_table(labels)["id"][:4].to_list() == ODD_IDS


def test_pictures_on_a_phone(visit, fitted, blobs):
    sortal.write_report(fitted, blobs[0], "r.html", show=draw_shapes(300)[0], title="<b>Shapes")
    page = visit("r.html", viewport={"width": 360, "height": 740}, has_touch=True, is_mobile=True)
    expect(page.locator("h1")).to_have_text("<b>Shapes")
    page.touchscreen.tap(*find_point(page))
    expect(page.locator("#tip img")).to_have_js_property("naturalWidth", 20)
    assert page.evaluate("document.documentElement.scrollWidth") == 360


@pytest.mark.parametrize("X", [np.ones((1, 2)), np.ones((20, 40)), np.eye(3)])
@pytest.mark.usefixtures("brief_training")
def test_the_smallest_reports_open(visit, X):
    sortal.write_report(sortal.Clusterer().fit(X), X, "r.html")
    page = visit("r.html")
    page.locator(".cluster").first.click()
    expect(page.locator(".open li").first).to_be_visible()


def test_the_latent_cloud_turns_and_class_names_stay_text(visit, blobs):
    X, y = blobs
    model = sortal.VAE(4, n_steps=5).fit(X)
    sortal.write_latent_page(model, X, "latent.html", np.array(ODD_IDS)[y])
    page = visit("latent.html", ready="canvas")
    expect(page.locator("li")).to_have_text(["0870", re.compile("^</script><img"), "=1+1"])
    pixels = "document.querySelector('canvas').toDataURL()"
    before = page.evaluate(pixels)
    page.mouse.move(600, 400)
    page.mouse.down()
    page.mouse.move(700, 420, steps=3)
    assert page.evaluate(pixels) != before
