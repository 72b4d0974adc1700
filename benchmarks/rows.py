"""Generated table rows: how well a classifier tells them from real ones that were held out."""

import numpy as np
import polars as pl
from common import arguments, print_table
from scipy.stats import norm, rankdata
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.metrics import roc_auc_score
from suite import load

from sortal import GAN, VAE, ElasticInfoGAN

SETS = ["penguins", "pendigits", "segment", "marketing"]
MOST = 2000  # rows of each side for the classifier


def copula(X, n, rng):
    """A Gaussian copula, the usual quick way to make rows."""
    scores = norm.ppf(rankdata(X, axis=0) / (len(X) + 1)) + rng.normal(0, 1e-6, X.shape)
    draws = rng.multivariate_normal(np.zeros(X.shape[1]), np.corrcoef(scores.T), n)
    return np.take_along_axis(np.sort(X, axis=0), (norm.cdf(draws) * len(X)).astype(int), axis=0)


def detection(real, fake):
    """The area under the ROC curve, in percent. 50 means that they cannot be told apart."""
    is_fake = np.arange(len(real) + len(fake)) >= len(real)
    forest = ExtraTreesClassifier(bootstrap=True, oob_score=True, random_state=0)
    proba = forest.fit(np.vstack([real, fake]), is_fake).oob_decision_function_
    return 100 * roc_auc_score(is_fake, proba[:, 1])


def read(name, data):
    if name != "penguins":
        return load(name, data)[0]
    table = pl.read_csv(data / "files" / "penguins.csv", null_values="NA").drop_nulls()
    return table.with_columns(pl.col(pl.String).rank("dense")).to_numpy()


def main():
    parser = arguments(__doc__)
    parser.add_argument("--sets", nargs="+", default=SETS, metavar="SET")
    options = parser.parse_args()
    rows = []
    for name in options.sets:
        runs = []
        for seed in range(options.seeds):
            rng = np.random.default_rng(seed)
            X = rng.permutation(read(name, options.data))
            held, X = np.split(X, [n := min(MOST, len(X) // 3)])
            models = (kind(random_state=seed).fit(X) for kind in (VAE, GAN, ElasticInfoGAN))
            sets = [copula(X, n, rng), *(model.sample(n, random_state=seed) for model in models)]
            runs.append([detection(held, fake) for fake in sets])
        rows.append([name, *np.mean(runs, axis=0)])
    rows.append(["Mean", *np.mean([row[1:] for row in rows], axis=0)])
    print_table(["Set", "Gaussian copula", "VAE", "GAN", "ElasticInfoGAN"], rows)


if __name__ == "__main__":
    main()
