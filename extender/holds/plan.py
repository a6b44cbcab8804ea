"""Which holds on a node need a placeholder now. Callers hold the cluster's lock.

A pod that is still shutting down keeps its own room, and a placeholder would count that twice. So
until it is gone, the placeholder is up only while a rival would take the room, has only that
rival's priority, and comes down for a pod that fits beside the held room.
"""

import math
from typing import NamedTuple

from extender.cluster.pods.holds import Hold, HoldKind
from extender.cluster.view import Cluster
from extender.holds.rivals import Group, Rivals, first_of, intruders

# A pod that fits gets this long to be placed. If it is not, something else keeps it off, so it gets
# its next turns only after 16 s, 32 s, 64 s and so on.
TURN_SECONDS = 5
# Pods often stop together, and if the old pod went during a turn, rivals could take all its room.
FIRST_TURN = 2
_SECOND_TURN = 16


class Plan(NamedTuple):
    wanted: dict[Hold, str]  # with the priority class of each one's placeholder
    kept_off: dict[Hold, list[Group]]


class Planner:
    def __init__(self, cluster: Cluster, rivals: Rivals) -> None:
        self._cluster = cluster
        self._rivals = rivals
        # By node, then by UID: since when a rival has fitted beside the held room.
        self._fits_since: dict[str, dict[str, float]] = {}

    def plan(self, name: str, is_up: bool) -> Plan:
        """`is_up` says whether the node has a placeholder at the moment."""
        fitted_before = self._fits_since.pop(name, {})
        node, holds = self._cluster.nodes.get(name), self._holds_on(name)
        if node is None or not holds:
            return Plan({}, {})
        terminating = self._cluster.placements.load[name].terminating
        lingering = {hold for hold in holds if any(map(hold.is_for, terminating))}
        wanted = {h: h.pod.spec.priority_class_name for h in holds if h not in lingering}

        holders = [hold.pod for hold in holds]
        spare = self._rivals.room_left(node, holders)
        spare_now = self._rivals.room_left(node, (hold.pod for hold in wanted), is_now=True)
        fitting: list[Group] = []
        too_large: list[Group] = []
        for group in self._rivals.for_node(node, holders):
            fits = not (spare.shortages(first_of(group)) or spare_now.shortages(first_of(group)))
            (fitting if fits else too_large).append(group)
        now = self._cluster.clock.monotonic()
        # With no placeholder up, none can be what keeps the pod off.
        since = now if is_up else now - FIRST_TURN - TURN_SECONDS
        priorities = {first_of(group).uid: _priority(group) for group in fitting if lingering}
        fits_since = {uid: fitted_before.get(uid, since) for uid in priorities}
        # Until its first turn, a group is a threat if only some of its pods fit.
        early = (
            g for g in fitting if now - fits_since.get(first_of(g).uid, -math.inf) < FIRST_TURN
        )
        threats = sorted(intruders([*too_large, *early], spare), key=_priority, reverse=True)
        kept_off = {h: [g for g in threats if _priority(g) <= h.pod.spec.priority] for h in holds}

        for hold in holds:  # one without requests needs only a place among the node's pods
            if len(hold.pod.requests()) == 1 and not kept_off[hold]:
                wanted.pop(hold, None)

        if lingering:
            self._fits_since[name] = fits_since
            due = [priorities[uid] for uid, at in fits_since.items() if _is_turn(now - at)]
            for hold in lingering:
                if kept_off[hold] and _priority(highest := kept_off[hold][0]) < min(
                    due, default=math.inf
                ):
                    wanted[hold] = first_of(highest).spec.priority_class_name
        return Plan(wanted, kept_off)

    def _holds_on(self, node: str) -> list[Hold]:
        """One for each holder: that of its bind, or else the one that lasts longest."""
        holds = filter(is_shown, self._cluster.holds.by_node.of(node))
        ordered = sorted(holds, key=lambda hold: (hold.kind is HoldKind.BINDING, hold.deadline))
        return list({hold.pod.key: hold for hold in ordered}.values())


def is_shown(hold: Hold) -> bool:
    """Whether other schedulers are to see it. A nominee that none has refused is merely queued."""
    if hold.kind is HoldKind.NOMINEE:
        return hold.pod.is_unschedulable
    return hold.kind is not HoldKind.HALF_BOUND


def _is_turn(waited: float) -> bool:
    start = 2 ** math.floor(math.log2(waited)) if waited >= _SECOND_TURN else FIRST_TURN
    return bool(0 <= waited - start < TURN_SECONDS)


def _priority(group: Group) -> int:
    return first_of(group).spec.priority
