"""What every estimator shares: reading items, saving, and answering in blocks."""

import hashlib
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from importlib.metadata import version
from os import PathLike
from pathlib import Path
from typing import Any, ClassVar, TypeAlias, TypeVar, cast

import numpy as np
import torch
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted
from tqdm.auto import tqdm

from sortal import storage
from sortal.atomic import replace_files
from sortal.checkpoints import Checkpoint
from sortal.encoders.pretrained import Work
from sortal.inputs.items import ArrayReader, hash_rows, in_runs
from sortal.inputs.reading import Reader, Reading, as_parquet, each_part, fit_reader, read
from sortal.inputs.schema import Schema
from sortal.threads import yield_cores_when_crowded
from sortal.training import Trainer, choose_device
from sortal.types import Items, State
from sortal.workers import find_team, first_then_others

BLOCK_VALUES = 2**20  # input values worked on at once
BLOCK_ROWS = 2048
IMAGE_GROWTH = 8  # how much larger an image gets on its way to features
TILE = 16  # rows
MAX_SIDE = 128  # of an image that a network makes or follows

Answer = TypeVar("Answer", bound=NDArray[Any] | tuple[NDArray[Any], ...])

#: Where a fit keeps its state: a file, a folder with a file for each fit, the checkpoint of a fit
#: that it is part of, or nowhere.
Kept: TypeAlias = str | PathLike[str] | Checkpoint | None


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

    def _trainer(self, checkpoint: Kept, *arrays: Items) -> Trainer:
        """Return the trainer of a fit to these arrays. No other fit can take up its checkpoint."""
        device = choose_device(self.device)
        team, is_path = find_team(device), isinstance(checkpoint, str | PathLike)
        key = self._key(device.type, arrays) if team or is_path else ""
        if team:
            team.agree(key, "were given different items or settings. Give each all the items.")
        if isinstance(checkpoint, str | PathLike):
            path = Path(checkpoint)
            checkpoint = Checkpoint(
                path / f"{key[:16]}.safetensors" if path.is_dir() else path,
                key,
                writes=team is None or team.rank == 0,
            )
        return Trainer(self.random_state, self.device, self.verbose, checkpoint)

    def _key(self, device: str, arrays: Sequence[Items]) -> str:
        settings = self._arguments() | {"verbose": None, "device": device}
        about = version("sortal"), type(self).__name__, settings, arrays[0].shape, arrays[0].dtype
        digest = hashlib.sha256(repr(about).encode())
        for run in (run for array in arrays for run in in_runs(array)):
            digest.update(hash_rows(run).data)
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
        trainer = Trainer(self.random_state, self.device, self.verbose)
        work = Work(trainer.device, trainer.verbose)
        return first_then_others(trainer.team, lambda: self._fit_reader(X, trainer.rng, work))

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
        if (table := as_parquet(X)) is not None:
            check_is_fitted(self)
            parts = each_part(
                table, self.reader_, lambda part: self._answer(part, answer), self.verbose
            )
            return join_answers(parts, len(table))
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
    yield_cores_when_crowded()
    n = items.shape[0]
    shape = like or (items.shape[1:] if isinstance(items, np.ndarray) else ())
    row_size = math.prod(shape) * (IMAGE_GROWTH if len(shape) > 1 else 1)
    size = int(np.clip(BLOCK_VALUES // row_size, TILE, BLOCK_ROWS)) // TILE * TILE
    starts = tqdm(range(0, n, size), "Reading items", leave=False, disable=not verbose, delay=1)

    def block(start: int) -> Items:
        if start + size <= n:
            return items[start : start + size]
        return items[np.arange(start, n + -n % TILE).clip(max=n - 1)]

    with torch.no_grad(), torch.autocast("cpu", enabled=False):
        return join_answers((answer(block(start)) for start in starts), n)


def join_answers(answers: Iterable[Answer], n_rows: int) -> Answer:
    """Put arrays, or tuples of them, end to end as they come, and keep the first `n_rows`."""
    wholes: list[NDArray[Any]] = []
    start = 0
    for answer in answers:
        parts: Any = answer if isinstance(answer, tuple) else (answer,)
        wholes = wholes or [np.empty((n_rows, *part.shape[1:]), part.dtype) for part in parts]
        for whole, part in zip(wholes, parts, strict=True):
            whole[start : start + len(part)] = part[: n_rows - start]
        start += len(parts[0])
    return cast(Answer, tuple(wholes) if isinstance(answer, tuple) else wholes[0])
