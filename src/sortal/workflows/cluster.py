"""From a file of items to a folder with their clusters, a report and the model."""

from copy import copy
from functools import partial
from pathlib import Path
from typing import NamedTuple, Unpack

import polars as pl

from sortal._ground_truth import GroundTruth, diagonal_order
from sortal._utils.chunks import in_chunks
from sortal._utils.settings import standard_settings
from sortal._utils.types import Data
from sortal.cluster.clusterer import Clusterer
from sortal.datasets import digits
from sortal.io.dataset import Dataset
from sortal.io.outputs import OutputFolder, protect, table_file
from sortal.io.tables import to_csv
from sortal.viz.report import render
from sortal.viz.summary import ClusterSummary
from sortal.workflows import inputs
from sortal.workflows.fitting import MODEL, fit_folder, model_file, read_for_fit, require_kind
from sortal.workflows.predict import cluster_table

REPORT, LABELS, CLUSTERS, SKIPPED = "report.html", "labels.csv", "clusters.csv", "skipped.csv"


class ClusterResult(NamedTuple):
    """What `cluster_file` found and wrote."""

    model: Clusterer
    clusters: pl.DataFrame
    scores: dict[str, float]
    confusion: pl.DataFrame | None
    files: list[Path]
    skipped: dict[str, str]


@standard_settings
def cluster_file(
    model: Clusterer,
    data: Data,
    output: inputs.AnyPath,
    *,
    truth: str | None = None,
    previous: Clusterer | None = None,
    **options: Unpack[inputs.ReadOptions],
) -> ClusterResult:
    """Cluster the items and write a folder of results, as `sortal cluster` does.

    The files are labels.csv, clusters.csv, report.html, model.sortal and, if any input files were
    skipped, skipped.csv. After a stop, the same call goes on from a checkpoint.

    Parameters
    ----------
    model : Clusterer
        The settings. A copy is fitted.
    data : str, path-like, Dataset, table, array or list
        Any file or folder that `read_dataset` reads, or the items themselves.
    output : str or path-like
        The folder for the results. Any file in their way is first moved aside, with an
        `OutputWarning`, unless it is an untouched output of this same function.
    truth : str, default=None
        A column of known classes. It stays out of the fit, and scores the result.
    previous : Clusterer, default=None
        An earlier fit. Clusters that persist keep its ids, and its columns, roles and encoder
        apply unless `model` sets others.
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
    model : Clusterer
        The fitted copy.
    clusters : polars.DataFrame
        A row for each cluster, largest first, as in clusters.csv.
    scores : dict of str to float
        The agreement with `truth`, or nothing.
    confusion : polars.DataFrame or None
        With `truth`, a row for each "class", and a column of counts for each cluster.
    files : list of Path
        The files written.
    skipped : dict of str to str
        By name, why any files of the input are not among the results.

    Raises
    ------
    InputError
        If the data cannot be used, or a result would replace it.

    Examples
    --------
    >>> _ = Path("sizes.csv").write_text("size\\n1.0\\n1.2\\n8.0\\n8.3")
    >>> cluster_file(Clusterer(2), "sizes.csv", "results").clusters["size"].to_list()
    [2, 2]
    """
    require_kind(model, Clusterer, "a Clusterer")
    names = REPORT, LABELS, CLUSTERS, MODEL, SKIPPED
    protect(inputs.input_paths(data), [Path(output, name) for name in names])
    dataset = inputs.open_input(data, [truth, *(model.roles or ())], **options)
    if previous is not None:
        require_kind(previous, Clusterer, "a Clusterer as the previous model")
        roles = inputs.fitting_roles(dataset, model.roles, [truth])
        if roles is not None and (earlier := previous.reader_.roles):
            roles = {name: earlier.get(name, "ignore") for name in dataset.columns.columns} | roles
        model = copy(model).set_params(roles=roles, encoder=model.encoder or previous.encoder)
    folder = fit_folder(output, "cluster")
    return _cluster(model, dataset, folder, inputs.input_name(data), truth, previous)


def cluster_digits(model: Clusterer, output: inputs.AnyPath) -> ClusterResult:
    """Cluster the handwritten digits that come with the install, and show them as images."""
    pixels, classes = digits()
    dataset = Dataset("array", pixels, pl.DataFrame({"digit": classes}))
    folder, images = fit_folder(output, "demo"), -pixels.reshape(-1, 8, 8)
    return _cluster(model, dataset, folder, "Handwritten digits", "digit", show=images)


def _cluster(
    model: Clusterer,
    dataset: Dataset,
    folder: OutputFolder,
    title: str,
    truth: str | None,
    previous: Clusterer | None = None,
    show: Data = None,
) -> ClusterResult:
    known = None if truth is None else GroundTruth.of(dataset.column(truth))
    folder.path.mkdir(parents=True, exist_ok=True)
    model, prepared = read_for_fit(model, dataset, [truth])
    with folder.unfinished() as checkpoints:
        model.fit(prepared, previous=previous, checkpoint=checkpoints)
        summary, skipped = ClusterSummary(model, prepared, show), prepared.skipped_files
        ids = model.reader_.ids(dataset, model.roles)[prepared.kept]
        known = known and known[prepared.kept]
        labels, clusters = cluster_table(ids, *summary.all[:3]), summary.table()
        contents = {
            LABELS: table_file(in_chunks(labels), ".csv"),
            CLUSTERS: to_csv(clusters),
            MODEL: model_file(model),
        }
        if skipped or folder.has_written(SKIPPED):
            reasons = pl.DataFrame({"id": [*skipped], "reason": [*skipped.values()]})
            contents[SKIPPED] = to_csv(reasons)
        report = partial(render, summary, ids, known, skipped, title)
        files = folder.write(contents, {REPORT: report})
    scores, confusion = _score(known, summary) if known else ({}, None)
    return ClusterResult(model, clusters, scores, confusion, files, skipped)


def _score(known: GroundTruth, summary: ClusterSummary) -> tuple[dict[str, float], pl.DataFrame]:
    level = summary.level
    columns = level.columns[summary.all.leaves]
    counts = known.confusion(columns, len(level.ids))
    table = pl.DataFrame([known.classes, *counts], ["class", *map(str, level.ids)], orient="col")
    return known.scores(columns), table[diagonal_order(counts)]
