"""`sortal index`, `sortal search` and `sortal duplicates`."""

import os
import time
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

import sortal
from sortal._utils.messages import count, printable, quoted
from sortal.cli import options, printing
from sortal.cli.models import Saved, take_model
from sortal.exceptions import InputError

SHOWN_GROUPS = 5
LACK = "is not an index. Make one with sortal index"

Texts = Annotated[tuple[str, ...], Parameter(allow_leading_hyphen=True, metavar="TEXT")]
OptionalOutput = Annotated[Path | None, Parameter(alias="-o")]


def index(
    input: Annotated[Path | None, options.INPUT] = None,
    /,
    *,
    output: options.Output,
    bits: Annotated[int | None, options.whole_number(1)] = None,
    codes_only: bool = False,
    prefix: str = "",
    replace: bool = False,
    remove: Annotated[tuple[str, ...], Parameter(consume_multiple=1, metavar="ID")] = (),
    ray: options.Ray = False,
    encoder: options.Encoder = None,
    reading: options.Reading = options.READING,
    fitting: options.Roles = options.ROLES,
) -> None:
    """Build an index of items, or change one.

    Parameters
    ----------
    output
        The index's folder. An index that is there already is extended.
    bits
        A code's length (default: 64).
    codes_only
        Keep only ids and codes: far smaller, but search is rough and duplicates is refused.
    prefix
        Put before each id, to keep two inputs apart.
    replace
        Replace items whose ids the index already has.
    remove
        Take these items out of the index, in place of adding an input.
    """
    if bool(input) == bool(remove):
        raise InputError("Give either an input to add, or --remove ID.")
    if remove:
        _remove(output, remove)
        return
    model = fitting.build("Hasher", encoder=encoder)
    arguments = reading.options(n_bits=bits, codes_only=codes_only, prefix=prefix, replace=replace)
    run, start = sortal.index_file, time.perf_counter()
    result = run(model, input, output, ray=options.ray_address(ray), **arguments)
    printing.skipped(result.skipped)
    if result.n_known:
        print(
            f"{'Replaced' if replace else 'Already in the index:'} {count(result.n_known, 'item')}."
        )
    n_bytes = sum(file.stat().st_size for file in output.glob("*.sortal"))
    print(
        f"Added {count(result.n_added, 'item')} in {time.perf_counter() - start:.1f} s. The index "
        f"in {output} holds {len(result.index):,}, in {n_bytes / 1e6:,.1f} MB."
    )


def search(
    *paths: Path,
    output: OptionalOutput = None,
    query: Texts = (),
    like: Annotated[Texts, Parameter(metavar="ID")] = (),
    k: Annotated[int, options.whole_number(1, "-k")] = 10,
    model: Saved = None,
    encoder: options.Encoder = None,
    reading: options.Reading = options.READING,
) -> None:
    """Find the most similar items in an index.

    Parameters
    ----------
    paths
        INDEX [INPUT]: an index's folder, and a file or folder of queries.
    output
        A folder for results.csv and a gallery.
    query
        Search with a text, in place of INPUT. May be repeated.
    like
        Search with an indexed item, in place of INPUT. May be repeated.
    k
        The number of results for each query (default: 10).
    """
    saved, path = take_model(paths, model, encoder, sortal.Index, LACK, required=True)
    if sum(map(bool, (path, like, query))) != 1:
        raise InputError("Search with one of these: a file or folder, --query TEXT or --like ID.")
    if path and not path.suffix and not os.access(path, os.F_OK):
        raise InputError(f"There is no file {quoted(path)}. To search for a text, give --query.")
    queries, arguments = (list(query), {}) if query else (path, reading.options())
    _report(sortal.search_file(saved, queries, output, like=like, k=k, **arguments), output)


def duplicates(
    *paths: Path,
    output: OptionalOutput = None,
    tolerance: float = 1.0,
    model: Saved = None,
    encoder: options.Encoder = None,
    reading: options.Reading = options.READING,
) -> None:
    """List near-duplicates within an index, or between new items and an index.

    Parameters
    ----------
    paths
        INDEX [INPUT]: an index's folder, and any file or folder of new items.
    output
        A folder for duplicates.csv and a gallery.
    tolerance
        Scales how different duplicates may be; 0 is exact copies (default: 1).
    """
    saved, path = take_model(paths, model, encoder, sortal.Index, LACK, required=True)
    result = sortal.duplicates_file(saved, path, output, tolerance=tolerance, **reading.options())
    _report(result, output)


def _remove(folder: Path, ids: tuple[str, ...]) -> None:
    from sortal.search import storage

    storage.find_manifest(folder)  # before the lock makes the folder
    with storage.lock(folder):  # wait for any other run, where `save` alone would refuse
        n_before = len(saved := sortal.load(folder))
        saved.remove(ids).save(folder)
    print(f"Removed {count(n_before - len(saved), 'item')}. The index holds {len(saved):,}.")


def _report(result: Any, output: Path | None) -> None:
    """Show the first rows of the gallery, an item to a line."""
    printing.skipped(result.skipped)
    for row in result.gallery[:SHOWN_GROUPS]:
        names = [printable(card.name, 60) for card in row.cards]
        for name, card in zip(names, row.cards, strict=True):
            caption = printable(card.caption, 100)
            print(f"{card.note:>8}  {name:{max(map(len, names))}}  {caption}".rstrip())
        print(f"{'':10}and {row.n_more:,} more\n" if row.n_more else "")
    if result.n_groups > SHOWN_GROUPS:
        print(f"These are the first {SHOWN_GROUPS} of {result.n_groups:,}. -o DIR writes all.")
    print(result.summary)
    if output:
        printing.written(result.files, output, "look through them")
