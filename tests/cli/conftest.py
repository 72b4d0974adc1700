import pytest


@pytest.fixture(autouse=True)
def brief_fits(monkeypatch):
    """These tests are about files and options, so fits are short and the map is rough."""
    monkeypatch.setattr("sortal.cluster.head.MIN_STEPS", 100)
    monkeypatch.setattr("sortal.viz.layout.STEPS", 2)
