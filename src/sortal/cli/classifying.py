"""The command that spreads a few labels to all items."""

import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from sortal._ground_truth import GroundTruth
from sortal._utils.messages import count, quoted
from sortal.cli import printing
from sortal.cli.fitting import fit
from sortal.cli.labelling import as_numbers, read_labelled
from sortal.cli.results import LABELS, MODEL
from sortal.exceptions import InputError
from sortal.io.dataset import read_dataset
from sortal.io.outputs import OutputFolder, protect
from sortal.io.tables import to_csv
from sortal.preprocessing.base import PreparedData
from sortal.semi_supervised.classifier import FewLabelClassifier
from sortal.semi_supervised.gan import SemiSupervisedGAN
from sortal.semi_supervised.regressor import FewLabelRegressor
from sortal.semi_supervised.targets import labelled_rows
from sortal.viz.classes import render_classes
from sortal.workflows.columns import fitting_roles, given_roles
from sortal.workflows.predictions import answer_table, decimals_for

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
        raise InputError("Give --labels FILE, as sortal suggest writes it, or --label-column.")
    if method == "gan" and encoder:
        raise InputError("--method gan learns from the items themselves, and takes no --encoder.")
    if method == "numbers" and truth:
        raise InputError("--truth scores classes. To leave a column out, give --ignore.")
    protect([path, *label_files], [output / name for name in (LABELS, MODEL, PAGE)])
    aside = [*filter(None, [label_column, truth]), *ignore]
    dataset = read_dataset(
        path, id_column=id_column, aside=aside, sheet=sheet, encoding=encoding
    ).load()
    known = GroundTruth.of(dataset.column(truth)) if truth else None
    roles = fitting_roles(dataset, given_roles(id_column, aside, text, role), None)
    output.mkdir(parents=True, exist_ok=True)

    settings = {"encoder": encoder} if encoder else {}
    model = METHODS[method](roles=roles, random_state=seed, device=device, **settings)
    model.set_params(verbose=sys.stderr.isatty())
    start = time.perf_counter()
    prepared, ids, _, labels = read_labelled(model, dataset, id_column, label_files, label_column)
    given = _numbers(labels) if method == "numbers" else _classes(labels, prepared)
    with (folder := OutputFolder(output, "classify")).unfinished() as checkpoints:
        fit(model, prepared, given, checkpoint=checkpoints)
        table = _with_given(answer_table(model, prepared, ids), given[prepared.kept])
        seconds = time.perf_counter() - start
        files = {
            LABELS: to_csv(table, decimals_for(model)),
            PAGE: render_classes(path.resolve().name, table, prepared),
            MODEL: model.set_params(verbose=False).to_bytes(),
        }
        folder.write(files)
    n_given = int(table["given"].sum())
    print(f"{count(len(table), 'item')} from {count(n_given, 'label')} ({seconds:.1f} s)")
    if method != "numbers":
        printing.classes(table)
    if known:
        printing.accuracy(known[prepared.kept], table)
    print(f"\nWrote {', '.join(files)} to {output}. Open {output / PAGE} to check them.")


def _classes(labels: list[str | None], prepared: PreparedData) -> pl.Series:
    rows = prepared.kept[labelled_rows(labels, prepared)]
    cells = pl.Series(labels, dtype=pl.String)
    classes = cells.clear(len(cells)).scatter(rows, cells[rows])
    if len(names := classes.drop_nulls().unique()) < 2:
        found = f"only the class {quoted(names[0])}" if len(names) else "no labels"
        raise InputError(f"Found {found}. Fill in the label column with two classes or more.")
    return classes


def _numbers(labels: list[str | None]) -> pl.Series:
    cells = pl.Series("label", labels, pl.String)
    numbers = as_numbers(cells)
    if len(words := cells.filter(numbers.is_null()).drop_nulls()):
        raise InputError(f"The label {quoted(words[0])} is no number, as --method numbers needs.")
    return numbers


def _with_given(table: pl.DataFrame, given: pl.Series) -> pl.DataFrame:
    """Put the user's own labels in place of the model's, and mark them."""
    answer, is_given = table.columns[1], given.is_not_null()
    table = table.with_columns(pl.coalesce(given, answer).alias(answer), given=is_given)
    if "confidence" not in table.columns:
        return table
    return table.with_columns(confidence=np.where(is_given, 1, table["confidence"]))
