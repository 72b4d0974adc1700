"""The model file: safetensors, with a versioned JSON header. Reading one runs no code.

Arrays become tensors. Dataclasses and networks become JSON objects that name their class, and only
the classes that the reader lists can be rebuilt. docs/models.md describes the layout.
"""

import dataclasses
import json
import os
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from sortal.types import State

FORMAT_VERSION = 1


class ModelFileError(ValueError):
    """A file cannot be read as a sortal model."""


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a draft to write, which takes the place of `path` only once it is whole on disk."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        yield draft
        with draft.open("rb+") as file:
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write(path: str | PathLike[str], state: State) -> None:
    """Save `state` as one file, atomically."""
    tensors: dict[str, NDArray[Any]] = {}

    def encode(value: Any) -> Any:
        if isinstance(value, np.generic):
            return value.item()
        if isinstance(value, np.ndarray) and value.dtype == object:
            return {"$texts": value.tolist()}
        if isinstance(value, np.ndarray):
            name = str(len(tensors))
            tensors[name] = np.asarray(value, order="C")
            return {"$tensor": name}
        if isinstance(value, torch.nn.Module):
            weights = {name: weight.numpy() for name, weight in value.state_dict().items()}
            return {"$class": type(value).__name__, "fields": value.settings, "weights": weights}
        if dataclasses.is_dataclass(value):
            fields = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
            return {"$class": type(value).__name__, "fields": fields}
        return np.asarray(value).tolist()  # an argument given as a range or a Series, say

    metadata = {"format": "sortal", "version": str(FORMAT_VERSION)}
    metadata["state"] = json.dumps(state, default=encode)
    with replacing(Path(path)) as draft:
        draft.write_bytes(save(tensors, metadata))


def read(path: str | PathLike[str], classes: Iterable[type]) -> State:
    """Return the state that `write` was given, with tuples as lists."""
    known = {cls.__name__: cls for cls in classes}

    def decode(node: State) -> Any:
        if "$texts" in node:
            return np.array(node["$texts"], dtype=object)
        if "$tensor" in node:
            return file.get_tensor(node["$tensor"])
        if "$class" not in node:
            return node
        part = known[node["$class"]](**node["fields"])
        if "weights" in node:
            weights = {name: torch.tensor(array) for name, array in node["weights"].items()}
            part.eval().load_state_dict(weights)
        return part

    Path(path).open("rb").close()  # Python's errors name the file and the cause; Rust's do not
    try:
        with safe_open(path, framework="numpy") as file:
            metadata = file.metadata() or {}
            if metadata.get("format") != "sortal":
                raise ModelFileError(f"{path} holds tensors, but not a sortal model.")
            if int(metadata["version"]) > FORMAT_VERSION:
                raise ModelFileError(
                    f"{path} has model format {metadata['version']}, and this sortal reads up to "
                    f"{FORMAT_VERSION}. Upgrade sortal to open it."
                )
            return json.loads(metadata["state"], object_hook=decode)
    except (SafetensorError, json.JSONDecodeError, KeyError, TypeError, RuntimeError) as error:
        raise ModelFileError(
            f"{path} is not a sortal model, or is cut short or damaged. Copy or fit it again."
        ) from error
