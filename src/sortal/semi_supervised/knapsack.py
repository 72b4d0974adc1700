"""The 0/1 knapsack, exactly, for any real values and costs."""

import numpy as np
from numpy.typing import ArrayLike

from sortal._utils.types import Ints


def knapsack(values: ArrayLike, costs: ArrayLike, budget: float) -> Ints:
    """Return the items of greatest total value whose costs, none negative, sum to at most `budget`.

    This is Nemhauser and Ullmann's method. It takes the items by value for cost, and keeps each
    selection so far unless another is as cheap and as good, or it cannot catch up even with
    fractions of items. SciPy's `milp` would let the sum pass the budget by its tolerance.

    >>> knapsack([6, 5, 5], [3, 2, 2], budget=4)
    array([1, 2])
    """
    values, costs = np.asarray(values, np.float64), np.asarray(costs, np.float64)
    useful = np.flatnonzero((values > 0) & (costs <= budget))
    order = useful[(costs[useful] / values[useful]).argsort(kind="stable")]
    all_costs, all_values = (np.append(0, one[order]).cumsum() for one in (costs, values))
    assured = all_values[all_costs <= budget][-1]  # by taking them in order
    spent, earned, history = np.zeros(1), np.zeros(1), []
    for done, item in enumerate(order, 1):
        n_before = len(spent)
        spent, earned = (
            np.append(spent, spent + costs[item]),
            np.append(earned, earned + values[item]),
        )
        kept = np.lexsort((-earned, spent))
        kept = kept[spent[kept] <= budget]
        kept = kept[np.diff(np.maximum.accumulate(earned[kept]), prepend=-1) > 0]
        assured = max(assured, earned[kept[-1]])
        rest = np.interp(all_costs[done] + budget - spent[kept], all_costs, all_values)
        kept = kept[earned[kept] + rest - all_values[done] >= assured - 1e-9 * all_values[-1]]
        spent, earned = spent[kept], earned[kept]
        history.append((item, n_before, kept))
    chosen, place = [], len(spent) - 1
    for item, n_before, kept in reversed(history):
        is_taken, place = divmod(int(kept[place]), n_before)
        chosen += [item] * is_taken
    return np.sort(np.array(chosen, np.int64))
