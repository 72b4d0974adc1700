"""The report for 100,000 items: its size, its time beside the fit's, and its pace in Chromium."""

import shutil
import time
import uuid
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl
from common import arguments, print_table, timed
from playwright.sync_api import sync_playwright
from suite import load

from sortal import Clusterer, read_table, write_report

N = 100_000
FRAMES = """async () => {
    const canvas = document.querySelector("canvas"), start = performance.now();
    for (let frame = 0; frame < 60; frame++) {
        const wheel = { deltaY: frame < 30 ? -20 : 20, clientX: 400, clientY: 400 };
        canvas.dispatchEvent(new WheelEvent("wheel", wheel));
        await new Promise(requestAnimationFrame);
    }
    return 60_000 / (performance.now() - start);
}"""
CLICK = """id => {
    const start = performance.now();
    document.getElementById(id).click();
    return performance.now() - start;
}"""


def cases(data, rng):
    """Yield a name, the items, and what to show of them."""
    questions = read_table(data / "files/banking77.csv").sort("category")["text"].to_numpy()
    nearby = (rng.integers(len(questions), size=(N, 1)) + rng.integers(40, size=(N, 6))).T
    texts = [" ".join(parts) for parts in zip(*questions[nearby % len(questions)], strict=True)]
    yield "texts of 360 characters, tf-idf", texts, None
    X = load("pendigits", data)[0]
    table = pl.DataFrame(X[rng.integers(len(X), size=N)] + rng.normal(0, 5, (N, X.shape[1])))
    yield "a table of 16 numbers", table, None
    pixels = np.vstack([load(name, data, flat=False)[0] for name in ("mnist", "fashion")])[:N]
    yield "flat pixels, shown as images", pixels.reshape(N, -1), pixels


def main():
    options = arguments(__doc__).parse_args()
    rng, rows = np.random.default_rng(0), []
    ids = [str(uuid.UUID(bytes=rng.bytes(16))) for _ in range(N)]
    with TemporaryDirectory() as scratch, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        path = Path(scratch, "report.html")
        for name, X, show in cases(options.data, rng):
            model = Clusterer(encoder="tfidf")
            reading, reading_time = timed(lambda: model.read(X, fitting=True))  # noqa: B023
            _, fit_time = timed(model.fit, reading)
            _, took = timed(lambda: write_report(model, reading, path, ids=ids, show=show))  # noqa: B023
            page, start = browser.new_page(), time.perf_counter()
            page.goto(path.as_uri())
            page.wait_for_selector(".cluster")
            opening = time.perf_counter() - start
            pace = page.evaluate(FRAMES), page.evaluate(CLICK, "finer")
            rows.append(
                [name, path.stat().st_size / 1e6, reading_time, fit_time, took, opening, *pace]
            )
            page.close()
    heading = ["Items", "MB", "Reading, s", "Fit, s", "Report, s", "Opening, s"]
    print_table([*heading, "Zooming, frames a second", "Another level, ms"], rows)


if __name__ == "__main__":
    main()
