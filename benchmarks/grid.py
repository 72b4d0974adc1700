"""What each technique does for a GAN on a 5 × 5 grid of Gaussians."""

import numpy as np
from common import arguments, print_table, timed

from sortal import GAN
from sortal.datasets import gaussian_grid
from sortal.metrics import mode_coverage

VARIANTS = {
    "Defaults": {},
    "Spectral normalisation": {"spectral_norm": True},
    "Feature matching": {"feature_matching": True},
    "Minibatch discrimination": {"minibatch_discrimination": True, "batch_size": 64},
    "Historical averaging, 0.001": {"historical_averaging": 0.001},
    "Logistic loss": {"label_smoothing": 0.0},
    "Label smoothing, 0.1": {"label_smoothing": 0.1},
    "Virtual batch norm": {"virtual_batch_norm": True},
}


def run(settings, seed):
    X, modes = gaussian_grid(random_state=seed)
    model, seconds = timed(GAN(**settings, random_state=seed).fit, X)
    found, share = mode_coverage(model.sample(10_000, random_state=seed), modes, radius=4 * 0.05)
    return found, 100 * share, seconds


def main():
    parser = arguments(__doc__, needs_data=False)
    parser.add_argument("--variants", nargs="+", default=list(VARIANTS), choices=list(VARIANTS))
    options = parser.parse_args()
    rows = []
    for name in options.variants:
        runs = np.array([run(VARIANTS[name], seed) for seed in range(options.seeds)])
        rows.append([name, int(runs[:, 0].min()), *runs.mean(axis=0)])
    print_table(["", "Modes, worst seed", "Modes", "% within 4σ", "Seconds"], rows)


if __name__ == "__main__":
    main()
