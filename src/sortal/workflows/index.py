"""From a file of items to an index on disk, which a later call extends."""

from contextlib import suppress
from copy import copy
from dataclasses import dataclass
from pathlib import Path
from typing import Unpack

import polars as pl

from sortal._utils.messages import option
from sortal._utils.settings import standard_settings
from sortal._utils.types import Data
from sortal.exceptions import DuplicateIdError, InputError
from sortal.io.dataset import Dataset
from sortal.io.outputs import OutputFolder
from sortal.loading import load
from sortal.preprocessing.base import PreparedData
from sortal.search import storage
from sortal.search.columns import Columns
from sortal.search.hasher import Hasher
from sortal.search.index import Index, describe
from sortal.viz.gallery import make_previews
from sortal.workflows.fitting import is_fitted, log, read_for_fit, require_kind
from sortal.workflows.inputs import AnyPath, ReadOptions, open_input
from sortal.workflows.jobs import Results, results_of, source_of


@dataclass(frozen=True)
class IndexResult:
    """What `index_file` added."""

    index: Index
    n_added: int
    n_known: int
    skipped: dict[str, str]


@standard_settings
def index_file(
    model: Hasher,
    data: Data,
    output: AnyPath,
    *,
    n_bits: int | None = None,
    codes_only: bool = False,
    prefix: str = "",
    replace: bool = False,
    ray: str | None = None,
    **options: Unpack[ReadOptions],
) -> IndexResult:
    """Build an index of the items, or extend the one that is there, as `sortal index` does.

    Ids are texts, and each item keeps a thumbnail or a caption for galleries. After a stop, the
    index is as it was, and the same call with a path goes on from the parts that are done. Two
    calls on one folder take turns.

    Parameters
    ----------
    model : Hasher
        A copy is fitted for a new index, unless it is fitted already. An index that is there keeps
        its own hasher, and the roles and encoder that `model` sets must agree with it. A folder as
        the encoder is then taken for a copy of the index's own.
    data : str, path-like, Dataset, table, array or list
        Any file or folder that `read_dataset` reads, or the items themselves.
    output : str or path-like
        The index's folder.
    n_bits : int, default=None
        A code's length, in place of the model's. An index that is there must have this length.
    codes_only : bool, default=False
        Whether to keep only ids and codes. Search is then rough, and duplicates are refused.
    prefix : str, default=""
        Goes before each id, to keep two inputs apart.
    replace : bool, default=False
        Whether to replace items whose ids the index has. Otherwise equal items are left, and
        different ones refused.
    ray : str, default=None
        "local" or the address of a Ray cluster, to share the work out.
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
    index : Index
        The index as saved.
    n_added : int
        By how many items it grew.
    n_known : int
        The number of items whose ids it had already.
    skipped : dict of str to str
        By name, why any files of the input were left out.

    Raises
    ------
    InputError
        If the data or its ids cannot be used, or the index was made with other settings.
    DuplicateIdError
        If the index holds another item under one of the ids.

    Examples
    --------
    >>> _ = Path("sizes.csv").write_text("id,size\\na,1.0\\nb,1.2\\nc,8.0")
    >>> index_file(Hasher(n_steps=1), "sizes.csv", "sizes").index.ids.tolist()
    ['a', 'b', 'c']
    """
    require_kind(model, Hasher, "a Hasher")
    folder, aside = Path(output), list(model.roles or ())
    dataset, source = open_input(data, aside, **options), source_of(data, aside, **options)
    prepared = None
    with storage.lock(folder), OutputFolder(folder, "index").unfinished() as work:
        if (folder / storage.MANIFEST).exists():
            index = _reopen(folder, model, n_bits, codes_only)
        elif is_fitted(model):
            index = Index(model, codes_only=codes_only)
        else:
            model = copy(model).set_params(n_bits=n_bits or model.n_bits)
            model, prepared = read_for_fit(model, dataset)
            index = Index(model, codes_only=codes_only)
        reader = prepared.reader if prepared else index.hasher.reader_
        n_before, ids = len(index), _checked(index, reader.ids(dataset, index.hasher.roles), prefix)
        storage.sweep(folder, index._collection.segments)
        if prepared:
            index.hasher.fit(prepared, checkpoint=work)
        task, items = _codes if index.codes_only else _everything, prepared or dataset
        with results_of(task, index.hasher, items, source, work / "parts", ray) as parts:
            _add(index, dataset, parts, ids, replace, folder)
            index.hasher.set_params(verbose=False)
            index.save(folder)
    n_read, n_added = (
        len(dataset) - len(parts.skipped) + len(dataset.skipped),
        len(index) - n_before,
    )
    return IndexResult(index, n_added, n_read - n_added, parts.skipped)


def require_items(index: Index) -> Index:
    """Refuse an index whose hasher has learned nothing."""
    require_kind(index, Index, "an Index")
    if not is_fitted(index.hasher):
        raise InputError("The index was saved before it had any items. Make a new one.")
    return index


def _reopen(folder: Path, model: Hasher, n_bits: int | None, codes_only: bool) -> Index:
    """Load an index to extend it, and refuse settings that only a new one could follow."""
    moved = model.encoder if model.encoder and Path(model.encoder).is_dir() else None
    index = require_items(load(folder, encoder=moved))
    held = {name: role.partition("-")[0] for name, role in index.hasher.reader_.roles.items()}
    roles = (model.roles or {}).items()
    differs = {
        option("n_bits", "--bits"): n_bits not in (None, index.hasher.n_bits),
        option("codes_only"): codes_only and not index.codes_only,
        option("encoder"): not moved and model.encoder not in (None, index.hasher.encoder),
        option("roles", "--role or --ignore"): not all(
            role.startswith(held.get(name, "ignore")) for name, role in roles
        ),
    }
    for setting in filter(differs.get, differs):
        raise InputError(
            f"{folder} holds an index that was made without this {setting}. Leave it out to extend "
            f"that index, or give {option('output', '-o')} another folder."
        )
    index.hasher.set_params(verbose=model.verbose, device=model.device)
    return index


def _checked(index: Index, ids: pl.Series, prefix: str) -> pl.Series:
    """Refuse bad ids before the long part. Row numbers with no prefix stay numbers."""
    if ids.dtype != pl.String and not prefix:
        return ids
    texts = ids.cast(pl.String).fill_null("")
    for row in (texts == "").arg_true():
        advice = f"Fill it in, or choose another {option('id_column', '--id')}"
        raise InputError(f"Data row {row + 1} has no id. {advice}.")
    index._check_new_ids(prefix + texts, len(texts))
    return prefix + texts


def _codes(hasher: Hasher, prepared: PreparedData, ids: pl.Series) -> Columns:
    return describe(hasher, prepared, codes_only=True)


def _everything(hasher: Hasher, prepared: PreparedData, ids: pl.Series) -> Columns:
    previews = make_previews(prepared)
    return describe(hasher, prepared, previews=previews if any(previews) else None)


def _add(
    index: Index, dataset: Dataset, parts: Results, ids: pl.Series, replace: bool, folder: Path
) -> None:
    """Rows without ids keep the numbers that an earlier run gave them, or else take the next."""

    def add(given: pl.Series | None) -> pl.Series:
        checked = index._check_new_ids(None if given is None else given.cast(pl.String), len(ids))
        index._extend(parts, checked, replace, folder)
        return checked

    try:
        add(ids)
        return
    except DuplicateIdError:
        if ids.dtype == pl.String:
            raise
    first = str(index.search(dataset.part(slice(0, 1)), 1)[0].item())
    with suppress(DuplicateIdError):
        if not index.codes_only and first.isdecimal() and int(first) < 2**32:
            add(ids + int(first))
            return
    log.info(f"These rows have no ids, and were numbered on from {add(None)[0]}.")
