"""A pool's size, which no report states, learnt from the free space that reports do state.

    size = reported free space + the volumes that the driver had made when it measured

A report does not say when the driver measured, so it gives two bounds. Take a pool with 30Gi of
old volumes, on which a 10Gi volume has just been made, and whose report says 60Gi:

    If the driver measured before it made the volume, the size is 60 + 30      =  90Gi.
    If it measured afterwards, the size is                        60 + 30 + 10 = 100Gi.

The estimate starts at the lower bound, 90Gi, and moves only when it is outside the bounds. Once the
volume is older than any report can be, both bounds are 100Gi and the size is certain. It stays so:
when the next 10Gi volume is made, 50Gi are known to be free before any report says so.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from extender.cluster.capacity.usage import Charge, totals_between

_MAX_OPEN_READINGS = 8


class Estimate(NamedTuple):
    size: int
    uncertain_since: float | None  # None once the bounds have met

    def within(self, low: int, high: float, at: float) -> "Estimate":
        if low == high:
            return Estimate(low, None)
        if low <= self.size <= high:
            return self
        since = at if self.uncertain_since is None else self.uncertain_since
        return Estimate(low if self.size < low else int(high), since)


_NONE_YET = Estimate(0, None)


@dataclass(eq=False, slots=True)
class Reading:
    """The pool had `free` bytes at some time from `start` to `end`.

    `free` is None for a reading without a report. The volumes that exist still prove the pool to
    be as large as they are.
    """

    free: int | None
    start: float
    end: float
    # As of the last `PoolSize.update`:
    high: float = math.inf
    result: Estimate = _NONE_YET


class PoolSize:
    """Watches are not in step: a report can show a deletion before the volume's own event does.

    So a reading stays open for a while, and is worked out again as more becomes known.
    """

    __slots__ = ("_closed", "_open", "_reported_at", "estimate", "latest")

    def __init__(self, estimate: Estimate) -> None:
        self.estimate = self._closed = estimate
        self._open: list[Reading] = []
        self._reported_at: dict[Charge, float] = {}  # from when on reports are known to count it
        self.latest: Reading | None = None  # the report as it was written, while that is open

    def add_report(self, reading: Reading) -> None:
        self._open.append(reading)
        self.latest = reading

    def shift(self, by: int) -> None:
        """For a volume that starts or stops being counted, while the disk stays as it is."""

        def shifted(estimate: Estimate) -> Estimate:
            return Estimate(estimate.size + by, estimate.uncertain_since)

        self.estimate, self._closed = shifted(self.estimate), shifted(self._closed)
        for reading in self._open:
            reading.result = shifted(reading.result)
            reading.high += by

    def is_reported(self, charge: Charge) -> bool:
        return charge in self._reported_at

    def update(
        self, settled: int, charges: Sequence[Charge], new: Sequence[Reading], open_since: float
    ) -> list[Reading]:
        """Add the `new` readings. Returns those that proved a certain size to be too small."""
        while self._open and (
            self._open[0].end < open_since or len(self._open) > _MAX_OPEN_READINGS
        ):
            closing = self._open.pop(0)
            self._closed = closing.result
            if closing is self.latest:
                self.latest = None
        if self._reported_at:
            known = self._reported_at
            self._reported_at = {charge: known[charge] for charge in charges if charge in known}

        estimate, readings, self._open = self._closed, [*self._open, *new], []
        contradicting = []
        for reading in readings:
            low, reading.high = self._bounds(reading, settled, charges, estimate)
            reading.result = estimate.within(low, reading.high, reading.end)
            if reading.result != estimate or reading is self.latest:
                self._open.append(reading)
            if low > estimate.size and estimate.uncertain_since is None and reading in new:
                contradicting.append(reading)
            estimate = reading.result
        self.estimate = estimate
        return contradicting

    def _bounds(
        self, reading: Reading, settled: int, charges: Sequence[Charge], before: Estimate
    ) -> tuple[int, float]:
        start, end = reading.start, reading.end
        base = (reading.free or 0) + settled
        if not charges:
            return base, math.inf if reading.free is None else base
        if reading is self.latest and before.uncertain_since is None:
            self._note_reported(reading, before.size - base, charges)
        reported_at = self._reported_at
        surely_taken = (
            (
                -math.inf if c.exists and reported_at.get(c, math.inf) <= end else c.created_at,
                c.released_at,
                c.size,
            )
            for c in charges
        )
        low = base + min(totals_between(start, end, surely_taken))
        if reading.free is None:
            return low, math.inf
        possibly_taken = ((c.requested_at, c.deleted_at, c.size) for c in charges)
        return low, base + max(totals_between(start, end, possibly_taken))

    def _note_reported(self, reading: Reading, missing: int, charges: Sequence[Charge]) -> None:
        """If a 100Gi pool with one 10Gi volume reports 90Gi, that report has counted the volume.

        So will all later ones. `missing` is what the report lacks beyond the settled volumes.
        """
        during = [
            c for c in charges if c.requested_at < reading.end and c.deleted_at > reading.start
        ]
        if sum(charge.size for charge in during) <= missing:
            for charge in during:
                self._reported_at.setdefault(charge, reading.end)
