"""Rules by the class names of format 1."""

from sortal.persistence.format1.rules import Rule, refit, retag

RULES: dict[str, Rule] = {
    "Blobs": retag("blobs"),
    "Coder": retag("hash-network"),
    "Compressor": retag("scalar-quantiser"),
    "EdgeComponents": retag("edge-components"),
    "Head": retag("leaf-classifier"),
    "ImageEncoder": retag("image-encoder"),
    "ImageFeatures": retag("image-features"),
    "Novelty": retag("outlier-detector"),
    "Perceptron": retag("perceptron"),
    "Segment": retag("segment"),
    "Tree": retag("tree"),
    "Clusterer": refit(novelty_="outlier_detector_"),
    "Hasher": refit(compressor_="quantiser_"),
}
