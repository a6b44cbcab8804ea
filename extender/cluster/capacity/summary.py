"""How full each pool is, for the `capacity` command and the metrics."""

from collections.abc import Iterable, Iterator, Set
from dataclasses import dataclass, replace
from enum import StrEnum, auto
from typing import NamedTuple

from extender.cluster.capacity.ledger import Ledger
from extender.cluster.capacity.pool import Pool
from extender.drivers import driver_of
from extender.objects.selectors import describe
from extender.objects.storage import StorageClass


class SizeSource(StrEnum):
    REPORT = auto()  # learnt from the reports
    REPORT_NOT_ADDITIVE = auto()  # the reported free space, plus requests that do not lower it
    DISK = auto()  # the driver's own record of one disk
    BUDGET = auto()
    EPHEMERAL_STORAGE = auto()  # the node's allocatable figure, which nothing enforces


@dataclass(slots=True)
class PoolSummary:
    """In bytes. `free` is 0, not negative, for a pool that is overcommitted."""

    identity: object  # equal where classes share the pool
    class_name: str
    nodes: Set[str]  # none if its node is gone
    size: int
    used: int
    in_flight: int
    largest_volume: int
    source: SizeSource
    is_estimate: bool = False
    in_doubt: int = 0  # so much more may be free
    largest_at_best: int = 0
    label: str = ""  # the disk, or what the report selects

    @property
    def free(self) -> int:
        return max(0, self.size - self.used - self.in_flight)

    @property
    def fullness(self) -> float:
        """At the least. A node with no such disk reports a pool of size 0, which is not full."""
        return 1 - (self.free + self.in_doubt) / (self.size + self.in_doubt) if self.size else 0

    @property
    def name(self) -> str:
        if self.source is SizeSource.DISK:
            return f"{min(self.nodes)}/{self.label}"
        return min(self.nodes) if len(self.nodes) == 1 else self.label


class Totals(NamedTuple):
    size: int
    used: int
    in_flight: int
    free: int

    @classmethod
    def of(cls, pools: Iterable[PoolSummary]) -> "Totals":
        rows = [(p.size, p.used, p.in_flight, p.free) for p in pools if p.nodes]
        return cls(*map(sum, zip((0, 0, 0, 0), *rows, strict=True)))


def pools_of(ledger: Ledger, storage_class: StorageClass) -> Iterator[PoolSummary]:
    """There are none for a class that neither reports its capacity nor has a budget.

    The caller may let go of the cluster's lock between two of them.
    """
    driver = driver_of(storage_class.provisioner)
    if not (storage_class.can_provision and storage_class.name in ledger.store.classes):
        return
    if driver.has_disks and ledger.disks.are_known:
        yield from _disks(ledger, storage_class)
    elif not ledger.store.tracks_capacity(storage_class):
        allowed = list(ledger.topology.nodes.select(storage_class.topology))
        if ledger.budgets[storage_class.name].is_enforced or driver.uses_node_file_system:
            yield from filter(None, (_stated(ledger, storage_class, node) for node in allowed))
    elif driver.reports_all_nodes(storage_class.parameters):
        yield from _as_one([pool for pool in _reported(ledger, storage_class) if pool.nodes])
    else:
        # Where a node has both a report and a budget, the one that leaves less is its limit.
        for pool in _reported(ledger, storage_class):
            budget = _stated(ledger, storage_class, *pool.nodes) if len(pool.nodes) == 1 else None
            yield budget if budget and budget.free < pool.free else pool


def _reported(ledger: Ledger, storage_class: StorageClass) -> Iterator[PoolSummary]:
    pools = list(ledger.pools(storage_class, ledger.topology).pools.values())
    return (_summarize(pool) for pool in pools if pool.limit >= 0 and pool.topology)


def _summarize(pool: Pool) -> PoolSummary:
    is_learnt = pool.of_class.key.is_additive and pool.reported is not None
    free = pool.limit if pool.reported is None else int(pool.free)
    is_stock_verdict = pool.reported is None or free >= pool.reported
    largest = pool.limit if is_stock_verdict else max(0, min(pool.limit, free))
    in_doubt = 0 if is_stock_verdict else max(0, int(pool.room_at_best) - max(free, 0))
    return PoolSummary(
        identity=(pool.of_class.key, pool.topology),
        class_name=pool.of_class.class_name,
        nodes=set(pool.nodes),
        size=free + pool.used + pool.in_flight,
        used=pool.used,
        in_flight=pool.in_flight,
        largest_volume=largest,
        source=SizeSource.REPORT if is_learnt else SizeSource.REPORT_NOT_ADDITIVE,
        is_estimate=not is_learnt or (pool.uncertain_since is not None and not is_stock_verdict),
        in_doubt=in_doubt,
        largest_at_best=min(pool.limit, largest + in_doubt),
        label="" if len(pool.nodes) == 1 else describe(pool.topology),
    )


def _as_one(pools: list[PoolSummary]) -> Iterator[PoolSummary]:
    """Each node's report repeats the total of all nodes."""
    if pools:
        best = max(pools, key=lambda pool: pool.free)
        used, in_flight = sum(p.used for p in pools), sum(p.in_flight for p in pools)
        nodes = {node for pool in pools for node in pool.nodes}
        size = best.free + used + in_flight
        yield replace(best, nodes=nodes, size=size, used=used, in_flight=in_flight, label="all")


def _disks(ledger: Ledger, storage_class: StorageClass) -> Iterator[PoolSummary]:
    """What is in flight is shown where the driver will put it: on the roomiest disk."""
    disks = ledger.disks
    for node in list(ledger.store.nodes):
        free = {disk: disks.free(disk) for disk in disks.on(node, storage_class)}
        for size, its_class, _ in disks.in_flight(node) if free else ():
            if suiting := [disk for disk in free if disk.suits(its_class.parameters)]:
                free[max(suiting, key=free.__getitem__)] -= size
        for disk, left in free.items():
            yield PoolSummary(
                identity=(node, disk.name),
                class_name=storage_class.name,
                nodes={node},
                size=disks.size(disk),
                used=disk.scheduled,
                in_flight=disks.free(disk) - left,
                largest_volume=max(0, left),
                source=SizeSource.DISK,
                label=disk.name,
            )


def _stated(ledger: Ledger, storage_class: StorageClass, node: str) -> PoolSummary | None:
    if storage_class.name not in ledger.store.classes:  # it went while the lock was let go
        return None
    budgets = ledger.budgets[storage_class.name]
    has_budget = budgets.budget(node) is not None
    if not (has_budget or driver_of(storage_class.provisioner).uses_node_file_system):
        return None
    size, usage = budgets.size(node), budgets.usage(node)
    if not (has_budget or size):
        return None
    used = usage.used
    in_flight = usage.in_flight(size - used)
    return PoolSummary(
        identity=(budgets.key, node, size),
        class_name=storage_class.name,
        nodes={node},
        size=size,
        used=used,
        in_flight=in_flight,
        largest_volume=max(0, size - used - in_flight),
        source=SizeSource.BUDGET if has_budget else SizeSource.EPHEMERAL_STORAGE,
        is_estimate=not has_budget,
    )
