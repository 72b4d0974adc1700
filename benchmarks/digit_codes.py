"""Codes for MNIST: the defaults on images, and the published setting on flat rows."""

import faiss
import numpy as np
from common import arguments, print_table, timed
from suite import load, split_queries

from sortal import Hasher
from sortal.metrics import mean_average_precision, precision_at_k, precision_within_radius

SCORES = [mean_average_precision, precision_at_k, precision_within_radius]


def itq(n_bits, gallery):
    index = faiss.index_factory(gallery.shape[1], f"ITQ{n_bits},LSH")
    index.train(gallery)
    return index.sa_encode


def hasher(n_bits, gallery, **settings):
    return Hasher(n_bits, **settings).fit(gallery).transform


def measure(fit, X, y, seeds):
    """Return the mean scores and seconds of `fit`, which takes a gallery and a seed."""
    runs = []
    for seed in range(seeds):
        q, g = split_queries(y, seed)
        encode, seconds = timed(fit, X[g], seed)
        task = encode(X[q]), y[q], encode(X[g]), y[g]
        runs.append([*(100 * score(*task) for score in SCORES), seconds])
    return np.mean(runs, axis=0)


def main():
    parser = arguments(__doc__)
    parser.add_argument("--published", action="store_true", help="run the published setting")
    options = parser.parse_args()
    flat, y = load("mnist", options.data)
    if options.published:
        fits = {
            f"{n_bits} bits, net {sizes[0]}-{sizes[1]}": (
                flat,
                lambda X, seed, n_bits=n_bits, sizes=sizes: hasher(
                    n_bits, X, augmentation="adversarial", hidden_sizes=sizes, random_state=seed
                ),
            )
            for n_bits in (16, 32)
            for sizes in [(60, 30), (400, 400)]
        }
    else:
        images = load("mnist", options.data, flat=False)[0]
        fits = {
            "Hasher(16), images": (images, lambda X, seed: hasher(16, X, random_state=seed)),
            "Hasher(16), flat": (flat, lambda X, seed: hasher(16, X, random_state=seed)),
            "faiss ITQ, 16 bits": (flat, lambda X, _: itq(16, X)),
        }
    rows = [[name, *measure(fit, X, y, options.seeds)] for name, (X, fit) in fits.items()]
    print_table(["", "mAP", "Precision of 500", "Precision within 2 bits", "Fit, s"], rows)


if __name__ == "__main__":
    main()
