"""The items that a fit with a few labels learns from."""

import numpy as np

from sortal._utils.types import Ints, Items
from sortal.cluster.representation import Representation, represent
from sortal.cluster.sampling import learning_sample
from sortal.exceptions import InputError
from sortal.nn.training import Trainer
from sortal.preprocessing.arrays import hash_rows, items_at
from sortal.preprocessing.base import PreparedData

MAX_LABELS = 100_000


def represent_with_labelled(
    prepared: PreparedData, labelled: Ints, scale: bool, trainer: Trainer
) -> tuple[Ints, Items, Representation]:
    """Learn from the `labelled` rows, then a sample of the distinct items that are none of them.

    Return those rows in that order, their items, and what was learned.
    """
    if len(labelled) > MAX_LABELS:
        raise InputError(
            f"There are {len(labelled):,} labels, and sortal takes {MAX_LABELS:,}. With that many, "
            "an ordinary supervised model is the better tool."
        )
    hashes = hash_rows(prepared.items)
    distinct = np.sort(np.unique(hashes, return_index=True)[1])
    others = distinct[~np.isin(hashes[distinct], hashes[labelled])]
    each_column = scale and not prepared.is_scaled
    rows = np.append(labelled, learning_sample(prepared.items, others, each_column, trainer))
    items = items_at(prepared.items, rows)
    return rows, items, represent(items, each_column, trainer)
