"""How full each pool is, for the `capacity` command and the metrics."""

from collections.abc import Iterable, Iterator, Set
from dataclasses import dataclass
from enum import StrEnum, auto
from typing import NamedTuple

from extender.cluster.capacity.ledger import Ledger
from extender.cluster.capacity.pool import Pool
from extender.drivers import driver_of
from extender.objects.storage import StorageClass


class SizeSource(StrEnum):
    REPORT = auto()  # learnt from the reports
    REPORT_NOT_ADDITIVE = auto()  # the reported free space, plus requests that do not lower it
    BUDGET = auto()
    EPHEMERAL_STORAGE = auto()  # the node's allocatable figure, which nothing enforces


@dataclass(slots=True)
class PoolSummary:
    """In bytes. `free` is 0, not negative, for a pool that is overcommitted."""

    identity: object  # equal where classes share the pool
    class_name: str
    nodes: Set[str]
    size: int
    used: int
    in_flight: int
    largest_volume: int
    source: SizeSource
    is_estimate: bool

    @property
    def free(self) -> int:
        return max(0, self.size - self.used - self.in_flight)

    @property
    def fullness(self) -> float:
        """A node that has no such disk reports a pool of size 0, which is not full."""
        return 1 - self.free / self.size if self.size else 0


class Totals(NamedTuple):
    size: int
    used: int
    in_flight: int
    free: int

    @classmethod
    def of(cls, pools: Iterable[PoolSummary]) -> "Totals":
        rows = [(pool.size, pool.used, pool.in_flight, pool.free) for pool in pools]
        return cls(*map(sum, zip((0, 0, 0, 0), *rows, strict=True)))


def pools_of(ledger: Ledger, storage_class: StorageClass) -> list[PoolSummary]:
    """There are none for a class that neither reports its capacity nor has a budget."""
    if not storage_class.can_provision:
        return []
    reported = list(_reported(ledger, storage_class))
    stated = {node: pool for pool in _stated(ledger, storage_class) for node in pool.nodes}
    if not (reported and stated):
        return reported or list(stated.values())
    # Where a node has both a report and a budget, the one that leaves less is its limit.
    tighter = []
    for pool in reported:
        budget = stated.pop(min(pool.nodes), None) if len(pool.nodes) == 1 else None
        tighter.append(budget if budget and budget.free < pool.free else pool)
    return tighter


def _reported(ledger: Ledger, storage_class: StorageClass) -> Iterator[PoolSummary]:
    if ledger.store.tracks_capacity(storage_class):
        for pool in ledger.pools(storage_class, ledger.topology).pools.values():
            if pool.nodes and pool.limit >= 0:
                yield _summarize(pool)


def _summarize(pool: Pool) -> PoolSummary:
    is_learnt = pool.of_class.key.is_additive and pool.reported is not None
    free = pool.limit if pool.reported is None else int(pool.free)
    is_stock_verdict = pool.reported is None or free >= pool.reported
    return PoolSummary(
        identity=(pool.of_class.key, pool.topology),
        class_name=pool.of_class.class_name,
        nodes=pool.nodes,
        size=free + pool.used + pool.in_flight,
        used=pool.used,
        in_flight=pool.in_flight,
        largest_volume=pool.limit if is_stock_verdict else max(0, min(pool.limit, free)),
        source=SizeSource.REPORT if is_learnt else SizeSource.REPORT_NOT_ADDITIVE,
        is_estimate=not is_learnt or (pool.uncertain_since is not None and not is_stock_verdict),
    )


def _stated(ledger: Ledger, storage_class: StorageClass) -> Iterator[PoolSummary]:
    budgets = ledger.budgets[storage_class.name]
    is_directory = driver_of(storage_class.provisioner).uses_node_file_system
    if not (budgets.is_enforced or is_directory):
        return
    for node in ledger.topology.nodes.select(storage_class.topology):
        has_budget = budgets.budget(node) is not None
        size, usage = budgets.size(node), budgets.usage(node)
        if has_budget or (is_directory and size):
            used = usage.used
            in_flight = usage.in_flight(size - used)
            yield PoolSummary(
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
