"""Asking an index for similar items and for duplicates, with a table and a gallery of them."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import repeat
from pathlib import Path
from typing import Any, NamedTuple, Unpack

import numpy as np
import polars as pl

from sortal._utils.messages import count, option
from sortal._utils.settings import standard_settings
from sortal._utils.types import Data
from sortal.exceptions import InputError
from sortal.io.dataset import Dataset, as_dataset
from sortal.io.outputs import OutputFolder, protect
from sortal.io.tables import to_csv
from sortal.preprocessing.base import PreparedData
from sortal.search.index import Index
from sortal.viz.gallery import MAX_CARDS, MAX_ROWS, Card, Row, make_previews, render_gallery
from sortal.workflows.index import require_items
from sortal.workflows.inputs import AnyPath, ReadOptions, input_paths, open_input

MAX_MATCHES = 100  # written for each new item


class SearchResult(NamedTuple):
    """What `search_file` or `duplicates_file` found and wrote."""

    table: pl.DataFrame
    summary: str
    gallery: list[Row]
    n_groups: int
    files: list[Path]
    skipped: dict[str, str]


@standard_settings
def search_file(
    index: Index,
    data: Data = None,
    output: AnyPath | None = None,
    *,
    like: Sequence[Any] = (),
    k: int = 10,
    **options: Unpack[ReadOptions],
) -> SearchResult:
    """Find the indexed items that are nearest to each query, as `sortal search` does.

    Parameters
    ----------
    index : Index
        The items to search among.
    data : str, path-like, Dataset, table, array or list, default=None
        The queries: any file or folder that `read_dataset` reads, or items such as a list of texts.
    output : str or path-like, default=None
        A folder for results.csv and results.html. Any file in their way is first moved aside, with
        an `OutputWarning`, unless it is an untouched output of this same function.
    like : list of ids, default=()
        Indexed items to search with, in place of `data`.
    k : int, default=10
        The number of results for each query.
    id_column : str, default=None
        The column that names each item. By default an evident one, or else row numbers.
    text : list of str, default=()
        The columns of free text. For a fitted model, its text columns, if their names have changed.
    sheet : str, default=None
        A workbook's sheet. By default the largest.
    encoding : str, default=None
        A text file's encoding. By default it is recognised.

    Returns
    -------
    table : polars.DataFrame
        The columns `query`, `rank`, `id` and `distance`.
    summary : str
        A sentence about them.
    gallery : list
        The page's rows, for the first 200 queries. Each has `cards`, with a `name` and a `caption`.
    n_groups : int
        The number of queries.
    files : list of Path
        The files written.
    skipped : dict of str to str
        By name, why any files of the input were left out.

    Raises
    ------
    InputError
        If the queries do not suit the index, or a result would replace them.

    Examples
    --------
    >>> from sortal import Hasher
    >>> index = Index(Hasher(n_steps=1)).add([[1.0], [1.2], [8.0]], ids=["a", "b", "c"])
    >>> search_file(index, output="found", like=["a"], k=1).table["id"].to_list()
    ['b']
    """
    if (data is None) != bool(len(like)):
        raise InputError(f"Search with either items or {option('like')}.")
    _check(index, data, output, "results")
    skipped: dict[str, str] = {}
    if data is None:
        names, previews = list(map(str, like)), index.previews(like)
        ids, distances = index.similar(like, k)
    else:
        dataset = open_input(data, **options).load()
        names, prepared, skipped = _readable(index, dataset, index._read_queries(dataset))
        previews = make_previews(prepared, prepared.kept[:MAX_ROWS])
        ids, distances = index.search(prepared, k)

    figures = distances.astype(int) if index.codes_only else distances
    queries, ranks = np.indices(ids.shape).reshape(2, -1)
    found = pl.Series(ids.ravel().tolist(), dtype=pl.String, strict=False)
    columns = {"query": pl.Series(names).gather(queries), "rank": ranks + 1, "id": found}
    table = pl.DataFrame(columns | {"distance": figures.ravel()})
    notes = [[f"{figure:.4g}" for figure in some] for some in figures[:MAX_ROWS, :MAX_CARDS]]
    rows = _rows(index, list(map(Card, names[:MAX_ROWS], repeat("query"), previews)), ids, notes)
    summary = f"The nearest of {count(len(index), 'item')}, each with its distance."
    result = SearchResult(table, summary, rows, len(names), [], skipped)
    return _write(result, output, "search", "results", "Search results")


@standard_settings
def duplicates_file(
    index: Index,
    data: Data = None,
    output: AnyPath | None = None,
    *,
    tolerance: float = 1.0,
    **options: Unpack[ReadOptions],
) -> SearchResult:
    """List near-duplicates within an index, or of new items, as `sortal duplicates` does.

    Parameters
    ----------
    index : Index
        The items to look among. Nothing is removed.
    data : str, path-like, Dataset, table, array or list, default=None
        New items to compare with the index: any file or folder that `read_dataset` reads, or the
        items themselves. By default the index is compared with itself.
    output : str or path-like, default=None
        A folder for duplicates.csv and duplicates.html. Any file in their way is first moved aside,
        with an `OutputWarning`, unless it is an untouched output of this same function.
    tolerance : float, default=1.0
        Scales how different duplicates may be. 0 asks for exact copies.
    id_column : str, default=None
        The column that names each item. By default an evident one, or else row numbers.
    text : list of str, default=()
        The columns of free text. For a fitted model, its text columns, if their names have changed.
    sheet : str, default=None
        A workbook's sheet. By default the largest.
    encoding : str, default=None
        A text file's encoding. By default it is recognised.

    Returns
    -------
    table : polars.DataFrame
        The columns `group`, `id` and `keep`; or with `data`, `id` and `duplicate_of`.
    summary : str
        A sentence about them.
    gallery : list
        The page's rows, for the first 200 groups. Each has `cards`, with a `name` and a `caption`.
    n_groups : int
        The number of groups, or of new items that have a duplicate.
    files : list of Path
        The files written.
    skipped : dict of str to str
        By name, why any files of the input were left out.

    Raises
    ------
    InputError
        If the index holds only codes, the new items do not suit it, or a result would replace them.

    Examples
    --------
    >>> from sortal import Hasher
    >>> index = Index(Hasher(n_steps=1)).add([[1.0], [1.0], [8.0]], ids=["a", "b", "c"])
    >>> duplicates_file(index, output="twins", tolerance=0).table.rows()
    [(0, 'a', True), (0, 'b', False)]
    """
    _check(index, data, output, "duplicates")
    if data is None:
        result = _within(index, tolerance)
    else:
        result = _across(index, open_input(data, **options).load(), tolerance)
    return _write(result, output, "duplicates", "duplicates", "Duplicates")


def _within(index: Index, tolerance: float) -> SearchResult:
    groups = index.duplicates(tolerance=tolerance)
    records = [(n, str(id), id == group[0]) for n, group in enumerate(groups) for id in group]
    table = pl.DataFrame(records, {"group": int, "id": str, "keep": bool}, orient="row")
    keepers = [group[0] for group in groups[:MAX_ROWS]]
    firsts = list(map(Card, map(str, keepers), repeat("keep"), index.previews(keepers)))
    rows = _rows(index, firsts, [group[1:] for group in groups[:MAX_ROWS]])
    summary = (
        f"{count(len(groups), 'group')} of duplicates among {count(len(index), 'item')}. Keeping "
        f"one of each would drop {len(records) - len(groups):,}. Nothing was deleted."
    )
    return SearchResult(table, summary, rows, len(groups), [], {})


def _across(index: Index, dataset: Dataset, tolerance: float) -> SearchResult:
    names, prepared, skipped = _readable(index, dataset, index.hasher.read(dataset))
    matches = index.duplicates(prepared, tolerance=tolerance)
    matched = [row for row, found in enumerate(matches) if found]
    records = [(names[row], str(id)) for row in matched for id in matches[row][:MAX_MATCHES]]
    table = pl.DataFrame(records, {"id": str, "duplicate_of": str}, orient="row")
    previews = make_previews(prepared, np.array(matched[:MAX_ROWS], int))
    firsts = [Card(names[row], "new", one) for row, one in zip(matched, previews, strict=False)]
    rows = _rows(index, firsts, [matches[row] for row in matched])
    summary = f"New items with a duplicate in the index: {len(matched):,} of {len(names):,}."
    return SearchResult(table, summary, rows, len(matched), [], skipped)


def _readable(
    index: Index, dataset: Dataset, prepared: PreparedData
) -> tuple[list[str], PreparedData, dict[str, str]]:
    """Return the names and the numbers of the items that could be read, and the skipped files."""
    ids = prepared.reader.ids(dataset, index.hasher.roles)[prepared.kept]
    names, skipped = ids.cast(pl.String).fill_null("").to_list(), prepared.skipped_files
    if prepared.skipped:
        kept = as_dataset([dataset.items[row] for row in prepared.kept])
        prepared = replace(prepared, dataset=kept, skipped={})
    return names, prepared, skipped


def _rows(
    index: Index, firsts: Sequence[Card], found: Any, notes: Sequence[Sequence[str]] = ()
) -> list[Row]:
    """Put the indexed items that were `found` beside each first card."""
    shown = [id for ids in found[: len(firsts)] for id in ids[:MAX_CARDS]]
    previews = dict(zip(shown, index.previews(shown), strict=True))

    def row(first: Card, ids: Any, notes: Sequence[str]) -> Row:
        cards = [Card(str(id), note, previews[id]) for id, note in zip(ids, notes, strict=False)]
        return Row([first, *cards], len(ids) - len(cards))

    return list(map(row, firsts, found, notes or repeat([""] * MAX_CARDS)))


def _check(index: Index, data: Data, output: AnyPath | None, stem: str) -> None:
    require_items(index)
    if output is not None:
        protect(input_paths(data), [Path(output, f"{stem}.{kind}") for kind in ("csv", "html")])


def _write(
    result: SearchResult, output: AnyPath | None, command: str, stem: str, title: str
) -> SearchResult:
    if output is None:
        return result
    summary, rows = result.summary, result.gallery
    if len(rows) < result.n_groups:
        summary += f" This page shows the first {len(rows)} of {result.n_groups:,}."
        summary += f" {stem}.csv has all."
    files = OutputFolder(Path(output), command).write(
        {f"{stem}.csv": to_csv(result.table)},
        {f"{stem}.html": lambda: render_gallery(title, summary, rows)},
    )
    return result._replace(files=files)
