"""Estimators' parameters. Each is declared once, and its annotation is also its constraint."""

import math
from collections.abc import Collection
from dataclasses import dataclass, fields
from numbers import Integral, Real
from os import PathLike
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, TypeAlias, Union, get_args, get_origin

import numpy as np

from sortal.exceptions import InputError

NUMBERS = {int: Integral, float: Real, bool: bool | np.bool_}  # NumPy's own count too


@dataclass(frozen=True)
class Range:
    """The numbers from `low` to `high`. Brackets say which ends belong, as in "[)"."""

    low: float
    high: float = math.inf
    ends: str = "[]"

    def __contains__(self, value: float) -> bool:
        is_end = (value, self.ends[0]) == (self.low, "[") or (value, self.ends[1]) == (
            self.high,
            "]",
        )
        return self.low < value < self.high or (is_end and math.isfinite(value))

    def __repr__(self) -> str:
        return f"{self.ends[0]}{self.low}, {self.high}{self.ends[1]}".replace("inf]", "inf)")


Count: TypeAlias = Annotated[int, Range(1)]
Positive: TypeAlias = Annotated[float, Range(0, ends="()")]
Weight: TypeAlias = Annotated[float, Range(0)]
EncoderName: TypeAlias = str | PathLike[str] | None


def check_parameters(estimator: Any) -> None:
    """Refuse any parameter of a dataclass that its annotation does not allow."""
    for field in fields(estimator):
        if field.init and not _allows(field.type, value := getattr(estimator, field.name)):
            raise InputError(
                f"The {field.name!r} parameter of {type(estimator).__name__} must be "
                f"{_describe(field.type)}. Got {value!r} instead."
            )


def _allows(hint: Any, value: Any) -> bool:
    origin, parts = get_origin(hint) or hint, get_args(hint)
    if origin in (Union, UnionType):
        return any(_allows(part, value) for part in parts)
    if origin is Annotated:
        return _allows(parts[0], value) and value in parts[1]
    if origin is Literal:
        return isinstance(value, str | Integral) and value in parts
    if origin is Collection and isinstance(value, str):
        return False
    return origin is Any or isinstance(value, NUMBERS.get(origin, origin))


def _describe(hint: Any) -> str:
    origin, parts = get_origin(hint) or hint, get_args(hint)
    if origin in (Union, UnionType, Literal):
        return " or ".join(map(repr if origin is Literal else _describe, parts))
    if origin is Annotated:
        return f"{_describe(parts[0])} in {parts[1]}"
    return {NoneType: "None", int: "an int", Collection: "a list"}.get(
        origin, f"a {origin.__name__}"
    )
