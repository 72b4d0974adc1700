"""Rules that turn an object of format 1 into one of format 2.

A rule is given `{"fields": ...}` with any `"weights"`, or an estimator's state. Its arrays have
been read, and the objects within it have been migrated but not yet built.
"""

from collections.abc import Callable
from typing import Any, TypeAlias

from sortal._utils.types import State

Rule: TypeAlias = Callable[[State], State]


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
