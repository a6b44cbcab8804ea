"""Nodes sorted by a number, so that "which nodes have less than this?" is one slice."""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Set

from extender.objects.quantity import Amount

Level = Amount | float  # a node's value: bytes or attach slots


class NodesByValue:
    """A node's value is computed when it is first asked about, and kept until invalidated."""

    def __init__(self, compute: Callable[[str], Level]) -> None:
        self._compute = compute
        self._by_node: dict[str, Level] = {}
        self._known: set[str] = set()
        self._sorted: list[tuple[Level, str]] = []
        self._names: list[str] = []  # those of `_sorted`, for set operations to read directly

    def below(self, value: Level, nodes: Set[str]) -> Set[str]:
        at = self._position(value, nodes)
        if self._are_few(nodes, at):
            return {node for node in nodes if self._by_node[node] < value}
        return self._among(nodes, slice(at), slice(at, None), at)

    def at_least(self, value: Level, nodes: Set[str]) -> Set[str]:
        at = self._position(value, nodes)
        if self._are_few(nodes, at):
            return {node for node in nodes if self._by_node[node] >= value}
        return self._among(nodes, slice(at, None), slice(at), len(self._names) - at)

    def of(self, nodes: Set[str]) -> dict[str, Level]:
        self._fill(nodes)
        return dict(zip(nodes, map(self._by_node.__getitem__, nodes), strict=True))

    def invalidate(self, nodes: Iterable[str]) -> None:
        for node in self._known.intersection(nodes):
            at = bisect_left(self._sorted, (self._by_node.pop(node), node))
            del self._sorted[at], self._names[at]
            self._known.remove(node)

    def _position(self, value: Level, nodes: Set[str]) -> int:
        self._fill(nodes)
        return bisect_left(self._sorted, (value,))

    def _are_few(self, nodes: Set[str], at: int) -> bool:
        """Whether it is quicker to look at each of these nodes than to read either slice."""
        return 2 * len(nodes) < min(at, len(self._names) - at)

    def _among(self, nodes: Set[str], wanted: slice, rest: slice, count: int) -> Set[str]:
        """Reads whichever slice is shorter. Most often one of them is empty."""
        if 2 * count <= len(self._names):
            return set(filter(nodes.__contains__, self._names[wanted]))
        return nodes - set(self._names[rest]) if count < len(self._names) else nodes

    def _fill(self, nodes: Set[str]) -> None:
        for value, node in sorted((self._compute(node), node) for node in nodes - self._known):
            at = bisect_left(self._sorted, (value, node))
            self._sorted.insert(at, (value, node))
            self._names.insert(at, node)
            self._by_node[node] = value
            self._known.add(node)
