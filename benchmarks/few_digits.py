"""MNIST's test error from a few labels. The 10,000 test images stay out of every fit."""

import numpy as np
from common import arguments, print_table, timed
from few_labels import hide
from suite import load

from sortal import FewLabelClassifier, SemiSupervisedGAN, suggest_labels
from sortal.metrics import calibration_error

N_TRAINING = 60_000


def ten_of_each(X, y, seed):
    rng = np.random.default_rng(seed)
    return np.ravel([rng.choice(np.flatnonzero(y == d), 10, replace=False) for d in range(10)])


def twenty_suggested(X, y, seed):
    return suggest_labels(X, 20, random_state=seed)


TRIALS = {  # the model, whether the images are flat, and which get a label
    "random": (FewLabelClassifier, False, ten_of_each),
    "suggested": (FewLabelClassifier, False, twenty_suggested),
    "gan": (SemiSupervisedGAN, True, ten_of_each),
}


def run(trial, data, seed):
    make, flat, choose = TRIALS[trial]
    X, y = load("mnist", data, flat=flat)
    (X, new), (y, classes) = np.split(X, [N_TRAINING]), np.split(y, [N_TRAINING])
    model, seconds = timed(make(random_state=seed).fit, X, hide(y, choose(X, y, seed)))
    is_right = model.predict(new) == classes
    gap = calibration_error(model.predict_proba(new).max(axis=1), is_right)
    print(f"{trial}, seed {seed}: {1 - is_right.mean():.2%} in {seconds:.0f} s", flush=True)
    return 100 * (1 - is_right.mean()), gap, seconds


def main():
    parser = arguments(__doc__)
    parser.add_argument("--trials", nargs="+", default=list(TRIALS), choices=TRIALS)
    options = parser.parse_args()
    rows = []
    for trial in options.trials:
        errors, gaps, seconds = np.transpose(
            [run(trial, options.data, s) for s in range(options.seeds)]
        )
        rows.append(
            [
                trial,
                f"{errors.mean():.2f}",
                f"{errors.max():.2f}",
                f"{gaps.mean():.3f}",
                seconds.mean(),
            ]
        )
    print_table(["Trial", "Error, %", "Worst draw", "Calibration error", "Seconds"], rows)


if __name__ == "__main__":
    main()
