"""Stable type tags. A saved file names these, so that classes can be renamed and moved."""

from collections.abc import Callable
from typing import TypeVar

Class = TypeVar("Class", bound=type)

CLASSES: dict[str, type] = {}
TAGS: dict[type, str] = {}


def stored(tag: str) -> Callable[[Class], Class]:
    """Let files hold a dataclass, or a network with a `settings` dict, under this tag.

    Once released, a tag and its fields change only with a new format and a migration.
    """

    def register(cls: Class) -> Class:
        CLASSES[tag], TAGS[cls] = cls, tag
        return cls

    return register
