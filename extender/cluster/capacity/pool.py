"""One pool of a driver that reports capacity: its size, and how much of it is left."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

from extender import metrics
from extender.cluster.capacity.pool_size import Estimate, PoolSize, Reading
from extender.cluster.capacity.timing import EVENT_DELAY, ReportQueue, Timeline
from extender.cluster.capacity.usage import Charge, DiskUsage, PoolKey
from extender.cluster.containers import Table
from extender.cluster.indexes.topology_groups import TopologyGroup
from extender.drivers.driver import Driver
from extender.objects.selectors import Selector
from extender.objects.storage import CSIStorageCapacity


@dataclass(frozen=True, eq=False)
class PoolClass:
    """What all pools of one class have in common."""

    class_name: str
    key: PoolKey
    usage: Mapping[str, DiskUsage]  # by node, of all classes with this key
    driver: Driver
    time: Timeline
    queue: ReportQueue
    # Sizes that were certain, by topology and number of nodes. They outlive reports and nodes.
    learnt: Table[tuple[Selector, int], int | None]

    @property
    def lag(self) -> float:
        return min(self.driver.lag or math.inf, self.time.expiry)

    def measured_since(self) -> float:
        """Whatever happened before this time, every report that stands now reflects."""
        lag = self.time.latest_report(self.driver)
        return self.queue.drained_at(self.time.reporting_until(lag)) - lag


class Pool:
    """The disks behind one topology of one class. All figures are in bytes.

    Several reports of one topology are never added up: the one with most room stands for all.
    """

    def __init__(self, of_class: PoolClass, group: TopologyGroup[CSIStorageCapacity]) -> None:
        self.of_class = of_class
        self.topology = group.topology
        self.nodes = group.nodes
        self._reports = group.members
        self.limit = -1  # the largest single volume, by the report
        self.reported: int | None = None  # None if the report gives only a volume size
        self.usage = DiskUsage()
        self.used = self.in_flight = 0
        self.free = math.inf  # size less `used` and `in_flight`; with no size, as reported
        self._size: PoolSize | None = None
        self._distrusted_at = -math.inf
        self.start_over()

    @property
    def room(self) -> float:
        """What claims may take. Space that was freed is not used before the report shows some."""
        return self.free if self.reported is None else min(self.free, self.reported)

    @property
    def uncertain_since(self) -> float | None:
        return self._size.estimate.uncertain_since if self._size else None

    @property
    def is_distrusted(self) -> bool:
        """Whether a provisioner has contradicted the report, and it may not have caught up."""
        return self._distrusted_at > -math.inf

    @property
    def room_at_best(self) -> float:
        """What may be free if the size is underestimated."""
        if self._size is None or self.reported is None or self.uncertain_since is None:
            return self.room
        high = self._size.latest.high if self._size.latest else math.inf
        return max(self.room, min(self.reported, high - self.used) - self.in_flight)

    def unreported(self) -> list[Charge]:
        """The claims and volumes that the report may not have counted yet."""
        if self._size is None:
            return []
        since = self.of_class.measured_since()
        return [
            charge
            for charge in self._charges()
            if charge.is_in_flight
            or (charge.exists and charge.created_at > since and not self._size.is_reported(charge))
        ]

    def start_over(self) -> None:
        """Count afresh, as when the pool has gained or lost a node with volumes."""
        usage = self.of_class.usage
        self.usage = DiskUsage.total(usage[node] for node in self.nodes if node in usage)
        self._size = None
        self.read_reports()

    def read_reports(self) -> None:
        offers = [report for report in self._reports.values() if report.volume_limit]
        self.limit = max((r.volume_limit.bytes for r in offers if r.volume_limit), default=-1)
        best = max(offers, key=lambda r: r.capacity.bytes if r.capacity else math.inf, default=None)
        before = self.reported
        is_sum = best and self.of_class.driver.is_sum(best)
        self.reported = best.capacity.bytes if best and best.capacity and is_sum else None
        if best is None or self.reported is None or not self.of_class.key.is_additive:
            self._size = None
        elif self._size is None:
            self._read_first(best.written_at)
        elif self.reported != before:
            now = self.of_class.time.now()
            written_at = min(best.written_at or now, now)
            # The timestamp is cut to whole seconds.
            end = min(written_at + 1, now)
            self._size.add_report(Reading(self.reported, written_at - self.of_class.lag, end))
        self.estimate_size()

    def estimate_size(self) -> None:
        """A driver does not write an unchanged figure again, so an old report counts as new."""
        if self._size:
            now, since = self.of_class.time.now(), self.of_class.measured_since()
            if since >= self._distrusted_at:
                self._distrusted_at = -math.inf
            standing = Reading(self.reported, since, now)
            by_volumes = Reading(None, now, now)
            new = [by_volumes] if self.is_distrusted else [standing, by_volumes]
            if standing in self._update(self._size, new, now):
                metrics.EXPIRED_CHARGES.inc()
            if self.uncertain_since is None:
                self.of_class.learnt.put(self._identity, self._size.estimate.size)
        self.add_up()

    def add_up(self) -> None:
        """Bring the figures in line with `usage`, leaving the size as it is."""
        self.used = self.usage.used
        self.in_flight = self.usage.in_flight(self._spare())
        if self._size:
            self.free = self._size.estimate.size - self.used - self.in_flight
        else:
            self.free = math.inf if self.reported is None else self.reported

    def shift(self, by: int) -> None:
        if self._size:
            self._size.shift(by)

    def turned_down(self, size: int) -> None:
        """Lack of room is the likely reason only if the claim needed most of what seemed free."""
        is_likely = 2 * size > self.free
        if self._size and is_likely and (self.free >= size or self.uncertain_since is not None):
            self._distrusted_at = now = self.of_class.time.now()
            at_most = self.used + self.in_flight + size - 1
            self._size = PoolSize(Estimate(min(self._size.estimate.size, at_most), now))
            self.add_up()

    @property
    def _identity(self) -> tuple[Selector, int]:
        return self.topology, len(self.nodes)

    def _read_first(self, written_at: float | None) -> None:
        now = self.of_class.time.now()
        known = self.of_class.learnt.get(self._identity)
        written_at = min(written_at or (-math.inf if known is None else now), now)
        self._size = PoolSize(Estimate(0, written_at) if known is None else Estimate(known, None))
        if written_at > now - EVENT_DELAY:
            self._size.add_report(Reading(self.reported, written_at - self.of_class.lag, now))
        else:  # dated back, so that a volume that goes in the next moments leaves it valid
            since = self.of_class.measured_since() - EVENT_DELAY
            self._update(self._size, [Reading(self.reported, since, now - EVENT_DELAY)], now)

    def _update(self, size: PoolSize, new: list[Reading], now: float) -> list[Reading]:
        return size.update(
            self.usage.settled, self._charges(), new, now - self.of_class.time.open_for
        )

    def _charges(self) -> list[Charge]:
        return self.usage.possible(self._spare()) if self.usage.recent else []

    def _spare(self) -> float:
        known = self._size.estimate.size - self.used if self._size else 0
        return math.inf if self.reported is None else max(known, self.reported)
