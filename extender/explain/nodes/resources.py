"""CPU, memory and other resources, counted so that many pods can be tried on many nodes."""

from collections.abc import Iterator, Set
from functools import partial

from extender.cluster.indexes.nodes_by_value import NodesByValue
from extender.explain.evidence.evidence import Evidence, remembered, remembered_of_nodes
from extender.explain.findings import Diagnosis, Notes, Step
from extender.explain.nodes.obstacles import Obstacle
from extender.fit.resources import FreeResources, allocatable, is_extended, offered_by
from extender.objects import kinds
from extender.objects.node import Node
from extender.objects.pod import Pod
from extender.objects.quantity import Amount, format_bytes


def shortages(
    evidence: Evidence, pod: Pod, nodes: Set[str], when_empty: bool
) -> Iterator[Obstacle]:
    """With `when_empty`, only where the pod would not fit even alone, which needs no pods read."""
    for resource, needed in sorted(pod.requests().items()):
        if is_counted(evidence, resource):
            free = (_allocatable_by_node if when_empty else _free_by_node)(evidence, resource)
            if short := free.below(needed, nodes):
                advice = partial(_advice, evidence, resource, needed)
                yield Obstacle(Diagnosis.NODE_FULL, short, f"is short of {resource}", advice)


@remembered_of_nodes
def _offered(evidence: Evidence) -> set[str]:
    return offered_by(evidence.all_held(kinds.NODES))


def is_counted(evidence: Evidence, resource: str) -> bool:
    return not is_extended(resource) or resource in _offered(evidence)


@remembered
def _free_by_node(evidence: Evidence, resource: str) -> NodesByValue:
    return NodesByValue(partial(_free, evidence, resource))


@remembered_of_nodes
def _allocatable_by_node(evidence: Evidence, resource: str) -> NodesByValue:
    return NodesByValue(partial(_allocatable, evidence, resource))


def _allocatable(evidence: Evidence, resource: str, name: str) -> Amount | float:
    node = evidence.held(kinds.NODES, name) or Node()
    return allocatable(node, resource, offered=[resource])


def _free(evidence: Evidence, resource: str, node: str) -> Amount | float:
    with evidence.cluster.lock:
        staying, terminating = evidence.cluster.placements.load[node]
    free = FreeResources(evidence.held(kinds.NODES, node) or Node(), staying, offered=[resource])
    for pod in terminating:
        free.take(pod)
    return free.of(resource)


def _advice(evidence: Evidence, resource: str, needed: Amount, node: str) -> Notes:
    free = _spell(resource, max(_free(evidence, resource, node), 0))
    yield f"{node} has {free} {resource} free, and the pod requests {_spell(resource, needed)}"
    if needed > _allocatable(evidence, resource, node):
        yield Step(f"Lower the pod's request for {resource}: it is more than all that {node} has.")
    else:
        text = f"Lower the pod's requests, raise its priority, or move other pods off {node}:"
        yield Step(text, ("get", "pods", "-A", f"--field-selector=spec.nodeName={node}"))


def _spell(resource: str, amount: Amount | float) -> str:
    if amount != int(amount):
        return f"{float(amount * 1000):.15g}m"
    is_bytes = resource in ("memory", "ephemeral-storage") or resource.startswith("hugepages-")
    return format_bytes(int(amount)) if is_bytes else str(amount)
