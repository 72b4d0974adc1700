"""Texts are the same if they differ by a typo or so, and agree in numbers and other columns."""

import re
from typing import Any

import numpy as np
import polars as pl
from rapidfuzz.distance import OSA, Levenshtein

from sortal._utils.chunks import in_chunks
from sortal._utils.types import Bools, Floats, Ints
from sortal.preprocessing.base import PreparedData
from sortal.search.columns import Blobs, Columns
from sortal.search.duplicates.groups import Matcher

SHORTEST = 8  # characters in a text that may have a typo
PER_TYPO = 60  # characters that earn it each further one
MOST_TYPOS = 1000
LONG = 4096  # past this length, a text is sketched by its start, and a swap counts as two typos
BUCKETS = 128
CHUNK = 512  # texts that are sketched at once
NUMBER = re.compile(r"-?\d+")


def fingerprint(prepared: PreparedData) -> Columns:
    """Each text in lower case and singly spaced, then a line with the row's other cells."""
    reader: Any = prepared.reader
    cells = reader.parse(prepared.table).drop(reader.names("vector")).cast(pl.String).fill_null("")
    cells = cells.select(pl.all().str.normalize("NFKC").str.replace_all(r"\s+", " "))
    texts, others = reader.names("text"), reader.names("number", "date", "category")
    text = pl.concat_str([cells[name] for name in texts], separator=" ").str.to_lowercase()
    rest = pl.concat_str([pl.lit("\n"), *(cells[name] + "\t" for name in others)])
    return {"fingerprints": Blobs.of_texts(pl.select(text + rest).to_series())}


def make_matcher(items: Columns, tolerance: float) -> Matcher:
    """A typo is a letter added, dropped, changed, or swapped with the next."""
    blobs: Blobs = items["fingerprints"]
    chunks = (blobs[rows] for rows in in_chunks(np.arange(len(blobs)), CHUNK))
    sketches = [_sketch(Blobs.of(text[:LONG] for text in chunk)) for chunk in chunks]
    lines = blobs.texts()

    def is_same(a: int, b: int) -> bool:
        (one, rest), (other, other_rest) = lines[a].split("\n"), lines[b].split("\n")
        length = max(len(one), len(other))
        allowed = int(tolerance * min(max(length >= SHORTEST, length // PER_TYPO), MOST_TYPOS))
        edits = Levenshtein.distance if length > LONG else OSA.distance  # which is quadratic
        return (
            rest == other_rest
            and edits(one, other, score_cutoff=allowed) <= allowed
            and NUMBER.findall(one) == NUMBER.findall(other)
        )

    def confirm(a: Ints, b: Ints) -> Bools:
        return np.fromiter(map(is_same, a.tolist(), b.tolist()), bool)

    return Matcher([np.vstack(sketches)], confirm)


def _sketch(texts: Blobs) -> Floats:
    """Count each text's bytes, and its runs of two and of three, in hashed buckets."""
    content, owners = texts.content, np.arange(len(texts)).repeat(np.diff(texts.bounds))
    counts, grams = np.zeros(len(texts) * BUCKETS), np.zeros(len(content), np.uint32)
    for back in range(3):
        grams = grams << 8 | np.where(np.roll(owners, back) == owners, np.roll(content, back), 0)
        buckets = ((grams + 1) * np.uint32(2654435761) >> 16) % BUCKETS
        counts += np.bincount(owners * BUCKETS + buckets, minlength=len(counts))
    return counts.reshape(-1, BUCKETS).astype(np.float32)
