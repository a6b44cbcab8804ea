"""Holds: room on one node that is kept for one pod. The package `holds` decides which there are."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum, auto

from extender.cluster.changes import Changes
from extender.cluster.containers import SetIndex
from extender.objects.pod import Pod


class HoldKind(StrEnum):
    RETURNING = auto()  # is being replaced, and its data is on the node
    CLOSED_NODE = auto()  # waits for the node that has its data to take pods again
    NOMINEE = auto()  # waits for its victims to go
    BINDING = auto()  # its bind is waiting, or has to claim the room first
    HALF_BOUND = auto()  # one of its volumes is being made there, so the others must be too


@dataclass(frozen=True, eq=False, slots=True)
class Hold:
    kind: HoldKind
    pod: Pod  # for a returning pod, its successor once there is one
    node: str
    since: float
    deadline: float  # by the API server's clock; infinite while something else is sure to end it
    claims: frozenset[str] = frozenset()  # by which a successor is known

    def is_for(self, pod: Pod) -> bool:
        if pod.key == self.pod.key:
            return True
        return not (self.claims.isdisjoint(pod.claim_keys()) or pod.is_of_job)


class Holds:
    def __init__(self, changes: Changes) -> None:
        self._changes = changes
        self._by_pod: SetIndex[str, Hold] = SetIndex()
        self.by_claim: SetIndex[str, Hold] = SetIndex()
        self.by_node: SetIndex[str, Hold] = SetIndex()
        # Without those of binds that are under way, whose pods count on their nodes already.
        self.unbound_by_node: SetIndex[str, Hold] = SetIndex()

    def __iter__(self) -> Iterator[Hold]:
        return (hold for holds in self.by_node.values() for hold in holds)

    def of(self, pod: Pod) -> list[Hold]:
        """The holds that are for this pod, oldest first."""
        if not self.by_node:
            return []
        found = self._by_pod.of(pod.key).union(*map(self.by_claim.of, pod.claim_keys()))
        return sorted((hold for hold in found if hold.is_for(pod)), key=seniority)

    def against(self, pod: Pod, node: str) -> list[Hold]:
        """The holds on the node that this pod has to respect, one for each holder, oldest first.

        Of two holders of one priority only the later gives way, or each would keep the other out.
        """
        by_holder: dict[str, Hold] = {}
        lowest_respected = pod.spec.priority
        for hold in sorted(self.by_node.of(node), key=seniority):
            if hold.is_for(pod):  # the rest are later than its own
                lowest_respected = pod.spec.priority + 1
            elif hold.kind is HoldKind.HALF_BOUND:
                by_holder[hold.pod.key] = hold
            elif hold.pod.spec.priority >= lowest_respected:
                by_holder.setdefault(hold.pod.key, hold)
        return list(by_holder.values())

    def replace(self, old: Hold | None, new: Hold | None) -> None:
        for hold, update in ((old, SetIndex.discard), (new, SetIndex.add)):
            if hold:
                update(self.by_node, hold.node, hold)
                if not (hold.kind is HoldKind.BINDING and hold.deadline == math.inf):
                    update(self.unbound_by_node, hold.node, hold)
                update(self._by_pod, hold.pod.key, hold)
                for key in hold.pod.claim_keys() + list(hold.claims):
                    update(self.by_claim, key, hold)
        if old or new:
            self._changes.publish(old, new)


def seniority(hold: Hold) -> tuple[float, str, str]:
    return hold.since, hold.pod.key, hold.kind
