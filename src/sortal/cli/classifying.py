"""The command that spreads a few labels to all items."""

import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from sortal.atomic import replace_files
from sortal.bulk.answers import answer_table, decimals_for
from sortal.bulk.columns import fitting_roles, given_roles
from sortal.cli import printing
from sortal.cli.fitting import fit, unfinished
from sortal.cli.labelling import as_numbers, read_labelled
from sortal.cli.results import LABELS, MODEL
from sortal.files.outputs import protect
from sortal.files.sources import read_source
from sortal.files.tables import to_csv
from sortal.inputs.reading import Reading
from sortal.labels.classifier import FewLabelClassifier
from sortal.labels.given import labelled_rows
from sortal.labels.regressor import FewLabelRegressor
from sortal.labels.semisupervised import SemiSupervisedGAN
from sortal.messages import count, quoted
from sortal.report.classes import render_classes
from sortal.report.truth import Truth

METHODS: dict[str, Any] = {
    "spread": FewLabelClassifier,
    "gan": SemiSupervisedGAN,
    "numbers": FewLabelRegressor,
}
PAGE = "labels.html"


def classify(
    path: Path,
    output: Path,
    label_files: Sequence[Path],
    label_column: str | None,
    method: str,
    truth: str | None,
    id_column: str | None,
    ignore: Sequence[str],
    text: Sequence[str],
    role: Sequence[tuple[str, str]],
    sheet: str | None,
    encoding: str | None,
    encoder: str | None,
    seed: int,
    device: str,
) -> None:
    if not (label_files or label_column):
        raise ValueError("Give --labels FILE, as sortal suggest writes it, or --label-column.")
    if method == "gan" and encoder:
        raise ValueError("--method gan learns from the items themselves, and takes no --encoder.")
    if method == "numbers" and truth:
        raise ValueError("--truth scores classes. To leave a column out, give --ignore.")
    protect([path, *label_files], [output / name for name in (LABELS, MODEL, PAGE)])
    aside = [*filter(None, [label_column, truth]), *ignore]
    source = read_source(path, [*filter(None, [id_column]), *aside], sheet, encoding)
    known = Truth.of(source.column(truth)) if truth else None
    roles = fitting_roles(source, given_roles(id_column, aside, text, role), None)
    output.mkdir(parents=True, exist_ok=True)

    settings = {"encoder": encoder} if encoder else {}
    model = METHODS[method](roles=roles, random_state=seed, device=device, **settings)
    model.set_params(verbose=sys.stderr.isatty())
    start = time.perf_counter()
    reading, ids, _, labels = read_labelled(model, source, id_column, label_files, label_column)
    given = _numbers(labels) if method == "numbers" else _classes(labels, reading)
    with unfinished(output) as checkpoints:
        fit(model, reading, given, checkpoint=checkpoints)
        table = _with_given(answer_table(model, reading, ids), given[reading.kept])
        seconds = time.perf_counter() - start
        files = {
            LABELS: to_csv(table, decimals_for(model)),
            PAGE: render_classes(path.resolve().name, table, reading),
            MODEL: model.set_params(verbose=False).to_bytes(),
        }
        replace_files({output / name: content for name, content in files.items()})
    n_given = int(table["given"].sum())
    print(f"{count(len(table), 'item')} from {count(n_given, 'label')} ({seconds:.1f} s)")
    if method != "numbers":
        printing.classes(table)
    if known:
        printing.accuracy(known[reading.kept], table)
    print(f"\nWrote {', '.join(files)} to {output}. Open {output / PAGE} to check them.")


def _classes(labels: list[str | None], reading: Reading) -> pl.Series:
    rows = reading.kept[labelled_rows(labels, reading)]
    cells = pl.Series(labels, dtype=pl.String)
    classes = cells.clear(len(cells)).scatter(rows, cells[rows])
    if len(names := classes.drop_nulls().unique()) < 2:
        found = f"only the class {quoted(names[0])}" if len(names) else "no labels"
        raise ValueError(f"Found {found}. Fill in the label column with two classes or more.")
    return classes


def _numbers(labels: list[str | None]) -> pl.Series:
    cells = pl.Series("label", labels, pl.String)
    numbers = as_numbers(cells)
    if len(words := cells.filter(numbers.is_null()).drop_nulls()):
        raise ValueError(f"The label {quoted(words[0])} is no number, as --method numbers needs.")
    return numbers


def _with_given(table: pl.DataFrame, given: pl.Series) -> pl.DataFrame:
    """Put the user's own labels in place of the model's, and mark them."""
    answer, is_given = table.columns[1], given.is_not_null()
    table = table.with_columns(pl.coalesce(given, answer).alias(answer), given=is_given)
    if "confidence" not in table.columns:
        return table
    return table.with_columns(confidence=np.where(is_given, 1, table["confidence"]))
