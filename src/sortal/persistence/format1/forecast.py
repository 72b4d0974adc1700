"""Rules for forecasters and planners, by the class names of format 1."""

import numpy as np

from sortal._utils.types import State
from sortal.persistence.format1.rules import Rule, refit, retag, tagged

LAYERS = {"senses": "encoder", "memory": "lstm", "pacer": "residual_head"}


def _network(node: State) -> State:
    parts = ((name.partition("."), array) for name, array in node["weights"].items())
    weights = {LAYERS.get(layer, layer) + dot + rest: array for (layer, dot, rest), array in parts}
    return tagged("tdvae-network", **node["fields"]) | {"weights": weights}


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
    "Binary": retag("binary-system"),
    "Chart": retag("state-encoder"),
    "Continuous": retag("continuous-system"),
    "Dynamics": _network,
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
