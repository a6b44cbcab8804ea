"""A class's Available volumes, sorted by size for matching them to claims."""

from bisect import bisect_left, insort
from collections.abc import Iterable, Set
from functools import partial
from typing import NamedTuple

from extender.cluster.containers import Table
from extender.cluster.indexes.labels import LabelIndex
from extender.cluster.indexes.nodes_by_value import NodesByValue
from extender.cluster.indexes.topology_groups import TopologyGroup, TopologyGroups
from extender.objects.quantity import Amount
from extender.objects.selectors import EVERYTHING, Selector, matches
from extender.objects.volumes import PersistentVolume, PersistentVolumeClaim

SizeAndName = tuple[Amount, str]  # of a volume; claims prefer the one that sorts first
_Group = TopologyGroup[PersistentVolume]


def size_and_name(volume: PersistentVolume) -> SizeAndName:
    return volume.spec.capacity.value, volume.name


class Criteria(NamedTuple):
    """All that a claim asks of a volume, apart from class, size and node."""

    volume_mode: str
    attributes_class: str
    access_modes: frozenset[str]
    selector: Selector

    @classmethod
    def of(cls, claim: PersistentVolumeClaim) -> "Criteria":
        spec = claim.spec
        selector = spec.selector.selector if spec.selector else EVERYTHING
        return cls(spec.volume_mode, spec.volume_attributes_class_name, spec.access_modes, selector)

    def accepts(self, volume: PersistentVolume) -> bool:
        return self.accepts_spec(volume) and (
            self.selector is EVERYTHING or matches(self.selector, volume.metadata.labels)
        )

    def accepts_spec(self, volume: PersistentVolume) -> bool:
        spec = volume.spec
        return (
            spec.volume_mode == self.volume_mode
            and spec.volume_attributes_class_name == self.attributes_class
            and spec.access_modes >= self.access_modes
        )


class SuitableVolumes:
    """The available volumes that meet one set of criteria. Nodes are indexed on first use."""

    def __init__(self, available: "AvailableVolumes", criteria: Criteria) -> None:
        self._criteria = criteria
        self._by_group: Table[_Group, list[SizeAndName]] = Table(self._suitable_in)
        self._by_node: Table[str, list[list[SizeAndName]]] = Table(
            lambda node: [self._by_group[group] for group in available.by_node.get(node, ())]
        )
        # rank -> node -> size of its largest volume (rank 1), its second largest, and so on
        self._largest: Table[int, NodesByValue] = Table(
            lambda rank: NodesByValue(partial(self._size_at_rank, rank))
        )

    def nodes_with(self, count: int, size: Amount, nodes: Set[str]) -> Set[str]:
        """Those of `nodes` that reach at least `count` volumes of at least `size`."""
        return self._largest[count].at_least(size, nodes) if nodes else nodes

    def smallest(self, size: Amount, nodes: Iterable[str]) -> dict[str, SizeAndName]:
        """For each node that has one, the smallest volume of at least this size."""
        best: dict[str, SizeAndName] = {}
        volumes_at, least = self._by_node.__getitem__, (size,)
        for node in nodes:
            for volumes in volumes_at(node):
                at = bisect_left(volumes, least)
                if at < len(volumes) and (node not in best or volumes[at] < best[node]):
                    best[node] = volumes[at]
        return best

    def update(self, group: _Group, volume: PersistentVolume, is_added: bool) -> None:
        """Follow a volume that joins or leaves a group of others."""
        if (volumes := self._by_group.get(group)) is None or not self._criteria.accepts(volume):
            return
        at = bisect_left(volumes, size_and_name(volume))
        if is_added:
            volumes.insert(at, size_and_name(volume))
        else:
            del volumes[at]
        # In a large group most changes leave the largest volumes as they were.
        for rank, nodes in self._largest.items():
            if len(volumes) - at <= rank:
                nodes.invalidate(group.nodes)

    def forget(self, group: _Group) -> None:
        self._by_group.pop(group, None)

    def invalidate(self, nodes: Iterable[str]) -> None:
        self._by_node.invalidate(nodes)
        for largest in self._largest.values():
            largest.invalidate(nodes)

    def _suitable_in(self, group: _Group) -> list[SizeAndName]:
        return sorted(map(size_and_name, filter(self._criteria.accepts, group.members.values())))

    def _size_at_rank(self, rank: int, node: str) -> Amount:
        largest = sorted([entry for volumes in self._by_node[node] for entry in volumes[-rank:]])
        return largest[-rank][0] if len(largest) >= rank else -1


class AvailableVolumes(TopologyGroups[PersistentVolume]):
    def __init__(self, nodes: LabelIndex, volumes: Iterable[PersistentVolume]) -> None:
        self.by_name: dict[str, PersistentVolume] = {}
        self.by_size: dict[_Group, list[SizeAndName]] = {}
        self.suitable: Table[Criteria, SuitableVolumes] = Table(
            partial(SuitableVolumes, self), limit=16
        )
        self._labels = LabelIndex()
        super().__init__(nodes, volumes)

    def narrow(self, selector: Selector, nodes: Set[str]) -> Set[str]:
        """If the selector matches few volumes, leave out the nodes that reach none of them."""
        if self._labels.at_most(selector) * 4 > len(nodes):
            return nodes
        topologies = {self.by_name[name].topology for name in self._labels.select(selector)}
        return set().union(*(self.by_topology[topology].nodes & nodes for topology in topologies))

    def add(self, member: PersistentVolume) -> _Group:
        group = self._join(member)
        self.by_name[member.name] = member
        self._labels.put(member.name, member.metadata.labels)
        insort(self.by_size.setdefault(group, []), size_and_name(member))
        for suitable in self.suitable.values():
            if len(group.members) == 1:
                suitable.invalidate(group.nodes)
            else:
                suitable.update(group, member, is_added=True)
        return group

    def remove(self, member: PersistentVolume) -> _Group:
        group = self._leave(member)
        del self.by_name[member.name]
        self._labels.put(member.name, None)
        if group.members:
            volumes = self.by_size[group]
            del volumes[bisect_left(volumes, size_and_name(member))]
            for suitable in self.suitable.values():
                suitable.update(group, member, is_added=False)
        else:
            del self.by_size[group]
            for suitable in self.suitable.values():
                suitable.forget(group)
                suitable.invalidate(group.nodes)
        return group

    def invalidate(self, nodes: Iterable[str]) -> None:
        for suitable in self.suitable.values():
            suitable.invalidate(nodes)
