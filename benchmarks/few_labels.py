"""Accuracy on the unlabelled items, given three labels for each class, beside scikit-learn's."""

import warnings

import numpy as np
from common import arguments, print_table, timed
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler
from sklearn.semi_supervised import LabelSpreading
from suite import EMBEDDINGS, UNSEEN, load

from sortal import FewLabelClassifier, suggest_labels
from sortal.metrics import calibration_error

SETS = ["banking77", "stackoverflow", "cifar10"]
HEADER = [
    "Set",
    "Suggested",
    "Its calibration error",
    "Random",
    "Its calibration error",
    "Logistic",
    "LabelSpreading",
    "Suggest, s",
    "Fit, s",
    "LabelSpreading, s",
]


def hide(y, rows):
    """Return `y` with −1 at all other rows."""
    given = np.full(len(y), -1)
    given[rows] = y[rows]
    return given


def ours(X, y, rows, seed):
    """Return the accuracy and the calibration error in percent, and the seconds."""
    given = hide(y, rows)
    answers, seconds = timed(lambda: FewLabelClassifier(random_state=seed).fit(X, given).assign(X))
    is_right = (answers.labels == y)[given < 0]
    return (
        100 * is_right.mean(),
        100 * calibration_error(answers.confidence[given < 0], is_right),
        seconds,
    )


def peers(X, y, rows):
    """Return both accuracies, and LabelSpreading's seconds. Their defaults score far lower."""
    given = hide(y, rows)
    if len(set(y[rows])) == 1:
        return *[100 * (y == y[rows[0]])[given < 0].mean()] * 2, 0.0
    linear = LogisticRegression(C=100, max_iter=1000).fit(X[rows], y[rows]).predict(X)
    with warnings.catch_warnings(action="ignore"):
        spread, seconds = timed(LabelSpreading("knn", n_neighbors=15, alpha=0.9).fit, X, given)
    return *(100 * (one == y)[given < 0].mean() for one in (linear, spread.transduction_)), seconds


def run(name, data, per_class, seed):
    X, y = load(name, data)
    classes, y = np.unique(y, return_inverse=True)
    budget = per_class * len(classes)
    suggested, choosing = timed(lambda: suggest_labels(X, budget, random_state=seed))
    drawn = np.random.default_rng(seed).choice(len(y), budget, replace=False)
    scaled = X if name.partition("-")[0] in EMBEDDINGS else StandardScaler().fit_transform(X)
    *scores, fitting = ours(X, y, drawn, seed)
    *others, spreading = peers(scaled, y, drawn)
    return *ours(X, y, suggested, seed)[:2], *scores, *others, choosing, fitting, spreading


def main():
    parser = arguments(__doc__)
    parser.add_argument("--sets", nargs="+", default=SETS, metavar="SET", help="or unseen")
    parser.add_argument("--per-class", type=int, default=3, metavar="N")
    options = parser.parse_args()
    rows = []
    for name in UNSEEN if options.sets == ["unseen"] else options.sets:
        runs = [run(name, options.data, options.per_class, s) for s in range(options.seeds)]
        rows.append([name, *np.mean(runs, axis=0)])
    print_table(HEADER, [*rows, ["mean", *np.mean([row[1:] for row in rows], axis=0)]])


if __name__ == "__main__":
    main()
