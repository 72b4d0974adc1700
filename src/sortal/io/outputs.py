"""Writing results, so that no file of the user's is ever lost."""

import errno
import hashlib
import io
import json
import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import chain, count
from os.path import lexists
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import polars as pl
from numpy.typing import NDArray
from polars.io.plugins import register_io_source

from sortal._utils.messages import first_line, option, warn
from sortal.exceptions import InputError, OutputWarning
from sortal.io.tables import to_csv
from sortal.persistence.atomic import Content, replace_files, swap_in, write_drafts

MANIFEST, UNFINISHED = ".sortal-outputs.json", ".unfinished"


@dataclass(frozen=True)
class OutputFolder:
    """A folder in which one command may replace only its own earlier, untouched outputs.

    A hidden manifest holds each output's signature: its command and the hash of its content. It is
    replaced before the outputs, and lists both their old and their new signatures, so it is right
    wherever a run stops. If it is lost or damaged, all files count as the user's.
    """

    path: Path
    command: str
    writes: bool = True  # of the workers that share a fit, only the first does

    def write(
        self,
        files: Mapping[str, Content],
        pictures: Mapping[str, Callable[[], bytes]] | None = None,
        stale: Iterable[str] = (),
    ) -> list[Path]:
        """Write all the files or none, with those pictures and pages that can be made.

        Earlier files that match the `stale` patterns or a missing picture's name are cleared away.
        """
        if not self.writes:
            return []
        files, stale = dict(files), [*stale, *(pictures or ())]
        for name, draw in (pictures or {}).items():
            with optional(self.path / name):
                files[name] = draw()
        contents = {self.path / name: content for name, content in files.items()}
        subfolders = {path.parent for path in contents} - {self.path}
        with _moved_aside(one for one in subfolders if not one.is_dir()):
            pass
        with write_drafts(contents) as drafts:
            manifest, paths = self._manifest(), list(dict.fromkeys([*drafts, *self._find(stale)]))
            own = self._own(paths, manifest)
            for path, draft in drafts.items():
                manifest[self._name(path)] = [self._signature(draft), *own.get(path, [])]
            listed = {self.path / MANIFEST: json.dumps(manifest).encode()} if drafts else {}
            others = (path for path in paths if path not in own)
            with write_drafts(listed) as first, _moved_aside(others):
                if drafts:
                    swap_in(first | drafts)
                for path in own.keys() - drafts.keys():
                    path.unlink()
        return list(contents)

    def has_written(self, name: str) -> bool:
        """Whether this file is an untouched output of the command."""
        return bool(self._own([self.path / name], self._manifest()))

    @contextmanager
    def reserve(self, pattern: str) -> Iterator[None]:
        """Let a fit write and delete the files that match, and then record them as outputs."""
        if not self.writes:
            yield
            return
        found, subfolder = self._find([pattern]), (self.path / pattern).parent
        others = set(found) - self._own(found, self._manifest()).keys()
        with _moved_aside(sorted(others) if subfolder.is_dir() else [subfolder]):
            pass
        try:
            yield
        finally:
            with suppress(OSError):  # unrecorded files count as the user's, which loses nothing
                made = {self._name(path): [self._signature(path)] for path in self._find([pattern])}
                replace_files({self.path / MANIFEST: json.dumps(self._manifest() | made).encode()})

    @contextmanager
    def unfinished(self) -> Iterator[Path]:
        """Make a hidden folder for checkpoints, which is deleted once the results are written."""
        (folder := self.path / UNFINISHED / self.command).mkdir(parents=True, exist_ok=True)
        try:
            yield folder
            if self.writes:
                shutil.rmtree(folder)
        finally:
            for one in (folder, folder.parent) if self.writes else ():
                with suppress(OSError):  # unless it is empty
                    one.rmdir()

    def _manifest(self) -> dict[str, list[str]]:
        with suppress(OSError, ValueError, TypeError, AttributeError):
            entries = json.loads((self.path / MANIFEST).read_bytes()).items()
            return {name: list(known) for name, known in entries if lexists(self.path / name)}
        return {}

    def _own(self, paths: list[Path], manifest: dict[str, list[str]]) -> dict[Path, list[str]]:
        """Return the untouched outputs among these files, with their signatures. No link is one."""
        own = {}
        for path in paths:
            if (known := manifest.get(self._name(path))) and not path.is_symlink():
                with suppress(OSError):
                    if path.is_file() and (signature := self._signature(path)) in known:
                        own[path] = [signature]
        return own

    def _signature(self, path: Path) -> str:
        with path.open("rb") as file:
            return f"{self.command} {hashlib.file_digest(file, 'sha256').hexdigest()}"

    def _find(self, patterns: Iterable[str]) -> list[Path]:
        """`Path.glob` alone would pass over a broken link that is named in full."""
        found = (chain(self.path.glob(one), [self.path / one]) for one in patterns)
        return sorted(set(filter(lexists, chain.from_iterable(found))))

    def _name(self, path: Path) -> str:
        return path.relative_to(self.path).as_posix()


@contextmanager
def _moved_aside(paths: Iterable[Path]) -> Iterator[None]:
    """Give any such files new names, and say so. After a failure, move them back if possible."""
    backups: dict[Path, Path] = {}
    try:
        for path in filter(lexists, paths):
            names = (path.with_name(f"{path.stem}.backup-{n}{path.suffix}") for n in count(1))
            backups[path] = next(name for name in names if not lexists(name))
            path.rename(backups[path])
        yield
    except BaseException:
        for path, backup in backups.items():
            if lexists(backup) and not lexists(path):
                backup.rename(path)
        raise
    finally:
        for path, backup in backups.items():
            if lexists(backup):
                warn(f"Moved {path} to {backup}, as it was in the way.", OutputWarning)


@contextmanager
def optional(picture: object) -> Iterator[None]:
    """Turn any failure to make a picture or a page into a warning, so that it costs no result."""
    try:
        yield
    except (Exception, pl.exceptions.PanicException) as error:
        warn(f"Could not make {picture}: {first_line(error)}.", OutputWarning)


def protect(inputs: Sequence[Path], outputs: Sequence[Path]) -> None:
    """Refuse outputs that would take the place of an input, a folder or a device."""
    advice = f"Give {option('output', '-o')} another name."
    for output in filter(Path.exists, outputs):
        if not output.is_file():
            raise InputError(
                f"{output} is {'a folder' if output.is_dir() else 'no file'}. {advice}"
            )
        if any(output.samefile(path) for path in inputs):
            raise InputError(f"The result would overwrite the input {output}. {advice}")


def array_file(array: NDArray[Any]) -> bytes:
    """Return the content of a .npy file."""
    np.save(content := io.BytesIO(), array)
    return content.getvalue()


def table_file(parts: Iterable[pl.DataFrame], suffix: str, decimals: int | None = 4) -> Content:
    """Return what writes these parts of a table: as Parquet for that suffix, and else as CSV."""

    def write(file: BinaryIO) -> None:
        first = next(rest := iter(parts))
        if suffix.lower() == ".parquet":
            source = register_io_source(lambda *_: chain([first], rest), schema=first.schema)
            try:
                source.sink_parquet(file)
            except pl.exceptions.ComputeError as error:  # as it calls a full disk
                raise OSError(errno.EIO, first_line(error).rpartition("error: ")[2]) from error
        else:
            file.write(to_csv(first, decimals))
            file.writelines(to_csv(part, decimals, has_heading=False) for part in rest)

    return write
