"""A table of mixed columns → one matrix, in which each kind of column has its due weight."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from os import PathLike

import numpy as np
import polars as pl

from sortal._utils.messages import count, listing, quoted, warn
from sortal._utils.types import Floats
from sortal.exceptions import InputError
from sortal.io.dataset import Dataset
from sortal.persistence.tags import stored
from sortal.preprocessing.arrays import sample_rows
from sortal.preprocessing.base import PreparedData, Runtime
from sortal.preprocessing.categories import OneHotEncoder, fit_categories
from sortal.preprocessing.encoders import texts
from sortal.preprocessing.encoders.pretrained import Pretrained
from sortal.preprocessing.encoders.texts import SentenceEncoder
from sortal.preprocessing.encoders.tfidf import Tfidf
from sortal.preprocessing.roles import choose_roles
from sortal.preprocessing.scaling import RobustScaler, Scaler
from sortal.preprocessing.schema import Schema, as_matrix, check_cells

EMBEDDING_WEIGHT = 32.0  # the variance of a text or a vector, over a number column's
SAMPLE = 4096  # rows
PART_TEXTS = 8192  # that are encoded as one part: a minute's work at most


@stored("table-reader")
@dataclass(frozen=True)
class TableReader(Schema):
    """All that a fit learned about turning a table's columns into numbers."""

    scaling: RobustScaler | None  # of numbers and dates
    categories: list[OneHotEncoder]
    encoder: SentenceEncoder | Tfidf | None
    blocks: list[Scaler]  # for each vector column, then for the text

    @classmethod
    def fit_read(
        cls,
        dataset: Dataset,
        roles: Mapping[str, str],
        encoder: str | PathLike[str] | None,
        per_column: bool,
        rng: np.random.Generator,
        runtime: Runtime,
    ) -> PreparedData:
        """Fit a reader to a table or to texts, and read them with it."""
        if encoder == "pixels":
            raise InputError("pixels is for photos. The offline encoder for texts is tfidf.")
        self = cls(choose_roles(table := dataset.items, roles), None, [], None, [])
        parsed, unit = self.parse(table), 1.0
        _report_gaps(table, parsed[self.names("number", "date")])
        rows = sample_rows(np.arange(len(table)), SAMPLE, rng.spawn(1)[0])
        if names := self.names("number", "date"):
            numbers = parsed[names].to_numpy()
            scaling = RobustScaler.fit(numbers, rng, per_column=per_column)
            variances = scaling(numbers[rows]).var(axis=0)
            unit = float(variances.sum() / np.count_nonzero(variances)) if variances.any() else 1.0
            self = replace(self, scaling=scaling)
        if self.names("text") and encoder == "tfidf":
            self = replace(self, encoder=Tfidf.fit(self._texts(parsed).drop_nulls().to_list(), rng))
        elif self.names("text"):
            source = Pretrained.find(encoder or texts.DEFAULT, "tfidf")
            self = replace(self, encoder=SentenceEncoder(source))
        embeddings = list(self._embeddings(parsed, runtime))
        self = replace(
            self, blocks=[_fit_block(one, EMBEDDING_WEIGHT * unit) for one in embeddings]
        )
        parts = self._measures(parsed, embeddings)
        if names := self.names("category"):
            categories = fit_categories(parsed[names], rows, [part[rows] for part in parts], unit)
            self = replace(self, categories=categories)
        return PreparedData(dataset, self, self._join(parsed, parts), table)

    @property
    def uses_network(self) -> bool:
        return isinstance(self.encoder, SentenceEncoder)

    @property
    def max_part_rows(self) -> int:
        return PART_TEXTS if self.uses_network else super().max_part_rows

    def transform(self, table: pl.DataFrame, runtime: Runtime) -> Floats:
        parsed = self.parse(table)
        _report_gaps(table, parsed[self.names("number", "date")])
        return self._join(parsed, self._measures(parsed, list(self._embeddings(parsed, runtime))))

    def summary(self) -> list[tuple[str, str]]:
        """Return each role in use with its columns, and the encoder."""
        lines = super().summary()
        return [*lines, ("encoder", str(self.encoder))] if self.encoder else lines

    def _texts(self, parsed: pl.DataFrame) -> pl.Series:
        texts = [parsed[name] for name in self.names("text")]
        joined = pl.concat_str(texts, separator="\n", ignore_nulls=True)
        return pl.select(joined).to_series().replace("", None)

    def _embeddings(self, parsed: pl.DataFrame, runtime: Runtime) -> Iterator[Floats]:
        """Yield each vector column and then the text as a matrix, with a row of NaN for a gap."""
        for place, name in enumerate(self.names("vector")):
            yield _matrix(parsed[name], len(self.blocks[place].centre) if self.blocks else None)
        if self.encoder:
            texts = self._texts(parsed)
            vectors = self.encoder(texts.fill_null("").to_list(), runtime)
            vectors[texts.is_null().to_numpy()] = np.nan
            yield vectors

    def _measures(self, parsed: pl.DataFrame, embeddings: list[Floats]) -> list[Floats]:
        blocks = zip(self.blocks, embeddings, strict=True)
        parts = [np.nan_to_num(scaler(vectors), False, 0, 0, 0) for scaler, vectors in blocks]
        if self.scaling:
            parts.append(self.scaling(parsed[self.names("number", "date")].to_numpy()))
        return parts

    def _join(self, parsed: pl.DataFrame, measures: list[Floats]) -> Floats:
        categories = zip(self.categories, self.names("category"), strict=True)
        parts = measures + [category(parsed[name]) for category, name in categories]
        return np.hstack(parts, dtype=np.float32) if len(parts) > 1 else parts[0]


def _fit_block(vectors: Floats, variance: float) -> Scaler:
    """Centre the vectors of a text or an embedding, and give them this total variance."""
    present = vectors[np.isfinite(vectors).all(axis=1)]
    sample = present[:: 1 + len(present) // SAMPLE]
    if len(sample) == 0:
        return Scaler(np.zeros(vectors.shape[1], np.float32), 0.0)
    share = len(present) / len(vectors)  # a column that is mostly empty says less
    spread = np.sqrt(float(sample.var(axis=0).sum()) / (variance * share))
    return Scaler.of(sample.mean(axis=0), spread)


def _matrix(lists: pl.Series, width: int | None) -> Floats:
    matrix = as_matrix(lists, width)
    if gaps := int((~np.isfinite(matrix).all(axis=1)).sum()):
        warn(
            f"Filled the gaps in {count(gaps, 'vector')} of column {quoted(lists.name)} "
            "with the mean."
        )
    return matrix


def _report_gaps(table: pl.DataFrame, numbers: pl.DataFrame) -> None:
    check_cells(table, numbers)
    if gappy := [column for column in numbers if column.has_nulls()]:
        n_gaps = sum(column.null_count() for column in gappy)
        warn(
            f"Filled {n_gaps:,} missing or infinite values with their column's median, in "
            f"{listing(quoted(column.name) for column in gappy)}."
        )
