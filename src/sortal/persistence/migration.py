"""The migration from format 1, which named classes, to format 2, which names stable tags.

A rule is given an object's `{"fields": ...}` with any `"weights"`, or an estimator's state. Its
arrays have been read, and the objects within it have been migrated but not yet built.
"""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from sortal._utils.types import State

Rule: TypeAlias = Callable[[State], State]


def migrate(node: State) -> State:
    """Return a JSON object of a format 1 file as format 2 has it."""
    if "$class" in node:
        return RULES[node.pop("$class")](node)
    if node.keys() == {"estimator", "arguments", "fitted"} and node["estimator"] in RULES:
        return RULES[node["estimator"]](node)
    return node


def tagged(tag: str, /, **fields: Any) -> State:
    """Return an object of format 2."""
    return {"$type": tag, "fields": fields}


def retag(tag: str, /, **new_names: str) -> Rule:
    """Give an object its tag, and some of its fields new names."""
    return lambda node: node | tagged(tag, **_rename(node["fields"], new_names))


def refit(**new_names: str) -> Rule:
    """Give some of an estimator's fitted attributes new names."""
    return lambda state: state | {"fitted": _rename(state["fitted"], new_names)}


def _rename(values: State, new_names: dict[str, str]) -> State:
    return {new_names.get(name, name): value for name, value in values.items()}


def _network(tag: str, /, **new_names: str) -> Rule:
    """Give a network its tag, and some of its layers new names."""

    def rename(key: str) -> str:
        return ".".join(new_names.get(part, part) for part in key.split("."))

    def rule(node: State) -> State:
        return retag(tag)(node) | {"weights": {rename(k): v for k, v in node["weights"].items()}}

    return rule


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


def _segment(node: State) -> State:
    columns = _rename(node["fields"]["columns"], {"marks": "fingerprints", "merits": "quality"})
    return tagged("segment", **node["fields"] | {"columns": columns})


def _scaler(fields: State, centre: str, spread: str) -> State:
    """Take two fields out, and return the scaler that they make."""
    return tagged("scaler", centre=fields.pop(centre), factor=1 / fields.pop(spread))


def _warp(node: State) -> State:
    """Return the fields that a column codec now holds itself."""
    old = node["fields"]
    origin, unit, standard = old.pop("centre"), old.pop("scale"), _scaler(old, "mean", "spread")
    return old | {"scaler": tagged("asinh-scaler", origin=origin, unit=unit, standard=standard)}


def _column_codec(node: State) -> State:
    node["fields"] |= node["fields"].pop("warp")
    return retag("column-codec", owners="option_columns", log_rarity="log_unseen")(node)


def _basis(tag: str) -> Rule:
    def rule(node: State) -> State:
        node["fields"]["scaler"] = _scaler(node["fields"], "shift", "span")
        return retag(tag, bumps="functions")(node)

    return rule


def _lens(node: State) -> State:
    centre, directions = node["fields"]["centre"], node["fields"]["directions"]
    if directions is None:
        return tagged("scaler", centre=centre, factor=1.0)
    return tagged("pca", mean=centre, directions=directions)


def _vector_codec(node: State) -> State:
    old = node["fields"]
    mean, spread, units = old.pop("mean"), old.pop("spread"), old.pop("units")
    standard = tagged("scaler", centre=mean, factor=1 / np.where(spread > 0, spread, np.inf))
    scaler = tagged("asinh-scaler", origin=np.zeros_like(units), unit=units, standard=standard)
    return tagged("vector-codec", scaler=scaler, min_scales=old.pop("blurs"), **old)


def _frame_codec(node: State) -> State:
    old = node["fields"]
    return tagged("frame-codec", intensities=old.pop("intensities"), pca=tagged("pca", **old))


def _support_with_points(node: State) -> State:
    old = node["fields"]
    return tagged("support", **old["extent"]["fields"], points=old["points"], radius=old["reach"])


def _causal_infogan(state: State) -> State:
    fitted = state["fitted"]
    fitted["extent_"] = fitted.pop("footprint_") or fitted["extent_"]
    return refit(imagination_="generator_", extent_="support_")(state)


RULES: dict[str, Rule] = {
    # Readers and scalers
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
    # Clusters and codes
    "Blobs": retag("blobs"),
    "Coder": retag("hash-network", asks="asymmetric"),
    "Compressor": retag("scalar-quantiser", turn="rotation"),
    "EdgeComponents": retag("edge-components"),
    "Head": retag("leaf-classifier"),
    "ImageEncoder": retag("image-encoder"),
    "ImageFeatures": retag("image-features"),
    "Novelty": retag("outlier-detector"),
    "Perceptron": retag("perceptron"),
    "Segment": _segment,
    "Tree": retag("tree", rivals="replicates"),
    "Clusterer": refit(
        novelty_="outlier_detector_", leaves_="leaf_labels_", columns_="leaf_clusters_"
    ),
    "Hasher": refit(compressor_="quantiser_"),
    # Generators and labels
    "Bumps": retag("rbf-basis"),
    "Decoder": _network("decoder", doublings="upsampling"),
    "Destinations": retag("diffusion-basis"),
    "Fields": _column_codec,
    "FixedBasis": _basis("fixed-basis"),
    "Intensities": retag("pixel-codec"),
    "Latents": retag("latents", volume="code_scale"),
    "LearnedBasis": _basis("learned-basis"),
    "Lens": _lens,
    "Posterior": retag("posterior"),
    "Powers": retag("polynomial-basis"),
    "Recogniser": _network("recognition-network", trunk="backbone", halvings="downsampling"),
    "Warp": _warp,
    "FewLabelClassifier": refit(
        novelty_="outlier_detector_", anchors_="labelled_points_", anchor_chances_="labelled_proba_"
    ),
    "SemiSupervisedGAN": refit(form_="codec_", lens_="projection_"),
    **dict.fromkeys(["VAE", "GAN", "InfoGAN", "ElasticInfoGAN"], refit(form_="codec_")),
    # Forecasts and plans
    "Binary": retag("binary-system"),
    "Chart": retag("state-encoder"),
    "Continuous": retag("continuous-system"),
    "Dynamics": _network("tdvae-network", senses="encoder", memory="lstm", pacer="residual_head"),
    "Extent": retag("support"),
    "Footprint": _support_with_points,
    "Frames": _frame_codec,
    "Imagination": retag("pair-generator", abstraction="system"),
    "Levels": retag("levels"),
    "Measures": _vector_codec,
    "OneHot": retag("one-hot-system"),
    "PairCritic": retag("pair-critic", limit="threshold"),
    "Pairs": retag("pair-codec", form="codec", paces="change_scales"),
    "Roadmap": retag(
        "roadmap", hubs="landmarks", pieces="segments", stride="max_shortcut", reach="max_distance"
    ),
    "World": retag("state-space-model", form="codec"),
    "TDVAE": refit(world_="model_"),
    "Planner": refit(world_="model_", chart_="state_encoder_", extent_="support_"),
    "CausalInfoGAN": _causal_infogan,
}
