"""Writing files so that a failure leaves the earlier ones whole."""

import os
import uuid
from collections.abc import Mapping
from pathlib import Path

DRAFT = ".{}.partial"


def replace_files(contents: Mapping[Path, bytes]) -> None:
    """Write drafts of all the files, and only when all are on disk put them in their places."""
    drafts = {path: path.with_name(DRAFT.format(uuid.uuid4().hex)) for path in contents}
    try:
        for path, draft in drafts.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            with draft.open("wb") as file:
                file.write(contents[path])
                file.flush()
                os.fsync(file.fileno())
        _swap(drafts)
    finally:
        for draft in drafts.values():
            draft.unlink(missing_ok=True)


def _swap(drafts: Mapping[Path, Path]) -> None:
    """Rename all drafts or none. One may fail, as when a spreadsheet on Windows holds its file."""
    *firsts, last = drafts
    olds = {path: drafts[path].with_suffix(".old") for path in firsts if path.is_file()}
    try:
        for path in firsts:
            if path in olds:
                path.replace(olds[path])
            drafts[path].replace(path)
        drafts[last].replace(last)
    finally:
        if drafts[last].exists():
            for path in firsts:
                if path in olds and olds[path].exists():
                    olds[path].replace(path)
                elif path not in olds and not drafts[path].exists():
                    path.unlink()
        for old in olds.values():
            old.unlink(missing_ok=True)
