"""An input file as a fitted model reads it, a part at a time."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, field
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import Any

import polars as pl

from sortal import storage
from sortal.bulk.columns import item_ids, new_items
from sortal.encoders.photos import UnreadableError
from sortal.estimator import Estimator
from sortal.files.sources import Source, read_source
from sortal.inputs.parts import spans
from sortal.inputs.reading import Reading, part_size
from sortal.inputs.schema import Schema
from sortal.types import State


@dataclass
class Feed:
    """A model and its input. Sent to another process, it opens the file there for itself."""

    model: Estimator
    path: Path
    options: State  # of `read_source`
    id_column: str | None = None
    text: Sequence[str] = ()
    whole: Reading | None = field(default=None, repr=False)  # if a fit has read it already
    opened: Source | None = field(default=None, repr=False)
    _latest: tuple[slice, Source] | None = field(default=None, repr=False)

    @cached_property
    def source(self) -> Source:
        if self.opened is None:
            return read_source(self.path, **self.options, streams=True)
        return self.opened

    @cached_property
    def spans(self) -> list[slice]:
        return spans(len(self.source), part_size(self.model.reader_, self.source.items))

    def ids(self, span: slice) -> pl.Series:
        """Return the ids in a span of rows."""
        reader, roles = self.model.reader_, self.model.roles
        return item_ids(self._part(span), self.id_column, reader, roles, first=span.start)

    def read(self, span: slice) -> Reading:
        """Return a span of rows as numbers, for `reading_model`."""
        if self.whole:
            if (part := self.whole.part(span)).items.shape[0] == 0:
                raise UnreadableError("No file can be read as an image.", part.skipped)
            return part
        items = new_items(self._part(span), self.model.reader_, self.id_column, self.text)
        return self.reading_model.read(items)

    @cached_property
    def reading_model(self) -> Any:
        """The model, knowing how the whole table writes numbers and dates. A part may not show."""
        model, table = copy(self.model), self.source.items
        if self.whole or len(self.spans) == 1 or not isinstance(table, pl.DataFrame):
            return model
        if isinstance(model.reader_, Schema):
            model.reader_ = model.reader_.settled_by(table)
        return model

    def key(self, task: str) -> str:
        """Stand for the model, the input and the options, so that no other run takes up parts."""
        stamps = [(str(f), f.stat().st_size, f.stat().st_mtime_ns) for f in self.source.files]
        options = version("sortal"), task, self.options, self.id_column, self.text, len(self.spans)
        return storage.fingerprint([self.model._state()["fitted"], stamps, options])

    def __getstate__(self) -> State:
        model = copy(self.model).set_params(verbose=False)
        return vars(Feed(model, self.path.absolute(), self.options, self.id_column, self.text))

    def _part(self, span: slice) -> Source:
        if self._latest is None or self._latest[0] != span:
            self._latest = span, self.source.part(span)
        return self._latest[1]
