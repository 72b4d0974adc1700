"""Shielding sortal from the global settings of torch and scikit-learn."""

from collections.abc import Callable
from functools import wraps
from inspect import isfunction
from typing import ParamSpec, TypeVar

import sklearn
import torch

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")
Class = TypeVar("Class", bound=type)


def standard_settings(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Run a public function with float32 tensors and plain arrays, whatever the program has set."""

    @wraps(function)
    def shielded(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        dtype, output = torch.get_default_dtype(), sklearn.get_config()["transform_output"]
        if (dtype, output) == (torch.float32, "default"):
            return function(*args, **kwargs)
        torch.set_default_dtype(torch.float32)
        try:
            with sklearn.config_context(transform_output="default"):
                return function(*args, **kwargs)
        finally:
            torch.set_default_dtype(dtype)

    return shielded


def shield_methods(cls: Class) -> Class:
    """Give `standard_settings` to each public method that a class defines."""
    for name, member in list(vars(cls).items()):
        if isfunction(member) and not name.startswith("_"):
            setattr(cls, name, standard_settings(member))
    return cls
