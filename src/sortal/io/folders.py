"""A folder or a zip archive → its photos or its text files."""

import os
import re
import zipfile
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from sortal._utils.messages import readable
from sortal._utils.types import File
from sortal.exceptions import InputError
from sortal.io.parquet import parquet_files
from sortal.io.text import check_size, detect_encoding, file_size, read_text

IMAGES = {".jpg", ".jpeg", ".jfif", ".png", ".webp", ".gif", ".bmp", ".tif", ".tiff", ".avif"}
IMAGES |= {".pgm", ".ppm", ".heic"}
TEXTS = {".txt", ".md", ".rst"}
PASSWORD_FLAG, UTF8_FLAG = 0x1, 0x800  # of a member of a zip archive


def holds_table(folder: Path) -> bool:
    """Whether a folder has Parquet files, and no more images or texts than those."""
    n_parts = len(parquet_files(folder))
    suffixes = (file.suffix.lower() for _, file in _walk(folder))
    return n_parts > 0 and n_parts >= sum(suffix in IMAGES | TEXTS for suffix in suffixes)


def list_files(path: Path) -> tuple[dict[str, File], dict[str, str]]:
    """Return the files of the commoner kind by their names within `path`, and why others are not.

    Hidden folders are not entered.
    """
    files = dict(sorted(_walk(path) if path.is_dir() else _members(path), key=lambda f: f[0]))
    skipped = {name: "a hidden file" for name in files if PurePosixPath(name).name[0] == "."}
    suffixes = {name: PurePosixPath(name).suffix.lower() for name in files if name not in skipped}
    n_images, n_texts = (sum(s in kind for s in suffixes.values()) for kind in (IMAGES, TEXTS))
    if n_images == n_texts == 0:
        raise InputError(
            f"{path} holds no images, and no .txt, .md, .rst or .parquet files. For another "
            "table in it, name that file."
        )
    kind, reason = (IMAGES, "not an image") if n_images >= n_texts else (TEXTS, "not a text file")
    skipped |= {name: reason for name, suffix in suffixes.items() if suffix not in kind}
    return {name: file for name, file in files.items() if name not in skipped}, skipped


def read_texts(
    files: dict[str, File], encoding: str | None
) -> tuple[dict[str, str], dict[str, str]]:
    """Return each file's text, and why some cannot be read."""
    skipped = {name: "not a plain file" for name, file in files.items() if not file.is_file()}
    files = {name: file for name, file in files.items() if name not in skipped}
    check_size("The folder", sum(map(file_size, files.values())))
    texts = {}
    for name, file in files.items():
        try:
            texts[name] = read_text(file, encoding)
        except (OSError, ValueError) as error:
            skipped[name] = getattr(error, "strerror", None) or "not text in a known encoding"
    return texts, skipped


def _walk(root: Path) -> Iterator[tuple[str, File]]:
    def refuse(error: OSError) -> None:
        raise error

    seen = {root.resolve()}
    for parent, folders, names in os.walk(root, onerror=refuse, followlinks=True):
        places = {Path(parent, name).resolve(): name for name in folders if name[0] != "."}
        folders[:] = [name for place, name in places.items() if place not in seen]  # links may loop
        seen.update(places)
        for file in (Path(parent, name) for name in names):
            yield readable(file.relative_to(root).as_posix()), file


def _members(path: Path) -> Iterator[tuple[str, File]]:
    try:
        root = zipfile.Path(path)
    except zipfile.BadZipFile as error:
        raise InputError(f"{path} is damaged, or is not a zip archive.") from error
    for member in root.root.infolist():
        if member.flag_bits & PASSWORD_FLAG:
            raise InputError(f"{path} needs a password. Unpack it, and name the folder.")
        name = _member_name(member).replace("\\", "/")
        *folders, own = name.split("/")
        if own and not any(re.fullmatch(r"\..+|__MACOSX", folder) for folder in folders):
            yield name, zipfile.Path(root.root, member.filename)


def _member_name(member: zipfile.ZipInfo) -> str:
    """A name that is not flagged as UTF-8 is read as cp437, but macOS and others omit the flag."""
    if member.flag_bits & UTF8_FLAG or member.filename.isascii():
        return member.filename
    written = member.orig_filename.encode("cp437")
    encoding = detect_encoding(written)
    return written.decode(encoding) if encoding in ("utf_8", "cp932") else member.filename
