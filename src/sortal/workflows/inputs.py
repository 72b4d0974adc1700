"""How a workflow takes its data: a path with options, or items that are in memory."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import TypeAlias, TypedDict, Unpack

from sortal._utils.messages import option, quoted
from sortal._utils.types import Data
from sortal.exceptions import InputError
from sortal.io.dataset import Dataset, as_dataset, read_dataset
from sortal.io.outputs import protect

AnyPath: TypeAlias = str | PathLike[str]


class FormatOptions(TypedDict, total=False):
    """The arguments of `read_sequences` that a workflow passes on."""

    sheet: str | None
    encoding: str | None


class ReadOptions(FormatOptions, total=False):
    """The arguments of `read_dataset` that a workflow passes on."""

    id_column: str | None
    text: Sequence[str]


def open_input(
    data: Data, aside: Iterable[str | None] = (), **options: Unpack[ReadOptions]
) -> Dataset:
    """Return the data as a Dataset. `aside` are the columns that hold no features."""
    if isinstance(data, str | PathLike):
        return read_dataset(data, aside=[*aside], **options)
    dataset = as_dataset(data)
    return replace(
        dataset,
        id_column=options.get("id_column") or dataset.id_column,
        text_columns=options.get("text") or dataset.text_columns,
    )


def input_paths(*inputs: Data) -> list[Path]:
    """Return the files and folders that these inputs come from, if any."""
    paths = [Path(one) for one in inputs if isinstance(one, str | PathLike)]
    return paths + [file for one in inputs if isinstance(one, Dataset) for file in one.files]


def input_name(data: Data) -> str:
    """Name an input, for the title of a page."""
    return paths[0].resolve().name if len(paths := input_paths(data)) == 1 else "the items"


def keep_apart(
    inputs: Sequence[Path], output: Path, names: Sequence[str], images: str = ""
) -> None:
    """Refuse results that would replace an input, or be taken for a part of it next time."""
    protect(inputs, [output / name for name in names])
    folder = output.resolve()
    for path in inputs:
        given = path.resolve()
        if folder.is_relative_to(given) or (images and given.is_relative_to(folder / images)):
            raise InputError(
                f"The results would get among the files of {path}. Give {option('output', '-o')} "
                "another place."
            )


def merge_roles(given: Iterable[tuple[str | None, str]]) -> dict[str, str]:
    """Return the role of each named column, or refuse one that has two."""
    roles: dict[str, str] = {}
    for name, role in given:
        both = {role} if name is None else {roles.setdefault(name, role), role}
        if len(both) > 1 and both != {"id", "ignore"}:
            raise InputError(f"Column {quoted(name)} cannot be both {' and '.join(sorted(both))}.")
    return roles


def fitting_roles(
    dataset: Dataset, roles: Data, ignore: Iterable[str | None] = ()
) -> dict[str, str] | None:
    """Return a model's `roles`, with those of the dataset's id and texts, and columns to ignore."""
    given = [(dataset.id_column, "id"), *(roles or {}).items()]
    given += [(name, "ignore") for name in ignore] + [(n, "text") for n in dataset.text_columns]
    if dataset.kind == "table":
        return merge_roles(given)
    if misplaced := [name for name, role in given if role not in ("id", "ignore")]:
        raise InputError(f"The input is no table, so it has no column {quoted(misplaced[0])}.")
    return None
