"""One fit alone against two at once, from the command and from a program.

python benchmarks/concurrent_fits.py --data FOLDER --seeds 9
"""

import statistics
import subprocess
import sys
import tempfile
import time

from common import arguments

PROGRAM = """
import sys, time
import sortal
import numpy as np
X = np.load(sys.argv[1])["X"]
if sys.argv[2] == "unmonitored":
    import sortal.nn.threads
    sortal.nn.threads.IDLE_LOOKS = 0
model = sortal.Clusterer()
start = time.perf_counter()
model.fit(X)
print(time.perf_counter() - start)
"""


def fit_seconds(file, n_at_once, mode="monitored"):
    command = [sys.executable, "-c", PROGRAM, file, mode]
    runs = [subprocess.Popen(command, stdout=subprocess.PIPE) for _ in range(n_at_once)]
    return max(float(run.communicate()[0]) for run in runs)


def command_seconds(file, n_at_once):
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "sortal", "cluster", file, "-o"]
        start = time.perf_counter()
        runs = [
            subprocess.Popen([*command, f"{folder}/{n}"], stdout=subprocess.DEVNULL)
            for n in range(n_at_once)
        ]
        assert not any(run.wait() for run in runs)
        return time.perf_counter() - start


def main():
    options = arguments(__doc__).parse_args()
    file = options.data / "suite/pendigits.npz"
    cases = {
        "A program, alone, with no monitor": lambda: fit_seconds(file, 1, "unmonitored"),
        "A program, alone": lambda: fit_seconds(file, 1),
        "A program, two at once": lambda: fit_seconds(file, 2),
        "The command, alone": lambda: command_seconds(file, 1),
        "The command, two at once": lambda: command_seconds(file, 2),
    }
    rounds = [[case() for case in cases.values()] for _ in range(options.seeds)]
    for name, seconds in zip(cases, zip(*rounds, strict=True), strict=True):
        print(f"| {name} | {statistics.median(seconds):.2f} |")


if __name__ == "__main__":
    main()
