"""Made-up data, small models and ways to run the command, which many tests share."""

from datetime import UTC, date, datetime, time, timedelta
from pathlib import Path

import numpy as np
import polars as pl

from sortal import IMSAT, Hasher
from sortal.cli import main
from sortal.nn import training
from sortal.persistence import checkpoints

TOPICS = {
    "fruit": "apple pear plum cherry orchard ripe juicy harvest",
    "space": "rocket orbit planet comet launch lunar crater telescope",
    "music": "violin chord melody tempo choir concert rhythm piano",
}


def run(command):
    assert main(command.split()) == 0


def refusal(command, capsys):
    """The one line with which a command fails."""
    capsys.readouterr()
    assert main(command.split()) == 1
    (line,) = (line for line in capsys.readouterr().err.splitlines() if not line.startswith("Note"))
    return line


def stop_after(n_steps, monkeypatch):
    """Save at each chance, and press Ctrl-C after that many updates."""
    step, calls = training._Optimiser.step, []

    def counted(*arguments):
        calls.append(step(*arguments))
        if len(calls) == n_steps:
            raise KeyboardInterrupt

    monkeypatch.setattr(checkpoints, "SAVE_EVERY", 0)
    monkeypatch.setattr(training, "CHECK_EVERY", 2)
    monkeypatch.setattr(training._Optimiser, "step", counted)
    return calls


def results(name="out/labels.csv"):
    return pl.read_csv(Path(name), schema_overrides={"id": pl.String})


def write_sentences(n, seed=0):
    """Texts on three topics, and the topic of each."""
    rng = np.random.default_rng(seed)
    topics = rng.choice(list(TOPICS), n).tolist()
    words = [rng.choice(TOPICS[topic].split(), 5, replace=False) for topic in topics]
    return [f"the {' '.join(some)}" for some in words], topics


def small_imsat(n_clusters=3, **arguments):
    return IMSAT(n_clusters, **{"hidden_sizes": (64,), "n_steps": 200, **arguments})


def small_hasher(n_bits=64, **arguments):
    return Hasher(n_bits, **{"hidden_sizes": (64,), "n_steps": 60, **arguments})


def draw_shapes(n, size=(20, 20), seed=0):
    """Rings, crosses and bars at random places and sizes, in [0, 1], and their classes."""
    rng = np.random.default_rng(seed)
    y = rng.integers(3, size=n)
    down, across = (
        (np.linspace(-1, 1, side) - rng.uniform(-0.2, 0.2, (n, 1))) / rng.uniform(0.8, 1.2, (n, 1))
        for side in size
    )
    down, across = np.broadcast_arrays(down[:, :, None], across[:, None, :])
    ring = np.abs(np.hypot(down, across) - 0.55)
    cross = np.minimum(np.abs(down - across), np.abs(down + across))
    distance = np.choose(y[:, None, None], [ring, cross, np.abs(down)])
    return np.exp(-((distance / 0.15) ** 2)), y


def shop(n=300, seed=0):
    """A table with every type of column that can be generated."""
    rng = np.random.default_rng(seed)
    plan = rng.choice(["Free", "Pro", "None"], n, p=[0.6, 0.3, 0.1])
    seconds = rng.integers(86_400, size=n).tolist()
    columns = {
        "plan": plan,
        "zip": rng.choice(["0870", "0042"], n),
        "active": rng.random(n) < 0.5,
        "visits": pl.Series(rng.poisson(40, n), dtype=pl.UInt16),
        "paid": np.where(plan == "Pro", rng.lognormal(4, 1, n).round(2), 0),
        "age": pl.Series(rng.integers(18, 90, n)).scatter(range(0, n, 7), None),
        "stars": rng.choice([1, 3, 5], n),
        "tiny": rng.normal(0, 1e-9, n),
        "joined": [date(2020, 1, 1) + timedelta(s % 999) for s in seconds],
        "seen": pl.Series([datetime(2024, 5, 1, tzinfo=UTC) + timedelta(0, s) for s in seconds])
        .dt.convert_time_zone("Asia/Tokyo")
        .dt.cast_time_unit("ms"),
        "opens": [time(s // 3600, s % 60) for s in seconds],
        "place": pl.Series(rng.normal(size=(n, 3)).tolist(), dtype=pl.List(pl.Float32)),
        "shop": "North",
        "blank": pl.Series([None] * n, dtype=pl.String),
    }
    return pl.DataFrame(columns)
