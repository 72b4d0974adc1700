"""The report: one HTML file, with its style, script and data inside."""

import base64
import json
import zlib
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from sortal._ground_truth import GroundTruth, diagonal_order
from sortal._utils.settings import standard_settings
from sortal._utils.types import Data, Ints
from sortal.cluster.clusterer import Clusterer
from sortal.exceptions import InputError
from sortal.persistence.atomic import replace_files
from sortal.viz.previews import MAX_FIELDS, captions, thumbnails
from sortal.viz.summary import ClusterSummary, Level, TreeNode
from sortal.viz.templates import fill

BUDGET = 9_000_000  # compressed bytes for ids, texts and pictures; base64 adds a third
SHOWN_OUTLIERS = 200  # that are sure of a picture and a whole caption
RUNNERS_UP = 12  # the most unusual items that are not outliers
SCRIPTS = ["data.js", "map.js", "views.js", "main.js"]


@standard_settings
def write_report(
    model: Clusterer,
    X: Data,
    path: str | PathLike[str],
    *,
    ids: Any = None,
    truth: Any = None,
    show: Any = None,
    title: str = "Clusters",
) -> None:
    """Write one HTML page that shows what the model finds in `X`. It works offline.

    Parameters
    ----------
    model : Clusterer
        A fitted model.
    X : array, sparse matrix, table, list of str, list of Path, path or Dataset
        The items, of the kind that the model was fitted on.
    path : str or path-like
        The file to write.
    ids : array-like of shape (n_items,), default=None
        A name for each item. By default, file names or row numbers.
    truth : array-like of shape (n_items,), default=None
        Known classes, to score the clusters against.
    show : table, list of str, list of Path or array of images, default=None
        If `X` is an embedding, what lies behind each item. Names and examples come from it.
    title : str, default="Clusters"
        The heading of the page.

    Raises
    ------
    InputError
        If the model is not a Clusterer, or `ids`, `truth` or `show` has the wrong length.

    Examples
    --------
    >>> import sortal
    >>> X = [[0.0, 0.1], [0.2, 0.0], [0.1, 0.1], [5.0, 5.1], [5.2, 5.0]]
    >>> model = sortal.Clusterer(2).fit(X)
    >>> sortal.write_report(model, X, "report.html", ids=list("abcde"))
    """
    summary = ClusterSummary(model, X, show)
    kept = summary.prepared.kept
    for name, values in {"ids": ids, "truth": truth}.items():
        if values is not None and len(values) != len(summary.prepared):
            raise InputError(
                f"{name} must have a value for each of {len(summary.prepared):,} items."
            )
    file_names = summary.display.file_names() if len(summary.rows) == len(kept) else None
    names = file_names or kept if ids is None else np.array(ids, str)[kept]
    skipped = summary.prepared.skipped_files
    known = None if truth is None else GroundTruth.of(truth)[kept]
    replace_files({Path(path): render(summary, pl.Series(names), known, skipped, title)})


def render(
    summary: ClusterSummary,
    ids: pl.Series,
    truth: GroundTruth | None,
    skipped: Mapping[str, str],
    title: str,
) -> bytes:
    """Return the page. Users' text is only ever data to its script, never markup."""
    shown = ids[summary.rows].cast(pl.String).fill_null("")
    data = _data(summary, shown, truth and truth[summary.rows]) | {"skipped": [*skipped.items()]}
    packed = zlib.compress(
        json.dumps(data, separators=(",", ":"), ensure_ascii=False, default=_plain).encode(
            errors="replace"
        ),
        3,
    )
    return fill("page", title, SCRIPTS, data=base64.b64encode(packed).decode())


def _data(summary: ClusterSummary, ids: pl.Series, truth: GroundTruth | None) -> dict[str, Any]:
    scores, levels, model = summary.scores, summary.levels, summary.model
    nodes = {node.number: node for level in levels for node in level.nodes}
    most_unusual = (-scores.distance).argsort(kind="stable")
    outliers, unusual = np.split(most_unusual, [scores.outlier.sum()])
    x, y = np.rint(summary.positions.T * 30_000).astype(int)
    return {
        "ids": ids.to_list(),
        "x": x,
        "y": y,
        "leaves": scores.leaves,
        "confidence": np.rint(100 * scores.confidence).astype(int),
        "outliers": outliers,
        "unusual": unusual[:RUNNERS_UP],
        "sizes": np.bincount(summary.all.leaves, minlength=len(model.leaf_sizes_)),
        "outlierCount": summary.all.outlier.sum(),
        "fittedSizes": model.leaf_sizes_,
        "levels": [_level(level, scores.leaves, truth) for level in levels],
        "home": [level is summary.level for level in levels].index(True),
        "branches": {number: _node(node) for number, node in nodes.items()},
        "classes": truth and truth.classes,
        "truth": truth and truth.codes,
        "about": model.reader_.summary(),
        **_previews(summary, ids, most_unusual[: min(SHOWN_OUTLIERS, len(outliers) + RUNNERS_UP)]),
    }


def _previews(summary: ClusterSummary, ids: pl.Series, outliers: Ints) -> dict[str, Any]:
    """Examples come first, those of the model's own level before others, then items at random."""
    display = summary.display
    nodes = [b for level in [summary.level, *summary.levels] for b in level.nodes]
    examples = [rows for node in nodes for rows in (node.typical, node.borderline)]
    examples.insert(2 * len(summary.level.nodes), outliers)
    favoured = pl.Series(np.concatenate(examples)).unique(maintain_order=True).to_numpy()
    budget = BUDGET - len(zlib.compress(ids.str.join().item().encode(), 1))
    budget = max(budget, BUDGET // 4)
    shown = display.columns[:MAX_FIELDS]
    previews: dict[str, Any] = {
        "fields": [None if column.role in ("text", "caption") else column.name for column in shown]
    }
    if shown:
        previews["captions"] = captions(display.table, favoured, budget).to_list()
    if display.pictures is not None:
        others = np.random.default_rng(0).permutation(np.setdiff1d(np.arange(len(ids)), favoured))
        previews["pictures"] = thumbnails(display.pictures, np.append(favoured, others), budget)
    return previews


def _level(level: Level, leaves: Ints, truth: GroundTruth | None) -> dict[str, Any]:
    columns = level.columns[leaves]
    return {
        "columns": level.columns,
        "ids": level.ids,
        "stability": level.stability.round(2),
        "colours": level.colours,
        "branches": [node.number for node in level.nodes],
        "scores": truth and truth.scores(columns),
        "classOrder": truth and diagonal_order(truth.confusion(columns, len(level.ids))),
    }


def _node(node: TreeNode) -> dict[str, Any]:
    return {
        "name": node.name,
        "traits": [
            [trait.label, trait.detail, round(100 * trait.inside), round(100 * trait.outside)]
            for trait in node.traits
        ],
        "typical": node.typical,
        "borderline": node.borderline,
        "rivals": node.runners_up,
    }


def _plain(value: Any) -> Any:
    return value.tolist()
