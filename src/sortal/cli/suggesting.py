"""The command that says what to label."""

import codecs
import itertools
import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import polars as pl
import polars.selectors as cs

from sortal._utils.messages import count, quoted
from sortal._utils.types import Floats, Ints
from sortal.cli.labelling import as_numbers, read_labelled
from sortal.exceptions import InputError
from sortal.io.dataset import read_dataset
from sortal.io.labels import ID, KEY, LABEL
from sortal.io.outputs import OutputFolder
from sortal.io.tables import to_csv
from sortal.preprocessing.base import PreparedData
from sortal.semi_supervised.classifier import FewLabelClassifier
from sortal.semi_supervised.suggest import suggest_labels
from sortal.viz.display import DisplayData
from sortal.viz.gallery import Card, Row, make_previews, render_gallery
from sortal.workflows.columns import fitting_roles, given_roles

BUDGET = 30
MAX_COLUMNS, MAX_CHARACTERS = 30, 2000  # that the sheet shows of an item, and of a cell


def suggest(
    path: Path,
    output: Path,
    budget: float | None,
    cost: str | None,
    label_files: Sequence[Path],
    label_column: str | None,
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
    if cost and budget is None:
        raise InputError("--cost needs a --budget in the same unit.")
    named = [*filter(None, [id_column, label_column, cost]), *ignore]
    dataset = read_dataset(
        path, id_column=id_column, aside=named, sheet=sheet, encoding=encoding
    ).load()
    is_column = cost != "length" or cost in dataset.columns.columns
    costs = _column_costs(dataset.column(cost)) if cost and is_column else None
    aside = [label_column, cost if is_column else None, *ignore]
    roles = fitting_roles(dataset, given_roles(id_column, aside, text, role), None)
    output.mkdir(parents=True, exist_ok=True)

    model = FewLabelClassifier(roles=roles, encoder=encoder, random_state=seed, device=device)
    model.set_params(verbose=sys.stderr.isatty())
    prepared, ids, keys, labels = read_labelled(
        model, dataset, id_column, label_files, label_column
    )
    costs = costs if is_column else _lengths(prepared)
    budget = BUDGET if budget is None else budget
    rows = suggest_labels(prepared, budget, costs, labels, **model.get_params())
    if len(rows) == 0:
        raise InputError("Nothing to suggest: each item has a label, or costs more than --budget.")

    csv, page = _free_names(output)
    chosen = pl.DataFrame({KEY: [keys[row] for row in rows], LABEL: None, ID: ids[rows]})
    spent = "" if costs is None else f", at a cost of {costs[rows].sum():,.10g}"
    summary = f"{count(len(rows), 'item')} to label{spent}, the most useful first."
    advice = f" Type each one's class in the label column of {csv.name}. Leave it empty if unsure."
    shown = zip(chosen[ID], make_previews(prepared, rows), strict=True)
    cards = [Card(str(id), f"sheet row {n}", preview) for n, (id, preview) in enumerate(shown, 2)]
    title = f"To label in {path.resolve().name}"
    gallery = render_gallery(title, summary + advice, [Row([card]) for card in cards])
    OutputFolder(output, "suggest").write(
        {csv.name: _sheet(chosen, prepared, rows), page.name: gallery}
    )
    print(f"{summary}\nFill in the label column of {csv}. {page} shows the items.")
    earlier = ", beside the earlier labels" if any(labels) else ""
    print(f"Then give it to sortal classify as --labels {csv}{earlier}.")


def _column_costs(cells: pl.Series) -> Floats:
    costs = as_numbers(cells)
    if len(wrong := (costs.fill_null(-1) < 0).arg_true()):
        raise InputError(
            f"Column {quoted(cells.name)} has {quoted(cells[wrong[0]] or '')} in data row "
            f"{wrong[0] + 1}. Each cost must be a number, 0 or more."
        )
    return costs.to_numpy()


def _lengths(prepared: PreparedData) -> Floats:
    display = DisplayData.of(prepared)
    if not (names := [one.name for one in display.columns if one.role in ("text", "caption")]):
        raise InputError("--cost length counts the characters of texts, and the input has none.")
    lengths = display.table[names].select(pl.all().cast(pl.String).str.len_chars())
    return lengths.sum_horizontal().to_numpy().astype(np.float64).clip(min=1)


def _free_names(folder: Path) -> list[Path]:
    """An earlier sheet may hold labels, so it is never replaced."""
    stems = ("to-label" if n == 1 else f"to-label-{n}" for n in itertools.count(1))
    pairs = ([folder / f"{stem}.csv", folder / f"{stem}.html"] for stem in stems)
    return next(pair for pair in pairs if not any(file.exists() for file in pair))


def _sheet(chosen: pl.DataFrame, prepared: PreparedData, rows: Ints) -> bytes:
    """Add what there is to read of each item. Excel takes a file for UTF-8 only after a BOM."""
    if (shown := DisplayData.of(prepared).table[:, :MAX_COLUMNS]).width:
        shown = shown[rows].with_columns(cs.string().str.slice(0, MAX_CHARACTERS))
        taken = [name for name in shown.columns if name.casefold() in chosen.columns]
        chosen = chosen.hstack(shown.rename({name: f"{name} (input)" for name in taken}))
    content = to_csv(chosen, decimals=None)
    return content if content.isascii() else codecs.BOM_UTF8 + content
