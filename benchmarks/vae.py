"""The VAE on MNIST, against the usual 784-400-20 network trained for 10 epochs."""

import numpy as np
import torch
from common import arguments, print_table, timed
from suite import load
from torch import nn
from torch.nn.functional import binary_cross_entropy_with_logits

from sortal import VAE

SHORT_FITS = range(700, 1401, 100)  # steps


class Baseline(nn.Module):
    def __init__(self):
        super().__init__()
        self.encode = nn.Sequential(nn.Linear(784, 400), nn.ReLU(), nn.Linear(400, 40))
        self.decode = nn.Sequential(nn.Linear(20, 400), nn.ReLU(), nn.Linear(400, 784))
        self.optimiser = torch.optim.Adam(self.parameters(), 1e-3)

    def elbo(self, x):
        mean, log_variance = self.encode(x).chunk(2, dim=1)
        logits = self.decode(mean + (log_variance / 2).exp() * torch.randn_like(mean))
        divergence = (mean.square() + log_variance.exp() - 1 - log_variance).sum() / 2
        error = binary_cross_entropy_with_logits(logits, x, reduction="sum")
        return -(error + divergence) / len(x)

    def fit(self, x):
        for _ in range(10):
            for rows in torch.randperm(len(x)).split(128):
                self.optimiser.zero_grad()
                (-self.elbo(x[rows])).backward()
                self.optimiser.step()
        return self


def main():
    options = arguments(__doc__).parse_args()
    X, _ = load("mnist", options.data, flat=False)
    train, test = X[:60_000], X[60_000:]
    flat = torch.tensor(X).flatten(1) / 255
    VAE(n_steps=5).fit(train[:500])
    runs = []
    for seed in range(options.seeds):
        torch.manual_seed(seed)
        baseline, seconds = timed(Baseline().fit, flat[:60_000])
        target = baseline.elbo(flat[60_000:]).item()
        model, own = timed(VAE(random_state=seed).fit, train)
        for n_steps in SHORT_FITS:
            short, least = timed(VAE(n_steps=n_steps, random_state=seed).fit, train)
            if (reached := short.elbo(test).mean()) >= target:
                break
        runs.append(
            [
                [target, np.nan, seconds, 100],
                [model.elbo(test).mean(), model.score(test), own, 100 * own / seconds],
                [reached, np.nan, least, 100 * least / seconds],
            ]
        )
    names = ["Baseline", "VAE, defaults", "VAE, the fewest steps that reach the baseline"]
    rows = [[name, *row] for name, row in zip(names, np.mean(runs, axis=0), strict=True)]
    print_table(["", "Test ELBO", "Log-likelihood", "Seconds", "% of the baseline's time"], rows)


if __name__ == "__main__":
    main()
