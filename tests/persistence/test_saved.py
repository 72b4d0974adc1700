"""Files from earlier versions open with the same answers, and damaged ones fail clearly."""

import json
import re
import zipfile
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors import safe_open
from safetensors.numpy import save_file

import sortal
from sortal.exceptions import ModelFileError
from sortal.persistence.migration import RULES
from tests.saved.make import CASES, ask

ARCHIVES = sorted((Path(__file__).parents[1] / "saved").glob("*.zip"))
SAVED = [
    pytest.param(archive, name[:-4], id=f"{archive.stem}: {name[:-4]}")
    for archive in ARCHIVES
    for name in zipfile.Path(archive).root.namelist()
    if name.endswith(".npz")
]
ARCHIVE_OF = {case: archive for archive, case in (one.values for one in SAVED)}
ODD_VALUES = [None, -1, 0, 10**9, 10**30, 0.5, "text", [], [10**5] * 3, [1] * 3000, {}, True]


def unpack(archive, case):
    with zipfile.ZipFile(archive) as saved:
        saved.extractall(
            members=[n for n in saved.namelist() if re.match(rf"{case}(\W.*l|.npz)?$", n)]
        )
    return Path(case)


def files_of(path):
    return sorted(path.glob("*.sortal")) if path.is_dir() else [path]


@pytest.mark.parametrize(("archive", "case"), SAVED)
def test_a_saved_model_gives_the_answers_that_it_gave(archive, case):
    model = sortal.load(unpack(archive, case))
    model.save("again")
    with np.load(f"{case}.npz") as expected:
        for answers in (ask(case, model), ask(case, sortal.load("again"))):
            assert answers.keys() == expected.keys()
            for name, answer in answers.items():
                if answer.dtype.kind == "f":
                    np.testing.assert_allclose(answer, expected[name], rtol=1e-3, atol=1e-3)
                else:
                    np.testing.assert_array_equal(answer, expected[name])


def test_every_class_that_format_1_may_name_is_in_some_archive():
    named = set()
    for archive in ARCHIVES:
        with zipfile.ZipFile(archive) as saved:
            for content in map(saved.read, saved.namelist()):
                named.update(re.findall(rb'(?:\$class|estimator)\\": \\"(\w+)', content))
    assert not set(RULES) - {name.decode() for name in named}


@pytest.mark.parametrize("case", CASES)
def test_any_damage_to_the_bytes_is_refused_or_harmless(case):
    sortal.load(unpack(ARCHIVE_OF[case], case)).save(path := Path("new"))
    rng, before = np.random.default_rng(0), ask(case, sortal.load(path))
    for _ in range(40):
        file = rng.choice(files_of(path))
        whole = file.read_bytes()
        content, header = bytearray(whole), 8 + int.from_bytes(whole[:8], "little")
        at, size = rng.integers(rng.choice([8, header, len(whole)])), rng.choice([1, 1, 4, 512])
        content[at : at + size] = [rng.bytes(size), bytes(size), b"9" * size, b""][rng.integers(4)]
        file.unlink()  # an open index maps its files
        file.write_bytes(content[: rng.choice([at, 2**30], p=[0.1, 0.9])])
        if not isinstance(model := load_or_refusal(path), ModelFileError):
            np.testing.assert_equal(ask(case, model), before)
        file.unlink()
        file.write_bytes(whole)


def load_or_refusal(path):
    try:
        return sortal.load(path)
    except ModelFileError as error:
        refusal = error
    assert path.name in str(refusal)
    return refusal


def places(node):
    """Yield each dict or list in a JSON value, with each of its first keys."""
    for key in node if isinstance(node, dict) else range(min(3, len(node))):
        yield node, key
        if isinstance(node[key], dict | list) and key != "weights":
            yield from places(node[key])


@pytest.mark.parametrize("case", CASES)
def test_an_edited_file_without_checksums_cannot_take_more_memory_than_it_holds(case, monkeypatch):
    path, rng, sizes = unpack(ARCHIVE_OF[case], case), np.random.default_rng(0), [0]
    empty = torch.empty

    def counted(*shape, **options):
        tensor = empty(*shape, **options)
        sizes.append(0 if tensor.is_meta else tensor.numel())
        return tensor

    monkeypatch.setattr(torch, "empty", counted)
    with safe_open(file := files_of(path)[0], "numpy") as opened:
        tensors, metadata = (
            {n: opened.get_tensor(n) for n in opened.offset_keys()},
            opened.metadata(),
        )
    sortal.load(path)
    for _ in range(15):
        spots = list(places(state := json.loads(metadata["state"])))
        node, key = spots[rng.integers(len(spots))]
        node[key] = ODD_VALUES[rng.integers(len(ODD_VALUES))]
        save_file(tensors, file, metadata | {"state": json.dumps(state)})
        load_or_refusal(path)
    assert max(sizes) < 10**7


def test_a_tree_with_a_loop_and_a_missing_segment_are_refused():
    model = sortal.load(unpack(ARCHIVE_OF["clusterer"], "clusterer"))
    model.tree_.merges[-1] = 2 * len(model.tree_.merges)
    model.save("looped")
    with pytest.raises(ModelFileError, match="damaged"):
        sortal.load("looped")
    files_of(folder := unpack(ARCHIVES[-1], "index"))[-1].unlink()
    with pytest.raises(ModelFileError, match="lacks"):
        sortal.load(folder)
