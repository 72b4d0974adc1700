"""Files → bytes → text, and the limit on what is read into memory."""

import lzma
import re
import zipfile
import zlib
from contextlib import suppress
from pathlib import Path

from charset_normalizer import from_bytes

from sortal._utils.messages import option, warn
from sortal._utils.types import File
from sortal.exceptions import InputError

MAX_BYTES = 2 * 2**30
# £, ° and ’s are valid Shift-JIS too. But Japanese has two full-width characters in a row, or one,
# or three of half width, that touch no Latin letter.
JAPANESE = re.compile(
    rb"([\x81-\x9f].){2}|(?<![A-Za-z])((?!\x92s)[\x81-\x9f].|[\xa6-\xdf]{3})(?![A-Za-z])"
)


def check_size(name: object, n_bytes: int) -> None:
    """Refuse content past the limit, before any of it is read."""
    if n_bytes > MAX_BYTES:
        raise InputError(
            f"{name} holds {n_bytes / 2**30:.1f} GB, and sortal reads up to {MAX_BYTES // 2**30} "
            "GB at once. Split it: fit on one part, and predict the others."
        )


def file_size(file: File) -> int:
    """Return a file's number of bytes, once it is unpacked."""
    if isinstance(file, Path):
        return file.stat().st_size
    return file.root.getinfo(file.at).file_size if file.exists() else 0


def read_bytes(file: File) -> bytes:
    """Return a file's content. However it fails in an archive, the error is an `OSError`."""
    try:
        return file.read_bytes()
    except NotImplementedError as error:
        raise OSError(0, "compressed by a method that sortal cannot unpack") from error
    except (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError) as error:
        raise OSError(0, "damaged in the archive") from error


def read_text(file: File, encoding: str | None = None) -> str:
    """Return a file's text, without a byte-order mark."""
    content = read_bytes(file)
    chosen = encoding or detect_encoding(content)
    if chosen is None:
        raise InputError(
            f"{file} is not text in UTF-8, UTF-16, cp1252 or Shift-JIS. If it is text, save it as "
            f"UTF-8, or name an input's encoding with {option('encoding')}."
        )
    if not encoding and not chosen.startswith("utf"):
        warn(
            f"Read text as {chosen}. If letters look wrong, save it as UTF-8, or give "
            f"{option('encoding')} for an input."
        )
    try:
        return content.decode(chosen).removeprefix("\ufeff")
    except (LookupError, UnicodeError) as error:
        raise InputError(f"{file} cannot be read as {chosen}: {error}.") from error


def detect_encoding(content: bytes) -> str | None:
    """Tell UTF-8, UTF-16, cp1252 and Shift-JIS apart. Return None for anything else.

    >>> detect_encoding("20°C".encode("cp1252")), detect_encoding("東京".encode("cp932"))
    ('cp1252', 'cp932')
    """
    if b"\0" not in content:
        for name in ("utf_8", "cp932"):  # no other text is UTF-8 by chance
            with suppress(UnicodeError):
                content.decode(name)
                if name == "utf_8" or JAPANESE.search(content):
                    return name
    # Among all encodings, a file with few accents is too often taken for the wrong one.
    names = ["utf_8", "utf_16", "utf_16_le", "cp1252"] if b"\0" in content else ["utf_16", "cp1252"]
    match = from_bytes(content, threshold=1, cp_isolation=names, preemptive_behaviour=False).best()
    return None if match is None or "\0\0" in str(match) else match.encoding
