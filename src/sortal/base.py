"""What every estimator shares: reading items, saving, and answering in chunks."""

import hashlib
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from importlib.metadata import version
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias, TypeVar, cast

import numpy as np
import torch
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted
from tqdm.auto import tqdm

from sortal._utils.chunks import chunk_size, in_chunks
from sortal._utils.parameters import check_parameters
from sortal._utils.settings import shield_methods
from sortal._utils.types import Data, Items, State
from sortal.distributed.torchrun import find_group, first_then_others
from sortal.io.dataset import Dataset, as_dataset
from sortal.nn.threads import yield_cores_when_crowded
from sortal.nn.training import Trainer, choose_device
from sortal.persistence import storage
from sortal.persistence.atomic import replace_files
from sortal.persistence.checkpoints import Checkpoint
from sortal.preprocessing.arrays import hash_rows
from sortal.preprocessing.base import PreparedData, Reader, Runtime
from sortal.preprocessing.reading import each_part, fit_reader, read

CHUNK_VALUES, CHUNK_ROWS = 2**20, 2048  # worked on at once
IMAGE_GROWTH = 8  # how much larger an image gets on its way to features
TILE = 16  # rows
MAX_SIDE = 128  # of an image that a network makes or follows

Answer = TypeVar("Answer", bound=NDArray[Any] | tuple[NDArray[Any], ...])

#: Where a fit keeps its state: a file, a folder with a file for each fit, the checkpoint of a fit
#: that it is part of, or nowhere.
CheckpointLike: TypeAlias = str | PathLike[str] | Checkpoint | None


@dataclass(eq=False, repr=False, kw_only=True)
class Model(BaseEstimator):
    """A scikit-learn estimator whose fitted attributes `storage` can write."""

    roles: Mapping[str, str] | None = None
    random_state: Any = 0
    device: str = "auto"
    verbose: bool = False

    def __init_subclass__(cls, **options: Any) -> None:
        # scikit-learn then wraps `transform` from outside, so users still get the output they set.
        super(Model, shield_methods(cls)).__init_subclass__(**options)

    def save(self, path: str | PathLike[str]) -> None:
        """Write the fitted model to one file, atomically. `sortal.load` reads it back.

        Parameters
        ----------
        path : str or path-like
            The file. Its name usually ends in .sortal.

        Raises
        ------
        sklearn.exceptions.NotFittedError
            If the model has not been fitted.
        """
        replace_files({Path(path): self.to_bytes()})

    def to_bytes(self) -> bytes:
        """Serialise the fitted model.

        Returns
        -------
        content : bytes
            The content of the file that `save` writes.
        """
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

    def _trainer(self, checkpoint: CheckpointLike, *arrays: Items) -> Trainer:
        """Return the trainer of a fit to these arrays. No other fit can take up its checkpoint."""
        device = choose_device(self.device)
        group, is_path = find_group(device), isinstance(checkpoint, str | PathLike)
        key = self._key(device.type, arrays) if group or is_path else ""
        if group:
            group.agree(key, "were given different items or settings. Give each all the items.")
        if isinstance(checkpoint, str | PathLike):
            path = Path(checkpoint)
            checkpoint = Checkpoint(
                path / f"{key[:16]}.safetensors" if path.is_dir() else path,
                key,
                writes=group is None or group.rank == 0,
            )
        return Trainer(self.random_state, self.device, self.verbose, checkpoint)

    def _key(self, device: str, arrays: Sequence[Items]) -> str:
        settings = self._arguments() | {"verbose": None, "device": device}
        about = version("sortal"), type(self).__name__, settings, arrays[0].shape, arrays[0].dtype
        digest = hashlib.sha256(repr(about).encode())
        for run in (run for array in arrays for run in in_chunks(array)):
            digest.update(hash_rows(run).data)
        return digest.hexdigest()


@dataclass(eq=False, repr=False, kw_only=True)
class Estimator(Model):
    """A model of independent items."""

    reader_: Reader = field(init=False)

    def read(self, X: Data, *, fitting: bool = False) -> PreparedData:
        """Turn items into numbers once, to pass to several methods in place of `X`.

        Parameters
        ----------
        X : array, sparse matrix, table, list of str, list of Path, path or Dataset
            The items.
        fitting : bool, default=False
            Whether to learn afresh how to read them, as `fit` does.

        Returns
        -------
        prepared : PreparedData
            Its `items` are the numbers, `(n_read, ...)`, and its `skipped` says by row why any
            files could not be read.

        Raises
        ------
        InputError
            If the items cannot be read, or are not of the kind that the model was fitted on.
        """
        if not fitting:
            check_is_fitted(self)
            device = choose_device("cpu" if self.device == "cpu" else "auto")  # it may have moved
            return read(X, self.reader_, Runtime(device, self.verbose))
        check_parameters(self)
        if isinstance(X, PreparedData):
            return X
        trainer = Trainer(self.random_state, self.device, self.verbose)
        runtime = Runtime(trainer.device, trainer.verbose)
        fit = partial(self._fit_reader, as_dataset(X), trainer.rng, runtime)
        return first_then_others(trainer.group, fit)

    def _fit_reader(
        self, dataset: Dataset, rng: np.random.Generator, runtime: Runtime
    ) -> PreparedData:
        encoder, per_column = getattr(self, "encoder", None), getattr(self, "scale", True)
        return fit_reader(dataset, self.roles, encoder, per_column, rng, runtime)

    def _adopt(self, prepared: PreparedData) -> None:
        """Keep the reader of the items being fitted, and say what scikit-learn asks about them."""
        for name in ("feature_names_in_", "n_features_in_"):
            self.__dict__.pop(name, None)
        self.__dict__.update(prepared.reader.input_attributes, reader_=prepared.reader)

    def _answer(self, X: Any, answer: Callable[[Items], Answer]) -> Answer:
        """Apply a row-wise function to new items, with a row in the result for each row of `X`."""
        check_is_fitted(self)
        if not isinstance(X, PreparedData) and (X := as_dataset(X)).is_on_disk:
            parts = each_part(X, self.reader_, partial(self._answer, answer=answer), self.verbose)
            return join_answers(parts, len(X))
        prepared = self.read(X)
        answers = map_chunks(answer, prepared.items, self.verbose)
        if isinstance(answers, tuple):
            return cast(Answer, tuple(map(prepared.spread, answers)))
        return cast(Answer, prepared.spread(answers))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.three_d_array = True
        return tags


def map_chunks(
    answer: Callable[[Items], Answer],
    items: Items,
    verbose: bool = False,
    like: Sequence[int] | None = None,
) -> Answer:
    """Apply a row-wise function to a few rows at a time, in float32 and without gradients.

    Matrix kernels round leftover rows differently. Chunks are therefore padded to whole tiles, so
    that an item's answer does not depend on its batch. `like` is the shape of a row's answer,
    where that is what takes the memory.
    """
    yield_cores_when_crowded()
    n = items.shape[0]
    shape = like or (items.shape[1:] if isinstance(items, np.ndarray) else ())
    row_size = math.prod(shape) * (IMAGE_GROWTH if len(shape) > 1 else 1)
    size = max(TILE, chunk_size(row_size, CHUNK_VALUES, CHUNK_ROWS)) // TILE * TILE
    starts = tqdm(range(0, n, size), "Reading items", leave=False, disable=not verbose, delay=1)

    def chunk(start: int) -> Items:
        if start + size <= n:
            return items[start : start + size]
        return items[np.arange(start, n + -n % TILE).clip(max=n - 1)]

    with torch.no_grad(), torch.autocast("cpu", enabled=False):
        return join_answers((answer(chunk(start)) for start in starts), n)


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
