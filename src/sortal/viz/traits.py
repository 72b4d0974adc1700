"""What sets a cluster apart: words and column values that are common in it and rare outside."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import polars as pl

from sortal._utils.messages import printable
from sortal._utils.types import Bools, Floats, Ints
from sortal.preprocessing.columns import Column
from sortal.viz.phrases import count_phrases, stems

MAX_TRAITS = 6
MIN_SHARE = 0.06  # of a cluster's items
MIN_LIFT = 1.5  # times as common inside as outside
USUAL_PHRASE = 0.2  # a word gives way to a phrase that holds this share of its uses
NAME_SHARE = 0.4  # of the best trait's score, for another to join it in the name
NAME_WORDS, NAME_TRAITS, NAME_LENGTH = 3, 3, 40  # a name is full at this many, or at characters
FEW_NUMBERS = 5  # a number column with so few values is described by value
MAX_VALUES = 200


class Trait(NamedTuple):
    """A phrase or a column's value, and the share of items with it inside and outside a cluster."""

    label: str
    detail: str
    inside: float
    outside: float
    score: float


class _Candidate(NamedTuple):
    label: str
    detail: str
    topics: frozenset[str]  # two traits with a topic in common say the same thing
    weight: float = 1.0


@dataclass(frozen=True)
class Traits:
    """How many items of each leaf have each candidate trait."""

    candidates: list[_Candidate]
    weights: Floats
    counts: Floats  # (leaves, candidates)
    totals: Floats
    sizes: Ints

    @classmethod
    def count(
        cls, table: pl.DataFrame, columns: Sequence[Column], leaves: Ints, n_leaves: int
    ) -> Self:
        candidates: list[_Candidate] = []
        counts: list[Floats | Ints] = [np.zeros((n_leaves, 0))]
        if texts := [table[c.name] for c in columns if c.role in ("text", "caption")]:
            joined = pl.select(pl.concat_str(texts, separator=". ", ignore_nulls=True)).to_series()
            phrases, phrase_counts = count_phrases(joined, leaves, n_leaves)
            candidates += [_Candidate(phrase, "", stems(phrase)) for phrase in phrases]
            counts.append(phrase_counts)
        for column in (c for c in columns if c.role in ("number", "date", "category")):
            cells = table[column.name]
            for label, detail, weight, rows in _tests(cells, column.parse(cells), column):
                candidates.append(_Candidate(label, detail, frozenset([f":{column.name}"]), weight))
                counts.append(np.bincount(leaves[rows], minlength=n_leaves)[:, None])
        matrix, weights = np.hstack(counts, dtype=np.float32), [c.weight for c in candidates]
        sizes = np.bincount(leaves, minlength=n_leaves)
        return cls(candidates, np.array(weights), matrix, matrix.sum(axis=0), sizes)

    def of(self, leaves: Ints) -> list[Trait]:
        """Return the best traits of some leaves by p·log(p/q), p and q being the two shares."""
        size, count = self.sizes[leaves].sum(), self.counts[leaves].sum(axis=0)
        rest = self.sizes.sum() - size
        if not size or not rest:
            return []
        inside, outside = count / size, (self.totals - count) / rest
        lift = inside / (outside + 0.002 + 0.5 / rest)
        # A share must also beat chance by three standard errors, or noise would earn a name.
        chance = self.totals / (size + rest)
        noise = 3 * np.sqrt(chance * (1 - chance) * (1 / size + 1 / rest))
        is_telling = (inside >= MIN_SHARE) & (lift >= MIN_LIFT) & (inside > outside + noise)
        scores = self.weights * inside * np.log(lift.clip(min=1))
        places = sorted(np.flatnonzero(is_telling), key=lambda place: -scores[place])
        traits: list[Trait] = []
        while places and len(traits) < MAX_TRAITS:
            place = self._usual_phrase(places, inside)
            label, detail, topics, _ = self.candidates[place]
            traits.append(Trait(label, detail, inside[place], outside[place], scores[places[0]]))
            places = [p for p in places[1:] if not self.candidates[p].topics & topics]
        return traits

    def _usual_phrase(self, places: list[np.intp], inside: Floats) -> np.intp:
        """Lengthen the best of `places` while it can: "exchange rate" says more than "rate"."""
        best = places[0]
        for place in places:
            is_longer = self.candidates[place].topics > self.candidates[best].topics
            needed = max(USUAL_PHRASE * inside[places[0]], (best != places[0]) * inside[best] / 2)
            if is_longer and inside[place] >= needed:
                best = place
        return best


def name_from(traits: Sequence[Trait]) -> str:
    """Join the best traits, and weaker ones too while the name has few words.

    >>> name_from([Trait(word, "", 1, 0, score) for word, score in [("pin", 9), ("reset", 1)]])
    'pin, reset'
    """
    name = ""
    for trait in traits[:NAME_TRAITS]:
        is_weak = trait.score < NAME_SHARE * traits[0].score
        if len(name) >= NAME_LENGTH or (is_weak and len(name.split()) >= NAME_WORDS):
            break
        name += f", {trait.label}" if name else trait.label
    return name


def _tests(
    cells: pl.Series, parsed: pl.Series, column: Column
) -> Iterator[tuple[str, str, float, Bools]]:
    """Yield the label, detail and weight of each trait of a column, and the rows that have it."""
    name = column.name.replace("_", " ")
    if column.role == "category" or parsed.n_unique() <= FEW_NUMBERS:
        values = pl.DataFrame({"value": parsed, "cell": cells.cast(pl.String)})
        groups = values.group_by("value", maintain_order=True).agg(pl.first("cell"), pl.len())
        groups = groups.sort("len", descending=True, maintain_order=True)
        for value, cell, _ in groups[:MAX_VALUES].rows():
            label = f"no {name}" if value is None else f"{name}: {printable(cell.strip(), 30)}"
            yield label, "", 1.0, parsed.eq_missing(value).to_numpy()
        return
    numbers = parsed.to_numpy()
    order = numbers.argsort()[: parsed.count()]
    rows = [int(order[tenth * (len(order) - 1) // 10]) for tenth in range(10)]
    at = numbers[rows]
    shown = [f"{numbers[r]:.6g}" if cells.dtype.is_float() else str(cells[r]).strip() for r in rows]
    small, large = ("early", "late") if column.role == "date" else ("low", "high")
    yield f"very {small} {name}", f"≤ {shown[1]}", 0.8, numbers <= at[1]
    yield f"{small} {name}", f"≤ {shown[4]}", 1.0, numbers <= at[4]
    yield f"mid {name}", f"{shown[3]} to {shown[7]}", 0.7, (numbers >= at[3]) & (numbers <= at[7])
    yield f"{large} {name}", f"> {shown[6]}", 1.0, numbers > at[6]
    yield f"very {large} {name}", f"> {shown[9]}", 0.8, numbers > at[9]
