"""The model file: safetensors, with a versioned JSON header. Reading one runs no code.

Arrays become tensors. Dataclasses and networks become JSON objects that name their class, and only
the classes that the reader lists can be rebuilt. docs/models.md describes the layout.
"""

import dataclasses
import hashlib
import json
import warnings
import zlib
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
MAPPED_CHECK = 2**24  # bytes; a larger array that stays on disk is not read to be checked

#: What the builders of parts may raise, when given the fields of a damaged file.
DAMAGE = (
    SafetensorError,
    ValueError,
    TypeError,
    LookupError,
    AttributeError,
    ArithmeticError,
    RuntimeError,
)


class ModelFileError(ValueError):
    """A file cannot be read as a sortal model."""


def serialise(state: State) -> bytes:
    """Return the content of the file for `state`."""
    text, tensors = _encode(state)
    checksums = {name: _checksum(array) for name, array in tensors.items()}
    metadata = {"format": "sortal", "version": str(FORMAT_VERSION), "state": text}
    metadata["checksums"] = json.dumps(checksums | {"state": zlib.crc32(text.encode())})
    return save(tensors, metadata)


def fingerprint(state: Any) -> str:
    """Return a text that is the same for equal states, as the bytes of their files need not be."""
    text, tensors = _encode(state)
    return hashlib.sha256(repr([text, *map(_checksum, tensors.values())]).encode()).hexdigest()[:24]


def _encode(state: Any) -> tuple[str, dict[str, NDArray[Any]]]:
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

    return json.dumps(state, default=encode), tensors


def _checksum(array: NDArray[Any]) -> int:
    return zlib.crc32(array.ravel().data, zlib.crc32(f"{array.dtype.str}{array.shape}".encode()))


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
            array = np.asarray(file.get_tensor(name := node["$tensor"]))
            if checksums is not None and not (mapped and array.nbytes > MAPPED_CHECK):
                _require(checksums[name] == _checksum(array))
            return array
        if "$class" not in node:
            return node
        if "weights" not in node:
            return known[node["$class"]](**node["fields"])
        return _network(known[node["$class"]], node["fields"], node["weights"])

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
            checksums = json.loads(metadata.get("checksums", "null"))
            if checksums is not None:
                _require(checksums["state"] == zlib.crc32(metadata["state"].encode()))
            state = json.loads(metadata["state"], object_hook=decode)
            _require(isinstance(state, dict))
            return state
    except ModelFileError:
        raise
    except DAMAGE as error:
        raise damaged(path) from error


def damaged(path: str | PathLike[str]) -> ModelFileError:
    return ModelFileError(
        f"{path} is not a sortal model, or is cut short or damaged. Copy or fit it again."
    )


def _network(build: Callable[..., Any], settings: State, weights: State) -> torch.nn.Module:
    """First lay a network out without memory, so that it takes no more than the weights do."""
    _require(all(len(one) <= len(weights) for one in settings.values() if isinstance(one, list)))
    _require(settings.get("n_layers", 0) <= len(weights))
    with torch.device("meta"), warnings.catch_warnings(action="ignore"):
        blanks = build(**settings).state_dict()
    _require({k: v.shape for k, v in weights.items()} == {k: v.shape for k, v in blanks.items()})
    network = build(**settings).eval()
    network.load_state_dict({name: torch.tensor(array) for name, array in weights.items()})
    return network


def _require(is_sound: bool) -> None:
    if not is_sound:
        raise ValueError("A part of the file contradicts another.")
