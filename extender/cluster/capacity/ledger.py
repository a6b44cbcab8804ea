"""How much room each pool has left.

    free = size - the volumes that exist - the claims in flight

`Charges` says what exists and what is in flight, which this adds up by node. A pool's size is
learnt from its reports (`Pool`), or stated as a budget (`NodeBudgets`).
"""

import heapq
import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Set
from dataclasses import dataclass
from itertools import count
from weakref import WeakKeyDictionary

from extender.cluster.capacity.budgets import NodeBudgets
from extender.cluster.capacity.charges import Charges
from extender.cluster.capacity.class_pools import ClassPools
from extender.cluster.capacity.disks import Disks
from extender.cluster.capacity.pool import Pool, PoolClass
from extender.cluster.capacity.timing import EVENT_DELAY, ReportQueue, Timeline
from extender.cluster.capacity.usage import LONG_AGO, Charge, DiskUsage, PoolKey, PoolOnNode
from extender.cluster.changes import Change
from extender.cluster.clock import Clock
from extender.cluster.containers import Table
from extender.cluster.custom_resources import CustomResources, DisksChanged
from extender.cluster.indexes.topology import TopologyIndex
from extender.cluster.store import Store
from extender.drivers import driver_of
from extender.objects.node import Node
from extender.objects.selectors import Selector
from extender.objects.storage import CSIDriver, CSIStorageCapacity, StorageClass

# How often the pods that wait on an uncertain pool are judged again, since waiting alone helps.
_RETRY_SECONDS = 2
# How often a volume is looked at while its report may be queued behind others.
_RECHECK_SECONDS = 5
_MOST_LEARNT = 20_000  # pool sizes for one key, those of nodes that are gone included


@dataclass(frozen=True)
class SpaceFreed:
    """Published when a class has more room on these nodes, with no API event to show for it."""

    class_name: str
    nodes: Set[str]


class Ledger:
    def __init__(
        self,
        store: Store,
        topology: TopologyIndex,
        custom: CustomResources,
        expiry: float,
        clock: Clock,
    ) -> None:
        self.store = store
        self.topology = topology
        self.time = Timeline(clock, expiry)
        self.charges = Charges(store, topology.nodes, self, self.time)
        self.disks = Disks(store, custom, self._due_on_disks)
        self._learnt: Table[PoolKey, Table[tuple[Selector, int], int | None]] = Table(
            lambda key: Table(lambda _: None, _MOST_LEARNT)
        )
        self.budgets: Table[str, NodeBudgets] = Table(self._index_budgets)  # by class
        self._pools: dict[str, ClassPools] = {}  # by class
        # A request that brings its own nodes gets pools of its own, which follow no event.
        self._pools_by_topology = WeakKeyDictionary({topology: self._pools})
        self._usage: dict[PoolKey, dict[str, DiskUsage]] = defaultdict(dict)
        self._queues: Table[str, ReportQueue] = Table(self._index_writes)  # by provisioner
        self._has_started = False
        self._outdated: set[PoolOnNode] = set()  # where sizes are estimated again at the next tick
        self._uncertain: set[Pool] = set()
        self._retry_at = LONG_AGO
        self._timers: list[tuple[float, int, Charge]] = []
        self._order = count()
        store.changes.subscribe(CSIStorageCapacity, self._report_changed)
        store.changes.subscribe(StorageClass, self._class_changed)
        store.changes.subscribe(CSIDriver, lambda change: self._index_tracked_classes())
        store.changes.subscribe(Node, self._node_changed)
        store.changes.subscribe(
            DisksChanged, lambda change: self.disks.invalidate(change.latest.node)
        )

    def start(self) -> None:
        """Count all claims and volumes. Call it once every kind has been read."""
        self.time.current_at = self.time.now()
        self._pools.clear()
        self._queues.clear()
        self.budgets.clear()
        self.charges.start()
        self._has_started = True
        self._index_tracked_classes()

    def pools(self, storage_class: StorageClass, topology: TopologyIndex) -> ClassPools:
        name = storage_class.name
        by_class = self._pools_by_topology.setdefault(topology, {})
        if name not in by_class:
            key, provisioner = PoolKey.of(storage_class), storage_class.provisioner
            driver, queue = driver_of(provisioner), self._queues[provisioner]
            usage, learnt = self._usage[key], self._learnt[key]
            of_class = PoolClass(name, key, usage, driver, self.time, queue, learnt)
            reports = [r for r in self.store.capacities.values() if r.storage_class_name == name]
            pools = by_class[name] = ClassPools(of_class, topology.nodes, reports)
            if topology is self.topology:
                self._note_uncertain(pools.pools.values())
        return by_class[name]

    def has_charges(self, pool: PoolKey, node: str) -> bool:
        return node in self._usage[pool]

    def warm(self) -> None:
        for pools in self._pools.values():
            for index in pools.indexes:
                index.of(self.topology.nodes.names)

    def unreported_bytes(self) -> int:
        """What is promised to claims but reflected in no report. A shared pool counts once."""
        totals: dict[object, int] = {}
        for pools in self._pools.values():
            for topology, pool in pools.pools.items():
                if pool.usage.recent and pool.reported is not None and pool.free < pool.reported:
                    promised = sum(charge.size for charge in pool.unreported())
                    totals[pools.of_class.key, topology] = int(
                        min(promised, pool.reported - pool.free)
                    )
        return sum(totals.values())

    def pause(self) -> None:
        """Call it in place of `expire` while a watch is down."""
        self.time.cut_off()

    def expire(self) -> None:
        """Let time take its effect. Call it about once a second, while every watch is up."""
        now = self.time.current_at = self.time.now()
        self.charges.drop_abandoned()
        due = []
        while self._timers and self._timers[0][0] <= now:
            due.append(heapq.heappop(self._timers)[2])
        outdated, self._outdated = self._outdated | {charge.where for charge in due}, set()
        for where in outdated:
            self._recount(where, Pool.estimate_size)
        for charge in dict.fromkeys(due):
            self._settle_or_wait(charge)
        if now >= self._retry_at:
            self._retry_at = now + _RETRY_SECONDS
            self._retry_uncertain()

    # `Charges` calls the next five.

    def add(self, charge: Charge) -> None:
        charge.is_settled = charge.exists and charge.created_at < self._settled_before(charge)
        self._enter(charge, DiskUsage.add)
        if charge.is_settled:
            charge.claim, charge.requested_at, charge.created_at = "", LONG_AGO, LONG_AGO
            self._shift(charge.where, charge.size)
        elif charge.exists:
            self._wake_when_reported(charge)
            self._outdated.add(charge.where)
        self._recount(charge.where, Pool.add_up)

    def mark_created(self, charge: Charge, size: int, at: float) -> None:
        if at < charge.requested_at:  # the watch on claims was behind
            charge.requested_at = at - EVENT_DELAY
        charge.size, charge.created_at = size, at
        self._wake_when_reported(charge)
        self._outdated.add(charge.where)
        self._recount(charge.where, Pool.add_up)

    def mark_deleted(self, charge: Charge, released_at: float) -> None:
        self._enter(charge, DiskUsage.remove)
        charge.is_settled = False
        charge.released_at, charge.deleted_at = released_at, self.time.now()
        self._enter(charge, DiskUsage.add)
        self._wake_when_reported(charge)
        self._recount(charge.where, Pool.estimate_size)

    def cancel(self, charge: Charge, was_turned_down: bool = False) -> None:
        """For a claim in flight that has taken no space after all."""

        def recount(pool: Pool) -> None:
            pool.add_up()
            if was_turned_down:
                pool.turned_down(charge.size)

        self._enter(charge, DiskUsage.remove)
        self._outdated.add(charge.where)
        self._recount(charge.where, recount)

    def mark_retained(self, charge: Charge) -> None:
        """For a volume that stops being counted although its data stays on the disk."""
        if charge.is_settled:
            self._enter(charge, DiskUsage.remove)
            self._shift(charge.where, -charge.size)
            self._recount(charge.where, Pool.add_up)
        else:  # no report may reflect it yet
            charge.is_retained = True

    def _settle_or_wait(self, charge: Charge) -> None:
        """A charge is looked at when reports must reflect it, and again when it can settle."""
        usage = self._usage[charge.where.pool].get(charge.where.node)
        if usage is None or charge not in usage.recent:
            return
        if (early := charge.changed_at - self._settled_before(charge)) >= 0:
            is_reported = early < self.time.open_for
            wait = early if is_reported else min(early - self.time.open_for, _RECHECK_SECONDS)
            self._wake_at(self.time.now() + wait, charge)
            return
        self._enter(charge, DiskUsage.remove)
        if charge.exists:
            charge.is_settled = True
            self._enter(charge, DiskUsage.add)
            if charge.is_retained:
                self.mark_retained(charge)

    def _settled_before(self, charge: Charge) -> float:
        """A change before this time is in every report that can still be reinterpreted."""
        queue, time = self._queues[charge.where.pool.name.provisioner], self.time
        return queue.drained_at(time.reporting_until(time.expiry)) - time.expiry - time.open_for

    def _wake_when_reported(self, charge: Charge) -> None:
        driver = driver_of(charge.where.pool.name.provisioner)
        self._wake_at(charge.changed_at + self.time.latest_report(driver), charge)

    def _due_on_disks(self, node: str) -> Iterator[Charge]:
        """A replica gets its disk only when its volume is first attached."""
        oldest = self.time.now() - self.time.expiry
        for key, usage in self._usage.items():
            if key.is_additive and driver_of(key.name.provisioner).has_disks and node in usage:
                recent = usage[node].recent
                yield from (c for c in recent if oldest < c.created_at <= c.deleted_at == math.inf)

    def _wake_at(self, time: float, charge: Charge) -> None:
        heapq.heappush(self._timers, (time, next(self._order), charge))

    def _enter(self, charge: Charge, change: Callable[[DiskUsage, Charge], None]) -> None:
        """Add or remove a charge, on its node and in each pool that the node reaches."""
        key, node = charge.where
        by_node = self._usage[key]
        usage = by_node.get(node) or by_node.setdefault(node, DiskUsage())
        change(usage, charge)
        if not (usage.settled or usage.recent):
            del by_node[node]
        if self._has_started:
            for pool in self._pools_at(charge.where):
                change(pool.usage, charge)

    def _shift(self, where: PoolOnNode, by: int) -> None:
        for pool in self._pools_at(where) if self._has_started else ():
            pool.shift(by)

    def _pools_at(self, where: PoolOnNode) -> Iterator[Pool]:
        for pools in self._pools.values():
            if pools.of_class.key == where.pool:
                yield from pools.at(where.node)

    def _recount(self, where: PoolOnNode, recount: Callable[[Pool], None]) -> None:
        if not self._has_started:
            return
        for pool in list(self._pools_at(where)):
            before = pool.free
            recount(pool)
            self._note_uncertain([pool])
            if pool.free != before:
                self._pools[pool.of_class.class_name].changed(pool)
            if pool.free > before:
                self._publish(pool.of_class.class_name, pool.nodes)
        if driver_of(where.pool.name.provisioner).has_disks:
            self.store.changes.publish(None, DisksChanged(where.node))
        for class_name, budgets in self.budgets.items():
            if budgets.key == where.pool:
                budgets.invalidate(where.node)
                if budgets.is_enforced:
                    self._publish(class_name, {where.node})

    def _note_uncertain(self, pools: Iterable[Pool]) -> None:
        self._uncertain.update(pool for pool in pools if pool.uncertain_since is not None)

    def _retry_uncertain(self) -> None:
        """Time alone changes the verdict on such a pool, so no event would wake its pods."""
        nodes: dict[str, set[str]] = defaultdict(set)
        for pool in list(self._uncertain):
            pools = self._pools.get(pool.of_class.class_name)
            if pools is None or pools.pools.get(pool.topology) is not pool:
                self._uncertain.remove(pool)
                continue
            before = pool.free
            if pool.is_distrusted or not pool.usage.recent:  # no charge's timer will come to it
                pool.estimate_size()
                pools.changed(pool)
            if pool.room_at_best > pool.room or pool.free > before:
                nodes[pool.of_class.class_name] |= pool.nodes
            if pool.uncertain_since is None:
                self._uncertain.remove(pool)
        for class_name, changed in nodes.items():
            self._publish(class_name, changed)

    def _publish(self, class_name: str, nodes: Set[str]) -> None:
        self.store.changes.publish(None, SpaceFreed(class_name, nodes))

    def _report_changed(self, change: Change[CSIStorageCapacity]) -> None:
        old, new = change
        if old and new and old.storage_class_name != new.storage_class_name:
            self._report_changed(Change(old, None))  # a list can show a new report by an old name
            old = None
        if (pools := self._pools.get(change.latest.storage_class_name)) is None:
            return
        queue = pools.of_class.queue
        queue.reports += (old is None) - (new is None)
        if new and not (old and old.capacity == new.capacity):
            queue.note_write(new.written_at or self.time.now())
        pools.follow(old, new)
        if new:
            self._note_uncertain([pools.pools[new.topology]])

    def _class_changed(self, change: Change[StorageClass]) -> None:
        old, new = change
        self.budgets.clear()
        self.disks.invalidate()
        if not (old and new and PoolKey.of(old) == PoolKey.of(new)):
            self._pools.pop(change.latest.name, None)
        self._index_tracked_classes()

    def _node_changed(self, change: Change[Node]) -> None:
        old, new = change
        if (old.metadata.budgets if old else {}) != (new.metadata.budgets if new else {}):
            self.budgets.clear()
        elif not (old and new) or old.ephemeral_storage != new.ephemeral_storage:
            for budgets in self.budgets.values():
                budgets.invalidate(change.latest.name)
        if not (old and new and old.metadata.labels == new.metadata.labels):
            name = change.latest.name
            for pools in self._pools.values():
                pools.relabel(name, self.topology.nodes.labels.get(name))
                self._note_uncertain(pools.at(name))

    def _index_tracked_classes(self) -> None:
        """A size is learnt over time, so a pool is followed before any pod asks about it."""
        for provisioner, queue in self._queues.items():
            queue.reports = len(self._reports_of(provisioner))
        for storage_class in self.store.classes.values() if self._has_started else ():
            if self.store.tracks_capacity(storage_class):
                self.pools(storage_class, self.topology)

    def _index_budgets(self, class_name: str) -> NodeBudgets:
        own = self.store.classes[class_name]
        key = PoolKey.of(own)
        others = [c for c in self.store.classes.values() if c is not own and PoolKey.of(c) == key]
        return NodeBudgets([own, *others], self.store.nodes, self._usage[key])

    def _index_writes(self, provisioner: str) -> ReportQueue:
        return ReportQueue(r.written_at or LONG_AGO for r in self._reports_of(provisioner))

    def _reports_of(self, provisioner: str) -> list[CSIStorageCapacity]:
        names = {c.name for c in self.store.classes.values() if c.provisioner == provisioner}
        return [r for r in self.store.capacities.values() if r.storage_class_name in names]
