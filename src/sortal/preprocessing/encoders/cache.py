"""Slow results, such as embeddings, kept on disk under a hash of what they were made from."""

import hashlib
import os
import sqlite3
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from pathlib import Path

from platformdirs import user_cache_path

from sortal._utils.messages import warn

MAX_ENTRIES = 2_000_000  # about 2 GB; the oldest go first

#: Rows that the cache lacks → their results, a batch at a time. It may leave rows out.
Maker = Callable[[list[int]], Iterable[dict[int, bytes]]]


def cached(recipe: str, contents: Sequence[bytes], make: Maker) -> list[bytes | None]:
    """Return a result for each of `contents`, working only on those that `recipe` has not met.

    Each batch is stored as it comes, so an interrupted run resumes where it stopped.
    """
    prefix = hashlib.sha256(recipe.encode()).digest()
    keys = [hashlib.sha256(prefix + content).digest()[:16] for content in contents]
    rows = {key: row for row, key in enumerate(keys)}
    with closing(_Store()) as store:
        results = store.get(list(rows))
        if missing := [row for key, row in rows.items() if key not in results]:
            for batch in make(missing):
                fresh = {keys[row]: result for row, result in batch.items()}
                store.put(fresh)
                results |= fresh
    return [results.get(key) for key in keys]


class _Store:
    """One SQLite table. If it cannot be used, the work goes on without it."""

    def __init__(self) -> None:
        self.database: sqlite3.Connection | None = None
        setting = os.environ.get("SORTAL_CACHE")
        if setting == "off":
            return
        self.path = Path(setting or user_cache_path("sortal")) / "cache.sqlite"
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            os.close(os.open(self.path, os.O_CREAT | os.O_RDWR, 0o600))
            self.database = sqlite3.connect(self.path, timeout=30)
            self.database.executescript(
                "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
                "CREATE TABLE IF NOT EXISTS results (key BLOB UNIQUE, value BLOB)"
            )
        except (OSError, sqlite3.Error) as error:
            self._give_up(error)

    def get(self, keys: list[bytes]) -> dict[bytes, bytes]:
        found: dict[bytes, bytes] = {}
        try:
            while self.database and keys:
                batch = [keys.pop() for _ in range(min(500, len(keys)))]
                query = f"SELECT * FROM results WHERE key IN ({', '.join('?' * len(batch))})"
                found.update(self.database.execute(query, batch))
        except sqlite3.Error as error:
            self._give_up(error)
        return found

    def put(self, results: dict[bytes, bytes]) -> None:
        if self.database is None:
            return
        try:
            with self.database as change:
                change.executemany("INSERT OR IGNORE INTO results VALUES (?, ?)", results.items())
                oldest = "(SELECT max(rowid) FROM results) - ?"
                change.execute(f"DELETE FROM results WHERE rowid <= {oldest}", [MAX_ENTRIES])
        except sqlite3.Error as error:
            self._give_up(error)

    def close(self) -> None:
        if self.database:
            self.database.close()
        self.database = None

    def _give_up(self, error: Exception) -> None:
        self.close()
        warn(
            f"The cache {self.path} cannot be used ({error}). Delete it, or set SORTAL_CACHE to "
            "another folder or to off."
        )
