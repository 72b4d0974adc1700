"""The command that builds, extends or trims an index."""

import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

import polars as pl

from sortal.cli import printing
from sortal.cli.columns import fitting_roles, given_roles, item_ids
from sortal.cli.opening import items_for, open_index, read_input
from sortal.cli.results import skipped_files
from sortal.codes import folders
from sortal.codes.hasher import Hasher
from sortal.codes.index import Index, KnownIdError
from sortal.inputs.reading import Reading
from sortal.loading import load
from sortal.messages import count
from sortal.report.gallery import make_previews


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
    seed: int,
    device: str,
) -> None:
    if bool(path) == bool(remove):
        raise ValueError("Give either an input to add, or --remove ID.")
    if path is None:
        _remove(output, remove)
        return
    source = read_input(path, [id_column, *ignore], sheet, encoding)
    start = time.perf_counter()
    with folders.lock(output):
        if (output / folders.MANIFEST).exists():
            moved = encoder if encoder and Path(encoder).is_dir() else None
            index = open_index(output, moved, device)
            roles = given_roles(None, ignore, [], role)
            _require_same(index, output, n_bits, codes_only, None if moved else encoder, roles)
            reading = index.hasher.read(items_for(index, source, id_column, text))
        else:
            given = fitting_roles(source, given_roles(id_column, ignore, text, role), None)
            hasher = Hasher(n_bits or 64, roles=given, encoder=encoder, random_state=seed)
            hasher.set_params(device=device, verbose=sys.stderr.isatty())
            index = Index(hasher, codes_only=codes_only)
            reading = hasher.read(source.items, fitting=True)
            printing.roles(reading.reader)
        n_before, ids = len(index), item_ids(source, id_column, reading.reader, index.hasher.roles)
        for row in (ids.cast(pl.String).fill_null("") == "").arg_true():
            raise ValueError(f"Data row {row + 1} has no id. Fill it in, or choose another --id.")
        _add(index, reading, prefix + ids.cast(pl.String) if prefix else ids, replace)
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


def _remove(folder: Path, ids: Sequence[str]) -> None:
    folders.find_manifest(folder)  # before the lock makes the folder
    with folders.lock(folder):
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
        raise ValueError(
            f"{folder} holds an index that was made without this {option}. Leave it out to extend "
            "that index, or give -o another folder."
        )


def _add(index: Index, reading: Reading, ids: pl.Series, replace: bool) -> None:
    """Rows without ids keep the numbers that an earlier run gave them, or else take the next."""
    previews = [] if index.codes_only else make_previews(reading)
    add = partial(index.add, reading, replace=replace, previews=previews if any(previews) else None)
    try:
        add(ids.cast(pl.String))
        return
    except KnownIdError as error:
        if ids.dtype == pl.String:
            raise ValueError(f"{error.fact} Give --prefix to add, or --replace.") from error
    first = str(index.search(Reading(None, reading.reader, reading.items[:1]), 1)[0].item())
    with suppress(KnownIdError):
        if not index.codes_only and first.isdecimal() and int(first) < 2**32:
            add((ids + int(first)).cast(pl.String))
            return
    add(None)
    print(f"These rows have no ids, and were numbered on from {index.ids[-len(reading)]}.")
