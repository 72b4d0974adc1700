"""Rules by the class names of format 1."""

from sortal._utils.types import State
from sortal.persistence.format1.rules import Rule, retag, tagged


def _scaled_pca(node: State) -> State:
    old = node["fields"]
    pca = tagged("pca", mean=old["mean"], directions=old["directions"])
    return tagged("scaled-pca", scaling=old["scaling"], pca=pca, radius=old["radius"])


RULES: dict[str, Rule] = {
    "ArrayReader": retag("array-reader"),
    "Category": retag("one-hot-encoder"),
    "Cells": retag("reversible-column"),
    "Clock": retag("calendar"),
    "Column": retag("column"),
    "ColumnScaling": retag("robust-scaler"),
    "FilmReader": retag("frame-reader"),
    "LogReader": retag("series-table-reader"),
    "PhotoEncoder": retag("embedding-reader"),
    "Pixels": retag("pixel-reader"),
    "PixelScaling": retag("pixel-scaler"),
    "Pretrained": retag("pretrained"),
    "RowReader": retag("reversible-table-reader"),
    "SentenceEncoder": retag("sentence-encoder"),
    "SparseProjection": retag("lsa"),
    "StepReader": retag("sequence-array-reader"),
    "TableReader": retag("table-reader"),
    "Tfidf": retag("tfidf"),
    "Block": retag("scaler", mean="centre"),
    "Projection": _scaled_pca,
}
