"""An input file as a fitted model reads it, a part at a time."""

from copy import copy
from dataclasses import dataclass, field
from functools import cached_property
from importlib.metadata import version
from pathlib import Path

import polars as pl

from sortal._utils.types import State
from sortal.base import Estimator
from sortal.io.dataset import Dataset, read_dataset
from sortal.persistence import storage
from sortal.preprocessing.base import PreparedData
from sortal.preprocessing.encoders.images import UnreadableError


@dataclass
class Feed:
    """A model and its input. Sent to another process, it opens the file there for itself."""

    model: Estimator
    path: Path
    options: State  # of `read_dataset`
    whole: PreparedData | None = field(default=None, repr=False)  # if a fit has read it already
    opened: Dataset | None = field(default=None, repr=False)
    _latest: tuple[slice, Dataset] | None = field(default=None, repr=False)

    @cached_property
    def dataset(self) -> Dataset:
        if self.opened is None:
            return read_dataset(self.path, **self.options)
        return self.opened

    @cached_property
    def spans(self) -> list[slice]:
        return self.model.reader_.parts(self.dataset)

    def ids(self, span: slice) -> pl.Series:
        """Return the ids in a span of rows."""
        return self.model.reader_.ids(self._part(span), self.model.roles)

    def read(self, span: slice) -> PreparedData:
        """Return a span of rows as numbers."""
        if self.whole:
            if (part := self.whole.part(span)).items.shape[0] == 0:
                raise UnreadableError("No file can be read as an image.", part.skipped)
            return part
        return self.model.read(self._part(span))

    def key(self, task: str) -> str:
        """Stand for the model, the input and the options, so that no other run takes up parts."""
        stamps = [(str(f), f.stat().st_size, f.stat().st_mtime_ns) for f in self.dataset.files]
        options = version("sortal"), task, self.options, len(self.spans)
        return storage.fingerprint([self.model._state()["fitted"], stamps, options])

    def __getstate__(self) -> State:
        model = copy(self.model).set_params(verbose=False)
        return vars(Feed(model, self.path.absolute(), self.options))

    def _part(self, span: slice) -> Dataset:
        if self._latest is None or self._latest[0] != span:
            self._latest = span, self.dataset.part(span)
        return self._latest[1]
