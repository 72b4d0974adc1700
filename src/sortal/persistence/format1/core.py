"""Rules by the class names of format 1."""

import numpy as np

from sortal._utils.types import State
from sortal.persistence.format1.rules import Rule, retag, tagged


def _scaled_pca(node: State) -> State:
    old = node["fields"]
    pca = tagged("pca", mean=old["mean"], directions=old["directions"])
    return tagged("scaled-pca", scaling=old["scaling"], pca=pca, radius=old["radius"])


def _schema(tag: str) -> Rule:
    """Format 1 kept one decimal mark for a whole table."""

    def rule(node: State) -> State:
        mark = node["fields"].pop("mark") or "."
        for column in node["fields"]["columns"]:
            column["fields"]["mark"] = mark
        return retag(tag)(node)

    return rule


def _one_hot_encoder(node: State) -> State:
    """Format 1 kept 100 values, and no trace of any others."""
    is_complete = len(node["fields"]["levels"]) < 100
    return tagged(
        "one-hot-encoder", **node["fields"], rare=np.zeros(0, int) if is_complete else None
    )


RULES: dict[str, Rule] = {
    "ArrayReader": retag("array-reader"),
    "Category": _one_hot_encoder,
    "Cells": retag("reversible-column"),
    "Clock": retag("calendar"),
    "Column": retag("column"),
    "ColumnScaling": retag("robust-scaler"),
    "FilmReader": retag("frame-reader"),
    "LogReader": _schema("series-table-reader"),
    "PhotoEncoder": retag("embedding-reader"),
    "Pixels": retag("pixel-reader"),
    "PixelScaling": retag("pixel-scaler"),
    "Pretrained": retag("pretrained"),
    "RowReader": _schema("reversible-table-reader"),
    "SentenceEncoder": retag("sentence-encoder"),
    "SparseProjection": retag("lsa"),
    "StepReader": retag("sequence-array-reader"),
    "TableReader": _schema("table-reader"),
    "Tfidf": retag("tfidf"),
    "Block": retag("scaler", mean="centre"),
    "Projection": _scaled_pca,
}
