import pytest


@pytest.fixture(autouse=True)
def brief_fits(monkeypatch):
    """These tests are about files and options, so fits are short and the map is rough."""
    monkeypatch.setattr("sortal.cluster.head.MIN_STEPS", 100)
    monkeypatch.setattr("sortal.semi_supervised.distillation.POINT_STEPS", (100, 100))
    monkeypatch.setattr("sortal.semi_supervised.distillation.IMAGE_STEPS", (60, 60))
    monkeypatch.setattr("sortal.generate.base.N_PICTURES", 1)
    monkeypatch.setattr("sortal.viz.layout.STEPS", 2)


@pytest.fixture
def no_pictures(monkeypatch):
    """Leave the slow charts of results empty."""
    monkeypatch.setattr("sortal.workflows.generate._draw_samples", lambda *_: b"")
    monkeypatch.setattr("sortal.workflows.sequences._picture", lambda *_: b"")
