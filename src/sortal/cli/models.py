"""The one way in which commands take a saved model."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

from cyclopts import CycloptsError, Parameter

import sortal
from sortal.exceptions import InputError

#: What the commands call the models and the index that they write
NAMES = "model.sortal", "generator.sortal", "index.sortal"

Saved = Annotated[
    Path | None,
    Parameter(help="A saved model, or a folder of results that holds it. It may also come first."),
]


def take_model(
    paths: Sequence[Path],
    named: Path | None,
    encoder: str | None,
    kind: Any,
    lack: str,
    *,
    required: bool = False,
    output: Path | None = None,
    options: Sequence[object] = (),
) -> tuple[Any, Path | None]:
    """Return the saved model that a command line names, if any, and its input, if any.

    The model is `named` by --model, or is the first of the `paths`. Where a lone path could also be
    data to fit to, its content decides. A model of another `kind` is refused for its `lack`, and
    so are `options` that only a fit could follow, and an `output` that would replace it.
    """
    from sortal.distributed.torchrun import is_first
    from sortal.io.outputs import protect

    if not named and paths and (required or len(paths) > 1 or _is_model(paths[0], kind)):
        named, *paths = paths
    if len(paths) > 1:
        raise CycloptsError(msg=f"Give one model and one input. {paths[-1]} is one too many.")
    if not named and (required or not paths):
        raise CycloptsError(msg=f"Give {'a model' if required else 'an input or a model'}.")
    if not named:
        return None, paths[0]
    if any(options):
        raise InputError(f"{named} is fitted already. To change how, give only the data.")
    if not is_first():  # there is no fit for other workers to share
        sys.exit(0)
    protect([_model_file(named, kind), *paths], [output] if output else [])
    return load_model(named, kind, lack, encoder), next(iter(paths), None)


def load_model(path: Path, kind: Any, lack: str, encoder: str | None = None) -> Any:
    """Load a model from its file, or from the folder of results that holds it."""
    model = sortal.load(_model_file(path, kind), encoder=encoder)
    if not isinstance(model, kind):
        name = type(model).__name__
        raise InputError(f"{path} is {'an' if name[0] in 'AEIOU' else 'a'} {name}, which {lack}.")
    getattr(model, "hasher", model).set_params(verbose=sys.stderr.isatty())
    return model


def _model_file(path: Path, kind: Any) -> Path:
    if not path.is_dir():
        return path
    files = [path / name for name in NAMES if (path / name).is_file()]
    if len(files) > 1:
        files = [file for file in files if isinstance(sortal.load(file), kind)] or files[:1]
    if len(files) > 1:
        raise InputError(f"{path} holds both {files[0].name} and {files[1].name}. Name one.")
    return files[0] if files else path


def _is_model(path: Path, kind: Any) -> bool:
    if path.is_dir():  # a folder of data may also hold the results of another command
        return (file := _model_file(path, kind)) != path and isinstance(sortal.load(file), kind)
    if path.suffix == ".sortal" or not path.is_file():
        return path.suffix == ".sortal"
    with path.open("rb") as content:  # safetensors starts with its JSON header's length
        return content.read(10).endswith(b'\0\0\0{"')
