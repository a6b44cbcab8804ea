"""Whether a pod could run on a node, as far as holds need to know. Callers hold the lock."""

from collections.abc import Iterable

from extender.cluster.pods.holds import Hold, HoldKind, seniority
from extender.cluster.view import Cluster
from extender.fit.neighbours import clashes
from extender.fit.nodes import CLOSING_TAINTS, may_run_on
from extender.fit.resources import shortages
from extender.objects.node import Node
from extender.objects.pod import Pod
from extender.objects.selectors import matches


def those_that_count(cluster: Cluster, node: Node, holds: Iterable[Hold]) -> set[Hold]:
    """The holds whose pods could run there. Room goes to the highest, and then to the earliest."""
    counted: set[Hold] = set()
    for hold in sorted(holds, key=lambda hold: (-hold.pod.spec.priority, seniority(hold))):
        if hold.kind is HoldKind.HALF_BOUND or _could_run(cluster, node, hold, counted):
            counted.add(hold)
    return counted


def has_volumes_on(cluster: Cluster, pod: Pod, node: Node) -> bool:
    """Only lasting faults count. A driver that is starting, or a claim made with the pod, come."""
    labels = cluster.topology.nodes.labels[node.name]
    for key in pod.lasting_claim_keys():
        claim = cluster.claims.get(key)
        if claim is None or claim.is_deleting or claim.status.phase == "Lost":
            return False
        volume = cluster.volumes.get(claim.spec.volume_name)
        if volume and not matches(volume.topology, labels):
            return False
    return True


def _could_run(cluster: Cluster, node: Node, hold: Hold, ahead: Iterable[Hold]) -> bool:
    """Once the node is open, and its terminating pods are gone."""
    pod, priority = hold.pod, hold.pod.spec.priority
    if pod.spec.scheduling_gates or not may_run_on(pod, node, ignoring=CLOSING_TAINTS):
        return False
    staying = [p.pod for p in cluster.placements.by_node[node.name] if not p.pod.is_deleting]
    if hold.kind is HoldKind.NOMINEE:  # the watch may show its victims only after its nomination
        staying = [other for other in staying if other.spec.priority >= priority]
    nominees = [p for p in cluster.pending.nominated_to.of(node.name) if p.spec.priority > priority]
    everyone = (*staying, *nominees, *(earlier.pod for earlier in ahead))
    neighbours = {other.key: other for other in everyone if not hold.is_for(other)}.values()
    return has_volumes_on(cluster, pod, node) and not (
        shortages(pod, node, neighbours) or clashes(pod, neighbours, node)
    )
