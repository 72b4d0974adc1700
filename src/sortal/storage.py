"""The model file: safetensors, with a versioned JSON header. Reading one runs no code.

Arrays become tensors. Dataclasses and networks become JSON objects that name their class, and only
the classes that the reader lists can be rebuilt. docs/models.md describes the layout.
"""

import dataclasses
import json
from collections.abc import Callable, Mapping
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


def serialise(state: State) -> bytes:
    """Return the content of the file for `state`."""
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
    return save(tensors, metadata)


def read(
    path: str | PathLike[str], known: Mapping[str, Callable[..., Any]], *, mapped: bool = False
) -> State:
    """Return the state that `serialise` was given, with tuples as lists.

    `known` builds each class that the file may name. If `mapped`, arrays stay on disk until used.
    """

    def decode(node: State) -> Any:
        if "$texts" in node:
            return np.array(node["$texts"], dtype=object)
        if "$tensor" in node:
            return np.asarray(file.get_tensor(node["$tensor"]))
        if "$class" not in node:
            return node
        part = known[node["$class"]](**node["fields"])
        if "weights" in node:
            weights = {name: torch.tensor(array) for name, array in node["weights"].items()}
            part.eval().load_state_dict(weights)
        return part

    Path(path).open("rb").close()  # Python's errors name the file and the cause; Rust's do not
    try:
        with safe_open(path, framework="pt" if mapped else "numpy") as file:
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
