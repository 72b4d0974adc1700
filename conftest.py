"""Fixtures for the tests and for the examples in docstrings."""

import sys

import pytest

pytest.register_assert_rewrite("tests.helpers")


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    """Each test works in its own folder, with its own cache, and leaves no figure open."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SORTAL_CACHE", str(tmp_path / "cache"))
    yield
    if pyplot := sys.modules.get("matplotlib.pyplot"):
        pyplot.close("all")
