"""The option that passes arguments to an estimator."""

from collections.abc import Mapping
from typing import Any, TypeVar

from sortal._utils.messages import listing, quoted
from sortal.base import Model
from sortal.exceptions import InputError

Chosen = TypeVar("Chosen", bound=Model)


def configure(model: Chosen, arguments: Mapping[str, Any], name: str) -> Chosen:
    """Set a model's arguments. Those that have options of their own are not among them."""
    known = set(model.get_params()) - {"roles", "random_state", "device", "verbose"}
    if unknown := sorted(set(arguments) - known):
        raise InputError(
            f"{name} has no setting {quoted(unknown[0])}. It has {listing(sorted(known), 20)}."
        )
    return model.set_params(**arguments)
