"""`sortal suggest` and `sortal classify`."""

import time
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Parameter

import sortal
from sortal._utils.messages import count, printable
from sortal.cli import printing
from sortal.cli.options import READING, ROLES, Column, Encoder, Input, Output, Reading, Roles, Truth

METHODS = {
    "spread": "FewLabelClassifier",
    "gan": "SemiSupervisedGAN",
    "numbers": "FewLabelRegressor",
}

Labels = Annotated[
    tuple[Path, ...],
    Parameter(
        help="A sheet from sortal suggest, filled in, or any with id and label. May be repeated."
    ),
]
LabelColumn = Annotated[Column, Parameter(help="A column of the input in which some have a label.")]


def suggest(
    input: Input,
    /,
    *,
    output: Output,
    budget: Annotated[float | None, Parameter(alias="-n", metavar="N")] = None,
    cost: Column = None,
    labels: Labels = (),
    label_column: LabelColumn = None,
    encoder: Encoder = None,
    reading: Reading = READING,
    fitting: Roles = ROLES,
) -> None:
    """Say which items are most worth labelling.

    Parameters
    ----------
    output
        The folder for a sheet to fill in, and a page of its items.
    budget
        How many items, or with --cost the most that they may cost in all (default: 30).
    cost
        Each item's cost; 'length' counts a text's characters.
    """
    model = fitting.build("FewLabelClassifier", encoder=encoder)
    options = reading.options(labels=labels, label_column=label_column)
    result = sortal.suggest_file(model, input, output, budget=budget, cost=cost, **options)
    printing.skipped(result.skipped)
    sheet, *pages = result.files
    shown = "".join(f" {page} shows the items." for page in pages)
    print(f"{result.summary}\nFill in the label column of {sheet}.{shown}")
    earlier = ", beside the earlier labels" if labels or label_column else ""
    print(f"Then give it to sortal classify as --labels {sheet}{earlier}.")


def classify(
    input: Input,
    /,
    *,
    output: Output,
    labels: Labels = (),
    label_column: LabelColumn = None,
    method: Literal["spread", "gan", "numbers"] = "spread",
    truth: Truth = None,
    encoder: Encoder = None,
    reading: Reading = READING,
    fitting: Roles = ROLES,
) -> None:
    """Label all items from a few labels.

    Parameters
    ----------
    output
        The folder for the labels, a page to check them, and the model.
    method
        spread (the default) or gan for classes; numbers gives values with error bars.
    """
    if method == "gan" and encoder:
        raise sortal.InputError("--method gan reads the items themselves, and takes no --encoder.")
    model = fitting.build(METHODS[method], encoder=encoder)
    options = reading.options(labels=labels, label_column=label_column, truth=truth)
    run, start = sortal.classify_file, time.perf_counter()
    result = run(model, input, output, **options)
    table, seconds = result.labels, time.perf_counter() - start
    n_given = int(table["given"].sum())
    printing.skipped(result.skipped)
    print(f"{count(len(table), 'item')} from {count(n_given, 'label')} ({seconds:.1f} s)")
    if method != "numbers":
        _print_classes(table)
    if result.accuracy is not None:
        print(f"\nAgainst the known classes: accuracy {result.accuracy:.1%}")
    printing.written(result.files, output, "check them")


def _print_classes(table: Any) -> None:
    """Show the largest classes, and how many items fit none."""
    import polars as pl

    columns = pl.len(), pl.col("given").sum(), pl.col("confidence").mean()
    sizes = table.group_by("label").agg(columns).sort("len", "label", descending=[True, False])
    print("\n     size   given  confidence  label")
    for label, size, n_given, confidence in sizes.head(printing.SHOWN).rows():
        print(f"{size:9,}{n_given:8,}{confidence:12.0%}  {printable(label)}")
    printing.rest(len(sizes), "smaller")
    if "unfamiliar" in table.columns and (n_unfamiliar := table["unfamiliar"].sum()):
        print(f"\nLike no labelled class: {count(n_unfamiliar, 'item')}. For another round of")
        print("labels, give sortal suggest the ones that you have.")
