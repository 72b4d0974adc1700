"""What every estimator shares: reading items, saving, and answering in blocks."""

import hashlib
import math
from collections.abc import Callable, Mapping, Sequence
from importlib.metadata import version
from os import PathLike
from pathlib import Path
from typing import Any, ClassVar, TypeVar, cast

import numpy as np
import torch
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted
from tqdm.auto import tqdm

from sortal import storage
from sortal.atomic import replace_files
from sortal.encoders.pretrained import Work
from sortal.inputs.items import ArrayReader
from sortal.inputs.reading import Reader, Reading, fit_reader, read
from sortal.inputs.schema import Schema
from sortal.training import Trainer, choose_device
from sortal.types import Items, State

BLOCK_VALUES = 2**20  # input values worked on at once
BLOCK_ROWS = 2048
IMAGE_GROWTH = 8  # how much larger an image gets on its way to features
TILE = 16  # rows
MAX_SIDE = 128  # of an image that a network makes or follows

Answer = TypeVar("Answer", bound=NDArray[Any] | tuple[NDArray[Any], ...])


class Model(BaseEstimator):
    """A scikit-learn estimator whose fitted attributes `storage` can write."""

    roles: Mapping[str, str] | None
    random_state: Any
    device: str
    verbose: bool

    _parameter_constraints: ClassVar[dict[str, Any]] = {"roles": [Mapping, None]}

    def save(self, path: str | PathLike[str]) -> None:
        """Write the fitted model to one file, atomically. `sortal.load` reads it back."""
        replace_files({Path(path): self.to_bytes()})

    def to_bytes(self) -> bytes:
        """Return the content of the file that `save` writes."""
        check_is_fitted(self)
        return storage.serialise(self._state())

    def _arguments(self) -> State:
        arguments = self.get_params()
        if isinstance(arguments["random_state"], np.random.RandomState):
            arguments["random_state"] = None  # its state has moved on since the fit
        if isinstance(arguments.get("encoder"), PathLike):
            arguments["encoder"] = str(arguments["encoder"])
        if self.roles is not None:
            arguments["roles"] = {str(name): role for name, role in self.roles.items()}
        return arguments

    def _state(self) -> State:
        fitted = {name: value for name, value in vars(self).items() if name.endswith("_")}
        return {"estimator": type(self).__name__, "arguments": self._arguments(), "fitted": fitted}

    def _key(self, trainer: Trainer, *arrays: NDArray[Any]) -> str:
        """Stand for a fit to these arrays, so that no other takes up its checkpoint."""
        settings = self._arguments() | {"verbose": None, "device": trainer.device.type}
        about = version("sortal"), type(self).__name__, settings, arrays[0].shape, arrays[0].dtype
        digest = hashlib.sha256(repr(about).encode())
        for array in arrays:
            digest.update(np.ascontiguousarray(array).data)
        return digest.hexdigest()


class Estimator(Model):
    """A model of independent items."""

    encoder: str | PathLike[str] | None
    reader_: Reader

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **Model._parameter_constraints,
        "encoder": [str, PathLike, None],
    }

    def read(self, X: Any, *, fitting: bool = False) -> Reading:
        """Turn items into numbers once, to pass to several methods in place of `X`.

        With `fitting`, learn afresh how to read them, as `fit` does.
        """
        if not fitting:
            check_is_fitted(self)
            device = choose_device("cpu" if self.device == "cpu" else "auto")  # it may have moved
            return read(X, self.reader_, Work(device, self.verbose))
        self._validate_params()
        if isinstance(X, Reading):
            return X
        trainer = Trainer(self.random_state, self.device)
        return self._fit_reader(X, trainer.rng, Work(trainer.device, self.verbose))

    def _fit_reader(self, X: Any, rng: np.random.Generator, work: Work) -> Reading:
        return fit_reader(X, self.roles, self.encoder, getattr(self, "scale", True), rng, work)

    def _adopt(self, reading: Reading) -> None:
        """Keep the reader of the items being fitted, and say what scikit-learn asks about them."""
        self.reader_ = reading.reader
        for name in ("feature_names_in_", "n_features_in_"):
            self.__dict__.pop(name, None)
        if isinstance(self.reader_, Schema):
            self.feature_names_in_ = np.array([c.name for c in self.reader_.columns], dtype=object)
            self.n_features_in_ = len(self.feature_names_in_)
        elif isinstance(self.reader_, ArrayReader):
            self.n_features_in_ = self.reader_.shape[0]

    def _answer(self, X: Any, answer: Callable[[Items], Answer]) -> Answer:
        """Apply a row-wise function to new items, with a row in the result for each row of `X`."""
        reading = self.read(X)
        answers = in_blocks(answer, reading.items, self.verbose)
        if isinstance(answers, tuple):
            return cast(Answer, tuple(map(reading.spread, answers)))
        return cast(Answer, reading.spread(answers))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.three_d_array = True
        return tags


def in_blocks(
    answer: Callable[[Items], Answer],
    items: Items,
    verbose: bool = False,
    like: Sequence[int] | None = None,
) -> Answer:
    """Apply a row-wise function to a few rows at a time, in float32 and without gradients.

    Matrix kernels round leftover rows differently. Blocks are therefore padded to whole tiles, so
    that an item's answer does not depend on its company. `like` is the shape of a row's answer,
    where that is what takes the memory.
    """
    n = items.shape[0]
    shape = like or (items.shape[1:] if isinstance(items, np.ndarray) else ())
    row_size = math.prod(shape) * (IMAGE_GROWTH if len(shape) > 1 else 1)
    size = int(np.clip(BLOCK_VALUES // row_size, TILE, BLOCK_ROWS)) // TILE * TILE
    rows = np.arange(n + -n % TILE).clip(max=n - 1)
    starts = tqdm(range(0, n, size), "Reading items", leave=False, disable=not verbose, delay=1)
    with torch.no_grad(), torch.autocast("cpu", enabled=False):
        answers: list[Any] = [answer(items[rows[start : start + size]]) for start in starts]
    if isinstance(answers[0], tuple):
        return cast(Answer, tuple(np.concatenate(part)[:n] for part in zip(*answers, strict=True)))
    return cast(Answer, np.concatenate(answers)[:n])
