"""IMSAT on MNIST: the published setting, or its regularisers compared at a small one."""

import numpy as np
from common import arguments, print_table, timed
from suite import load

from sortal import IMSAT
from sortal.metrics import clustering_accuracy

SMALL = {"hidden_sizes": (256, 256), "n_steps": 2000}
VARIANTS = {
    "Linear RIM": {"augmentation": None, "weight_decay": 0.005, "hidden_sizes": ()},
    "Deep RIM": {"augmentation": None, "weight_decay": 0.005},
    "Random": {"augmentation": "random"},
    "Adversarial": {"augmentation": "adversarial"},
    "Affine": {"augmentation": "affine"},
    "Adversarial and affine": {"augmentation": {"adversarial": 0.5, "affine": 0.5}},
}


def main():
    parser = arguments(__doc__)
    parser.add_argument("setting", choices=["published", "small"])
    options = parser.parse_args()
    if options.setting == "published":
        X, y = load("mnist", options.data)
        variants = {"Published": {"verbose": True}}
    else:
        X, y = (array[:10_000] for array in load("mnist", options.data, flat=False))
        variants = {name: SMALL | changes for name, changes in VARIANTS.items()}
    rows = []
    for name, settings in variants.items():
        models = (IMSAT(10, random_state=seed, **settings) for seed in range(options.seeds))
        labels, seconds = zip(*(timed(model.fit_predict, X) for model in models), strict=True)
        scores = [100 * clustering_accuracy(y, found) for found in labels]
        rows.append([name, np.mean(scores), min(scores), np.mean(seconds)])
    print_table(["Setting", "Accuracy", "Worst seed", "Seconds"], rows)


if __name__ == "__main__":
    main()
