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
from sortal._utils.types import Ints
from sortal.cluster.clusterer import Clusterer
from sortal.exceptions import InputError
from sortal.persistence.atomic import replace_files
from sortal.viz.previews import MAX_FIELDS, captions, thumbnails
from sortal.viz.summary import Branch, ClusterSummary, Level
from sortal.viz.templates import fill

BUDGET = 9_000_000  # compressed bytes for ids, texts and pictures; base64 adds a third
SHOWN_OUTLIERS = 200  # that are sure of a picture and a whole caption
RUNNERS_UP = 12  # the most unusual items that are not outliers
SCRIPTS = ["data.js", "map.js", "views.js", "main.js"]


def write_report(
    model: Clusterer,
    X: Any,
    path: str | PathLike[str],
    *,
    ids: Any = None,
    truth: Any = None,
    show: Any = None,
    title: str = "Clusters",
) -> None:
    """Write one page that shows what the model finds in `X`. It works offline.

    `ids` name the items, and `truth` holds known classes to score against. If `X` is an embedding,
    `show` can give the texts, image files, images or table behind it.
    """
    findings = ClusterSummary(model, X, show)
    kept = findings.prepared.kept
    for name, values in {"ids": ids, "truth": truth}.items():
        if values is not None and len(values) != len(findings.prepared):
            raise InputError(
                f"{name} must have a value for each of {len(findings.prepared):,} items."
            )
    file_names = findings.display.file_names() if len(findings.rows) == len(kept) else None
    names = file_names or kept if ids is None else np.array(ids, str)[kept]
    skipped = findings.prepared.skipped_files
    known = None if truth is None else GroundTruth.of(truth)[kept]
    replace_files({Path(path): render(findings, pl.Series(names), known, skipped, title)})


def render(
    findings: ClusterSummary,
    ids: pl.Series,
    truth: GroundTruth | None,
    skipped: Mapping[str, str],
    title: str,
) -> bytes:
    """Return the page. Users' text is only ever data to its script, never markup."""
    shown = ids[findings.rows].cast(pl.String).fill_null("")
    data = _data(findings, shown, truth and truth[findings.rows]) | {"skipped": [*skipped.items()]}
    packed = zlib.compress(
        json.dumps(data, separators=(",", ":"), ensure_ascii=False, default=_plain).encode(
            errors="replace"
        ),
        3,
    )
    return fill("page", title, SCRIPTS, data=base64.b64encode(packed).decode())


def _data(findings: ClusterSummary, ids: pl.Series, truth: GroundTruth | None) -> dict[str, Any]:
    scores, levels, model = findings.scores, findings.levels, findings.model
    branches = {branch.number: branch for level in levels for branch in level.branches}
    strangest = (-scores.distance).argsort(kind="stable")
    outliers, unusual = np.split(strangest, [scores.outlier.sum()])
    x, y = np.rint(findings.places.T * 30_000).astype(int)
    return {
        "ids": ids.to_list(),
        "x": x,
        "y": y,
        "leaves": scores.leaves,
        "confidence": np.rint(100 * scores.confidence).astype(int),
        "outliers": outliers,
        "unusual": unusual[:RUNNERS_UP],
        "sizes": np.bincount(findings.all.leaves, minlength=len(model.leaf_sizes_)),
        "outlierCount": findings.all.outlier.sum(),
        "fittedSizes": model.leaf_sizes_,
        "levels": [_level(level, scores.leaves, truth) for level in levels],
        "home": [level is findings.level for level in levels].index(True),
        "branches": {number: _branch(branch) for number, branch in branches.items()},
        "classes": truth and truth.classes,
        "truth": truth and truth.codes,
        "about": model.reader_.summary(),
        **_previews(findings, ids, strangest[: min(SHOWN_OUTLIERS, len(outliers) + RUNNERS_UP)]),
    }


def _previews(findings: ClusterSummary, ids: pl.Series, outliers: Ints) -> dict[str, Any]:
    """Examples come first, those of the model's own level before others, then items at random."""
    display = findings.display
    branches = [b for level in [findings.level, *findings.levels] for b in level.branches]
    examples = [rows for branch in branches for rows in (branch.typical, branch.borderline)]
    examples.insert(2 * len(findings.level.branches), outliers)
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
        "branches": [branch.number for branch in level.branches],
        "scores": truth and truth.scores(columns),
        "classOrder": truth and diagonal_order(truth.confusion(columns, len(level.ids))),
    }


def _branch(branch: Branch) -> dict[str, Any]:
    return {
        "name": branch.name,
        "traits": [
            [trait.label, trait.detail, round(100 * trait.inside), round(100 * trait.outside)]
            for trait in branch.traits
        ],
        "typical": branch.typical,
        "borderline": branch.borderline,
        "rivals": branch.rivals,
    }


def _plain(value: Any) -> Any:
    return value.tolist()
