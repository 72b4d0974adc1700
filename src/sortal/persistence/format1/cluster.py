"""Rules by the class names of format 1."""

from sortal._utils.types import State
from sortal.persistence.format1.rules import Rule, refit, retag, tagged

COLUMNS = {"marks": "fingerprints", "merits": "quality"}


def _segment(node: State) -> State:
    columns = {COLUMNS.get(name, name): one for name, one in node["fields"]["columns"].items()}
    return tagged("segment", **node["fields"] | {"columns": columns})


RULES: dict[str, Rule] = {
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
}
