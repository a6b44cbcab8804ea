"""CPU, memory and other resources: the NodeResourcesFit plugin."""

import math
from collections.abc import Container, Iterable, Mapping
from typing import NamedTuple

from extender.objects.node import Node
from extender.objects.pod import Pod
from extender.objects.quantity import Amount


class Shortage(NamedTuple):
    resource: str
    needed: Amount
    free: Amount | float


class _Every:
    def __contains__(self, resource: object) -> bool:
        return True


EVERY_RESOURCE: Container[str] = _Every()


def is_extended(resource: str) -> bool:
    return "/" in resource


def offered_by(nodes: Iterable[Node]) -> set[str]:
    """The resources of which at least one of these nodes has some."""
    return {name for node in nodes for name, has in node.status.allocatable.items() if has.value}


def allocatable(node: Node, resource: str, offered: Container[str] = ()) -> Amount | float:
    """How much of a resource the node has for pods. Infinite if it is not to be judged.

    An extended resource of which the node has none may be served by an extender or by dynamic
    resource allocation. So it is lacking only if it is among those `offered` by other nodes.
    """
    quantity = node.status.allocatable.get(resource)
    if is_extended(resource) and not (quantity and quantity.value):
        return 0 if resource in offered else math.inf
    if quantity:
        return quantity.value
    # Every real node lists the basic resources. One written by hand may leave them out.
    return 0 if resource.startswith("hugepages-") else math.inf


class FreeResources:
    """What is left of a node's `allocatable`."""

    def __init__(
        self, node: Node, used: Mapping[str, Amount] | None = None, offered: Container[str] = ()
    ) -> None:
        self._node = node
        self._used = dict(used or {})
        self._offered = offered

    def take(self, pod: Pod) -> None:
        for resource, amount in pod.requests().items():
            self._used[resource] = self._used.get(resource, 0) + amount

    def of(self, resource: str) -> Amount | float:
        return allocatable(self._node, resource, self._offered) - self._used.get(resource, 0)

    def shortages(self, pod: Pod) -> list[Shortage]:
        return sorted(
            Shortage(resource, needed, free)
            for resource, needed in pod.requests().items()
            if needed > (free := self.of(resource))
        )


def shortages(pod: Pod, node: Node, neighbours: Iterable[Pod]) -> list[Shortage]:
    free = FreeResources(node)
    for other in neighbours:
        if other.key != pod.key and not other.is_finished:
            free.take(other)
    return free.shortages(pod)
