"""Whether a pod could run on a node, as far as holds need to know. Callers hold the lock."""

from collections.abc import Iterable

from extender.cluster.pods.holds import Hold, HoldKind, seniority
from extender.cluster.view import Cluster
from extender.fit.neighbours import clashes, repels
from extender.fit.nodes import CLOSING_TAINTS, may_run_on
from extender.fit.resources import FreeResources
from extender.objects.node import Node
from extender.objects.pod import Pod
from extender.objects.selectors import matches


def those_that_count(cluster: Cluster, node: Node, holds: Iterable[Hold]) -> set[Hold]:
    """The holds whose pods could run there once it is open, and its terminating pods are gone.

    Room goes to the highest, and then to the earliest. A pod that is being bound takes a holder's
    room only once it is there, or a third pod could slip in between.
    """
    placed = cluster.placements.by_node[node.name]
    staying = [p.pod for p in placed if not (p.is_assumed or p.pod.is_deleting)]
    nominees = cluster.pending.nominated_to.of(node.name)
    counted: set[Hold] = set()
    holders: dict[str, Pod] = {}
    rooms: dict[tuple[int, bool], _Room] = {}  # by priority, and by whether it may evict
    for hold in sorted(holds, key=lambda hold: (-hold.pod.spec.priority, seniority(hold))):
        pod, priority = hold.pod, hold.pod.spec.priority
        if hold.kind is HoldKind.HALF_BOUND or pod.key in holders:
            counted.add(hold)
            continue
        if (key := (priority, hold.kind is HoldKind.NOMINEE)) not in rooms:
            # The watch may show a nominee's victims only after its nomination.
            others = [p for p in staying if not key[1] or p.spec.priority >= priority]
            others += [p for p in nominees if p.spec.priority > priority and p.key not in holders]
            rooms[key] = _Room(node, [*others, *holders.values()])
        if _is_welcome(cluster, pod, node) and rooms[key].has_room_for(pod):
            counted.add(hold)
            holders[pod.key] = pod
            for room in rooms.values():
                room.take(pod)
    return counted


class _Room:
    def __init__(self, node: Node, pods: Iterable[Pod]) -> None:
        self._node = node
        self._free = FreeResources(node)
        self._pods: list[Pod] = []
        self._repelling: list[Pod] = []
        for pod in pods:
            self.take(pod)

    def take(self, pod: Pod) -> None:
        self._free.take(pod)
        self._pods.append(pod)
        if repels(pod):
            self._repelling.append(pod)

    def has_room_for(self, pod: Pod) -> bool:
        neighbours = self._pods if repels(pod) else self._repelling
        return not (self._free.shortages(pod) or clashes(pod, neighbours, self._node))


def _is_welcome(cluster: Cluster, pod: Pod, node: Node) -> bool:
    return (
        not pod.spec.scheduling_gates
        and may_run_on(pod, node, ignoring=CLOSING_TAINTS)
        and has_volumes_on(cluster, pod, node)
    )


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
