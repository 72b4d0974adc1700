"""What counts as a duplicate, for each type of item."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest
from PIL import Image, ImageDraw
from scipy import sparse

from sortal import Index
from sortal.cluster import images
from sortal.neighbors import ivf
from tests.helpers import small_hasher, write_sentences

pytestmark = pytest.mark.usefixtures("quick_tree")


def index_of(X, ids=None, **arguments):
    return Index(small_hasher(n_steps=5, **arguments)).add(X, ids)


@pytest.mark.parametrize("width", [2, 20, 200])
def test_planted_vectors_and_no_others(width):
    rng = np.random.default_rng(width)
    X = rng.normal(size=(300, width))
    near = X[:3] + rng.normal(size=(3, width)) * (1e-5 if width == 2 else 0.03)
    index = index_of(np.vstack([X, near, X[2:4]]))
    assert index.duplicates() == [[2, 302, 303], [0, 300], [1, 301], [3, 304]]
    assert index.duplicates(tolerance=0) == [[2, 303], [3, 304]]
    new = np.vstack([near[1], rng.normal(size=width), X[3], X[3]])
    assert index.duplicates(new) == [[301, 1], [], [3, 304], [3, 304]]


def test_equal_rows_are_one_group():
    assert index_of(np.full((20, 4), 14.62)).duplicates() == [list(range(20))]


def test_sparse_rows_that_differ_in_rare_columns():
    X = sparse.eye_array(600, format="csr")
    index = index_of(X[:300]).add(X[300:]).add(X[450:451])
    assert index.duplicates() == [[450, 600]]


@pytest.mark.parametrize("width", [20, 400])
@pytest.mark.parametrize(
    ("first", "second"), [(np.asarray, sparse.csr_array), (sparse.csr_array, np.asarray)]
)
def test_dense_and_sparse_rows_mix(width, first, second):
    X = np.random.default_rng(0).normal(size=(60, width)).clip(min=0)
    assert index_of(first(X[:50])).add(second(X[49:])).duplicates(tolerance=0) == [[49, 50]]


def test_long_texts():
    one, other = (" ".join(write_sentences(3000, seed)[0]) for seed in range(2))
    index = index_of([one, other, one.replace("violin", "viola", 99)], encoder="tfidf")
    assert index.duplicates() == [[0, 2]]


def test_rows_must_agree_in_their_categories():
    rng = np.random.default_rng(0)
    table = pl.DataFrame({"size": rng.random(900), "shop": [f"s{n}" for n in np.arange(900) // 3]})
    moved = table[-1].with_columns(shop=pl.lit("s298"))  # both too rare to have a feature
    index = index_of(pl.concat([table, moved, table[7]]))
    assert index.duplicates(tolerance=0) == [[7, 901]]
    assert not any(900 in group for group in index.duplicates())


def test_a_large_index_is_searched_by_cells(monkeypatch):
    monkeypatch.setattr(ivf, "EXACT", 0)
    X = np.random.default_rng(0).normal(size=(1600, 40))
    index = index_of(X[:800]).add(X[:5] + 0.01)
    assert index.duplicates() == [[row, 800 + row] for row in range(5)]
    assert index.duplicates(X[799:] + 0.01) == [[799]] + [[]] * 800


@pytest.mark.parametrize(
    ("one", "other", "is_same"),
    [
        ("Where is my card?", "where  is my CARD?", True),
        ("Where is my card?", "Where is my crad?", True),
        ("Where is my card?", "Whre is my card?", True),
        ("Where is my card?", "Where is my PIN?", False),
        ("Refund order 1234 now", "Refund order 1235 now", False),
        ("Refund order A1234 now", "Refund order A1235 now", False),
        ("Refund order A1 now", "Refund order A2 now", False),
        ("cat", "car", False),
        ("", " ", True),
        ("東京で美味しいラーメンを食べた", "東京で美味しいラーメソを食べた", True),
        (
            "All work and no play. " * 20,
            "All wrok and no play. " * 4 + "All work and no play. " * 16,
            True,
        ),
        (
            "All work and no play. " * 20,
            "All work and no play. " * 19 + "The end is different.",
            False,
        ),
    ],
)
def test_texts(one, other, is_same):
    index = index_of([one, "something else entirely", "and one more"], encoder="tfidf")
    assert index.duplicates([other]) == [[0] if is_same else []]
    assert index.add([other]).duplicates() == ([[0, 3]] if is_same else [])


def test_a_row_with_text_must_agree_in_its_other_columns():
    notes = ["paid by card at the till", "paid by card at the tlil", *write_sentences(3)[0]]
    table = pl.DataFrame({"note": [*notes, notes[0]], "sum": ["1.5", "1.50", "2", "3", "4", "1.6"]})
    assert index_of(table, encoder="tfidf").duplicates() == [[0, 1]]


def test_photos(monkeypatch):
    monkeypatch.setattr(images, "MIN_STEPS", 5)
    rng = np.random.default_rng(0)
    pictures = {}
    for name in "abcd":
        blotches = Image.fromarray(rng.integers(256, size=(9, 12, 3), dtype=np.uint8))
        pictures[f"{name}.png"] = blotches.resize((240, 180), Image.Resampling.BICUBIC)
        pictures[f"page {name}.png"] = page = Image.new("RGB", (850, 1100), "white")
        for line in range(45):
            words = " ".join(write_sentences(4, rng.integers(9999))[0])[:105]
            ImageDraw.Draw(page).text((80, 80 + 21 * line), words, "black", font_size=14)
        pictures[f"drawing {name}.png"] = drawing = Image.new("RGBA", (99, 99))
        ImageDraw.Draw(drawing).line(rng.integers(99, size=8).tolist(), "black", 4)
    pictures |= {f"{colour}.png": Image.new("RGB", (50, 50), colour) for colour in ("red", "blue")}
    pictures["a large.jpg"] = pictures["a.png"].resize((480, 360))
    pictures["b cropped.jpg"] = pictures["b.png"].crop((15, 4, 232, 168))
    pictures["c rough.jpg"] = pictures["c.png"]
    for name, picture in pictures.items():
        picture.save(name, quality=20)
    Path("broken.jpg").write_text("no picture")
    names = ["broken.jpg", *sorted(pictures)]
    with pytest.warns(UserWarning, match="Skipped 1 file"):
        index = index_of(list(map(Path, names)), names, encoder="pixels")
    expected = [["a large.jpg", "a.png"], ["b.png", "b cropped.jpg"], ["c.png", "c rough.jpg"]]
    assert index.duplicates() == expected
    with pytest.warns(UserWarning, match="Skipped 1 file"):
        assert index.duplicates([Path("broken.jpg"), Path("d.png")]) == [[], ["d.png"]]
