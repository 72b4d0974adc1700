"""The commands that build and use an index."""

import sys
import time
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from sortal.atomic import replace_files
from sortal.cli import printing
from sortal.cli.columns import fitting_roles, given_roles, item_ids, new_items
from sortal.cli.results import protect, skipped_files
from sortal.codes import folders
from sortal.codes.hasher import Hasher
from sortal.codes.index import Index, KnownIdError
from sortal.files.folders import IMAGES
from sortal.files.sources import Source, read_source
from sortal.files.tables import to_csv
from sortal.inputs.reading import Reading
from sortal.loading import load
from sortal.messages import count, readable
from sortal.report.gallery import MAX_CARDS, MAX_ROWS, Card, Row, make_previews, render_gallery

MAX_MATCHES = 100  # written for each new item


def index(
    path: Path,
    output: Path,
    id_column: str | None,
    ignore: Sequence[str],
    text: Sequence[str],
    role: Sequence[tuple[str, str]],
    sheet: str | None,
    encoding: str | None,
    encoder: str | None,
    n_bits: int | None,
    codes_only: bool,
    replace: bool,
    seed: int,
    device: str,
) -> None:
    source = _read(path, [id_column, *ignore], sheet, encoding)
    start = time.perf_counter()
    with folders.lock(output):
        if (output / folders.MANIFEST).exists():
            index = _open(output, encoder if encoder and Path(encoder).is_dir() else None, device)
            _require_same(index, output, n_bits, codes_only, encoder)
            reading = _read_new(index, source, id_column, text)
        else:
            roles = fitting_roles(source, given_roles(id_column, ignore, text, role), None)
            hasher = Hasher(n_bits or 64, roles=roles, encoder=encoder, random_state=seed)
            hasher.set_params(device=device, verbose=sys.stderr.isatty())
            reading = hasher.read(source.items, fitting=True)
            printing.roles(reading.reader)
            index = Index(hasher, codes_only=codes_only)
        n_before = len(index)
        _add(index, reading, _ids(source, id_column, reading, index), replace)
        index.hasher.set_params(verbose=False)
        index.save(output)
    printing.skipped(skipped_files(source, reading))
    n_added, n_bytes = len(index) - n_before, sum(f.stat().st_size for f in output.glob("*.sortal"))
    if n_known := len(reading.kept) - n_added:
        print(f"{'Replaced' if replace else 'Already in the index:'} {count(n_known, 'item')}.")
    print(
        f"Added {count(n_added, 'item')} in {time.perf_counter() - start:.1f} s. The index in "
        f"{output} holds {len(index):,}, in {n_bytes / 1e6:,.1f} MB."
    )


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
        raise ValueError("Search with one of these: a file or folder, --query TEXT or --like ID.")
    _protect(path, output, "results")
    index = _open(index_path, encoder)
    if like:
        names, previews = list(like), index.previews(like)
        ids, distances = index.similar(like, k)
    else:
        source = _read(path, [id_column], sheet, encoding) if path else Source(list(query))
        names, previews, reading = _new_items(index, source, id_column, text)
        ids, distances = index.search(_readable(reading), k)
    figures = distances.astype(int) if index.codes_only else distances
    notes = [[f"{figure:.3g}" for figure in some] for some in figures[:MAX_ROWS, :MAX_CARDS]]
    rows = [
        _row(index, Card(name, "query", preview), found, some)
        for name, preview, found, some in zip(names, previews, ids, notes, strict=False)
    ]
    printing.rows(rows, len(names))
    if output:
        columns = {"query": np.repeat(names, ids.shape[1]), "rank": np.indices(ids.shape)[1] + 1}
        columns |= {"id": ids.astype(str), "distance": figures}
        table = pl.DataFrame({name: values.ravel() for name, values in columns.items()})
        summary = f"The nearest of {count(len(index), 'item')}, each with its distance."
        _write(output, "results", table, "Search results", summary, rows, len(names))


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
    _protect(path, output, "duplicates")
    index = _open(index_path, encoder)
    if path is None:
        groups = index.duplicates(tolerance=tolerance)
        keepers = [group[0] for group in groups[:MAX_ROWS]]
        firsts = list(map(Card, map(str, keepers), ["keep"] * MAX_ROWS, index.previews(keepers)))
        others = [group[1:] for group in groups]
        records: list[tuple[Any, ...]] = [
            (n, str(id), not rank) for n, g in enumerate(groups) for rank, id in enumerate(g)
        ]
        schema: dict[str, Any] = {"group": int, "id": str, "keep": bool}
        summary = (
            f"{count(len(groups), 'group')} of duplicates among {count(len(index), 'item')}. "
            f"Keeping one of each would drop {sum(map(len, others)):,}. Nothing was deleted."
        )
    else:
        source = _read(path, [id_column], sheet, encoding)
        names, previews, reading = _new_items(index, source, id_column, text)
        matches = index.duplicates(_readable(reading), tolerance=tolerance)
        leaks = [row for row, found in enumerate(matches) if found]
        firsts = [Card(names[row], "new", previews[row]) for row in leaks[:MAX_ROWS]]
        others = [matches[row] for row in leaks]
        records = [(names[row], str(id)) for row in leaks for id in matches[row][:MAX_MATCHES]]
        schema = {"id": str, "duplicate_of": str}
        summary = f"New items with a duplicate in the index: {len(leaks):,} of {len(names):,}."
    rows = [_row(index, *pair, [""] * MAX_CARDS) for pair in zip(firsts, others, strict=False)]
    printing.rows(rows, len(others))
    print(summary)
    if output:
        table = pl.DataFrame(records, schema, orient="row")
        _write(output, "duplicates", table, "Duplicates", summary, rows, len(others))


def _open(path: Path, encoder: str | None, device: str = "auto") -> Index:
    if not isinstance(index := load(path, encoder=encoder), Index):
        raise ValueError(f"{path} is a model, not an index. Make an index with sortal index.")
    index.hasher.set_params(verbose=sys.stderr.isatty(), device=device)
    return index


def _read(
    path: Path, aside: Sequence[str | None], sheet: str | None, encoding: str | None
) -> Source:
    """As `read_source`, but one image file is an input too."""
    if path.suffix.lower() in IMAGES and path.is_file():
        return Source([path], pl.DataFrame({"id": [readable(path.name)]}))
    return read_source(path, [*filter(None, aside)], sheet, encoding)


def _require_same(
    index: Index, folder: Path, n_bits: int | None, codes_only: bool, encoder: str | None
) -> None:
    differs = {
        "--bits": n_bits not in (None, index.hasher.n_bits),
        "--codes-only": codes_only and not index.codes_only,
        "--encoder": encoder not in (None, index.hasher.encoder)
        and not Path(str(encoder)).is_dir(),
    }
    for option in filter(differs.get, differs):
        raise ValueError(
            f"{folder} holds an index that was made without this {option}. Leave it out to extend "
            "that index, or give -o another folder."
        )


def _read_new(index: Index, source: Source, id_column: str | None, text: Sequence[str]) -> Reading:
    hasher = index.hasher
    if not hasattr(hasher, "reader_"):
        raise ValueError("That index was saved before it had any items. Make a new one.")
    return hasher.read(new_items(source, hasher.reader_, id_column, text))


def _ids(source: Source, id_column: str | None, reading: Reading, index: Index) -> pl.Series:
    ids = item_ids(source, id_column, reading.reader, index.hasher.roles)
    for row in (ids.cast(pl.String).fill_null("") == "").arg_true():
        raise ValueError(f"Data row {row + 1} has no id. Fill it in, or name a column with --id.")
    return ids


def _add(index: Index, reading: Reading, ids: pl.Series, replace: bool) -> None:
    """Rows without ids take the numbers that they had before, or else the next ones."""
    previews = [] if index.codes_only else make_previews(reading)
    add = partial(index.add, reading, replace=replace, previews=previews if any(previews) else None)
    try:
        add(ids.cast(pl.String))
        return
    except KnownIdError:
        if ids.dtype == pl.String:
            raise
    first = str(index.search(Reading(None, reading.reader, reading.items[:1]), 1)[0].item())
    try:
        add((ids + (int(first) if first.isdecimal() and len(first) < 12 else 0)).cast(pl.String))
    except KnownIdError:
        add(None)
        print(f"These rows have no ids, and were numbered on from {index.ids[-len(reading)]}.")


def _new_items(
    index: Index, source: Source, id_column: str | None, text: Sequence[str]
) -> tuple[list[str], list[bytes], Reading]:
    """Return the names and previews of the items that can be read, and the reading."""
    reading = _read_new(index, source, id_column, text)
    printing.skipped(skipped_files(source, reading))
    ids = item_ids(source, id_column, reading.reader, index.hasher.roles)[reading.kept]
    return ids.cast(pl.String).fill_null("").to_list(), make_previews(_readable(reading)), reading


def _readable(reading: Reading) -> Reading:
    if not reading.skipped:
        return reading
    return Reading([reading.given[row] for row in reading.kept], reading.reader, reading.items)


def _row(index: Index, first: Card, ids: Any, notes: Sequence[str]) -> Row:
    shown = ids[:MAX_CARDS]
    cards = map(Card, map(str, shown), notes, index.previews(shown))
    return Row([first, *cards], len(ids) - len(shown))


def _protect(path: Path | None, output: Path | None, name: str) -> None:
    if output:
        protect([path] if path else [], [output / f"{name}.csv", output / f"{name}.html"])


def _write(
    folder: Path,
    name: str,
    table: pl.DataFrame,
    title: str,
    summary: str,
    rows: Sequence[Row],
    n_rows: int,
) -> None:
    if len(rows) < n_rows:
        summary += f" This page shows the first {len(rows)} of {n_rows:,}; {name}.csv has all."
    csv, page = folder / f"{name}.csv", folder / f"{name}.html"
    replace_files({csv: to_csv(table), page: render_gallery(title, summary, rows)})
    print(f"Wrote {csv}. Open {page} to look through them.")
