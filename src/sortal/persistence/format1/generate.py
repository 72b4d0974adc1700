"""Rules by the class names of format 1."""

from sortal._utils.types import State
from sortal.persistence.format1.rules import Rule, refit, retag, tagged

LAYERS = {"trunk": "backbone", "halvings": "downsampling", "doublings": "upsampling"}


def _network(tag: str) -> Rule:
    def rename(key: str) -> str:
        return ".".join(LAYERS.get(part, part) for part in key.split("."))

    return lambda node: (
        retag(tag)(node) | {"weights": {rename(k): v for k, v in node["weights"].items()}}
    )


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


RULES: dict[str, Rule] = {
    "Bumps": retag("rbf-basis"),
    "Decoder": _network("decoder"),
    "Destinations": retag("diffusion-basis"),
    "Fields": _column_codec,
    "FixedBasis": _basis("fixed-basis"),
    "Intensities": retag("pixel-codec"),
    "Latents": retag("latents", volume="code_scale"),
    "LearnedBasis": _basis("learned-basis"),
    "Lens": _lens,
    "Posterior": retag("posterior"),
    "Powers": retag("polynomial-basis"),
    "Recogniser": _network("recognition-network"),
    "Warp": _warp,
    "FewLabelClassifier": refit(
        novelty_="outlier_detector_", anchors_="labelled_points_", anchor_chances_="labelled_proba_"
    ),
    "SemiSupervisedGAN": refit(form_="codec_", lens_="projection_"),
    **dict.fromkeys(["VAE", "GAN", "InfoGAN", "ElasticInfoGAN"], refit(form_="codec_")),
}
