"""The commands that ask an index for similar items and for duplicates."""

import os
from collections.abc import Callable, Sequence
from itertools import repeat
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from sortal._utils.messages import count, quoted
from sortal.cli import printing
from sortal.cli.opening import open_index
from sortal.exceptions import InputError
from sortal.io.dataset import Dataset, as_dataset, read_dataset
from sortal.io.outputs import OutputFolder, protect
from sortal.io.tables import to_csv
from sortal.preprocessing.base import PreparedData
from sortal.search.index import Index
from sortal.viz.gallery import MAX_CARDS, MAX_ROWS, Card, Row, make_previews, render_gallery

MAX_MATCHES = 100  # written for each new item


class Result(NamedTuple):
    """What a command found: all of it in a table, and the first of its `n_rows` as a gallery."""

    summary: str
    table: pl.DataFrame
    rows: list[Row]
    n_rows: int


def search(
    index_path: Path,
    path: Path | None,
    like: Sequence[str],
    query: Sequence[str],
    k: int,
    output: Path | None,
    id_column: str | None,
    text: Sequence[str],
    sheet: str | None,
    encoding: str | None,
    encoder: str | None,
) -> None:
    if sum(map(bool, (path, like, query))) != 1:
        raise InputError("Search with one of these: a file or folder, --query TEXT or --like ID.")
    if path and not path.suffix and not os.access(path, os.F_OK):
        raise InputError(f"There is no file {quoted(path)}. To search for a text, give --query.")
    files = _outputs(output, "results", path)
    index = open_index(index_path, encoder)
    if like:
        names, previews = list(like), index.previews(like)
        ids, distances = index.similar(like, k)
    else:
        dataset = (
            read_dataset(
                path, id_column=id_column, text=text, sheet=sheet, encoding=encoding
            ).load()
            if path
            else as_dataset(list(query))
        )
        names, prepared = _read(index, index.read_queries, dataset, id_column, text)
        previews, (ids, distances) = make_previews(prepared), index.search(prepared, k)

    figures = distances.astype(int) if index.codes_only else distances
    table = pl.DataFrame(
        {
            "query": pl.Series(names).gather(np.indices(ids.shape)[0].ravel()),
            "rank": np.indices(ids.shape)[1].ravel() + 1,
            "id": pl.Series(ids.ravel().tolist(), dtype=pl.String, strict=False),
            "distance": figures.ravel(),
        }
    )
    notes = [[f"{figure:.4g}" for figure in some] for some in figures[:MAX_ROWS, :MAX_CARDS]]
    rows = _rows(index, list(map(Card, names[:MAX_ROWS], repeat("query"), previews)), ids, notes)
    summary = f"The nearest of {count(len(index), 'item')}, each with its distance."
    _report(Result(summary, table, rows, len(names)), "Search results", files)


def duplicates(
    index_path: Path,
    path: Path | None,
    tolerance: float,
    output: Path | None,
    id_column: str | None,
    text: Sequence[str],
    sheet: str | None,
    encoding: str | None,
    encoder: str | None,
) -> None:
    files = _outputs(output, "duplicates", path)
    index = open_index(index_path, encoder)
    if path is None:
        result = _within(index, tolerance)
    else:
        dataset = read_dataset(
            path, id_column=id_column, text=text, sheet=sheet, encoding=encoding
        ).load()
        result = _across(
            index, *_read(index, index.hasher.read, dataset, id_column, text), tolerance
        )
    _report(result, "Duplicates", files)


def _within(index: Index, tolerance: float) -> Result:
    groups = index.duplicates(tolerance=tolerance)
    records = [(n, str(id), id == group[0]) for n, group in enumerate(groups) for id in group]
    keepers = [group[0] for group in groups[:MAX_ROWS]]
    firsts = list(map(Card, map(str, keepers), repeat("keep"), index.previews(keepers)))
    return Result(
        f"{count(len(groups), 'group')} of duplicates among {count(len(index), 'item')}. Keeping "
        f"one of each would drop {len(records) - len(groups):,}. Nothing was deleted.",
        pl.DataFrame(records, {"group": int, "id": str, "keep": bool}, orient="row"),
        _rows(index, firsts, [group[1:] for group in groups[:MAX_ROWS]]),
        len(groups),
    )


def _across(index: Index, names: list[str], prepared: PreparedData, tolerance: float) -> Result:
    matches, previews = index.duplicates(prepared, tolerance=tolerance), make_previews(prepared)
    leaks = [row for row, found in enumerate(matches) if found]
    records = [(names[row], str(id)) for row in leaks for id in matches[row][:MAX_MATCHES]]
    firsts = [Card(names[row], "new", previews[row]) for row in leaks[:MAX_ROWS]]
    return Result(
        f"New items with a duplicate in the index: {len(leaks):,} of {len(names):,}.",
        pl.DataFrame(records, {"id": str, "duplicate_of": str}, orient="row"),
        _rows(index, firsts, [matches[row] for row in leaks]),
        len(leaks),
    )


def _read(
    index: Index,
    read: Callable[[Any], PreparedData],
    dataset: Dataset,
    id_column: str | None,
    text: Sequence[str],
) -> tuple[list[str], PreparedData]:
    """Return the names and the reading of those items that can be read, and list the others."""
    prepared = read(dataset)
    printing.skipped(prepared.skipped_files)
    ids = prepared.reader.ids(dataset, index.hasher.roles)[prepared.kept]
    if prepared.skipped:
        prepared = PreparedData(
            as_dataset([dataset.items[i] for i in prepared.kept]), prepared.reader, prepared.items
        )
    return ids.cast(pl.String).fill_null("").to_list(), prepared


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


def _outputs(folder: Path | None, name: str, dataset: Path | None) -> list[Path]:
    files = [folder / f"{name}.csv", folder / f"{name}.html"] if folder else []
    protect([dataset] if dataset else [], files)
    return files


def _report(result: Result, title: str, files: Sequence[Path]) -> None:
    summary, table, rows, n_rows = result
    printing.rows(rows, n_rows)
    print(summary)
    if files:
        csv, page = files
        if len(rows) < n_rows:
            summary += f" This page shows the first {len(rows)} of {n_rows:,}; {csv.name} has all."
        OutputFolder(csv.parent, title).write(
            {csv.name: to_csv(table), page.name: render_gallery(title, summary, rows)}
        )
        print(f"Wrote {csv}. Open {page} to look through them.")
