"""TDVAE against exact filters, and the speed of a jump: python benchmarks/systems.py"""

import timeit

import numpy as np
from common import arguments, print_table, timed
from scipy.linalg import block_diag, solve_discrete_lyapunov
from scipy.stats import norm

from sortal import TDVAE, datasets
from sortal.datasets.motions import FREQUENCIES, NOISE, PROCESS_NOISE
from sortal.metrics import coverage, crps

HORIZONS, CONTEXT = np.array([1, 20, 100]), 100
N_TESTS, N_SAMPLES, N_FILTERS = 2000, 200, 400


def rotation(angle):
    return np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])


def kalman(system, context):
    """Return the exact forecasts' means and spreads, and each context's log-likelihood."""
    transition, emission, shocks, noise, covariance = system
    mean, evidence, forecasts = np.zeros((len(context), len(transition))), 0, []
    for t in range(CONTEXT + HORIZONS.max()):
        expected, spread = mean @ emission.T, emission @ covariance @ emission.T + noise
        if t < CONTEXT:
            error, precision = context[:, t] - expected, np.linalg.inv(spread)
            evidence -= ((error @ precision * error).sum(axis=1) + np.linalg.slogdet(spread)[1]) / 2
            gain = covariance @ emission.T @ precision
            mean, covariance = mean + error @ gain.T, covariance - gain @ emission @ covariance
        elif t + 1 - CONTEXT in HORIZONS:
            forecasts.append(np.broadcast_arrays(expected, np.sqrt(np.diag(spread))))
        mean, covariance = mean @ transition.T, transition @ covariance @ transition.T + shocks
    return *np.stack(forecasts, axis=2), evidence


def gaussian_crps(mean, spread, outcome):
    z = (outcome - mean) / spread
    return spread * (z * (2 * norm.cdf(z) - 1) + 2 * norm.pdf(z) - np.pi**-0.5)


def linear_system(seed):
    """Each seed has its own system: 5, 7 or 9 hidden values seen through 1, 2 or 3."""
    rng, n_seen = np.random.default_rng(seed), 1 + seed % 3
    angles = np.exp(rng.uniform(np.log(0.02), np.log(1.5), n_seen + 1))
    blocks = [*map(rotation, angles), 1]
    transition = block_diag(*(rng.uniform(0.98, 0.999) * block for block in blocks))
    emission, shocks = rng.normal(size=(n_seen, len(transition))), 0.01 * np.eye(len(transition))
    start = solve_discrete_lyapunov(transition, shocks)
    states = [rng.multivariate_normal(np.zeros(len(start)), start, 1000 + N_TESTS)]
    for _ in range(199):
        states.append(rng.normal(states[-1] @ transition.T, 0.1))
    training, test = np.split(rng.normal(np.stack(states, axis=1) @ emission.T, 0.3), [1000])
    mean, spread, _ = kalman((transition, emission, shocks, 0.09 * np.eye(n_seen), start), test)
    return training, test, gaussian_crps(mean, spread, test[:, CONTEXT - 1 + HORIZONS])


def oscillator(seed):
    """The bank weighs a filter for each of many frequencies by its likelihood."""
    runs = datasets.oscillator(2000 + N_TESTS, random_state=seed)[0]
    training, test = np.split(runs, [2000])
    known = np.eye(1, 2), PROCESS_NOISE**2 * np.eye(2), NOISE**2 * np.eye(1), np.eye(2)
    bank = [kalman((rotation(one), *known), test) for one in np.linspace(*FREQUENCIES, N_FILTERS)]
    means, spreads, evidence = map(np.stack, zip(*bank, strict=True))
    rng, runs = np.random.default_rng(seed), np.arange(N_TESTS)
    picks = [(evidence + rng.gumbel(size=evidence.shape)).argmax(axis=0) for _ in range(N_SAMPLES)]
    samples = rng.normal(means[picks, runs], spreads[picks, runs])
    return training, test, crps(samples, test[:, CONTEXT - 1 + HORIZONS])


def judge(model, test, best):
    """Return, by horizon, the CRPS over the best possible, and the coverage in percent."""
    samples = model.forecast(test[:, :CONTEXT], HORIZONS, N_SAMPLES)
    outcomes = test[:, CONTEXT - 1 + HORIZONS]
    ratios = crps(samples, outcomes).mean(axis=(0, 2)) / best.mean(axis=(0, 2))
    return [*ratios, *(100 * coverage(samples[:, :, h], outcomes[:, h]) for h in range(3))]


def speed_up(model, context):
    """The time of 100 single steps over that of one jump, for 1,000 samples of each run."""

    def seconds(call):
        return np.median(timeit.repeat(call, number=1, repeat=9))

    steps = seconds(lambda: model.rollout(context, [1] * 100, 1000))
    return steps / seconds(lambda: model.forecast(context, [100], 1000))


def show(name, row):
    return [name, *(f"{ratio:.3f}" for ratio in row[:3]), *row[3:]]


if __name__ == "__main__":
    options = arguments(__doc__, needs_data=False).parse_args()
    header = [f"{what} at {h}" for what in ("CRPS ratio", "Coverage") for h in HORIZONS]
    header += ["Fit, s", "Speed-up, 1 run", "10 runs", "10 beliefs"]
    for system in (linear_system, oscillator):
        rows = []
        for seed in range(options.seeds):
            training, test, best = system(seed)
            model, seconds = timed(TDVAE(random_state=seed).fit, training)
            contexts = test[:1, :CONTEXT], test[:10, :CONTEXT], model.believe(test[:10, :CONTEXT])
            rows.append(
                [*judge(model, test, best), seconds, *(speed_up(model, c) for c in contexts)]
            )
            print_table([system.__name__, *header], [show(f"seed {seed}", rows[-1])])
        print_table([system.__name__, *header], [show("mean", np.mean(rows, axis=0))])
