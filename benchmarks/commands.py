"""Each command's seconds, start-up included, on a small and a large made-up input."""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from common import arguments, print_table, timed

SIZES = 500, 200_000
COMMANDS = [
    "cluster orders.csv -o kinds",
    "predict kinds/model.sortal orders.csv -o new.csv",
    "index orders.csv -o index",
    "search index few.csv",
    "duplicates index",
    "suggest orders.csv -o work --ignore tier",
    "classify orders.csv -o classes --label-column tier",
    "classify orders.csv -o values --label-column margin --method numbers",
    "predict values/model.sortal orders.csv -o values.csv",
    "classify orders.csv -o gan --label-column tier --method gan",
    "generate orders.csv -o elastic",
    "generate orders.csv -o infogan --method infogan",
    "generate orders.csv -o plain --method gan",
    "generate orders.csv -o vae --method vae",
    "predict vae/generator.sortal orders.csv -o latents.csv",
    "forecast walks.csv -o ahead",
    "plan walks.csv -o way",
    "plan walks.csv -o imagined --method infogan",
    "cluster walks.csv -o places --ignore run --ignore time",
    "export places/model.sortal -o places.onnx",
]


def orders(n, rng):
    """A shop's table of seven kinds of order, with 40 labels."""
    kind, rows = rng.choice(7, n, p=np.arange(1, 8) / 28), np.arange(n)
    sizes = np.exp(rng.normal(size=(7, 8))[kind] + 0.2 * rng.normal(size=(n, 8))).round(2)
    return pl.DataFrame(sizes, [f"size {number}" for number in range(8)]).with_columns(
        id=pl.Series(rows).cast(pl.String).str.zfill(7),
        day=np.datetime64("2024-01-01") + 30 * kind + rng.integers(200, size=n),
        town=pl.Series([f"town {one}" for one in 2 * kind + rng.integers(5, size=n)]),
        tier=pl.Series(np.where(rows < 40, np.array(list("abcabca"))[kind], "")),
        margin=pl.Series(np.where(rows < 40, kind + sizes[:, 0], np.nan), nan_to_null=True),
    )


def walks(n, rng):
    """Runs of 100 steps, which drift round a ring."""
    turns = rng.uniform(0, 7, (n // 100, 1)) + rng.normal(0.02, 0.1, (n // 100, 100)).cumsum(axis=1)
    places = np.exp(1j * turns.ravel()) * rng.normal(5, 0.05, n)
    run, time = np.divmod(np.arange(n), 100)
    return pl.DataFrame({"run": run, "time": time, "x": places.real, "y": places.imag})


def seconds(command, folder):
    call = [sys.executable, "-m", "sortal", *command.split()]
    done, took = timed(lambda: subprocess.run(call, cwd=folder, capture_output=True, text=True))
    if done.returncode:
        raise SystemExit(done.stderr)
    return took


def main():
    parser = arguments(__doc__, needs_data=False)
    parser.add_argument("--without", default="\0", help="leave out commands that hold this text")
    commands = [one for one in COMMANDS if parser.parse_args().without not in one]
    with tempfile.TemporaryDirectory() as root:
        folders = [Path(root, str(n)) for n in SIZES]
        for n, folder in zip(SIZES, folders, strict=True):
            folder.mkdir()
            (table := orders(n, rng := np.random.default_rng(n))).write_csv(folder / "orders.csv")
            table[:100].write_csv(folder / "few.csv")
            walks(n, rng).write_csv(folder / "walks.csv")
        rows = ([f"`{one}`", *(seconds(one, folder) for folder in folders)] for one in commands)
        print_table(["Seconds", *(f"{n:,} rows" for n in SIZES)], rows)


if __name__ == "__main__":
    main()
