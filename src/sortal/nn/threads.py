"""Keeping torch's idle threads from spinning while another program needs the cores.

Between two parallel operations, the threads of GNU OpenMP spin for milliseconds. That makes a lone
fit up to twice as fast as sleeping would, and two fits at once over ten times slower. The wait
policy cannot be changed once the library has loaded, but it spins only briefly whenever it manages
more threads than there are cores ("GOMP_SPINCOUNT" in its manual). So a monitor parks some spare
thread teams while the fit has to queue for a core. The number of working threads never changes,
and so neither do the results.
"""

import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import torch

INTERVAL = 0.1  # seconds between two looks at the scheduler's statistics
CROWDED, CALM = 0.25, 0.08  # shares of its time that a thread queues for a core
IDLE_LOOKS = 10  # after which the monitor ends

_monitored: set[tuple[int, int]] = set()  # process and thread


def yield_cores_when_crowded() -> None:
    """Monitor the calling thread until it falls idle. Only Linux has the statistics."""
    key = os.getpid(), threading.get_native_id()
    statistics = Path("/proc/{}/task/{}/schedstat".format(*key))
    if key in _monitored or torch.get_num_threads() == 1 or not statistics.exists():
        return

    def monitor() -> None:
        with suppress(OSError):  # the thread has ended
            _follow(_queueing_shares(statistics))
        _monitored.discard(key)

    _monitored.add(key)
    threading.Thread(target=monitor, name="sortal-monitor", daemon=True).start()


def _follow(shares: Iterator[float]) -> None:
    for share in shares:
        if share > CROWDED:
            with _spare_teams():
                next((later for later in shares if later < CALM), None)


def _queueing_shares(statistics: Path) -> Iterator[float]:
    """Yield, for each interval, the share of a thread's runnable time that it spent queueing."""

    def read() -> list[int]:
        return [int(nanoseconds) for nanoseconds in statistics.read_text().split()[:2]]

    before, n_idle = read(), 0
    while n_idle < IDLE_LOOKS:
        time.sleep(INTERVAL)
        now = read()
        running, queueing = now[0] - before[0], now[1] - before[1]
        before, n_idle = now, 0 if running else n_idle + 1
        yield queueing / max(1, running + queueing)


@contextmanager
def _spare_teams() -> Iterator[None]:
    """Hold enough sleeping teams for OpenMP's threads to outnumber the cores."""
    released = threading.Event()

    def park() -> None:
        torch.zeros(2**16)  # large enough to start a team, which lasts as long as this thread
        released.wait()

    n_cores, team_size = len(os.sched_getaffinity(0)), torch.get_num_threads()
    for _ in range(max(1, n_cores // max(1, team_size - 1) - 1)):
        threading.Thread(target=park, name="sortal-spare", daemon=True).start()
    try:
        yield
    finally:
        released.set()
