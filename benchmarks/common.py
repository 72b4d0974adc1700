"""Options, timing and tables for the benchmark scripts."""

import argparse
import time
from itertools import chain
from pathlib import Path


def arguments(description, needs_data=True):
    parser = argparse.ArgumentParser(description=description)
    if needs_data:
        parser.add_argument("--data", type=Path, required=True, help="the folder that holds suite/")
    parser.add_argument("--seeds", type=int, default=3, help="runs to average (default: 3)")
    return parser


def timed(function, *args):
    """Return a call's result and its seconds."""
    start = time.perf_counter()
    return function(*args), time.perf_counter() - start


def print_table(header, rows):
    """Print a Markdown table, with one decimal to each float and nothing for NaN."""
    for row in chain([header, ["---"] * len(header)], rows):
        cells = (f"{cell:.1f}" if isinstance(cell, float) else str(cell) for cell in row)
        print(f"| {' | '.join('' if cell == 'nan' else cell for cell in cells)} |", flush=True)
    print(flush=True)
