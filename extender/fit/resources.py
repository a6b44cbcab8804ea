"""Whether a node has the CPU, memory and other resources for a pod.

This is the scheduler's business. It is worked out here only where the scheduler cannot know: for
holds, after a bind has waited, and for `explain`.
"""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from extender.objects.node import Node
from extender.objects.pod import Pod
from extender.objects.quantity import Amount


class Shortage(NamedTuple):
    resource: str
    needed: Amount
    free: Amount


class FreeResources:
    """What is left of a node's `allocatable`.

    A resource that the node does not list is not judged, since an extender may manage it. Nor is an
    extended resource of which it lists none, since dynamic resource allocation may serve that.
    """

    def __init__(self, node: Node, used: Mapping[str, Amount] | None = None) -> None:
        self._free = {
            resource: quantity.value - (used or {}).get(resource, 0)
            for resource, quantity in node.status.allocatable.items()
            if quantity.value or "/" not in resource
        }

    def take(self, pod: Pod) -> None:
        for resource, amount in pod.requests().items():
            if resource in self._free:
                self._free[resource] -= amount

    def shortages(self, pod: Pod) -> list[Shortage]:
        return sorted(
            Shortage(resource, needed, self._free[resource])
            for resource, needed in pod.requests().items()
            if resource in self._free and needed > self._free[resource]
        )


def shortages(pod: Pod, node: Node, neighbours: Iterable[Pod]) -> list[Shortage]:
    free = FreeResources(node)
    for other in neighbours:
        if other.key != pod.key and not other.is_finished:
            free.take(other)
    return free.shortages(pod)
