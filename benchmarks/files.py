"""The command on real files: accuracy over seeds, and time with an empty cache and a full one."""

import os
import re
import subprocess
import sys
from tempfile import TemporaryDirectory

import numpy as np
from common import arguments, print_table, timed

CASES = [
    "banking77.csv -k 77 --truth category",
    "banking77.csv -k 77 --truth category --encoder tfidf",
    "penguins.csv -k 3 --truth species --ignore island --ignore sex --ignore year",
    "penguins.csv -k 3 --truth species",
    "penguins-raw.csv -k 3 --truth Species",
    "cifar10-photos.zip -k 10 --truth folder",
    "cifar10-photos.zip -k 10 --truth folder --encoder pixels",
]


def accuracy(case, seed, data, scratch):
    command = [sys.executable, "-m", "sortal", "cluster", *case.split(), f"--seed={seed}"]
    printed = subprocess.check_output(
        [*command, "-o", scratch],
        cwd=data / "files",
        env=os.environ | {"SORTAL_CACHE": scratch},
        text=True,
    )
    return float(re.search(r"accuracy ([\d.]+)%", printed)[1])


def main():
    options = arguments(__doc__).parse_args()
    rows = []
    for case in CASES:
        with TemporaryDirectory() as scratch:
            runs = [timed(accuracy, case, s, options.data, scratch) for s in range(options.seeds)]
        scores, seconds = np.array(runs).T
        rows.append([f"`{case}`", scores.mean(), scores.min(), seconds[0], seconds[-1]])
    print_table(["`sortal cluster`", "Accuracy", "Worst seed", "Seconds", "Again"], rows)


if __name__ == "__main__":
    main()
