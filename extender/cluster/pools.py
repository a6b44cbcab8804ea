"""Which storage each node can reach, kept current as nodes and storage come and go."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from extender.cluster.index import Index, SetIndex
from extender.cluster.labels import LabelIndex
from extender.objects.meta import Labels
from extender.objects.selectors import Selector, matches
from extender.objects.storage import CSIStorageCapacity
from extender.objects.volumes import PersistentVolume

T = TypeVar("T", bound=PersistentVolume | CSIStorageCapacity)


@dataclass(eq=False, slots=True)
class Pool(Generic[T]):
    """The objects that share one topology: 3,000 volumes in a zone are one pool."""

    topology: Selector
    nodes: set[str]
    members: dict[str, T] = field(default_factory=dict)


class Pools(ABC, Generic[T]):
    """One class's objects by topology, and each node's pools."""

    def __init__(self, nodes: LabelIndex, members: Iterable[T]) -> None:
        self._nodes = nodes
        self.by_topology: dict[Selector, Pool[T]] = {}
        self.by_node: SetIndex[str, Pool[T]] = SetIndex()
        self._by_anchor: Index[tuple[str, str] | None, Pool[T]] = Index(_anchors)
        for member in members:
            self.add(member)

    @abstractmethod
    def invalidate(self, nodes: Iterable[str]) -> None:
        """Drop what was derived for these nodes."""

    def add(self, member: T) -> Pool[T]:
        topology = member.topology
        pool = self.by_topology.get(topology)
        if pool is None:
            pool = self.by_topology[topology] = Pool(topology, set(self._nodes.select(topology)))
            self._by_anchor.replace(None, pool)
            for node in pool.nodes:
                self.by_node.add(node, pool)
        pool.members[member.key] = member
        self.invalidate(pool.nodes)
        return pool

    def remove(self, member: T) -> Pool[T]:
        pool = self.by_topology[member.topology]
        del pool.members[member.key]
        if not pool.members:
            del self.by_topology[pool.topology]
            self._by_anchor.replace(pool, None)
            for node in pool.nodes:
                self.by_node.discard(node, pool)
        self.invalidate(pool.nodes)
        return pool

    def relabel(self, node: str, labels: Labels | None) -> None:
        """Follow a node that came, changed its labels or, with None, went."""
        for pool in self.by_node.pop(node, ()):
            pool.nodes.discard(node)
        if labels is not None:
            for anchor in (None, *labels.items()):
                for pool in self._by_anchor[anchor]:
                    if matches(pool.topology, labels):
                        pool.nodes.add(node)
                        self.by_node.add(node, pool)
        self.invalidate([node])


def _anchors(pool: Pool[T]) -> Iterator[tuple[str, str] | None]:
    """Labels of which a node must carry one to reach the pool; None if any node might."""
    for term in pool.topology:
        required = next((r for r in term if r.operator == "In"), None)
        yield from [(required.key, value) for value in required.values] if required else [None]
