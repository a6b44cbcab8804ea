"""What files that kubectl wrote say of their own gaps. `dump` leaves none."""

import re
from collections.abc import Iterable, Iterator, Set
from typing import Any

from extender.objects import kinds
from extender.objects.event import Event
from extender.objects.kinds import Kind
from extender.objects.meta import Object
from extender.objects.node import Node
from extender.objects.pod import Pod
from extender.objects.storage import CSINode

_NODE_COUNT = re.compile(r"\d+/(\d{1,6}) nodes are available")
# What the control plane says when there is none of a kind.
_SAYS_NONE: dict[Kind[Any], re.Pattern[str]] = {
    kinds.CAPACITIES: re.compile("did not have enough free storage"),
    kinds.CLAIMS: re.compile(r'persistentvolumeclaim "[^"]+" not found'),
    kinds.CLASSES: re.compile(r'storageclass\S* "[^"]+" not found|no storage class is set'),
    kinds.VOLUMES: re.compile("no persistent volumes available|find available persistent volumes"),
}


def evidently_empty(objects: Iterable[Object], known: Set[Kind[Any]]) -> list[Kind[Any]]:
    """kubectl writes nothing for an empty kind, just as for one that was not asked for."""
    absent = [kind for kind in _SAYS_NONE if kind not in known]
    messages = set(_messages(objects)) if absent else ()
    return [kind for kind in absent if any(map(_SAYS_NONE[kind].search, messages))]


def signs_of_more_nodes(objects: list[Object]) -> dict[str, str]:
    """Each sign that some nodes were left out, by the node that it is about, or else by ""."""
    nodes = {obj.name for obj in objects if isinstance(obj, Node)}
    signs = {}
    for obj in objects:
        if isinstance(obj, CSINode) and obj.name not in nodes:
            signs[obj.name] = f"there is a CSINode for {obj.name}"
        elif isinstance(obj, Pod) and (node := obj.spec.node_name) and node not in nodes:
            signs[node] = f'pod "{obj.name}" is on {node}'
    pods = (obj for obj in objects if isinstance(obj, Pod))
    counts = (int(n) for message in set(_messages(pods)) for n in _NODE_COUNT.findall(message))
    if (counted := max(counts, default=0)) > len(nodes):
        signs[""] = f"the scheduler counts {counted} nodes, and the files have {len(nodes)}"
    return signs


def _messages(objects: Iterable[Object]) -> Iterator[str]:
    for obj in objects:
        if isinstance(obj, Event):
            yield obj.message
        elif isinstance(obj, Pod) and not obj.spec.node_name:
            yield from (condition.message for condition in obj.status.conditions)
