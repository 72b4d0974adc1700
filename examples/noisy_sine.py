"""Fit a noisy sine by least squares, ridge and Bayes, after Bishop's PRML, chapters 1 and 3.

python examples/noisy_sine.py [FOLDER]
"""

import sys
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.metrics import root_mean_squared_error
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures

from sortal import FewLabelRegressor
from sortal.datasets import noisy_sine

DEGREE = 9
ALPHA, BETA = 0.005, 11.1  # β is that of the true noise, 1 / 0.3²
GRID = np.linspace(0, 1, 200)[:, None]


def evenly(n):
    """Points of the noisy sine, at equal steps."""
    x = np.linspace(0, 1, n)
    return x[:, None], np.random.default_rng(3).normal(np.sin(2 * np.pi * x), 0.3)


TRAINING, TEST = evenly(10), noisy_sine(1000)


def least_squares(degree, penalty=0.0, points=TRAINING):
    """With a `penalty` λ this is ridge regression, which equals Bayes's mean at λ = α / β."""
    fit = LinearRegression(fit_intercept=False, tol=0)
    if penalty:
        fit = Ridge(penalty, fit_intercept=False, solver="svd")
    return make_pipeline(PolynomialFeatures(degree), fit).fit(*points)


def errors(models):
    """Return each model's RMS error on the training points, and on the test points."""
    return [[root_mean_squared_error(y, m.predict(X)) for m in models] for X, y in (TRAINING, TEST)]


def draw_fit(ax, title, points, mean, spread=None):
    ax.plot(GRID, np.sin(2 * np.pi * GRID), color="tab:green", label="truth")
    ax.plot(*points, "o", color="tab:blue", fillstyle="none", markersize=4, label="data")
    ax.plot(GRID, mean, color="tab:red", label="fit")
    if spread is not None:
        band = mean - 1.645 * spread, mean + 1.645 * spread
        ax.fill_between(GRID[:, 0], *band, color="tab:red", alpha=0.2, lw=0, label="90% band")
    ax.set(title=title, ylim=(-2.2, 2.2))


def draw_errors(ax, title, label, values, models):
    ax.plot(values, np.transpose(errors(models)), ".-", label=["training", "test"])
    ax.set(title=title, xlabel=label, ylabel="RMS error", ylim=(0, 1))
    ax.legend()


def over_fitting():
    figure = Figure((11, 6), layout="constrained")
    axes = figure.subplots(2, 3).ravel()
    for ax, degree in zip(axes, [1, 3, DEGREE], strict=False):
        mean = least_squares(degree).predict(GRID)
        draw_fit(ax, f"Least squares, degree {degree}", TRAINING, mean)
    axes[0].legend()
    degrees, powers = range(DEGREE + 1), np.arange(-35, 1)
    draw_errors(axes[3], "Least squares", "degree", degrees, [least_squares(d) for d in degrees])
    ridges = [least_squares(DEGREE, np.exp(power)) for power in powers]
    draw_errors(axes[4], f"Ridge, degree {DEGREE}", "ln λ", powers, ridges)
    mean = least_squares(DEGREE, ALPHA / BETA).predict(GRID)
    draw_fit(axes[5], f"Ridge, degree {DEGREE}, λ = α / β", TRAINING, mean)
    return figure


def bands():
    figure = Figure((11, 8), layout="constrained")
    cases = [(n, ALPHA, BETA) for n in (4, 10, 100)]
    cases += [(10, alpha, BETA) for alpha in (1e-7, ALPHA, 10)]
    cases += [(10, ALPHA, beta) for beta in (1, BETA, 1000)]
    axes = figure.subplots(3, 3, sharex=True, sharey=True).ravel()
    for ax, (n, alpha, beta) in zip(axes, cases, strict=True):
        points = evenly(n)
        model = FewLabelRegressor("polynomial", degree=DEGREE, alpha=alpha, beta=beta).fit(*points)
        title = f"N = {n}, α = {alpha:g}, β = {beta:g}"
        draw_fit(ax, title, points, *model.predict(GRID, return_std=True))
    axes[0].legend(ncols=2)
    return figure


if __name__ == "__main__":
    folder = Path(*sys.argv[1:2])
    folder.mkdir(parents=True, exist_ok=True)
    for name, draw in [("sine-over-fitting.png", over_fitting), ("sine-bands.png", bands)]:
        draw().savefig(folder / name, dpi=80)
        print(f"Wrote {folder / name}")
