"""The cached state of the cluster. Watches and state files fill it in the same way."""

import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import islice
from typing import Any, TypeVar

from extender.cluster.capacity.ledger import Ledger
from extender.cluster.clock import Clock
from extender.cluster.custom_resources import CustomResources
from extender.cluster.indexes.topology import TopologyIndex
from extender.cluster.pods.holds import Holds
from extender.cluster.pods.passed import PassedPods
from extender.cluster.pods.pending import PendingPods
from extender.cluster.pods.placements import Placements
from extender.cluster.pods.siblings import Siblings
from extender.cluster.pods.slots import Slots
from extender.cluster.store import Store
from extender.objects.kinds import VIEW_KINDS, Kind
from extender.objects.meta import Labels, Object
from extender.objects.node import selectable
from extender.settings import Settings

T = TypeVar("T")

_ITEMS_A_TURN = 200
_KIND_OF = {kind.type: kind for kind in VIEW_KINDS}


class Cluster(Store):
    def __init__(self, settings: Settings | None = None, clock: Clock | None = None):
        super().__init__()
        settings = settings or Settings()
        self.lock = threading.RLock()
        self.clock = clock or Clock()
        self.topology = TopologyIndex(self)
        self.topology.follow_changes()
        self.placements = Placements(self.changes)
        self.slots = Slots(self, self.placements)
        self.custom = CustomResources(self.changes)
        self.ledger = Ledger(self, self.topology, self.custom, settings.charge_expiry, self.clock)
        self.pending = PendingPods(self.changes)
        self.passed = PassedPods(self.changes, self.clock, self.lock)
        self.siblings = Siblings(self.changes, self.placements)
        self.holds = Holds(self.changes)
        self._on_start: list[Callable[[], None]] | None = []  # None once started

    @classmethod
    def of(cls, objects: Iterable[Object], known: Iterable[Kind[Any]], **options: Any) -> "Cluster":
        """A started view of a fixed set of objects. Those of other kinds are left out."""
        cluster = cls(**options)
        cluster.known.update(known)
        for obj in objects:
            if type(obj) in _KIND_OF:
                cluster.put(obj)
            else:
                cluster.custom.put(obj)
        cluster.start()
        return cluster

    def start(self) -> None:
        """Work out what is in flight. Call it once every kind has been read."""
        self.ledger.start()
        due, self._on_start = self._on_start, None
        for call in due or ():
            call()

    def once_started(self, call: Callable[[], None]) -> None:
        if self._on_start is None:
            call()
        else:
            self._on_start.append(call)

    def put(self, obj: Object) -> None:
        objects = self.by_kind[_KIND_OF[type(obj)]]
        key = obj.key
        old = objects.get(key)
        objects[key] = obj
        self.changes.publish(old, obj)

    def delete(self, kind: Kind[Any], key: str) -> None:
        if old := self.by_kind[kind].pop(key, None):
            self.changes.publish(old, None)

    def restore(self, assumed: Object, original: Object) -> None:
        """Undo the `put` of a write that failed, unless the watch has replaced the object since."""
        if self.by_kind[_KIND_OF[type(assumed)]].get(assumed.key) is assumed:
            self.put(original)

    def topology_of(self, nodes: Mapping[str, Labels]) -> TopologyIndex:
        """The topology by which to judge nodes that come with labels of their own."""
        known = self.topology.nodes.labels
        if all(known.get(name) == selectable(name, labels) for name, labels in nodes.items()):
            return self.topology
        topology = TopologyIndex(self)
        for name, labels in nodes.items():
            topology.put_node(name, labels)
        return topology

    def warm(self) -> None:
        """Fill the indexes now, so that the first filter calls do not have to."""
        for driver, nodes in self.nodes_by_driver.items():
            self.slots.headroom[driver].of(nodes)
        for storage_class in self.classes.values():
            if storage_class.delays_binding:
                self.topology.available[storage_class.name]
        self.ledger.warm()

    def in_turns(self, work: Iterator[T]) -> Iterator[T]:
        """Do long work under the lock, but let filter have it every few milliseconds."""
        while True:
            with self.lock:
                done = list(islice(work, _ITEMS_A_TURN))
            yield from done
            if len(done) < _ITEMS_A_TURN:
                return
            self.give_way()

    def give_way(self) -> None:
        """Call it between two holds of the lock, which is not fair: filter could wait for both."""
        time.sleep(0.0002)
