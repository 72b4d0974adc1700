import threading
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

from sortal.nn import threads

pytestmark = pytest.mark.skipif(not Path("/proc/self/task").exists(), reason="needs Linux")


def test_spare_teams_are_held_from_a_crowded_interval_to_a_calm_one(monkeypatch):
    events = []

    @contextmanager
    def teams():
        events.append("held")
        yield
        events.append("released")

    def shares():
        for share in [0.0, 0.2, 0.5, 0.2, 0.01, 0.6]:
            events.append(share)
            yield share

    monkeypatch.setattr(threads, "_spare_teams", teams)
    threads._follow(shares())
    assert events == [0.0, 0.2, 0.5, "held", 0.2, 0.01, "released", 0.6, "held", "released"]


def test_shares_come_from_the_scheduler_and_end_when_the_thread_is_idle(monkeypatch):
    statistics, readings = Path("schedstat"), iter(["130 20 2", "140 50 3"])
    statistics.write_text("100 10 1")
    monkeypatch.setattr(time, "sleep", lambda _: statistics.write_text(next(readings, "140 50 3")))
    assert list(threads._queueing_shares(statistics)) == [0.25, 0.75, *[0] * threads.IDLE_LOOKS]


def test_spare_teams_end_when_released():
    with threads._spare_teams():
        spares = [one for one in threading.enumerate() if one.name == "sortal-spare"]
    assert spares
    for spare in spares:
        spare.join()
