"""Time and memory on the large set as its rows grow tenfold, and a million rows against EVoC."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl
from common import arguments, print_table, timed
from sklearn.metrics import adjusted_rand_score
from suite import large_set

import sortal
from sortal.neighbors.search import search

MILLION = 10**6
LOAD = "X = numpy.load('rows.npy', mmap_mode='r')"
#: What each call needs, which is not timed, and the call.
CALLS = {
    "fit": (f"{LOAD}; model = sortal.Clusterer()", "model.fit(X).save('model')"),
    "predict": (f"{LOAD}; model = sortal.load('model')", "model.predict(X)"),
    "index": (
        f"{LOAD}; index = sortal.Index(sortal.Hasher())",
        "index.add(X, folder='made').save('made')",
    ),
    "duplicates": ("index = sortal.load('made')", "index.duplicates()"),
}
COMMANDS = [
    "cluster rows.npy -o out",
    "predict out/model.sortal rows.npy -o new.csv",
    "index rows.npy -o index",
    "cluster table -o table-out",
    "predict table-out/model.sortal table -o new.parquet",
    "index table -o table-index",
]


def write_rows(data, folder, n_rows):
    """Write the rows as one array and as a folder of Parquet files, a million at a time."""
    rows = np.lib.format.open_memmap(folder / "rows.npy", "w+", np.float32, (n_rows, 64))
    (folder / "table").mkdir()
    for seed, start in enumerate(range(0, n_rows, MILLION)):
        rows[start : start + MILLION] = X = large_set(data, min(MILLION, n_rows - start), seed)[0]
        pl.DataFrame(X).write_parquet(folder / "table" / f"part-{seed:03}.parquet")
    rows.flush()


def watch(folder, *arguments):
    """Return a process's output, and its peak memory in GB apart from mapped files. Linux only."""
    process = subprocess.Popen([sys.executable, *arguments], cwd=folder, stdout=subprocess.PIPE)
    peak = 0
    while process.poll() is None:
        lines = Path(f"/proc/{process.pid}/status").read_text().splitlines()
        peak = max(peak, sum(int(one.split()[1]) for one in lines if one.startswith("RssAnon")))
        time.sleep(0.01)
    if process.returncode:
        raise SystemExit(f"Failed: {arguments}")
    return process.stdout.read(), peak * 1024 / 1e9


def measure(folder, job):
    if job in CALLS:
        setup, call = CALLS[job]
        script = (
            f"import numpy, sortal, time; {setup}; t = time.time(); {call}; print(time.time() - t)"
        )
        seconds, peak = watch(folder, "-c", script)
        return float(seconds), peak
    (_, peak), seconds = timed(watch, folder, "-m", "sortal", *job.split())
    return seconds, peak


def growth(options):
    with tempfile.TemporaryDirectory() as root:
        folders = [Path(root, name) for name in ("small", "large")]
        for folder, n_rows in zip(folders, (options.rows // 10, options.rows), strict=True):
            folder.mkdir()
            write_rows(options.data, folder, n_rows)
        for job in [*CALLS, *COMMANDS]:
            (short, _), (long, peak) = (measure(folder, job) for folder in folders)
            yield [
                job if job in CALLS else f"sortal {job}",
                short,
                long,
                long / short,
                f"{peak:.2f}",
            ]


def against_evoc(options):
    from evoc import EVoC

    EVoC().fit_predict(large_set(options.data, 5000)[0])  # pay for compilation beforehand
    for seed in range(options.seeds):
        X, y = large_set(options.data, MILLION, seed)
        ours, our_seconds = timed(sortal.Clusterer(random_state=seed).fit_predict, X)
        theirs, their_seconds = timed(EVoC().fit_predict, X)
        known = np.flatnonzero(theirs >= 0)[:20_000]  # noise takes the nearest one's label
        theirs[theirs < 0] = theirs[known][search(X[theirs < 0], X[known], 1).rows[:, 0]]
        scores = (100 * adjusted_rand_score(y, labels) for labels in (ours, theirs))
        yield [seed, *scores, our_seconds, their_seconds]


def main():
    parser = arguments(__doc__)
    parser.add_argument("part", choices=["growth", "evoc"])
    parser.add_argument("--rows", type=int, default=10 * MILLION)
    options = parser.parse_args()
    if options.part == "evoc":
        print_table(
            ["Seed", "ARI", "EVoC's ARI", "Seconds", "EVoC's seconds"], against_evoc(options)
        )
    else:
        sizes = f"{options.rows // 10:,} rows, s", f"{options.rows:,} rows, s"
        print_table(["", *sizes, "Ratio", "Peak GB"], growth(options))


if __name__ == "__main__":
    main()
