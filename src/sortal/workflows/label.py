"""Labelling: a sheet of the items that are most worth a label, and all labels from those few."""

import codecs
import itertools
from collections.abc import Iterable
from os import PathLike
from os.path import lexists
from pathlib import Path
from typing import NamedTuple, Unpack

import numpy as np
import polars as pl
import polars.selectors as cs

from sortal._ground_truth import GroundTruth
from sortal._utils.messages import count, in_command, option, quoted
from sortal._utils.settings import standard_settings
from sortal._utils.types import Data, Floats, Ints
from sortal.base import Estimator
from sortal.exceptions import InputError
from sortal.io.keys import item_keys
from sortal.io.labels import ID, KEY, LABEL, gather_labels
from sortal.io.missing import filled
from sortal.io.numbers import decimal_mark, parse_numbers
from sortal.io.outputs import OutputFolder, protect
from sortal.io.tables import to_csv
from sortal.preprocessing.base import PreparedData
from sortal.semi_supervised.classifier import FewLabelClassifier
from sortal.semi_supervised.gan import SemiSupervisedGAN
from sortal.semi_supervised.regressor import FewLabelRegressor
from sortal.semi_supervised.suggest import suggest_labels
from sortal.semi_supervised.targets import labelled_rows
from sortal.viz.classes import render_classes
from sortal.viz.display import DisplayData
from sortal.viz.gallery import Card, Row, make_previews, render_gallery
from sortal.workflows.fitting import MODEL, fit_folder, model_file, read_for_fit, require_kind
from sortal.workflows.inputs import AnyPath, ReadOptions, input_name, input_paths, open_input
from sortal.workflows.predict import answer_table, decimals_for

LABELS, PAGE = "labels.csv", "labels.html"
BUDGET = 30
MAX_COLUMNS, MAX_CHARACTERS = 30, 2000  # that a sheet shows of an item, and of a cell


class SuggestResult(NamedTuple):
    """What `suggest_file` chose and wrote."""

    sheet: pl.DataFrame
    summary: str
    files: list[Path]
    skipped: dict[str, str]


class ClassifyResult(NamedTuple):
    """What `classify_file` found and wrote."""

    model: Estimator
    labels: pl.DataFrame
    accuracy: float | None
    files: list[Path]
    skipped: dict[str, str]


@standard_settings
def suggest_file(
    model: FewLabelClassifier,
    data: Data,
    output: AnyPath,
    *,
    budget: float | None = None,
    cost: str | None = None,
    labels: AnyPath | Iterable[AnyPath] = (),
    label_column: str | None = None,
    **options: Unpack[ReadOptions],
) -> SuggestResult:
    """Write a sheet of the items that are most worth labelling, as `sortal suggest` does.

    The files are to-label.csv and to-label.html. An earlier sheet is never replaced: the next is
    to-label-2.csv.

    Parameters
    ----------
    model : FewLabelClassifier
        The classifier that the labels are for. Only its settings are used.
    data : str, path-like, Dataset, table, array or list
        Any file or folder that `read_dataset` reads, or the items themselves.
    output : str or path-like
        The folder for the sheet.
    budget : float, default=None
        The number of items, by default 30. With `cost`, the most that they may cost in all.
    cost : str, default=None
        The column with each item's cost, or "length" to count the characters of its texts.
    labels : path-like or list of path-like, default=()
        Label sheets from `suggest_file`, filled in, or any tables with `id` and `label`.
    label_column : str, default=None
        A column of the data in which some items have a label. It stays out of the fit.
    id_column : str, default=None
        The column that names each item. By default an evident one, or else row numbers.
    text : list of str, default=()
        The columns of free text. For a fitted model, its text columns, if their names have changed.
    sheet : str, default=None
        A workbook's sheet. By default the largest.
    encoding : str, default=None
        A text file's encoding. By default it is recognised.

    Returns
    -------
    sheet : polars.DataFrame
        The columns `key`, `label` (empty) and `id`, and the item's own; the most useful item first.
    summary : str
        A sentence with their number and cost.
    files : list of Path
        The sheet, and the page that shows its items.
    skipped : dict of str to str
        By name, why any files of the input were left out.

    Raises
    ------
    InputError
        If the data, the labels or the costs cannot be used, or there is nothing to suggest.

    Examples
    --------
    >>> _ = Path("sizes.csv").write_text("size\\n1.0\\n1.2\\n8.0\\n8.3")
    >>> suggest_file(FewLabelClassifier(), "sizes.csv", "work", budget=2).summary
    '2 items to label, the most useful first.'
    """
    require_kind(model, FewLabelClassifier, "a FewLabelClassifier")
    if cost and budget is None:
        raise InputError(f"{option('cost')} needs a {option('budget')} in the same unit.")
    dataset = open_input(data, [label_column, cost, *(model.roles or ())], **options).load()
    counts_length = cost == "length" and cost not in dataset.columns.columns
    cost_column = None if counts_length else cost
    costs = _column_costs(dataset.column(cost_column)) if cost_column else None
    column = dataset.column(label_column) if label_column else None
    (folder := Path(output)).mkdir(parents=True, exist_ok=True)

    model, prepared = read_for_fit(model, dataset, [label_column, cost_column])
    ids, keys = prepared.reader.ids(dataset, model.roles), item_keys(dataset, [label_column])
    given = gather_labels(_as_paths(labels), column, keys, ids)
    costs = _lengths(prepared) if counts_length else costs
    budget = BUDGET if budget is None else budget
    rows = suggest_labels(prepared, budget, costs, given, **model.get_params())
    if len(rows) == 0:
        raise InputError(
            f"Nothing to suggest: each item has a label, or costs more than {option('budget')}."
        )

    sheet = pl.DataFrame({KEY: [keys[row] for row in rows], LABEL: None, ID: ids[rows]})
    sheet, (csv, page) = _with_items(sheet, prepared, rows), _free_names(folder)
    spent = "" if costs is None else f", at a cost of {costs[rows].sum():,.10g}"
    summary = f"{count(len(rows), 'item')} to label{spent}, the most useful first."

    def draw() -> bytes:
        shown = enumerate(zip(sheet[ID], make_previews(prepared, rows), strict=True), 2)
        cards = [Row([Card(str(id), f"sheet row {n}", preview)]) for n, (id, preview) in shown]
        advice = f"Type each one's class in the label column of {csv}. Leave it empty if unsure."
        return render_gallery(f"To label in {input_name(data)}", f"{summary} {advice}", cards)

    content = to_csv(sheet, decimals=None)
    mark = b"" if content.isascii() else codecs.BOM_UTF8  # or Excel would not take it for UTF-8
    files = OutputFolder(folder, "suggest").write({csv: mark + content}, {page: draw})
    return SuggestResult(sheet, summary, files, prepared.skipped_files)


@standard_settings
def classify_file(
    model: Estimator,
    data: Data,
    output: AnyPath,
    *,
    labels: AnyPath | Iterable[AnyPath] = (),
    label_column: str | None = None,
    truth: str | None = None,
    **options: Unpack[ReadOptions],
) -> ClassifyResult:
    """Label all the items from a few labels, as `sortal classify` does.

    The files are labels.csv, labels.html and model.sortal. Labels are read as people type them:
    those that differ only in case, spacing or leading zeros are one class. After a stop, the same
    call goes on from a checkpoint.

    Parameters
    ----------
    model : FewLabelClassifier, SemiSupervisedGAN or FewLabelRegressor
        The settings. A copy is fitted.
    data : str, path-like, Dataset, table, array or list
        Any file or folder that `read_dataset` reads, or the items themselves.
    output : str or path-like
        The folder for the results. Any file in their way is first moved aside, with an
        `OutputWarning`, unless it is an untouched output of this same function.
    labels : path-like or list of path-like, default=()
        Label sheets from `suggest_file`, filled in, or any tables with `id` and `label`.
    label_column : str, default=None
        A column of the data in which some items have a label. It stays out of the fit.
    truth : str, default=None
        A column of known classes. It stays out of the fit, and scores the result.
    id_column : str, default=None
        The column that names each item. By default an evident one, or else row numbers.
    text : list of str, default=()
        The columns of free text. For a fitted model, its text columns, if their names have changed.
    sheet : str, default=None
        A workbook's sheet. By default the largest.
    encoding : str, default=None
        A text file's encoding. By default it is recognised.

    Returns
    -------
    model : estimator
        The fitted copy.
    labels : polars.DataFrame
        A row for each item, as in labels.csv. Given labels stand as they were given.
    accuracy : float or None
        With `truth`, the share that is right among the items that were given no label.
    files : list of Path
        The files written.
    skipped : dict of str to str
        By name, why any files of the input are not among the results.

    Raises
    ------
    InputError
        If the data cannot be used, a label fits no item or clashes with another, or a result would
        replace an input.

    Examples
    --------
    >>> _ = Path("sizes.csv").write_text("size,kind\\n1.0,small\\n1.2,\\n8.0,large\\n8.3,")
    >>> result = classify_file(FewLabelClassifier(), "sizes.csv", "work", label_column="kind")
    >>> result.labels["given"].to_list()
    [True, False, True, False]
    """
    kinds = FewLabelClassifier | SemiSupervisedGAN | FewLabelRegressor
    require_kind(model, kinds, "a FewLabelClassifier, SemiSupervisedGAN or FewLabelRegressor")
    sheets, are_numbers = _as_paths(labels), isinstance(model, FewLabelRegressor)
    if not (sheets or label_column):
        raise InputError(f"Give a label sheet as {option('labels')}, or {option('label_column')}.")
    if are_numbers and truth:
        advice = in_command("--ignore", "it the role ignore")
        raise InputError(f"{option('truth')} scores classes. To leave a column out, give {advice}.")
    protect(input_paths(data, *sheets), [Path(output, name) for name in (LABELS, MODEL, PAGE)])
    dataset = open_input(data, [label_column, truth, *(model.roles or ())], **options).load()
    known = GroundTruth.of(dataset.column(truth)) if truth else None
    column = dataset.column(label_column) if label_column else None
    (folder := fit_folder(output, "classify")).path.mkdir(parents=True, exist_ok=True)

    model, prepared = read_for_fit(model, dataset, [label_column, truth])
    ids, keys = prepared.reader.ids(dataset, model.roles), item_keys(dataset, [label_column])
    cells = pl.Series(LABEL, gather_labels(sheets, column, keys, ids), pl.String)
    given = _numbers(cells) if are_numbers else _classes(cells, prepared)
    with folder.unfinished() as checkpoints:
        model.fit(prepared, given, checkpoint=checkpoints)
        table = _with_given(answer_table(model, prepared, ids), given[prepared.kept])
        files = folder.write(
            {LABELS: to_csv(table, decimals_for(model)), MODEL: model_file(model)},
            {PAGE: lambda: render_classes(input_name(data), table, prepared)},
        )
    accuracy = _accuracy(known[prepared.kept], table) if known else None
    return ClassifyResult(model, table, accuracy, files, prepared.skipped_files)


def _as_paths(given: AnyPath | Iterable[AnyPath]) -> list[Path]:
    return [Path(given)] if isinstance(given, str | PathLike) else list(map(Path, given))


def _as_numbers(cells: pl.Series) -> pl.Series:
    """Read one column as numbers, with null for anything else."""
    texts = filled(cells).str.normalize("NFKC")
    return parse_numbers(texts, decimal_mark(texts.to_frame()))


def _column_costs(cells: pl.Series) -> Floats:
    costs = _as_numbers(cells)
    if len(wrong := (costs.fill_null(-1) < 0).arg_true()):
        raise InputError(
            f"Column {quoted(cells.name)} has {quoted(cells[wrong[0]] or '')} in data row "
            f"{wrong[0] + 1}. Each cost must be a number, 0 or more."
        )
    return costs.to_numpy()


def _lengths(prepared: PreparedData) -> Floats:
    display = DisplayData.of(prepared)
    if not (names := [one.name for one in display.columns if one.role in ("text", "caption")]):
        raise InputError("The cost 'length' counts the characters of texts, and there are none.")
    lengths = display.table[names].select(pl.all().cast(pl.String).str.len_chars())
    return lengths.sum_horizontal().to_numpy().astype(np.float64).clip(min=1)


def _free_names(folder: Path) -> list[str]:
    """An earlier sheet may be about to get labels, so it is never replaced."""
    stems = ("to-label" if n == 1 else f"to-label-{n}" for n in itertools.count(1))
    pairs = ([f"{stem}.csv", f"{stem}.html"] for stem in stems)
    return next(pair for pair in pairs if not any(lexists(folder / name) for name in pair))


def _with_items(sheet: pl.DataFrame, prepared: PreparedData, rows: Ints) -> pl.DataFrame:
    """Add what there is to read of each item."""
    if not (shown := DisplayData.of(prepared).table[:, :MAX_COLUMNS]).width:
        return sheet
    shown = shown[rows].with_columns(
        cs.string(include_categorical=True).cast(pl.String).str.slice(0, MAX_CHARACTERS)
    )
    taken = [name for name in shown.columns if name.casefold() in sheet.columns]
    return sheet.hstack(shown.rename({name: f"{name} (input)" for name in taken}))


def _classes(cells: pl.Series, prepared: PreparedData) -> pl.Series:
    rows = prepared.kept[labelled_rows(cells.to_list(), prepared)]
    classes = cells.clear(len(cells)).scatter(rows, cells[rows])
    if len(names := classes.drop_nulls().unique()) < 2:
        found = f"only the class {quoted(names[0])}" if len(names) else "no labels"
        raise InputError(f"Found {found}. Fill in the label column with two classes or more.")
    return classes


def _numbers(cells: pl.Series) -> pl.Series:
    numbers = _as_numbers(cells)
    if len(words := cells.filter(numbers.is_null()).drop_nulls()):
        method = in_command("--method numbers", "a regressor")
        raise InputError(f"The label {quoted(words[0])} is no number, as {method} needs.")
    return numbers


def _with_given(table: pl.DataFrame, given: pl.Series) -> pl.DataFrame:
    """Put the user's own labels in place of the model's, and mark them."""
    answer, is_given = table.columns[1], given.is_not_null()
    table = table.with_columns(pl.coalesce(given, answer).alias(answer), given=is_given)
    if "confidence" not in table.columns:
        return table
    return table.with_columns(confidence=np.where(is_given, 1, table["confidence"]))


def _accuracy(truth: GroundTruth, table: pl.DataFrame) -> float | None:
    """Score the items that were given no label, where their class is known."""
    if not (rows := (truth.codes >= 0) & ~table["given"].to_numpy()).any():
        return None
    known = pl.Series(truth.classes).gather(truth.codes[rows]).str.to_lowercase()
    found = table["label"].filter(rows).str.to_lowercase()
    is_right = (known == found) | (known.str.split("/").list.last() == found)  # of a folder
    return float(is_right.sum()) / len(known)
