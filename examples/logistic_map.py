"""The logistic map: its smooth cousin, its road to chaos, and forecasts along that road.

python examples/logistic_map.py [FOLDER]
"""

import sys
from pathlib import Path

import numpy as np
from matplotlib.animation import FuncAnimation, PillowWriter
from matplotlib.figure import Figure

from sortal import TDVAE
from sortal.datasets import logistic_map

RATES = 2.8, 3.5, 3.7, 4.0  # a fixed point, a cycle of four, and two kinds of chaos
SEEN, AHEAD = 40, np.arange(1, 21)


def curve():
    """dx/dt = a·x·(1 − x) only ever rises to 1, whatever a is."""
    figure, t = Figure((7, 4), layout="constrained"), np.linspace(0, 8, 200)
    ax = figure.subplots()
    for a in (1, 2, 3, 4):
        ax.plot(t, 1 / (1 + 99 * np.exp(-a * t)), label=f"a = {a}")
    ax.set(title="dx/dt = a·x·(1 − x), from x = 0.01", xlabel="t", ylabel="x")
    ax.legend()
    return figure


def road_to_chaos(n_frames=48):
    """In steps, the same law settles, then doubles its period again and again."""
    figure, x = Figure((11, 3.6), dpi=70, layout="constrained"), np.linspace(0, 1, 100)
    cobweb, orbit, diagram = figure.subplots(1, 3, sharey=True)
    rates = np.linspace(2.5, 4, 600)
    diagram.plot(rates, logistic_map(rates, 400)[1][:, 300:, 0], "k,", alpha=0.3)
    diagram.set(title="Bifurcation diagram", xlabel="a", ylim=(0, 1))
    cobweb.plot(x, x, "k", lw=0.5)
    cobweb.set(title="Cobweb plot", xlabel="x", ylabel="next x")
    orbit.set(xlabel="step", xlim=(0, 60))
    (parabola,), (web,) = cobweb.plot([], [], "k"), cobweb.plot([], [], "C3", lw=0.7)
    (path,), marker = orbit.plot([], [], "C3.-", lw=0.7), diagram.axvline(rates[0], color="C3")

    def show(a):
        states = logistic_map(a, 60)[1].ravel()
        parabola.set_data(x, a * x * (1 - x))
        web.set_data(states.repeat(2)[:-1], states.repeat(2)[1:])
        path.set_data(np.arange(60), states)
        marker.set_xdata([a, a])
        orbit.set_title(f"Orbit at a = {a:.2f}")

    return FuncAnimation(figure, show, np.linspace(2.5, 4, n_frames))


def fit(**settings):
    """One model for all rates. It is never told a, and has to infer it from each orbit."""
    rates = np.random.default_rng(0).uniform(2.6, 4, 2000)
    return TDVAE(**settings).fit(logistic_map(rates, 80)[0])


def forecasts(model):
    seen, truth = logistic_map(RATES, SEEN + len(AHEAD), random_state=1)
    samples = model.forecast(seen[:, :SEEN], AHEAD, 1000)[..., 0]
    low, middle, high = np.quantile(samples, [0.05, 0.5, 0.95], axis=0)
    figure = Figure((11, 6), layout="constrained")
    axes = figure.subplots(2, 2, sharex=True, sharey=True).ravel()
    for run, (ax, a) in enumerate(zip(axes, RATES, strict=True)):
        ax.plot(
            np.arange(-9, 1 + len(AHEAD)), truth[run, SEEN - 10 :], "k.-", lw=0.5, label="truth"
        )
        ax.fill_between(AHEAD, low[run], high[run], alpha=0.3, lw=0, label="90% band")
        ax.plot(AHEAD, middle[run], label="median")
        ax.set_title(f"a = {a}: the band's mean width is {np.mean(high[run] - low[run]):.2f}")
    axes[0].legend(ncols=3, loc="lower left")
    figure.supxlabel("steps ahead")
    return figure


if __name__ == "__main__":
    folder = Path(*sys.argv[1:2])
    folder.mkdir(parents=True, exist_ok=True)
    curve().savefig(folder / "logistic-curve.png", dpi=80)
    road_to_chaos().save(folder / "logistic-map.gif", PillowWriter(fps=5))
    forecasts(fit(verbose=True)).savefig(folder / "logistic-forecast.png", dpi=80)
    print(f"Wrote logistic-curve.png, logistic-map.gif and logistic-forecast.png to {folder}")
