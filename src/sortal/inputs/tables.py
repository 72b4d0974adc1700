"""A table of mixed columns → one matrix, in which each kind of column has its due weight."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass, replace
from os import PathLike
from typing import Self

import numpy as np
import polars as pl

from sortal.encoders import sentences
from sortal.encoders.pretrained import Pretrained, Work
from sortal.encoders.sentences import SentenceEncoder
from sortal.inputs.categories import Category, fit_categories
from sortal.inputs.items import sample_rows
from sortal.inputs.numbers import decimal_mark
from sortal.inputs.roles import Column
from sortal.inputs.scaling import ColumnScaling
from sortal.inputs.schema import Schema, as_matrix, check_cells
from sortal.inputs.tfidf import Tfidf
from sortal.messages import count, listing, quoted
from sortal.types import Floats

EMBEDDING_WEIGHT = 32.0  # the variance of a text or a vector, over a number column's
SAMPLE = 4096  # rows


@dataclass(frozen=True)
class Block:
    """Centres and sizes the vectors of a text or an embedding. A gap lies at the centre."""

    mean: Floats
    factor: float

    @classmethod
    def fit(cls, vectors: Floats, variance: float) -> Self:
        present = vectors[np.isfinite(vectors).all(axis=1)]
        sample = present[:: 1 + len(present) // SAMPLE]
        if len(sample) == 0:
            return cls(np.zeros(vectors.shape[1], np.float32), 0.0)
        spread = float(sample.var(axis=0).sum())
        share = len(present) / len(vectors)  # a column that is mostly empty says less
        return cls(
            sample.mean(axis=0), float(np.sqrt(variance * share / spread)) if spread else 0.0
        )

    def __call__(self, vectors: Floats) -> Floats:
        return np.nan_to_num((vectors - self.mean) * np.float32(self.factor), False, 0, 0, 0)


@dataclass(frozen=True)
class TableReader(Schema):
    """All that a fit learned about turning a table's columns into numbers."""

    scaling: ColumnScaling | None  # of numbers and dates
    categories: list[Category]
    encoder: SentenceEncoder | Tfidf | None
    blocks: list[Block]  # for each vector column, then for the text

    @classmethod
    def fit(
        cls,
        table: pl.DataFrame,
        columns: list[Column],
        encoder: str | PathLike[str] | None,
        each_column: bool,
        rng: np.random.Generator,
        work: Work,
    ) -> tuple[Self, Floats]:
        """Return the reader, and the table's features."""
        self = cls(columns, decimal_mark(table), None, [], None, [])
        parsed, unit = self.parse(table), 1.0
        _report_gaps(table, parsed[self.names("number", "date")])
        rows = sample_rows(np.arange(len(table)), SAMPLE, rng.spawn(1)[0])
        if names := self.names("number", "date"):
            numbers = parsed[names].to_numpy()
            scaling = ColumnScaling.fit(numbers, rng, each_column=each_column)
            variances = scaling(numbers[rows]).var(axis=0)
            unit = float(variances.sum() / np.count_nonzero(variances)) if variances.any() else 1.0
            self = replace(self, scaling=scaling)
        if self.names("text") and encoder == "tfidf":
            self = replace(self, encoder=Tfidf.fit(self._texts(parsed).drop_nulls().to_list(), rng))
        elif self.names("text"):
            source = Pretrained.find(encoder or sentences.DEFAULT, "tfidf")
            self = replace(self, encoder=SentenceEncoder(source))
        embeddings = list(self._embeddings(parsed, work))
        self = replace(self, blocks=[Block.fit(one, EMBEDDING_WEIGHT * unit) for one in embeddings])
        parts = self._measures(parsed, embeddings)
        if names := self.names("category"):
            categories = fit_categories(parsed[names], rows, [part[rows] for part in parts], unit)
            self = replace(self, categories=categories)
        return self, self._join(parsed, parts)

    def __call__(self, table: pl.DataFrame, work: Work) -> Floats:
        """Return a table's features. Columns are found by name."""
        parsed = self.parse(table)
        _report_gaps(table, parsed[self.names("number", "date")])
        return self._join(parsed, self._measures(parsed, list(self._embeddings(parsed, work))))

    def summary(self) -> list[tuple[str, str]]:
        """Return each role in use with its columns, and the encoder."""
        lines = super().summary()
        return [*lines, ("encoder", str(self.encoder))] if self.encoder else lines

    def _texts(self, parsed: pl.DataFrame) -> pl.Series:
        texts = [parsed[name] for name in self.names("text")]
        joined = pl.concat_str(texts, separator="\n", ignore_nulls=True)
        return pl.select(joined).to_series().replace("", None)

    def _embeddings(self, parsed: pl.DataFrame, work: Work) -> Iterator[Floats]:
        """Yield each vector column and then the text as a matrix, with a row of NaN for a gap."""
        for place, name in enumerate(self.names("vector")):
            yield _matrix(parsed[name], len(self.blocks[place].mean) if self.blocks else None)
        if self.encoder:
            texts = self._texts(parsed)
            vectors = self.encoder(texts.fill_null("").to_list(), work)
            vectors[texts.is_null().to_numpy()] = np.nan
            yield vectors

    def _measures(self, parsed: pl.DataFrame, embeddings: list[Floats]) -> list[Floats]:
        parts = [block(vectors) for block, vectors in zip(self.blocks, embeddings, strict=True)]
        if self.scaling:
            parts.append(self.scaling(parsed[self.names("number", "date")].to_numpy()))
        return parts

    def _join(self, parsed: pl.DataFrame, measures: list[Floats]) -> Floats:
        categories = zip(self.categories, self.names("category"), strict=True)
        parts = measures + [category(parsed[name]) for category, name in categories]
        return np.hstack(parts, dtype=np.float32) if len(parts) > 1 else parts[0]


def _matrix(lists: pl.Series, width: int | None) -> Floats:
    matrix = as_matrix(lists, width)
    if gaps := int((~np.isfinite(matrix).all(axis=1)).sum()):
        warnings.warn(
            f"Filled the gaps in {count(gaps, 'vector')} of column {quoted(lists.name)} "
            "with the mean.",
            stacklevel=2,
        )
    return matrix


def _report_gaps(table: pl.DataFrame, numbers: pl.DataFrame) -> None:
    check_cells(table, numbers)
    if gappy := [column for column in numbers if column.has_nulls()]:
        n_gaps = sum(column.null_count() for column in gappy)
        warnings.warn(
            f"Filled {n_gaps:,} missing or infinite values with their column's median, in "
            f"{listing(quoted(column.name) for column in gappy)}.",
            stacklevel=2,
        )
