"""What every estimator shares: saving, progress, and answering in blocks."""

from collections.abc import Callable
from os import PathLike
from typing import Any, TypeVar, cast

import numpy as np
import torch
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted
from tqdm.auto import tqdm

from sortal import storage
from sortal.inputs.items import check_items
from sortal.types import Items

BLOCK_VALUES = 2**20  # input values worked on at once
BLOCK_ROWS = 2048
IMAGE_GROWTH = 8  # how much larger an image gets on its way to features
TILE = 16  # rows

Answer = TypeVar("Answer", bound=NDArray[Any] | tuple[NDArray[Any], ...])


class Estimator(BaseEstimator):
    """A scikit-learn estimator whose fitted attributes `storage` can write."""

    verbose: bool

    def save(self, path: str | PathLike[str]) -> None:
        """Write the fitted model to one file, atomically. `sortal.load` reads it back."""
        check_is_fitted(self)
        arguments = self.get_params()
        if isinstance(arguments["random_state"], np.random.RandomState):
            arguments["random_state"] = None  # its state has moved on since the fit
        fitted = {name: value for name, value in vars(self).items() if name.endswith("_")}
        name = type(self).__name__
        storage.write(path, {"estimator": name, "arguments": arguments, "fitted": fitted})

    def _check(self, X: Any) -> Items:
        """Check new items against those that the model was fitted on."""
        check_is_fitted(self)
        return check_items(self, X, fitting=False)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.three_d_array = True
        return tags


def in_blocks(answer: Callable[[Items], Answer], items: Items, verbose: bool = False) -> Answer:
    """Apply a row-wise function to a few rows at a time, in float32 and without gradients.

    Matrix kernels round leftover rows differently. Blocks are therefore padded to whole tiles, so
    that an item's answer does not depend on its company.
    """
    n = items.shape[0]
    row_size = items[0].size if isinstance(items, np.ndarray) else 1
    row_size *= IMAGE_GROWTH if items.ndim > 2 else 1
    size = int(np.clip(BLOCK_VALUES // row_size, TILE, BLOCK_ROWS)) // TILE * TILE
    rows = np.arange(n + -n % TILE).clip(max=n - 1)
    starts = tqdm(range(0, n, size), "Reading items", leave=False, disable=not verbose, delay=1)
    with torch.no_grad(), torch.autocast("cpu", enabled=False):
        answers: list[Any] = [answer(items[rows[start : start + size]]) for start in starts]
    if isinstance(answers[0], tuple):
        return cast(Answer, tuple(np.concatenate(part)[:n] for part in zip(*answers, strict=True)))
    return cast(Answer, np.concatenate(answers)[:n])
