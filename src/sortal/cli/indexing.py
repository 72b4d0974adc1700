"""The command that builds, extends or trims an index."""

import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import polars as pl

from sortal._utils.messages import count
from sortal.cli import printing
from sortal.cli.opening import open_index
from sortal.exceptions import DuplicateIdError, InputError
from sortal.io.dataset import read_dataset
from sortal.io.outputs import OutputFolder
from sortal.loading import load
from sortal.preprocessing.base import PreparedData
from sortal.search import storage
from sortal.search.columns import Columns
from sortal.search.hasher import Hasher
from sortal.search.index import Index, describe
from sortal.viz.gallery import make_previews
from sortal.workflows.columns import fitting_roles, given_roles
from sortal.workflows.feed import Feed
from sortal.workflows.jobs import Results, results_of


def index(
    path: Path | None,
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
    prefix: str,
    replace: bool,
    remove: Sequence[str],
    ray: str | None,
    seed: int,
    device: str,
) -> None:
    if bool(path) == bool(remove):
        raise InputError("Give either an input to add, or --remove ID.")
    if path is None:
        _remove(output, remove)
        return
    options: dict[str, Any] = {
        "id_column": id_column,
        "text": text,
        "aside": ignore,
        "sheet": sheet,
        "encoding": encoding,
    }
    dataset, whole = read_dataset(path, **options), None
    start = time.perf_counter()
    with storage.lock(output), OutputFolder(output, "index").unfinished() as work:
        if (output / storage.MANIFEST).exists():
            moved = encoder if encoder and Path(encoder).is_dir() else None
            index = open_index(output, moved, device)
            roles = given_roles(None, ignore, [], role)
            _require_same(index, output, n_bits, codes_only, None if moved else encoder, roles)
            reader = index.hasher.reader_
        else:
            given = fitting_roles(dataset, given_roles(id_column, ignore, text, role), None)
            hasher = Hasher(n_bits or 64, roles=given, encoder=encoder, random_state=seed)
            hasher.set_params(device=device, verbose=sys.stderr.isatty())
            index = Index(hasher, codes_only=codes_only)
            whole = hasher.read(dataset, fitting=True)
            printing.roles(reader := whole.reader)
        n_before, ids = len(index), reader.ids(dataset, index.hasher.roles)
        ids = _checked(index, ids, prefix)
        storage.sweep(output, index._stack.segments)
        if whole:
            index.hasher.fit(whole, checkpoint=work)
        feed = Feed(index.hasher, path, options, whole, dataset)
        task = _codes if index.codes_only else _everything
        with results_of(task, feed, work / "parts", ray) as parts:
            _add(index, feed, parts, ids, replace, output)
            index.hasher.set_params(verbose=False)
            index.save(output)

    printing.skipped(parts.skipped)
    n_added, n_bytes = len(index) - n_before, sum(f.stat().st_size for f in output.glob("*.sortal"))
    if n_known := len(dataset) - len(parts.skipped) + len(dataset.skipped) - n_added:
        print(f"{'Replaced' if replace else 'Already in the index:'} {count(n_known, 'item')}.")
    print(
        f"Added {count(n_added, 'item')} in {time.perf_counter() - start:.1f} s. The index in "
        f"{output} holds {len(index):,}, in {n_bytes / 1e6:,.1f} MB."
    )


def _remove(folder: Path, ids: Sequence[str]) -> None:
    storage.find_manifest(folder)  # before the lock makes the folder
    with storage.lock(folder):
        index = load(folder)
        n_before = len(index)
        index.remove(ids).save(folder)
    print(f"Removed {count(n_before - len(index), 'item')}. The index holds {len(index):,}.")


def _require_same(
    index: Index,
    folder: Path,
    n_bits: int | None,
    codes_only: bool,
    encoder: str | None,
    roles: Sequence[tuple[str, str]],
) -> None:
    """Refuse options that only a new index could follow."""
    held = {column.name: column.role for column in getattr(index.hasher.reader_, "columns", [])}
    differs = {
        "--bits": n_bits not in (None, index.hasher.n_bits),
        "--codes-only": codes_only and not index.codes_only,
        "--encoder": encoder not in (None, index.hasher.encoder),
        "--role or --ignore": any(not r.startswith(held.get(name, "ignore")) for name, r in roles),
    }
    for option in filter(differs.get, differs):
        raise InputError(
            f"{folder} holds an index that was made without this {option}. Leave it out to extend "
            "that index, or give -o another folder."
        )


def _checked(index: Index, ids: pl.Series, prefix: str) -> pl.Series:
    """Refuse bad ids before the long part. Row numbers with no prefix stay numbers."""
    if ids.dtype != pl.String and not prefix:
        return ids
    texts = ids.cast(pl.String).fill_null("")
    for row in (texts == "").arg_true():
        raise InputError(f"Data row {row + 1} has no id. Fill it in, or choose another --id.")
    index.check_new_ids(prefix + texts, len(texts))
    return prefix + texts


def _codes(hasher: Hasher, prepared: PreparedData, ids: pl.Series) -> Columns:
    return describe(hasher, prepared, codes_only=True)


def _everything(hasher: Hasher, prepared: PreparedData, ids: pl.Series) -> Columns:
    previews = make_previews(prepared)
    return describe(hasher, prepared, previews=previews if any(previews) else None)


def _add(
    index: Index, feed: Feed, parts: Results, ids: pl.Series, replace: bool, folder: Path
) -> None:
    """Rows without ids keep the numbers that an earlier run gave them, or else take the next."""

    def add(given: pl.Series | None) -> pl.Series:
        checked = index.check_new_ids(None if given is None else given.cast(pl.String), len(ids))
        index.extend(parts, checked, replace, folder)
        return checked

    try:
        add(ids)
        return
    except DuplicateIdError:
        if ids.dtype == pl.String:
            raise
    first = str(index.search(feed.read(slice(0, 1)), 1)[0].item())
    with suppress(DuplicateIdError):
        if not index.codes_only and first.isdecimal() and int(first) < 2**32:
            add(ids + int(first))
            return
    print(f"These rows have no ids, and were numbered on from {add(None)[0]}.")
