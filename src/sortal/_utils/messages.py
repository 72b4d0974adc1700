"""Pieces of the sentences that users read."""

import inspect
import os
import warnings
from collections.abc import Iterable
from contextvars import ContextVar

from sortal.exceptions import DataWarning

#: The command sets this, so that advice names its options in place of Python's arguments.
is_command: ContextVar[bool] = ContextVar("is_command", default=False)


def option(name: str, flag: str | None = None) -> str:
    """Name an argument as the caller knows it: `--sheet` in the command, and `sheet=` in Python.

    >>> option("id_column", "--id")
    'id_column='
    """
    return flag or f"--{name.replace('_', '-')}" if is_command.get() else f"{name}="


def in_command(text: str, otherwise: str = "") -> str:
    """Choose between advice for a user of the command and for a user of Python."""
    return text if is_command.get() else otherwise


def warn(message: str, category: type[Warning] = DataWarning) -> None:
    """Give a warning that points at the caller's own line."""
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").startswith("sortal."):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, level)


def listing(values: Iterable[object], limit: int = 5) -> str:
    """Join values for a message, cutting a long list short.

    >>> listing(range(8))
    '0, 1, 2, 3, 4 and 3 more'
    """
    texts = [str(value) for value in values]
    rest = f" and {len(texts) - limit} more" if len(texts) > limit else ""
    return ", ".join(texts[:limit]) + rest


def printable(text: object, limit: int = 60) -> str:
    r"""Put a user's text on one line, with no control character left for a terminal to obey.

    >>> print(printable("two\nlines of text", 9))
    two\nlines…
    """
    whole = str(text)
    shown = "".join(one if one.isprintable() else repr(one)[1:-1] for one in whole[:limit])
    return shown + "…" * (len(whole) > limit)


def drawable(text: object, limit: int = 40) -> str:
    """Shorten a user's text for a figure, and keep matplotlib from reading $…$ as a formula."""
    return printable(text, limit).replace("$", r"\$")


def readable(file_name: str) -> str:
    """Spell out the bytes of a file's name that are not UTF-8, so that it can be written."""
    return os.fsencode(file_name).decode(errors="backslashreplace")


def quoted(text: object) -> str:
    """Put a user's text in quotes, for a message."""
    return f"'{printable(text)}'"


def count(number: int, noun: str) -> str:
    """Put a number before a noun.

    >>> count(1, "item"), count(2000, "item")
    ('1 item', '2,000 items')
    """
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def first_line(error: BaseException) -> str:
    """What a library says went wrong, without its advice to programmers."""
    return next(iter(str(error).strip().splitlines()), type(error).__name__)[:200].rstrip(".")
