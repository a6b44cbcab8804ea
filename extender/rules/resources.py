"""Whether a node has the CPU, memory and other resources for a pod.

This is the scheduler's business, so it is no part of `evaluate`. Bind checks it again after a
wait, and explain tells users of it.
"""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from extender.objects.node import Node
from extender.objects.pod import Pod
from extender.objects.quantity import Amount


class Shortage(NamedTuple):
    resource: str
    needed: Amount
    free: Amount


def shortages(pod: Pod, node: Node, neighbours: Iterable[Pod]) -> list[Shortage]:
    """A resource that the node does not list is not judged: an extender may manage it."""
    used: Counter[str] = Counter()
    for other in neighbours:
        if other.key != pod.key and not other.is_finished:
            used.update(other.requests())
    allocatable = node.status.allocatable
    return [
        Shortage(resource, needed, free)
        for resource, needed in sorted(pod.requests().items())
        if resource in allocatable
        and needed > (free := allocatable[resource].value - used[resource])
    ]
