"""The migration from format 1, which named classes, to format 2, which names stable tags."""

from sortal._utils.types import State
from sortal.persistence.format1 import cluster, core, forecast, generate

RULES = core.RULES | cluster.RULES | generate.RULES | forecast.RULES


def migrate(node: State) -> State:
    """Return a JSON object of a format 1 file as format 2 has it."""
    if "$class" in node:
        return RULES[node.pop("$class")](node)
    if node.keys() == {"estimator", "arguments", "fitted"} and node["estimator"] in RULES:
        return RULES[node["estimator"]](node)
    return node
