"""The cache of embeddings, when it is full, damaged or shared."""

import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from sortal.exceptions import CacheWarning
from sortal.preprocessing.encoders import cache

WORDS = [str(number).encode() for number in range(200)]


def made_by(namespace, contents):
    """The contents that the cache lacked."""
    made = []

    def make(rows):
        made.extend(contents[row] for row in rows)
        yield {row: contents[row] * 2 for row in rows}

    assert cache.cached(namespace, contents, make) == [content * 2 for content in contents]
    return made


def test_the_cache_forgets_its_oldest(monkeypatch):
    monkeypatch.setattr(cache, "MAX_ENTRIES", 2)
    assert made_by("double", [b"a", b"b", b"a", b"c"]) == [b"a", b"b", b"c"]
    assert made_by("double", [b"a", b"b", b"c"]) == [b"a"]
    assert made_by("twice", [b"a"]) == [b"a"]


def segments():
    return sorted(Path("cache/segments").iterdir())


def test_work_goes_on_without_a_cache(monkeypatch):
    Path("cache").write_text("not a folder")
    with pytest.warns(CacheWarning, match="cannot be used"):
        assert made_by("double", [b"a"]) == [b"a"]
    monkeypatch.setenv("SORTAL_CACHE", "off")
    assert made_by("double", [b"a"]) == made_by("double", [b"a"]) == [b"a"]
    assert not Path("off").exists()


def test_damage_anywhere_gives_a_miss_and_is_mended():
    made_by("double", WORDS[:3])
    (file,) = segments()
    whole = file.read_bytes()
    for place in range(len(whole)):
        for damaged in (
            whole[:place],
            whole[:place] + bytes([~whole[place] & 255]) + whole[place + 1 :],
        ):
            file.write_bytes(damaged)
            assert made_by("double", WORDS[:3])
            assert not made_by("double", WORDS[:3])
            segments()[-1].unlink()


def test_small_segments_are_merged_and_other_files_are_left(monkeypatch):
    monkeypatch.setattr(cache, "MAX_SMALL", 4)
    made_by("twice", WORDS)
    Path("cache/segments/notes.txt").touch()
    for word in WORDS[:20]:
        made_by("double", [word])
    assert len(segments()) <= 4 + 2
    assert made_by("double", WORDS[:21]) == [WORDS[20]]
    assert not made_by("twice", WORDS)
    assert Path("cache/segments/notes.txt").exists()


def test_results_are_saved_during_a_run(monkeypatch):
    def make(rows):
        yield {0: b"aa"}
        assert made_by("double", [b"a"]) == []
        yield {1: b"bb"}

    monkeypatch.setattr(cache, "SAVE_EVERY", -1)
    assert cache.cached("double", [b"a", b"b"], make) == [b"aa", b"bb"]


def test_threads_that_write_merge_and_delete_at_once_get_right_results(monkeypatch):
    monkeypatch.setattr(cache, "MAX_SMALL", 20)
    monkeypatch.setattr(cache, "MAX_ENTRIES", 30)
    with ThreadPoolExecutor(8) as pool:
        made = list(pool.map(lambda n: made_by("double", WORDS[n : n + 5]), range(46)))
    assert {word for some in made for word in some} == set(WORDS[:50])


@pytest.mark.skipif(os.name == "nt", reason="Windows has no such permissions")
def test_only_its_owner_can_read_the_cache():
    made_by("double", WORDS)
    assert not any(file.stat().st_mode & 0o077 for file in [Path("cache/segments"), *segments()])
