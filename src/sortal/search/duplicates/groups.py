"""Groups of near-duplicates: propose close pairs, confirm them, and join them up."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from sortal._utils.chunks import in_chunks
from sortal._utils.types import Bools, Ints
from sortal.preprocessing.arrays import hash_rows
from sortal.preprocessing.base import PreparedData
from sortal.search.columns import Blobs, Columns, join, take
from sortal.search.duplicates.candidates import find_candidates

EVIDENCE = "codes", "features", "marks", "checksums", "categories", "merits"  # columns
CANDIDATES = 8  # for each item, in each view


class Matcher(NamedTuple):
    """Vectors in which duplicates lie close, and a test of pairs of rows."""

    views: Sequence[NDArray[Any]]
    confirm: Callable[[Ints, Ints], Bools]


class Likeness(Protocol):
    """What it means for two items of one type to be the same. The modules in `likeness` fit."""

    def marks(self, prepared: PreparedData) -> Columns:
        """Return what to store of each item, beside its features."""

    def judge(self, items: Columns, tolerance: float) -> Matcher:
        """Prepare to compare distinct items."""


def identities(items: Columns) -> Ints:
    """Return a number for each item that only its exact copies share."""
    main = [name for name in ("marks", "features", "codes") if name in items][:1]
    parts = [items[name] for name in (*main, "checksums", "categories") if name in items]
    hashes = [p.series().hash().to_numpy() if isinstance(p, Blobs) else hash_rows(p) for p in parts]
    return hash_rows(np.column_stack(hashes))


def find_groups(items: Columns, likeness: Likeness, tolerance: float, verbose: bool) -> list[Ints]:
    """Return the rows of each group, largest group first, and in each the best to keep first."""
    distinct, copy_of = _distinct(items)
    rows = np.arange(len(distinct))
    judged = items if len(distinct) == len(copy_of) else take(items, distinct)
    a, b = _confirmed(likeness.judge(judged, tolerance), rows, rows, verbose)
    links = sparse.coo_array((np.ones(len(a), bool), (a, b)), shape=(len(rows), len(rows)))
    groups = connected_components(links, directed=False)[1][copy_of]
    sizes = np.bincount(groups)[groups]
    grouped = np.flatnonzero(sizes > 1)
    merits = items.get("merits", np.zeros(len(groups)))
    order = grouped[np.lexsort((items["serials"][grouped], -merits[grouped]))]
    return sorted(_split(groups[order], order), key=lambda g: (-len(g), items["serials"][g].min()))


def find_matches(
    new: Columns, items: Columns, likeness: Likeness, tolerance: float, verbose: bool
) -> list[Ints]:
    """Return the rows of `items` that each new item duplicates, exact copies first."""
    both = join([{name: part[name] for name in new.keys() & items} for part in (items, new)])
    distinct, copy_of = _distinct(both)
    old, asked = np.split(copy_of, [len(items["serials"])])
    judge = likeness.judge(take(both, distinct), tolerance)
    copies = _split(old, np.arange(len(old)))  # the old items are the first distinct ones
    matches = {one: copies[one : one + 1] for one in asked.tolist()}
    for a, b in zip(*_confirmed(judge, np.unique(asked), np.unique(old), verbose), strict=True):
        matches[a].append(copies[b])
    joined = {one: np.concatenate([np.empty(0, int), *rows]) for one, rows in matches.items()}
    return [joined[one] for one in asked.tolist()]


def _distinct(items: Columns) -> tuple[Ints, Ints]:
    """Return the first row of each distinct item, and each row's place among those."""
    _, firsts, places = np.unique(identities(items), return_index=True, return_inverse=True)
    order = firsts.argsort()
    return firsts[order], order.argsort()[places]


def _confirmed(judge: Matcher, asking: Ints, offered: Ints, verbose: bool) -> tuple[Ints, Ints]:
    """Return the pairs of different rows that are duplicates."""
    found = [find_candidates(view, asking, offered, CANDIDATES, verbose) for view in judge.views]
    pairs = []
    for places in in_chunks(np.arange(len(asking))):
        near = (np.where(np.isfinite(d[places]), r[places].astype(int), -1) for r, d in found)
        rows, askers = np.sort(np.hstack(list(near))), asking[places]
        is_new = (np.diff(rows, axis=1, prepend=-1) > 0) & (rows != askers[:, None])
        a, b = pair = np.stack([askers[is_new.nonzero()[0]], rows[is_new]])
        pairs.append(pair[:, judge.confirm(a, b)] if len(a) else pair)
    a, b = np.hstack(pairs)
    return a, b


def _split(labels: Ints, values: Ints) -> list[Ints]:
    """Return the values of each label that occurs, in their order."""
    order = labels.argsort(kind="stable")
    return np.split(values[order], np.unique(labels[order], return_index=True)[1])[1:]
