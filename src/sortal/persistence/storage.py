"""The model file: safetensors, with a versioned JSON header. Reading one runs no code.

Arrays become tensors. Dataclasses and networks become JSON objects that name their type tag,
and only tagged classes can be rebuilt. docs/models.md describes the layout.
"""

import dataclasses
import hashlib
import json
import warnings
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from sortal._utils.types import State
from sortal.exceptions import InputError, ModelFileError
from sortal.persistence.migration import migrate
from sortal.persistence.tags import CLASSES, TAGS

FORMAT_VERSION = 2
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
            return {"$type": TAGS[type(value)], "fields": value.settings, "weights": weights}
        if dataclasses.is_dataclass(value):
            fields = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
            return {"$type": TAGS[type(value)], "fields": fields}
        return np.asarray(value).tolist()  # an argument given as a range or a Series, say

    return json.dumps(state, default=encode), tensors


def _checksum(array: NDArray[Any]) -> int:
    return zlib.crc32(array.ravel().data, zlib.crc32(f"{array.dtype.str}{array.shape}".encode()))


def read(path: str | PathLike[str], *, mapped: bool = False) -> State:
    """Return the state that `serialise` was given, with tuples as lists.

    If `mapped`, arrays stay on disk until they are used.
    """
    with checked(path):
        return build(parse(path, mapped=mapped))


def parse(path: str | PathLike[str], *, mapped: bool = False) -> State:
    """Return a file's state in the present format, with its arrays but no objects yet built."""

    def decode(node: State) -> Any:
        if "$texts" in node:
            return np.array(node["$texts"], dtype=object)
        if "$tensor" not in node:
            return migrate(node) if version == 1 else node
        array = np.asarray(file.get_tensor(name := node["$tensor"]))
        if checksums is not None and not (mapped and array.nbytes > MAPPED_CHECK):
            _require(checksums[name] == _checksum(array))
        return array

    Path(path).open("rb").close()  # Python's errors name the file and the cause; Rust's do not
    with checked(path), safe_open(path, framework="pt" if mapped else "numpy") as file:
        metadata = file.metadata() or {}
        if metadata.get("format") != "sortal":
            raise ModelFileError(f"{path} holds tensors, but not a sortal model.")
        if (version := int(metadata["version"])) > FORMAT_VERSION:
            raise ModelFileError(
                f"{path} has model format {version}, and this sortal reads up to "
                f"{FORMAT_VERSION}. Upgrade sortal to open it."
            )
        checksums = json.loads(metadata.get("checksums", "null"))
        if checksums is not None:
            _require(checksums["state"] == zlib.crc32(metadata["state"].encode()))
        state = json.loads(metadata["state"], object_hook=decode)
        _require(isinstance(state, dict))
        return state


def build(node: Any, classes: Mapping[str, Callable[..., Any]] = CLASSES) -> Any:
    """Turn the tagged objects of a parsed state into instances of their `classes`."""
    if isinstance(node, list):
        return [build(value, classes) for value in node]
    if not isinstance(node, dict):
        return node
    node = {key: build(value, classes) for key, value in node.items()}
    if not node.keys() >= {"$type", "fields"}:
        return node
    if "weights" in node:
        return _network(classes[node["$type"]], node["fields"], node["weights"])
    return classes[node["$type"]](**node["fields"])


@contextmanager
def checked(path: str | PathLike[str]) -> Iterator[None]:
    """Report as damage to this file whatever fails on its content."""
    try:
        yield
    except ModelFileError:
        raise
    except DAMAGE as error:
        raise ModelFileError(
            f"{path} is not a sortal model, or is cut short or damaged. Copy or fit it again."
        ) from error


def _network(make: Callable[..., Any], settings: State, weights: State) -> torch.nn.Module:
    """First lay a network out without memory, so that it takes no more than the weights do."""
    _require(all(len(one) <= len(weights) for one in settings.values() if isinstance(one, list)))
    _require(settings.get("n_layers", 0) <= len(weights))
    with torch.device("meta"), warnings.catch_warnings(action="ignore"):
        blanks = make(**settings).state_dict()
    _require({k: v.shape for k, v in weights.items()} == {k: v.shape for k, v in blanks.items()})
    network = make(**settings).eval()
    network.load_state_dict({name: torch.tensor(array) for name, array in weights.items()})
    return network


def _require(is_sound: bool) -> None:
    if not is_sound:
        raise InputError("A part of the file contradicts another.")
