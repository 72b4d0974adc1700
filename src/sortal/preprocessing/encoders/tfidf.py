"""Texts → unit vectors from their own words, with nothing to download."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer

from sortal._utils.types import Floats
from sortal.persistence.tags import stored
from sortal.preprocessing.arrays import sample_rows
from sortal.preprocessing.base import Runtime
from sortal.preprocessing.pca import LSA

# Scripts that put no spaces between words count letter by letter.
WORD = r"[\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff]|[^\W\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff]+"
MAX_WORDS = 30_000
COMPONENTS = 128
SAMPLE = 100_000


@stored("tfidf")
@dataclass(frozen=True)
class Tfidf:
    """Weighs each word by its inverse document frequency, `rarity`, then projects by LSA."""

    words: NDArray[Any]
    rarity: Floats
    projection: LSA

    @classmethod
    def fit(cls, texts: Sequence[str], rng: np.random.Generator) -> Self:
        distinct = list(dict.fromkeys(texts))
        sample = [distinct[row] for row in sample_rows(np.arange(len(distinct)), SAMPLE, rng)]
        counter = CountVectorizer(token_pattern=WORD, max_features=MAX_WORDS)
        counts = counter.fit_transform([*sample, "a"])[:-1]  # it refuses texts with no word at all
        rarity = 1 + np.log((1 + len(sample)) / (1 + counts.count_nonzero(axis=0)))
        projection = LSA.fit(_weigh(counts, rarity), COMPONENTS, rng)
        return cls(counter.get_feature_names_out(), rarity, projection)

    def __str__(self) -> str:
        return "tf-idf"

    def __call__(self, texts: Sequence[str], runtime: Runtime) -> Floats:
        counts = CountVectorizer(token_pattern=WORD, vocabulary=self.words).transform(texts)
        return self.projection(_weigh(counts, self.rarity))[0]


def _weigh(counts: Any, rarity: Floats) -> sparse.csr_array:
    weights = sparse.csr_array(counts, dtype=np.float64)
    weights.data = (1 + np.log(weights.data)) * rarity[weights.indices]
    return weights
