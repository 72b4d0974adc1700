"""Slow results, such as embeddings, kept on disk under a hash of what they were made from.

The cache is a folder of segments: files that are written once, under a new name, and never changed.
So no lock is needed, even on a network drive. A segment starts with an index of its records. Each
record has a checksum of its key and its value, so one that is damaged or half written is a miss.
"""

import hashlib
import os
import re
import tempfile
import time
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
from platformdirs import user_cache_path

from sortal._utils.chunks import slices
from sortal._utils.messages import warn
from sortal._utils.types import Ints
from sortal.exceptions import CacheWarning

MAX_ENTRIES = 2_000_000  # about 2 GB; the oldest go first
SAVE_EVERY = 2  # seconds
SMALL, MAX_SMALL = 2048, 32  # records, and the segments with fewer that one namespace may have
INDEX = np.dtype([("key", "<u8"), ("size", "<u4")])
SEGMENT = re.compile(r"\d+-(?P<length>\d+)-\w+\.(?P<namespace>\w+)")  # it starts with the time

#: Rows that the cache lacks → their results, a batch at a time. It may leave rows out.
Maker = Callable[[list[int]], Iterable[dict[int, bytes]]]


def cached(namespace: str, contents: Sequence[bytes], make: Maker) -> list[bytes | None]:
    """Return a result for each of `contents`, working only on those that `namespace` has not met.

    Results are stored as they come, so an interrupted run resumes where it stopped.
    """
    prefix = hashlib.sha256(namespace.encode()).digest()
    hashes = [hashlib.sha256(prefix + content).digest() for content in contents]
    keys = {digest: int.from_bytes(digest[:8]) for digest in hashes}
    store, results = _Store(prefix.hex()[:16]), {}
    records = store.get(list(keys.values()))
    for digest, key in keys.items():
        if (record := records.pop(key, None)) and record[:4] == _checksum(digest, record[4:]):
            results[digest] = record[4:]
    missing = {digest: row for row, digest in enumerate(hashes) if digest not in results}
    saved = time.monotonic()
    try:
        for batch in make(list(missing.values())) if missing else []:
            for row, result in batch.items():
                results[digest := hashes[row]] = result
                records[keys[digest]] = _checksum(digest, result) + result
            if time.monotonic() > saved + SAVE_EVERY:
                store.put(records)
                records, saved = {}, time.monotonic()
    finally:
        if records:
            store.put(records)
    return [results.get(digest) for digest in hashes]


def _checksum(digest: bytes, value: bytes) -> bytes:
    return zlib.crc32(value, zlib.crc32(digest)).to_bytes(4)


class _Store:
    """The segments of one namespace. If they cannot be used, the work goes on without them."""

    def __init__(self, namespace: str) -> None:
        setting = os.environ.get("SORTAL_CACHE")
        self.folder = Path(setting or user_cache_path("sortal")) / "segments"
        self.namespace, self.is_off = namespace, setting == "off"

    def get(self, keys: list[int]) -> dict[int, bytes]:
        """Return the newest record of each key that has one."""
        records: dict[int, bytes] = {}
        wanted = np.sort(np.array(keys, np.uint64))
        if keys and not self.is_off:
            with self._guarded():
                for name, length in self._segments(self.namespace).items():
                    records.update(self._read(name, length, wanted))
        return records

    def put(self, records: dict[int, bytes]) -> None:
        """Add records, merge small segments if there are many, and delete the oldest."""
        if self.is_off:
            return
        with self._guarded():
            small = {name: n for name, n in self._segments(self.namespace).items() if n < SMALL}
            merged = small if len(small) >= MAX_SMALL else {}
            old = dict(pair for name, n in merged.items() for pair in self._read(name, n))
            pairs = list((old | records).items())
            for span in slices(len(pairs), 1 + MAX_ENTRIES // 100):
                self._write(dict(pairs[span]))
            n_kept = 0
            for name, length in reversed(self._segments().items()):
                if name in merged or (n_kept := n_kept + length) > MAX_ENTRIES:
                    with suppress(OSError):  # another process has deleted it, or has it open
                        (self.folder / name).unlink()

    def _segments(self, namespace: str | None = None) -> dict[str, int]:
        """Return the name and the number of records of each, oldest first."""
        self.folder.mkdir(0o700, parents=True, exist_ok=True)
        names = filter(None, (SEGMENT.fullmatch(file.name) for file in self.folder.iterdir()))
        return dict(
            sorted((n[0], int(n["length"])) for n in names if namespace in (None, n["namespace"]))
        )

    def _read(
        self, name: str, length: int, wanted: Ints | None = None
    ) -> Iterator[tuple[int, bytes]]:
        """Yield a segment's keys and records: all, or those among the sorted `wanted`."""
        with suppress(OSError, ValueError), (self.folder / name).open("rb") as file:
            index = np.frombuffer(file.read(length * INDEX.itemsize), INDEX, length)
            keys, sizes = index["key"], index["size"].astype(np.int64)
            starts = index.nbytes + sizes.cumsum() - sizes
            chosen = starts + sizes <= os.fstat(file.fileno()).st_size
            if wanted is not None:
                chosen &= wanted.take(wanted.searchsorted(keys), mode="clip") == keys
            for key, start, size in zip(
                *(a[chosen].tolist() for a in (keys, starts, sizes)), strict=True
            ):
                file.seek(start)
                yield key, file.read(size)

    def _write(self, records: dict[int, bytes]) -> None:
        index = np.array([(key, len(record)) for key, record in records.items()], INDEX)
        prefix = f"{time.time_ns()}-{len(index)}-"
        handle, _ = tempfile.mkstemp(f".{self.namespace}", prefix, self.folder)  # for its owner
        with os.fdopen(handle, "wb") as file:
            file.write(b"".join([index.tobytes(), *records.values()]))

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            self.is_off = True
            warn(
                f"The cache {self.folder} cannot be used ({error}). Delete it, or set SORTAL_CACHE "
                "to another folder or to off.",
                CacheWarning,
            )
