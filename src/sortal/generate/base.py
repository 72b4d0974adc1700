"""What the generators share: reading items both ways, fitting with checkpoints, and sampling."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from numbers import Integral
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, Self, TypeAlias

import numpy as np
import torch
from numpy.typing import NDArray
from sklearn.utils import Tags, check_scalar
from sklearn.utils.validation import check_is_fitted
from torch import Tensor, nn

from sortal._utils.parameters import Count, Positive, Range
from sortal._utils.types import Data, Ints
from sortal.base import MAX_SIDE, CheckpointLike, Estimator, map_chunks
from sortal.distributed.torchrun import is_first
from sortal.exceptions import InputError
from sortal.generate.codecs import Batch, Codec, batches, fit_codec
from sortal.generate.latents import Latents
from sortal.io.dataset import Dataset
from sortal.io.outputs import optional
from sortal.nn.generative import Decoder
from sortal.nn.training import Trainer, Update, sampler
from sortal.persistence.atomic import replace_files
from sortal.persistence.checkpoints import CHECKPOINT
from sortal.preprocessing.base import PreparedData, Runtime
from sortal.preprocessing.reading import fit_reversible_reader
from sortal.viz.samples import draw_samples, to_png

MAX_COLUMNS = 20_000
MAX_SAMPLE_VALUES = 2**30  # in one call
EPOCHS = 500
N_PICTURES = 10  # in the course of a fit
SHOWN_IMAGES, SHOWN_ROWS = 100, 2000  # in a picture

#: Generated items as the reader would give them, and their clusters if the model has any.
Samples: TypeAlias = tuple[NDArray[Any], Ints | None]


@dataclass(frozen=True)
class FitContext:
    """One fit's items and trainer, and any folder for its pictures."""

    prepared: PreparedData
    items: NDArray[Any]
    labels: Ints  # each item's class or −1; empty for a model that takes no labels
    trainer: Trainer
    progress: Path | None


@dataclass(eq=False, repr=False, kw_only=True)
class GenerativeModel(Estimator):
    """An estimator with a decoder, from latent vectors to items."""

    n_steps: Count | None = None
    batch_size: Annotated[int, Range(2)] | None = None
    learning_rate: Positive | None = None
    image_size: Annotated[int, Range(1, MAX_SIDE)] = 64
    codec_: Codec = field(init=False)
    latents_: Latents = field(init=False)
    decoder_: Decoder = field(init=False)

    def fit(
        self,
        X: Data,
        y: None = None,
        *,
        progress: str | PathLike[str] | None = None,
        checkpoint: CheckpointLike = None,
    ) -> Self:
        """Learn to generate items like `X`.

        Parameters
        ----------
        X : array, table, list of Path, path or Dataset
            Vectors `(n, d)`, images `(n, h, w)` or `(n, h, w, c)`, table rows, or image files.
        y : None, default=None
            Ignored.
        progress : str or path-like, default=None
            A folder for ten pictures of samples from fixed latent vectors, and for a checkpoint.
        checkpoint : str or path-like, default=None
            A file or folder for the fit's state. After a stop, the same call goes on from it.

        Returns
        -------
        self : GenerativeModel
            The fitted model.

        Raises
        ------
        InputError
            If a parameter is invalid, or the items are texts, sparse, too few or too large.
        CheckpointError
            If the checkpoint is damaged, or belongs to a fit with other items or settings.
        DivergenceError
            If a loss becomes infinite or NaN.
        """
        return self._fit(self.read(X, fitting=True), np.empty(0, np.int64), progress, checkpoint)

    def sample(self, n: int = 1, *, random_state: Any = None) -> Any:
        """Generate new items.

        Parameters
        ----------
        n : int, default=1
            The number of items.
        random_state : int, RandomState or None, default=None
            The seed. With None, each call gives other items.

        Returns
        -------
        items : ndarray of shape (n, ...) or table
            In the shape, type and units of the fit's items. A table gives the same kind of table.

        Raises
        ------
        ValueError
            If `n` is below 1, or the items would have over 2³⁰ values in all.
        """
        items, _ = self._sample_with_clusters(n, random_state)
        return self.reader_.inverse(items)

    def _sample_with_clusters(self, n: int, random_state: Any, cluster: Any = None) -> Samples:
        """Generate items with their clusters, leaving a table's rows as numbers."""
        generator = self._start_sampling(n, random_state)
        items = self._decode(n, lambda rows: self.latents_.noise(generator, len(rows)), generator)
        return items, None

    def _preview_samples(self) -> Samples:
        """Generate items for a picture, from fixed latent vectors."""
        return self._sample_with_clusters(
            SHOWN_IMAGES if len(self.codec_.shape) > 1 else SHOWN_ROWS, 0
        )

    def _fit(
        self,
        prepared: PreparedData,
        labels: Ints,
        progress: str | PathLike[str] | None,
        checkpoint: CheckpointLike,
    ) -> Self:
        items, folder = _check_size(prepared.items), None if progress is None else Path(progress)
        trainer = self._trainer(checkpoint or (folder and folder / CHECKPOINT), items, labels)
        if folder and trainer.checkpoint and not trainer.checkpoint.path.exists():
            for earlier in folder.glob(f"step-{'[0-9]' * 6}.png"):
                earlier.unlink(missing_ok=True)
        self._adopt(prepared)
        self.codec_ = fit_codec(prepared.reader, items)
        self._learn(FitContext(prepared, items, labels, trainer, folder if is_first() else None))
        return self

    def _learn(self, context: FitContext) -> object:
        raise NotImplementedError

    def _values(self, outputs: Tensor, generator: torch.Generator) -> Tensor:
        """The decoder's outputs → a draw of what the networks see."""
        return self.codec_.activate(outputs, generator)

    def _start_sampling(self, n: int, random_state: Any) -> torch.Generator:
        check_is_fitted(self)
        most = MAX_SAMPLE_VALUES // int(np.prod(self.codec_.shape))
        check_scalar(n, "n", Integral, min_val=1, max_val=most)
        return sampler(random_state)

    def _decode(self, n: int, latents: Callable[[Ints], Tensor], generator: Any) -> NDArray[Any]:
        """Generate `n` items in chunks. `latents` gives the vectors for a chunk's rows."""
        device = self.decoder_.reference.device

        def decode(rows: Any) -> NDArray[Any]:
            outputs = self.decoder_(latents(rows).to(device)).cpu()
            return self.codec_.decode(self._values(outputs, generator).numpy())

        return map_chunks(decode, np.arange(n), self.verbose, like=self.codec_.shape)

    def _encode(self, items: Any) -> Tensor:
        return torch.from_numpy(self.codec_.encode(_dense(items)))

    def _train(
        self,
        context: FitContext,
        networks: nn.Module,
        updates: Sequence[Update[Batch]],
        steps: tuple[int, int],
        batch_size: int,
    ) -> None:
        """Run the loop, by default for a number within `steps`, and leave the networks ready."""
        items, trainer = context.items, context.trainer
        size = self.batch_size or batch_size
        self.n_steps_ = n_steps = int(self.n_steps or np.clip(EPOCHS * len(items) // size, *steps))
        stops = {n_steps * (1 + one) // N_PICTURES for one in range(N_PICTURES)}

        def watch(done: int) -> None:
            if context.progress and done in stops:
                networks.eval()
                self._save_picture(items, context.progress / f"step-{done:06}.png")
                networks.train()

        stream = batches(self.codec_, items, size, trainer)
        trainer.train(updates, stream, n_steps, type(self).__name__, watch=watch)
        networks.eval().cpu()
        self.decoder_.debias_statistics(n_steps)

    def _save_picture(self, real: NDArray[Any], path: Path) -> None:
        with optional(path.name):
            samples = self._preview_samples()
            figure = draw_samples(self.reader_, self.codec_, real, *samples, n_panels=1)
            replace_files({path: to_png(figure)})

    def _fit_reader(
        self, dataset: Dataset, rng: np.random.Generator, runtime: Runtime
    ) -> PreparedData:
        return fit_reversible_reader(dataset, self.roles, self.image_size, runtime)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = False
        return tags


def _dense(items: Any) -> NDArray[Any]:
    if not isinstance(items, np.ndarray):
        raise InputError("Generators do not take sparse matrices. Give X.toarray(), if that fits.")
    return items


def _check_size(given: Any) -> NDArray[Any]:
    items = _dense(given)
    if len(items) < 2:
        raise InputError("A generator needs at least 2 items; got n_samples=1.")
    if items.ndim > 2 and max(items.shape[1:3]) > MAX_SIDE:
        raise InputError(
            f"The images are {items.shape[1]} × {items.shape[2]}, and generators take up to "
            f"{MAX_SIDE} × {MAX_SIDE}. Shrink them, or give them as files."
        )
    if items.shape[1] > MAX_COLUMNS:
        raise InputError(
            f"The items have {items.shape[1]:,} columns, and generators take up to "
            f"{MAX_COLUMNS:,}. Give images as (n, h, w) or (n, h, w, c)."
        )
    return items
