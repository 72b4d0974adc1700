"""Which items to label."""

from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_scalar

from sortal._utils.parameters import EncoderName
from sortal._utils.settings import standard_settings
from sortal._utils.types import Data, Floats, Ints
from sortal.cluster.clusterer import Clusterer
from sortal.cluster.leaves import LEAVES, find_leaves
from sortal.exceptions import InputError
from sortal.nn.training import Trainer
from sortal.preprocessing.base import PreparedData
from sortal.semi_supervised.coreset import select_coreset
from sortal.semi_supervised.targets import labelled_rows, represent_with_labelled

MAX_SUGGESTIONS = 1000  # at the median cost
LEAVES_PER_LABEL, MAX_LEAVES = 4, 3000


@standard_settings
def suggest_labels(
    X: Data,
    budget: float,
    costs: ArrayLike | None = None,
    y: Any = None,
    *,
    scale: bool = True,
    roles: Mapping[str, str] | None = None,
    encoder: EncoderName = None,
    random_state: Any = 0,
    device: str = "auto",
    verbose: bool = False,
) -> Ints:
    """Choose the items that are most worth labelling, within a budget.

    No copy of another suggestion, or of a labelled item, is suggested.

    Parameters
    ----------
    X : array, sparse matrix, table, list of str, list of Path, path or Dataset
        All `n` items, labelled or not.
    budget : float
        The most that the suggestions may cost together. Without `costs`, their number.
    costs : array-like of shape (n,), default=None
        The cost of labelling each item, none negative. None gives each a cost of 1.
    y : array-like of shape (n,), default=None
        Any earlier labels or numbers, with −1, None, NaN or "" elsewhere. Only their places count.
    scale : bool, default=True
        Whether each column gets its own scale. Turn this off when columns share a unit and their
        relative spreads matter, as with map coordinates.
    roles : mapping of str to str, default=None
        For a table, the role of any column that should not be guessed: "number", "category",
        "date", "text", "vector", "caption", "id" or "ignore".
    encoder : str or path-like, default=None
        For texts and photos, a pretrained model's name on the Hugging Face hub, or its folder.
        "tfidf" and "pixels" need no download. None takes the default for the kind of item.
    random_state : int, RandomState or None, default=0
        The seed of the fit. With None, each fit differs.
    device : str, default="auto"
        Where to train: "cpu", "cuda" or "cuda:N". "auto" takes a GPU if there is one.
    verbose : bool, default=False
        Whether to show progress bars.

    Returns
    -------
    rows : ndarray of int, shape (n_suggestions,)
        Row numbers of `X`, the most useful first.

    Raises
    ------
    InputError
        If the items cannot be read, `costs` or `y` has the wrong length, a cost is missing or
        negative, or the budget buys over 1,000 items.
    ValueError
        If the budget is negative.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(500, 2))
    >>> X[-10:] += 20  # a rare cluster
    >>> np.sort(suggest_labels(X, 3) >= 490)
    array([False, False,  True])
    """
    check_scalar(budget, "budget", Real, min_val=0)
    reader = Clusterer(
        scale=scale,
        roles=roles,
        encoder=encoder,
        random_state=random_state,
        device=device,
        verbose=verbose,
    )
    prepared = reader.read(X, fitting=True)
    prices = _check_costs(costs, prepared)
    labelled = np.empty(0, np.int64) if y is None else labelled_rows(y, prepared)
    n_wanted = _count_wanted(np.delete(prices, labelled), budget)
    if n_wanted == 0:
        return labelled[:0]

    trainer = Trainer(random_state, device, verbose)
    rows, _, (_, points, _, graph) = represent_with_labelled(prepared, labelled, scale, trainer)
    n_leaves = np.clip(LEAVES_PER_LABEL * (n_wanted + len(labelled)), LEAVES, MAX_LEAVES)
    n_leaves = min(n_leaves, max(len(points) // 4, 2 * n_wanted))
    leaves = find_leaves(points, graph, n_leaves, min(n_leaves, n_wanted + 1), trainer.rng)
    rows = np.resize(rows, len(points))
    chosen = select_coreset(points, leaves, prices[rows], len(labelled), budget)
    return prepared.kept[rows[chosen]]


def _check_costs(costs: ArrayLike | None, prepared: PreparedData) -> Floats:
    prices = np.ones(len(prepared)) if costs is None else np.asarray(costs, np.float64)
    if prices.shape != (len(prepared),):
        raise InputError(f"There are {len(prepared):,} items, and costs has shape {prices.shape}.")
    prices = prices[prepared.kept]
    if len(wrong := prepared.kept[~(prices >= 0)]):
        raise InputError(f"The cost in row {wrong[0]} (counting from 0) is missing or negative.")
    return prices


def _count_wanted(costs: Floats, budget: float) -> int:
    """About how many items the budget buys."""
    if len(costs := costs[costs <= budget]) == 0:
        return 0
    usual = np.median(costs)
    n_wanted = len(costs) if usual * len(costs) <= budget else int(budget / usual)
    if n_wanted > MAX_SUGGESTIONS:
        raise InputError(
            f"The budget buys about {n_wanted:,} items, and a round takes {MAX_SUGGESTIONS:,}. "
            "Lower it, and ask again with the labels from this round."
        )
    return n_wanted
