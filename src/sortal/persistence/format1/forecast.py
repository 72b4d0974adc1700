"""Rules by the class names of format 1."""

from sortal.persistence.format1.rules import Rule, refit, retag

RULES: dict[str, Rule] = {
    "Binary": retag("binary"),
    "Chart": retag("state-encoder"),
    "Continuous": retag("continuous"),
    "Dynamics": retag("dynamics"),
    "Extent": retag("extent"),
    "Footprint": retag("footprint"),
    "Frames": retag("frame-codec"),
    "Imagination": retag("state-generator"),
    "Levels": retag("levels"),
    "Measures": retag("vector-codec"),
    "OneHot": retag("one-hot"),
    "PairCritic": retag("pair-critic"),
    "Pairs": retag("pairs"),
    "Roadmap": retag("roadmap"),
    "World": retag("state-space-model"),
    "TDVAE": refit(world_="model_"),
    "Planner": refit(world_="model_", chart_="state_encoder_"),
    "CausalInfoGAN": refit(imagination_="generator_"),
}
