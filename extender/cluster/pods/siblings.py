"""The pods that are waiting or returning, indexed by what could set a new pod against them.

A sibling is in the pod's own namespace, so no other tenant's pods add to the work.
"""

from collections.abc import Hashable, Iterator
from itertools import islice

from extender.cluster.changes import Change, Changes
from extender.cluster.containers import SetIndex, Table
from extender.cluster.pods.holds import Hold, HoldKind
from extender.cluster.pods.pending import is_pending
from extender.cluster.pods.placements import Placement, Placements
from extender.fit.neighbours import is_intricate
from extender.fit.spread import hard_spreads
from extender.objects.pod import Pod
from extender.objects.selectors import Selector, labels_needed, labels_offered, matches

MOST_SIBLINGS = 256  # that one pod is compared with
_SELECTORS_KEPT = 64

_Id = tuple[bool, str]  # whether it is returning, and the pod's key


class Siblings:
    """Only pods with claims are kept, since no other can be tied to a place."""

    def __init__(self, changes: Changes, placements: Placements) -> None:
        self._placements = placements
        self._pods: dict[_Id, Pod] = {}
        self._by_offer: SetIndex[Hashable, _Id] = SetIndex()
        self._by_objection: SetIndex[Hashable, _Id] = SetIndex()
        # By namespace and selector, for topology spread. Kept current once asked for.
        self.placed: Table[tuple[str, Selector], set[Placement]] = Table(
            self._find, _SELECTORS_KEPT
        )
        changes.subscribe(Pod, self._pod_changed)
        changes.subscribe(Hold, self._hold_changed)
        changes.subscribe(Placement, self._placement_changed)

    def near(self, pod: Pod) -> list[Pod]:
        """Those that may object to the pod, or that it may object to."""
        if not self._pods or is_intricate(pod):
            return []
        buckets = [*map(self._by_offer.of, _objections(pod))]
        buckets += map(self._by_objection.of, _offers(pod) if self._by_objection else ())
        ids = islice((id_ for bucket in buckets for id_ in bucket), MOST_SIBLINGS)
        keys = sorted({key for _, key in ids} - {pod.key})
        return [self._pods.get((False, key)) or self._pods[True, key] for key in keys]

    def _pod_changed(self, change: Change[Pod]) -> None:
        new = change.new
        is_waiting = new and is_pending(new) and not new.spec.scheduling_gates
        self._put((False, change.latest.key), new if is_waiting else None)

    def _hold_changed(self, change: Change[Hold]) -> None:
        for hold, is_new in ((change.old, False), (change.new, True)):
            if hold and hold.kind is HoldKind.RETURNING:
                self._put((True, hold.pod.key), hold.pod if is_new else None)

    def _put(self, id_: _Id, new: Pod | None) -> None:
        old = self._pods.pop(id_, None)
        if new and new.spec.volumes and not is_intricate(new):
            self._pods[id_] = new
        for pod, update in ((old, SetIndex.discard), (self._pods.get(id_), SetIndex.add)):
            for offer in _offers(pod) if pod else ():
                update(self._by_offer, offer, id_)
            for objection in _objections(pod) if pod else ():
                update(self._by_objection, objection, id_)

    def _find(self, key: tuple[str, Selector]) -> set[Placement]:
        namespace, selector = key
        return {
            placement
            for placement in self._placements.by_pod.values()
            if placement.pod.metadata.namespace == namespace
            and matches(selector, placement.pod.metadata.labels)
        }

    def _placement_changed(self, change: Change[Placement]) -> None:
        old, new = change
        for (namespace, selector), placed in self.placed.items():
            if old:
                placed.discard(old)
            if (
                new
                and new.pod.namespace == namespace
                and matches(selector, new.pod.metadata.labels)
            ):
                placed.add(new)


def _offers(pod: Pod) -> Iterator[Hashable]:
    yield from ((pod.namespace, label) for label in labels_offered(pod.metadata.labels))
    yield from ((pod.namespace, port.host_port) for port in pod.host_ports())


def _objections(pod: Pod) -> Iterator[Hashable]:
    """Another pod can be in this one's way only if one of these is among its `_offers`."""
    selectors = [term.selector for term in pod.spec.affinity.pod_anti_affinity.required]
    selectors += (spread.selector for spread in hard_spreads(pod))
    yield from ((pod.namespace, label) for s in selectors for label in labels_needed(s))
    yield from ((pod.namespace, port.host_port) for port in pod.host_ports())
