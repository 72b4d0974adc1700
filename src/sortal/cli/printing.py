"""Printing that several commands share. Users' text is printed as it is, never as markup."""

import io
import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, TextIO

from sortal._utils.messages import count, printable

SHOWN = 15  # clusters, classes or files


class SafeStream:
    """A text stream that escapes what it cannot encode, and outlives a closed pipe."""

    def __init__(self, stream: TextIO | None) -> None:
        self.stream = stream or io.StringIO()

    def __getattr__(self, name: str) -> Any:
        return getattr(self.stream, name)

    def write(self, text: str) -> int:
        encoding = self.stream.encoding or "utf-8"
        try:
            self.stream.write(text.encode(encoding, "backslashreplace").decode(encoding))
            self.stream.flush()
        except OSError:  # Python would fail again on what is buffered, as it exits
            with suppress(OSError), Path(os.devnull).open("w") as nowhere:
                os.dup2(nowhere.fileno(), self.stream.fileno())
        return len(text)

    def flush(self) -> None:
        """Each write has been flushed."""


def bar(size: float, largest: float) -> str:
    return "#" * max(1, round(12 * size / largest))


def rest(n_rows: int, word: str = "more") -> None:
    """Say how many rows of a table were not shown."""
    if n_rows > SHOWN:
        print(f"and {n_rows - SHOWN:,} {word}")


def skipped(reasons: Mapping[str, str]) -> None:
    """List the files that are not among the results."""
    if reasons:
        print(f"Skipped {count(len(reasons), 'file')}")
        for name in list(reasons)[:SHOWN]:
            print(f"  {printable(name, 100)}: {reasons[name]}")
        rest(len(reasons))
        print()


def written(files: Sequence[Path], folder: Path, purpose: str = "look around") -> None:
    """Name the files of a result, with a subfolder's once, and any page to open."""
    names = (f"{file.parent.name}/" if file.parent != folder else file.name for file in files)
    page = "".join(f" Open {file} to {purpose}." for file in files if file.suffix == ".html")
    print(f"\nWrote {', '.join(dict.fromkeys(names))} to {folder}.{page}")
