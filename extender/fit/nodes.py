"""The scheduler's own filters on taints and labels, which are no part of `evaluate`."""

from functools import lru_cache

from extender.objects.meta import HELD
from extender.objects.node import Node, Taint, selectable
from extender.objects.pod import Pod, Toleration
from extender.objects.selectors import EVERYTHING, matches, node_selector

CORDON = Taint("node.kubernetes.io/unschedulable", effect="NoSchedule")


@lru_cache(maxsize=1024)
def tolerates(tolerations: tuple[Toleration, ...], taint: Taint) -> bool:
    return taint.effect == "PreferNoSchedule" or any(
        toleration.effect in ("", taint.effect)
        and toleration.key in ("", taint.key)
        and (toleration.operator == "Exists" or toleration.value == taint.value)
        for toleration in tolerations
    )


def selects(pod: Pod, node: Node) -> bool:
    """Whether the node meets the pod's `nodeSelector` and required node affinity."""
    labels = node.metadata.labels
    affinity = node_selector(pod.spec.affinity.node_affinity.required)
    return (pod.spec.node_selector or {}).items() <= labels.items() and (
        affinity == EVERYTHING or matches(affinity, selectable(node.name, labels))
    )


def may_run_on(pod: Pod, node: Node) -> bool:
    """By labels, cordon and taints. The fence is left out, since it lifts by itself."""
    taints = (*node.spec.taints, CORDON) if node.spec.unschedulable else node.spec.taints
    tolerations = pod.spec.tolerations
    return all(t.key == HELD or tolerates(tolerations, t) for t in taints) and selects(pod, node)
