"""Taints and node affinity: the TaintToleration, NodeUnschedulable and NodeAffinity plugins."""

from collections.abc import Container
from functools import lru_cache

from extender.objects.node import Node, Taint, selectable
from extender.objects.pod import Pod, Toleration
from extender.objects.selectors import (
    EVERYTHING,
    Requirement,
    Selector,
    matches,
    node_selector,
    with_all,
)

CORDON = Taint("node.kubernetes.io/unschedulable", effect="NoSchedule")
OUT_OF_SERVICE = "node.kubernetes.io/out-of-service"
# The taints of a node that is drained, rebooting or under pressure, and is expected to open again.
CLOSING_TAINTS = {
    CORDON.key,
    "node.kubernetes.io/not-ready",
    "node.kubernetes.io/unreachable",
    "node.kubernetes.io/network-unavailable",
    "node.kubernetes.io/disk-pressure",
    "node.kubernetes.io/memory-pressure",
    "node.kubernetes.io/pid-pressure",
    "node.cloudprovider.kubernetes.io/shutdown",
}


@lru_cache(maxsize=1024)
def tolerates(tolerations: tuple[Toleration, ...], taint: Taint) -> bool:
    return taint.effect == "PreferNoSchedule" or any(
        toleration.effect in ("", taint.effect)
        and toleration.key in ("", taint.key)
        and (toleration.operator == "Exists" or toleration.value == taint.value)
        for toleration in tolerations
    )


def wanted_nodes(pod: Pod) -> Selector:
    """The pod's `nodeSelector` and required node affinity, as one selector."""
    affinity = node_selector(pod.spec.affinity.node_affinity.required)
    if not (labels := pod.spec.node_selector):
        return affinity
    return with_all(affinity, [Requirement(key, "In", (labels[key],)) for key in labels])


def selects(pod: Pod, node: Node) -> bool:
    wanted = wanted_nodes(pod)
    return wanted == EVERYTHING or matches(wanted, selectable(node.name, node.metadata.labels))


def may_run_on(pod: Pod, node: Node, ignoring: Container[str] = ()) -> bool:
    """By labels, cordon and taints, apart from the taints whose keys are to be ignored."""
    return all(taint.key in ignoring for taint in untolerated(pod, node)) and selects(pod, node)


def is_closed_to(pod: Pod, node: Node) -> bool:
    return any(taint.key in CLOSING_TAINTS for taint in untolerated(pod, node))


def untolerated(pod: Pod, node: Node) -> list[Taint]:
    taints = (*node.spec.taints, CORDON) if node.spec.unschedulable else node.spec.taints
    return [taint for taint in taints if not tolerates(pod.spec.tolerations, taint)]
