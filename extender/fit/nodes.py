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
    taints = (*node.spec.taints, CORDON) if node.spec.unschedulable else node.spec.taints
    tolerations = pod.spec.tolerations
    return all(t.key in ignoring or tolerates(tolerations, t) for t in taints) and selects(
        pod, node
    )
