"""The pods that hold something on a node: those that are there, and those being bound."""

from collections import Counter
from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

from extender.cluster.changes import Change, Changes
from extender.cluster.containers import Index, Table
from extender.objects.pod import Pod


class PlacementState(Enum):
    RESERVED = auto()  # bind has taken the pod on, and may be waiting for its volumes
    ADMITTED = auto()  # it passed bind's last check for room, so other binds have to count it
    POSTED = auto()  # its Binding was sent, and may have taken effect
    BOUND = auto()  # the watch shows it on the node


@dataclass(eq=False, slots=True)
class Placement:
    pod: Pod
    node: str
    state: PlacementState

    @property
    def is_assumed(self) -> bool:
        return self.state is not PlacementState.BOUND


class NodeLoad(NamedTuple):
    staying: Counter[str]  # the requests of the pods that are not terminating
    terminating: list[Pod]


def departure(change: Change[Placement]) -> Placement | None:
    """The old placement, if the change takes its pod off its node."""
    old, new = change
    return (
        old if old and (new is None or (new.node, new.pod.uid) != (old.node, old.pod.uid)) else None
    )


class Placements:
    def __init__(self, changes: Changes) -> None:
        self._changes = changes
        changes.subscribe(Pod, self._pod_changed)
        self.by_pod: dict[str, Placement] = {}
        self.by_node: Index[str, Placement] = Index(lambda p: [p.node])
        self.by_claim: Index[str, Placement] = Index(lambda p: p.pod.claim_keys())
        self.by_disk: Index[str, Placement] = Index(
            lambda p: [disk for disk, _ in p.pod.exclusive_disks()]
        )
        self.load: Table[str, NodeLoad] = Table(self._load_of)

    def assume(self, pod: Pod, node: str) -> Placement:
        """Count a pod as on a node until the watch shows it there, or until `forget`."""
        placement = Placement(pod, node, PlacementState.RESERVED)
        self._put(pod.key, placement)
        return placement

    def forget(self, placement: Placement) -> None:
        """Undo `assume`, unless the watch or a later bind has taken over."""
        if self.by_pod.get(placement.pod.key) is placement:
            self._put(placement.pod.key, None)

    def _pod_changed(self, change: Change[Pod]) -> None:
        old, new = change
        if new and new.spec.node_name and not new.is_finished:
            self._put(new.key, Placement(new, new.spec.node_name, PlacementState.BOUND))
        elif old and (new is None or new.is_finished or new.uid != old.uid):
            placement = self.by_pod.get(old.key)
            if placement and placement.pod.uid == old.uid:
                self._put(old.key, None)

    def _load_of(self, node: str) -> NodeLoad:
        load = NodeLoad(Counter(), [])
        for pod in (placement.pod for placement in self.by_node[node]):
            if pod.is_deleting:
                load.terminating.append(pod)
            else:
                load.staying.update(pod.requests())
        return load

    def _put(self, key: str, new: Placement | None) -> None:
        old = self.by_pod.get(key)
        if self.load:
            self.load.invalidate(placement.node for placement in (old, new) if placement)
        if old and new and not (old.is_assumed or new.is_assumed) and old.pod.uid == new.pod.uid:
            old.pod = new.pod  # a placed pod's node and volumes are immutable
            return
        if new:
            self.by_pod[key] = new
        else:
            del self.by_pod[key]
        self.by_node.replace(old, new)
        self.by_claim.replace(old, new)
        self.by_disk.replace(old, new)
        self._changes.publish(old, new)
