"""FewLabelRegressor on the noisy sine: how many new points its 90% intervals cover."""

import numpy as np
from common import arguments, print_table
from sklearn.metrics import root_mean_squared_error

from sortal import FewLabelRegressor
from sortal.datasets import noisy_sine

N_ITEMS = 500
MODELS = {
    "learned": {},
    "gaussian": {"basis": "gaussian"},
    "polynomial, degree 9": {"basis": "polynomial", "degree": 9},
    "polynomial, degree 20": {"basis": "polynomial", "degree": 20},
}


def run(settings, n_labels, seed):
    X, y = noisy_sine(N_ITEMS + 2000, random_state=seed)
    given = np.where(np.arange(N_ITEMS) < n_labels, y[:N_ITEMS], np.nan)
    model = FewLabelRegressor(random_state=seed, **settings).fit(X[:N_ITEMS], given)
    mean, spread = model.predict(X[N_ITEMS:], return_std=True)
    is_covered = np.abs(mean - y[N_ITEMS:]) <= 1.645 * spread
    return is_covered.mean(), root_mean_squared_error(y[N_ITEMS:], mean)


def main():
    seeds, sizes = range(arguments(__doc__, needs_data=False).parse_args().seeds), [10, 25, 100]
    rows = []
    for name, settings in MODELS.items():
        means = [np.mean([run(settings, n, seed) for seed in seeds], axis=0) for n in sizes]
        rows.append([name, *(f"{covered:.1%}, {error:.2f}" for covered, error in means)])
    print_table(["Basis", *(f"{n} labels" for n in sizes)], rows)


if __name__ == "__main__":
    main()
