"""Which storage each node can reach, kept current as nodes and storage come and go."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from extender.cluster.containers import Index, SetIndex
from extender.cluster.indexes.labels import LabelIndex
from extender.objects.meta import Labels
from extender.objects.selectors import Label, Selector, labels_needed, labels_offered, matches
from extender.objects.storage import CSIStorageCapacity
from extender.objects.volumes import PersistentVolume

T = TypeVar("T", bound=PersistentVolume | CSIStorageCapacity)


@dataclass(eq=False, slots=True)
class TopologyGroup(Generic[T]):
    """The objects that share one topology: 3,000 volumes in a zone are one group."""

    topology: Selector
    nodes: set[str]
    members: dict[str, T] = field(default_factory=dict)


class TopologyGroups(ABC, Generic[T]):
    """One class's objects by topology, and each node's groups."""

    def __init__(self, nodes: LabelIndex, members: Iterable[T]) -> None:
        self._nodes = nodes
        self.by_topology: dict[Selector, TopologyGroup[T]] = {}
        self.by_node: SetIndex[str, TopologyGroup[T]] = SetIndex()
        self._by_node_label: Index[Label | None, TopologyGroup[T]] = Index(
            lambda group: labels_needed(group.topology)
        )
        for member in members:
            self.add(member)

    @abstractmethod
    def invalidate(self, nodes: Iterable[str]) -> None:
        """Drop what was derived for these nodes."""

    def add(self, member: T) -> TopologyGroup[T]:
        group = self._join(member)
        self.invalidate(group.nodes)
        return group

    def remove(self, member: T) -> TopologyGroup[T]:
        group = self._leave(member)
        self.invalidate(group.nodes)
        return group

    def _join(self, member: T) -> TopologyGroup[T]:
        topology = member.topology
        group = self.by_topology.get(topology)
        if group is None:
            group = self.by_topology[topology] = TopologyGroup(
                topology, set(self._nodes.select(topology))
            )
            self._by_node_label.replace(None, group)
            for node in group.nodes:
                self.by_node.add(node, group)
        group.members[member.key] = member
        return group

    def _leave(self, member: T) -> TopologyGroup[T]:
        group = self.by_topology[member.topology]
        del group.members[member.key]
        if not group.members:
            del self.by_topology[group.topology]
            self._by_node_label.replace(group, None)
            for node in group.nodes:
                self.by_node.discard(node, group)
        return group

    def relabel(self, node: str, labels: Labels | None) -> None:
        """Follow a node that came, changed its labels or, with None, went."""
        for group in self.by_node.pop(node, ()):
            group.nodes.discard(node)
        if labels is not None:
            for label in labels_offered(labels):
                for group in self._by_node_label[label]:
                    if matches(group.topology, labels):
                        group.nodes.add(node)
                        self.by_node.add(node, group)
        self.invalidate([node])
