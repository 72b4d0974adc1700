"""A searchable collection of items under their users' ids."""

import copy
import warnings
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from numbers import Integral
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from sortal._utils.chunks import slices
from sortal._utils.messages import count, in_command, option, quoted, warn
from sortal._utils.settings import shield_methods
from sortal._utils.types import Data, Floats, Ints, State
from sortal.exceptions import DuplicateIdError, InputError
from sortal.io.dataset import as_dataset
from sortal.io.frames import TEXT
from sortal.io.parquet import PART_ROWS
from sortal.neighbors.search import Neighbors, merge_neighbors
from sortal.preprocessing.base import PreparedData, Reader
from sortal.preprocessing.roles import FEATURES
from sortal.search import storage
from sortal.search.collection import MAX_ROWS, SegmentList
from sortal.search.columns import Blobs, Columns, join, take
from sortal.search.duplicates import comparator_for
from sortal.search.duplicates.groups import COMPARED, find_groups, find_matches, identities
from sortal.search.hasher import Encoding, Hasher
from sortal.search.ids import check_ids, named, require_unique
from sortal.search.quantisation import count_out_of_range
from sortal.search.segments import signs

MAX_TOLERANCE = 10
ENOUGH_ITEMS = 1000  # items
REBUILD = "Make a new index from all the items at once."


@shield_methods
class Index:
    """Find similar items and near-duplicates, from a code and compact features of each.

    Parameters
    ----------
    hasher : Hasher
        It is copied. One that is not yet fitted learns from the first items added.
    codes_only : bool, default=False
        Keep no features. Search is then by Hamming distance alone, and `duplicates` is refused.

    Attributes
    ----------
    hasher : Hasher
        The index's own copy.
    codes_only : bool, default=False
        Whether the index keeps no features.

    Raises
    ------
    InputError
        If `hasher` is not a `Hasher`.

    Examples
    --------
    >>> X = [[0.0, 0.0], [3.0, 4.0], [9.0, 9.0]]
    >>> index = Index(Hasher(n_steps=5)).add(X, ids=["a", "b", "c"])
    >>> ids, distances = index.search([[0.0, 0.0]], k=2)
    >>> ids.tolist(), distances.round(3).tolist()
    ([['a', 'b']], [[0.0, 5.0]])
    """

    def __init__(self, hasher: Hasher, *, codes_only: bool = False) -> None:
        if not isinstance(hasher, Hasher):
            raise InputError(f"An index needs a Hasher, not {type(hasher).__name__}.")
        self.hasher, self.codes_only = copy.copy(hasher), bool(codes_only)
        self._collection = SegmentList()
        self._next = 0  # serial number, which orders the items and is the default id
        self._stamps: dict[Path, object] = {}  # of its folders, when last read or written

    def __len__(self) -> int:
        return len(self._collection)

    def __repr__(self) -> str:
        return f"<Index of {count(len(self), 'item')}, by {self.hasher!r}>"

    @property
    def ids(self) -> NDArray[Any]:
        """All ids in the order of adding: an array `(len(index),)` of int64 or of strings."""
        return self._collection.ids_at(
            np.argsort(self._collection.whole("serials").get("serials", []))
        )

    def add(
        self,
        X: Data,
        ids: Any = None,
        *,
        replace: bool = False,
        previews: Sequence[bytes] | None = None,
        folder: str | PathLike[str] | None = None,
    ) -> Self:
        """Add items, all or none. Files that cannot be read are skipped, with a warning.

        Parameters
        ----------
        X : array-like, sparse matrix, table, list of texts or photos, path or Dataset
            `n` items. Once the hasher is fitted, they must be of the kind that it learned from.
        ids : sequence of n ints or strs, default=None
            Of the type that the first ids had. By default items are numbered on from the last.
            Adding an item again under its id changes nothing.
        replace : bool, default=False
            Whether a new item may take the id of another, which is then removed.
        previews : sequence of n bytes, default=None
            Any bytes to keep with each item, such as a thumbnail.
        folder : str or path, default=None
            The folder that the index will be saved to. Large additions are then kept there, and
            not in memory.

        Returns
        -------
        Index
            This index.

        Raises
        ------
        DuplicateIdError
            If an id already names another item, and `replace` is False.
        InputError
            If the ids are not one for each item, or the items do not suit the hasher.
        """
        is_fitted = hasattr(self.hasher, "network_")
        prepared = self.hasher.read(X, fitting=not is_fitted)
        ids = self._check_new_ids(ids, len(prepared))
        if previews is not None and len(previews) != len(prepared):
            raise InputError(f"There are {len(previews):,} previews for {len(prepared):,} items.")
        grown = copy.copy(self)
        grown.hasher = self.hasher if is_fitted else copy.copy(self.hasher).fit(prepared)

        def described(span: slice) -> Columns:
            part = prepared.part(span)
            own = None if previews is None else previews[span]
            columns = describe(grown.hasher, part, self.codes_only, own)
            return columns | {"rows": span.start + part.kept}

        parts = map(described, slices(len(prepared), PART_ROWS, even=True))
        grown._extend(parts, ids, replace, folder)
        vars(self).update(vars(grown))  # all in one step
        return self

    def remove(self, ids: Any) -> Self:
        """Remove items, all or none. The next `save` deletes them from the disk.

        Parameters
        ----------
        ids : int, str, or sequence of them
            The ids of the items.

        Returns
        -------
        Index
            This index.

        Raises
        ------
        InputError
            If the index has no item with one of the ids.
        """
        self._positions(ids := check_ids(ids, self._collection.id_type))
        self._collection = self._collection.without(ids)
        return self

    def search(
        self, X: Data, k: int = 10, *, shortlist: int | None = None
    ) -> tuple[NDArray[Any], Floats]:
        """Find the items that are nearest to each query.

        Parameters
        ----------
        X : array-like, sparse matrix, table, list of texts or photos, path or Dataset
            `n` queries, of the kind that was indexed. An index of a table with a text column also
            takes plain texts.
        k : int, default=10
            The number of answers to each query. If there are fewer items, all are returned.
        shortlist : int, default=None
            The number of items whose features are compared with each query. More finds more of
            the true nearest, and takes longer. The default depends on the size of the index.

        Returns
        -------
        ids : ndarray of shape (n, k)
            The nearest items, nearest first.
        distances : ndarray of float32, of shape (n, k)
            Euclidean distances, or with `codes_only` Hamming distances in bits.

        Raises
        ------
        InputError
            If a query cannot be read, or `k` or `shortlist` is under 1.
        """
        _check_sizes(k, shortlist)
        prepared = self._read_queries(X)
        for row, reason in prepared.skipped.items():
            name = quoted(prepared.dataset.items[row].name)
            raise InputError(f"Cannot search with {name}: {reason}.")
        return self._answers(self._collection.search(self.hasher._encode(prepared), k, shortlist))

    def _read_queries(self, X: Data) -> PreparedData:
        """As the hasher's `read`. A table that has a text column may also be asked plain texts."""
        names = (reader := getattr(self.hasher, "reader_", Reader())).names(*FEATURES)
        if len(names) < 2 or not reader.names("text") or isinstance(X, PreparedData):
            return self.hasher.read(X)
        if (X := as_dataset(X)).kind != "texts":
            return self.hasher.read(X)
        gaps = pl.DataFrame(schema=dict.fromkeys(names, pl.String)).clear(len(texts := X.items))
        with warnings.catch_warnings(action="ignore"):  # of the gaps
            return self.hasher.read(gaps.with_columns(texts[TEXT].alias(reader.names("text")[0])))

    def similar(
        self, ids: Any, k: int = 10, *, shortlist: int | None = None
    ) -> tuple[NDArray[Any], Floats]:
        """Find the items that are nearest to items of the index. None is its own answer.

        Parameters
        ----------
        ids : int, str, or sequence of them
            The ids of `n` items, which are the queries.
        k : int, default=10
            The number of answers to each query. If there are fewer items, all are returned.
        shortlist : int, default=None
            The number of items whose features are compared with each query. More finds more of
            the true nearest, and takes longer. The default depends on the size of the index.

        Returns
        -------
        ids : ndarray of shape (n, k)
            The nearest items, nearest first.
        distances : ndarray of float32, of shape (n, k)
            Euclidean distances, or with `codes_only` Hamming distances in bits.

        Raises
        ------
        InputError
            If the index has no item with one of the ids.
        """
        _check_sizes(k, shortlist)
        if len(own := self._positions(ids)) == 0:
            raise InputError("Give at least one id.")
        stored = self._collection.columns_at(own, "codes", "features")
        if self.codes_only:
            weights = signs(stored["codes"], self.hasher.network_.n_bits)
            queries = Encoding(stored["codes"], weights, features=weights)
        else:
            queries = self.hasher._encode_features(stored["features"])
        positions, distances = self._collection.search(queries, k + 1, shortlist)
        distances[positions == own[:, None]] = np.inf
        return self._answers(merge_neighbors([(positions, distances)], positions.shape[1] - 1))

    def duplicates(self, X: Data = None, *, tolerance: float = 1.0) -> list[list[Any]]:
        """Find near-duplicates, within the index or of new items. Nothing is removed.

        Parameters
        ----------
        X : array-like, sparse matrix, table, list of texts or photos, path or Dataset, default=None
            New items, of the kind that was indexed.
        tolerance : float, default=1.0
            Scales how different duplicates may be, from 0 for exact copies up to 10.

        Returns
        -------
        list of lists of ids
            Without `X`, each group of duplicates: the largest group first, and in each the item
            to keep first. With `X`, for each new item the indexed ones that it duplicates.

        Raises
        ------
        InputError
            If the index is `codes_only`, or `tolerance` is out of range.
        """
        if not 0 <= tolerance <= MAX_TOLERANCE:
            raise InputError(f"tolerance must be from 0 to {MAX_TOLERANCE}; got {tolerance}.")
        if self.codes_only:
            raise InputError(
                "This index holds only codes, which cannot tell a duplicate from a like item. "
                "Make one that keeps the features."
            )
        prepared = None if X is None else self.hasher.read(X)
        if len(self) == 0:
            return [[] for _ in range(len(prepared or ()))]
        items = self._collection.whole("serials", *COMPARED)
        settings = comparator_for(self.hasher), tolerance, self.hasher.verbose
        if prepared is None:
            return self._id_lists(find_groups(items, *settings))
        parts = map(prepared.part, slices(len(prepared), PART_ROWS, even=True))
        described = (describe(self.hasher, part) for part in parts)
        matches = find_matches(join(list(described)), items, *settings)
        by_row = dict(zip(prepared.kept.tolist(), self._id_lists(matches), strict=True))
        return [by_row.get(row, []) for row in range(len(prepared))]

    def previews(self, ids: Any) -> list[bytes]:
        """Return what `add` was given to keep with some items.

        Parameters
        ----------
        ids : int, str, or sequence of them
            The ids of the items.

        Returns
        -------
        list of bytes
            One for each id, empty where there is none.

        Raises
        ------
        InputError
            If the index has no item with one of the ids.
        """
        stored = self._collection.columns_at(
            positions := self._positions(ids), "serials", "previews"
        )
        return list(stored.get("previews", [b""] * len(positions)))

    def save(self, path: str | PathLike[str]) -> None:
        """Write the index to a folder, atomically. `sortal.load` opens it.

        Parameters
        ----------
        path : str or path
            The folder, which is made if need be.

        Raises
        ------
        InputError
            If `path` is a file, or something else has changed the index there since this one was
            loaded or saved.
        """
        folder = Path(path).resolve()
        state = {"hasher": self.hasher._state(), "codes_only": self.codes_only, "next": self._next}
        with storage.lock(Path(path)):
            if (stamp := storage.stamp(folder)) and stamp != self._stamps.get(folder, stamp):
                raise InputError(
                    f"The index in {path} was changed by something else, and saving would undo "
                    "that. Load it again, or save to another folder."
                )
            try:
                storage.write(folder, state, self._collection.segments)
            finally:
                self._stamps[folder] = storage.stamp(folder)

    @classmethod
    def _restore(cls, hasher: Hasher, state: State, folder: Path) -> Self:
        self = cls(hasher, codes_only=state["codes_only"])
        self._collection = SegmentList(storage.read_segments(folder, state["segments"]))
        self._next, self._stamps = state["next"], {folder.resolve(): storage.stamp(folder)}
        return self

    def _check_new_ids(self, ids: Any, n_items: int) -> pl.Series:
        """Return the ids of items to be added: these, or else the next numbers."""
        if ids is None:
            ids = max(self._next, self._collection.next_number()) + np.arange(n_items)
        require_unique(ids := check_ids(ids, self._collection.id_type), n_items)
        return ids

    def _extend(
        self,
        parts: Iterable[Columns],
        ids: pl.Series,
        replace: bool,
        folder: str | PathLike[str] | None,
    ) -> None:
        """Add what `describe` gave for some parts, each with its `rows` among the `ids`."""
        grown, n_added, n_described = self._collection, 0, 0
        for new in _join_parts(parts):
            own = ids[new["rows"]]
            n_described += len(own)
            new = {name: column for name, column in new.items() if name != "rows"}
            if not replace and len(fresh := self._new_rows(new, own)) < len(own):
                own, new = own[fresh], take(new, fresh)
            if len(own):
                self._check_hasher_fits(new)
                new["serials"] = self._next + n_added + np.arange(len(own), dtype=np.uint32)
                new["ids"] = Blobs.of_texts(own) if own.dtype == pl.String else own.to_numpy()
                n_added += len(own)
                grown = (grown.without(own) if replace else grown).with_items(new, self.hasher)
                if folder and len(ids) > MAX_ROWS:
                    *earlier, latest = grown.segments
                    grown = SegmentList([*earlier, storage.park(Path(folder), latest)])
        if n_added:
            vars(self).update(
                _collection=grown, _next=self._next + n_added + len(ids) - n_described
            )

    def _new_rows(self, new: Columns, ids: pl.Series) -> Ints:
        """Return the rows with new ids. The others must be the items that those ids name."""
        positions = self._collection.find(ids)
        if len(known := np.flatnonzero(positions >= 0)):
            # Features may round otherwise on another machine, and a checksum of the input does not.
            names = ("checksums", "categories") if "checksums" in new else COMPARED
            before = identities(self._collection.columns_at(positions[known], *names))
            now = identities(take({name: new[name] for name in new.keys() & names}, known))
            if len(taken := known[before != now]):
                raise DuplicateIdError(
                    f"The index holds other items under the ids {named(ids[taken])}. Give the new "
                    f"ones other ids{in_command(' with --prefix')}, or give {option('replace')}."
                )
        return np.flatnonzero(positions < 0)

    def _check_hasher_fits(self, new: Columns) -> None:
        """Refuse items that the hasher cannot tell apart, and warn if it has seen too few."""
        hasher = self.hasher
        n_new, learned = len(new["codes"]), count(hasher.n_learned_, "distinct item")
        if hasher.n_learned_ == 1 and len(self):
            raise InputError(f"Codes that were learned from {learned} fit no other. {REBUILD}")
        if "features" in new and count_out_of_range(new["features"]) > max(10, n_new / 10):
            raise InputError(f"These items lie far outside those that were learned from. {REBUILD}")
        if hasher.n_learned_ < ENOUGH_ITEMS < len(self) + n_new > 10 * hasher.n_learned_:
            warn(f"The codes were learned from only {learned}, so search may miss. {REBUILD}")

    def _positions(self, ids: Any) -> Ints:
        """Return the position of each id, and refuse any that has none."""
        positions = self._collection.find(ids := check_ids(ids, self._collection.id_type))
        if len(missing := ids.filter(positions < 0)):
            raise InputError(f"The index has no item with the id {named(missing)}.")
        return positions

    def _answers(self, found: Neighbors) -> tuple[NDArray[Any], Floats]:
        unit = np.float32(1 if self.codes_only else self.hasher.unit_)
        return self._collection.ids_at(found.rows), unit * found.distances

    def _id_lists(self, groups: Sequence[Ints]) -> list[list[Any]]:
        ids = iter(self._collection.ids_at(np.concatenate([np.empty(0, int), *groups])).tolist())
        return [list(islice(ids, len(group))) for group in groups]


def describe(
    hasher: Hasher,
    prepared: PreparedData,
    codes_only: bool = False,
    previews: Sequence[bytes] | None = None,
) -> Columns:
    """Return what is stored of the items that could be read."""
    codes, _, features = hasher._encode(prepared)
    rows = prepared.kept if prepared.skipped else slice(None)
    columns: Columns = {"codes": codes[rows]}
    if not codes_only:
        columns |= {"features": features[rows], **comparator_for(hasher).fingerprint(prepared)}
    if previews is not None:
        columns["previews"] = Blobs.of(previews[row] for row in prepared.kept)
    return columns


def _join_parts(parts: Iterable[Columns]) -> Iterator[Columns]:
    """Join parts while they fit in one segment."""
    group: list[Columns] = []
    for part in parts:
        if group and sum(len(one["rows"]) for one in [*group, part]) > MAX_ROWS:
            yield join(group)
            group = []
        group.append(part)
    yield join(group)


def _check_sizes(k: int, shortlist: int | None) -> None:
    for name, size in (("k", k), ("shortlist", 1 if shortlist is None else shortlist)):
        if not isinstance(size, Integral) or size < 1:
            raise InputError(f"{name} must be a whole number of 1 or more; got {name} == {size!r}.")
