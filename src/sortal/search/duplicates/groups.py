"""Groups of near-duplicates: propose close pairs, confirm them, and join them up."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from sortal._utils.chunks import MAX_ROWS, slices
from sortal._utils.types import Bools, Ints
from sortal.neighbors.ivf import find_close
from sortal.preprocessing.arrays import hash_rows
from sortal.preprocessing.base import PreparedData
from sortal.search.columns import Blobs, Columns, join, take

COMPARED = "codes", "features", "fingerprints", "checksums", "categories", "quality"  # columns
CANDIDATES = 8  # for each item, by each of a matcher's keys


class Matcher(NamedTuple):
    """Vectors in which duplicates lie close, and a test of pairs of rows."""

    keys: Sequence[NDArray[Any]]
    confirm: Callable[[Ints, Ints], Bools]


class Comparator(Protocol):
    """What it means for two items of one type to be the same. Each module beside this is one."""

    def fingerprint(self, prepared: PreparedData) -> Columns:
        """Return what to store of each item, beside its features."""

    def make_matcher(self, items: Columns, tolerance: float) -> Matcher:
        """Prepare to compare distinct items."""


def identities(items: Columns) -> Ints:
    """Return a number for each item that only its exact copies share."""
    main = [name for name in ("fingerprints", "features", "codes") if name in items][:1]
    parts = [items[name] for name in (*main, "checksums", "categories") if name in items]
    hashes = [p.series().hash().to_numpy() if isinstance(p, Blobs) else hash_rows(p) for p in parts]
    return hash_rows(np.column_stack(hashes))


def find_groups(
    items: Columns, comparator: Comparator, tolerance: float, verbose: bool
) -> list[Ints]:
    """Return the rows of each group, largest group first, and in each the best to keep first."""
    distinct, copy_of = _distinct(items)
    compared = items if len(distinct) == len(copy_of) else take(items, distinct)
    matcher = comparator.make_matcher(compared, tolerance)
    a, b = _find_pairs(matcher, np.arange(len(distinct)), len(distinct), verbose)
    adjacency = sparse.coo_array((np.ones(len(a), bool), (a, b)), shape=(len(distinct),) * 2)
    groups = connected_components(adjacency, directed=False)[1][copy_of]
    sizes = np.bincount(groups)[groups]
    grouped = np.flatnonzero(sizes > 1)
    quality = items.get("quality", np.zeros(len(groups)))
    order = grouped[np.lexsort((items["serials"][grouped], -quality[grouped]))]
    return sorted(_split(groups[order], order), key=lambda g: (-len(g), items["serials"][g].min()))


def find_matches(
    new: Columns, items: Columns, comparator: Comparator, tolerance: float, verbose: bool
) -> list[Ints]:
    """Return the rows of `items` that each new item duplicates, exact copies first."""
    both = join([{name: part[name] for name in new.keys() & items} for part in (items, new)])
    distinct, copy_of = _distinct(both)
    old, queries = np.split(copy_of, [len(items["serials"])])
    matcher = comparator.make_matcher(take(both, distinct), tolerance)
    copies = _split(old, np.arange(len(old)))  # the old items are the first distinct ones
    matches = {one: copies[one : one + 1] for one in queries.tolist()}
    for a, b in zip(*_find_pairs(matcher, np.unique(queries), len(copies), verbose), strict=True):
        matches[a].append(copies[b])
    joined = {one: np.concatenate([np.empty(0, int), *rows]) for one, rows in matches.items()}
    return [joined[one] for one in queries.tolist()]


def _distinct(items: Columns) -> tuple[Ints, Ints]:
    """Return the first row of each distinct item, and each row's place among those."""
    _, firsts, places = np.unique(identities(items), return_index=True, return_inverse=True)
    order = firsts.argsort()
    return firsts[order], order.argsort()[places]


def _find_pairs(matcher: Matcher, queries: Ints, n_rows: int, verbose: bool) -> tuple[Ints, Ints]:
    """Return the pairs of a query and another of the first `n_rows` that are duplicates."""
    is_self_join, found, pairs = np.array_equal(queries, np.arange(n_rows)), [], []
    for keys in matcher.keys:
        references = keys[:n_rows]
        own = references if is_self_join else keys[queries]
        found.append(find_close(own, references, CANDIDATES, verbose))
    for span in slices(len(queries), MAX_ROWS):
        near = (np.where(np.isfinite(d[span]), r[span].astype(int), -1) for r, d in found)
        rows = np.sort(np.hstack(list(near)))
        is_new = (np.diff(rows, axis=1, prepend=-1) > 0) & (rows != queries[span, None])
        a, b = pair = np.stack([queries[span][is_new.nonzero()[0]], rows[is_new]])
        pairs.append(pair[:, matcher.confirm(a, b)] if len(a) else pair)
    a, b = np.hstack(pairs)
    return a, b


def _split(labels: Ints, values: Ints) -> list[Ints]:
    """Return the values of each label that occurs, in their order."""
    order = labels.argsort(kind="stable")
    return np.split(values[order], np.unique(labels[order], return_index=True)[1])[1:]
