"""A class's pools, indexed so that "which nodes have too little room?" visits few of them."""

from collections.abc import Callable, Iterable, Iterator, Set
from operator import attrgetter

from extender.cluster.capacity.pool import Pool, PoolClass
from extender.cluster.indexes.labels import LabelIndex
from extender.cluster.indexes.nodes_by_value import Level, NodesByValue
from extender.cluster.indexes.topology_groups import TopologyGroup, TopologyGroups
from extender.objects.meta import Labels
from extender.objects.selectors import Selector
from extender.objects.storage import CSIStorageCapacity

# A pool that more nodes reach is judged once for all of them, not once for each.
_WIDE = 32


class PoolsByValue:
    """Nodes by the best figure among the pools that they reach; -1 if they reach none."""

    def __init__(self, pools: "ClassPools", figure: Callable[[Pool], float]) -> None:
        self._wide = pools.wide
        self._figure = figure
        self.narrow = NodesByValue(lambda node: max(map(figure, pools.narrow_at(node)), default=-1))

    def below(self, level: Level, nodes: Set[str]) -> Set[str]:
        for pool in self._wide:
            if self._figure(pool) >= level:
                nodes = nodes - pool.nodes
        return self.narrow.below(level, nodes)

    def of(self, nodes: Set[str]) -> dict[str, Level]:
        values = self.narrow.of(nodes)
        for pool in self._wide:
            figure = self._figure(pool)
            values |= {node: figure for node in pool.nodes & nodes if values[node] < figure}
        return values


def _room_left(pool: Pool) -> float:
    return pool.limit if pool.reported is None else pool.room


class ClassPools(TopologyGroups[CSIStorageCapacity]):
    def __init__(
        self, of_class: PoolClass, nodes: LabelIndex, reports: Iterable[CSIStorageCapacity]
    ) -> None:
        self.of_class = of_class
        self.pools: dict[Selector, Pool] = {}
        self.wide: set[Pool] = set()
        self._pool_of: dict[TopologyGroup[CSIStorageCapacity], Pool] = {}
        self.by_limit = PoolsByValue(self, attrgetter("limit"))
        self.by_room = PoolsByValue(self, _room_left)
        # Any claims that add up to no more than this fit.
        self.by_certain_fit = PoolsByValue(self, lambda pool: min(pool.limit, pool.room))
        self.indexes: tuple[PoolsByValue, ...] = ()  # none to invalidate while reports are added
        super().__init__(nodes, reports)
        self.indexes = self.by_limit, self.by_room, self.by_certain_fit
        for group in self.by_topology.values():
            self._open(group)

    def at(self, node: str) -> list[Pool]:
        return [self._pool_of[group] for group in self.by_node.get(node, ())]

    def narrow_at(self, node: str) -> Iterator[Pool]:
        return (pool for pool in self.at(node) if pool not in self.wide)

    def reached_by(self, nodes: Set[str]) -> Iterator[tuple[Pool, Iterable[str]]]:
        """The pools of some nodes, each with those of them that reach it. A pool may repeat."""
        for pool in self.wide:
            yield pool, pool.nodes & nodes
        if len(self.wide) < len(self.pools):
            for node in nodes:
                for group in self.by_node.get(node, ()):
                    if len(group.nodes) <= _WIDE:
                        yield self._pool_of[group], (node,)

    def follow(self, old: CSIStorageCapacity | None, new: CSIStorageCapacity | None) -> None:
        if old and new and old.topology == new.topology:
            self.by_topology[new.topology].members[new.key] = new
            self._reread(self.pools[new.topology])
            return
        if old:
            group = self._leave(old)
            self._reread(self._pool_of[group])
            if not group.members:
                self.wide.discard(self._pool_of.pop(group))
                del self.pools[group.topology]
        if new:
            group = self._join(new)
            self._reread(self._pool_of.get(group) or self._open(group))

    def relabel(self, node: str, labels: Labels | None) -> None:
        before = set(self.at(node))
        super().relabel(node, labels)
        for pool in before.symmetric_difference(self.at(node)):
            if node in self.of_class.usage:
                pool.start_over()
            if (pool in self.wide) != (len(pool.nodes) > _WIDE):
                self.wide ^= {pool}
                self.invalidate(pool.nodes)
            self.changed(pool)

    def changed(self, pool: Pool) -> None:
        if pool not in self.wide:
            self.invalidate(pool.nodes)

    def invalidate(self, nodes: Iterable[str]) -> None:
        for index in self.indexes:
            index.narrow.invalidate(nodes)

    def _open(self, group: TopologyGroup[CSIStorageCapacity]) -> Pool:
        pool = self.pools[group.topology] = self._pool_of[group] = Pool(self.of_class, group)
        if len(pool.nodes) > _WIDE:
            self.wide.add(pool)
        return pool

    def _reread(self, pool: Pool) -> None:
        pool.read_reports()
        self.changed(pool)
