"""What can be assumed about when a driver measured the figure in a report."""

import math
from collections import deque
from collections.abc import Iterable

from extender.cluster.clock import Clock
from extender.drivers.driver import Driver

# How long after a disk has changed its event may arrive: the provisioner's work, then the watch.
EVENT_DELAY = 30
# external-provisioner writes one report a second. After a longer pause it has none queued.
_PAUSE = 5
# It writes this many without waiting, so a driver with so few reports never has a queue.
_BURST = 5


class Timeline:
    """The API server's time, as the ledger uses it."""

    def __init__(self, clock: Clock, expiry: float) -> None:
        self._clock = clock
        self._last = -math.inf
        self.expiry = expiry
        # For so long, late events may still change what a report is taken to mean.
        self.open_for = max(expiry, EVENT_DELAY + 1)
        # When the watches were last known to be up. A report may have changed unseen since.
        self.current_at = self.now()
        self.cut_off_at = -math.inf  # when one was last down, and so perhaps the provisioners too
        self._before_cut_off = self.current_at

    def latest_report(self, driver: Driver) -> float:
        """How long after a volume is made its report can come."""
        return min(driver.lag, self.expiry) if driver.lag and driver.is_refreshed else self.expiry

    def reporting_until(self, lag: float) -> float:
        """No provisioner could report during an outage, so after one it gets its `lag` again."""
        return self.current_at if self.current_at - self.cut_off_at >= lag else self._before_cut_off

    def cut_off(self) -> None:
        self._before_cut_off, self.cut_off_at = self.current_at, self.now()

    def now(self) -> float:
        """Never the same twice, so that it also gives the order of events."""
        wall = self._clock.wall()
        is_set_back = wall < self._last - 1  # as when the API server's time is first learnt
        self._last = wall if is_set_back else max(wall, math.nextafter(self._last, math.inf))
        return self._last


class ReportQueue:
    """One driver's run of writes. After a burst over many nodes it takes minutes to catch up."""

    def __init__(self, written_at: Iterable[float]) -> None:
        self._run: deque[float] = deque()
        times = sorted(written_at)
        self.reports = len(times)
        for time in times:
            self.note_write(time)

    def note_write(self, at: float) -> None:
        if self._run and at - self._run[-1] > _PAUSE:
            self._run.clear()
        self._run.append(at)
        while len(self._run) > max(self.reports, 1):  # a queued report waits for each other once
            self._run.popleft()

    def drained_at(self, now: float) -> float:
        """Every report that was queued by this time has been written."""
        is_busy = self._run and now - self._run[-1] <= _PAUSE
        return min(self._run[0], now) if is_busy and self.reports > _BURST else now
