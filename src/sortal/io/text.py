"""Bytes → text, and the limit on what is read into memory."""

from charset_normalizer import from_bytes

from sortal._utils.messages import warn
from sortal._utils.types import File
from sortal.exceptions import InputError

MAX_BYTES = 2 * 2**30
# Among all encodings, a file with few accents is too often taken for the wrong one.
ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "cp1252", "cp932"]


def check_size(name: object, n_bytes: int) -> None:
    """Refuse content past the limit, before any of it is read."""
    if n_bytes > MAX_BYTES:
        raise InputError(
            f"{name} holds {n_bytes / 2**30:.1f} GB, and sortal reads up to {MAX_BYTES // 2**30} "
            "GB at once. Split it: fit on one part, and predict the others."
        )


def read_text(file: File, encoding: str | None = None) -> str:
    """Return a file's text, without a byte-order mark."""
    content = file.read_bytes()
    if encoding:
        try:
            return content.decode(encoding).removeprefix("\ufeff")
        except (LookupError, UnicodeError) as error:
            raise InputError(f"{file} cannot be read as {encoding}: {error}.") from error
    matches = from_bytes(content, threshold=1, cp_isolation=ENCODINGS, preemptive_behaviour=False)
    # A few accents in UTF-8 can score better as Shift-JIS, but no other text is UTF-8 by chance.
    valid = (one for one in matches if one.encoding == "utf_8" and b"\0" not in content)
    match = next(valid, matches.best())
    if match is None or "\0\0" in str(match):
        raise InputError(
            f"{file} is not text in UTF-8, UTF-16, cp1252 or Shift-JIS. If it is text, save it as "
            "UTF-8, or name an input's encoding with --encoding."
        )
    if not match.encoding.startswith("utf"):
        warn(
            f"Read text as {match.encoding}. If letters look wrong, save it as UTF-8, or give "
            "--encoding for an input."
        )
    return str(match).removeprefix("\ufeff")
