"""Holds: room on one node that is kept for one pod, against pods of no higher priority.

They follow from the watched objects alone, so a standby and `explain` know them too. Every hold has
a deadline, in the API server's terms of time, since a pod's `deletionTimestamp` goes into it.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from enum import StrEnum, auto

from extender.cluster.changes import Change
from extender.cluster.clock import Clock
from extender.cluster.containers import SetIndex
from extender.cluster.indexes.locality import local_claims
from extender.cluster.indexes.topology import TopologyIndex
from extender.cluster.pods.pending import PendingPods, is_pending
from extender.cluster.pods.placements import Placements
from extender.cluster.store import Store
from extender.objects.pod import Pod
from extender.objects.volumes import PersistentVolumeClaim
from extender.settings import Settings

# How long a nominee has to be placed once nothing is in its way.
NOMINEE_SECONDS = 60
# After this long the attach controller detaches a volume by force.
DETACH_SECONDS = 360


class HoldKind(StrEnum):
    NOMINEE = auto()  # waits for its victims to go, or for its volumes to be made
    RETURNING = auto()  # is being replaced, and its data is on the node


@dataclass(frozen=True, eq=False, slots=True)
class Hold:
    kind: HoldKind
    pod: Pod  # for a returning pod, its successor once there is one
    node: str
    since: float
    deadline: float
    claims: frozenset[str] = field(default_factory=frozenset)  # by which a successor is known
    # One of its volumes is being made there, and the others can then go nowhere else.
    is_half_bound: bool = False

    def is_for(self, pod: Pod) -> bool:
        return pod.key == self.pod.key or not self.claims.isdisjoint(pod.claim_keys())


class Holds:
    def __init__(
        self,
        store: Store,
        topology: TopologyIndex,
        placements: Placements,
        pending: PendingPods,
        settings: Settings,
        clock: Clock,
    ) -> None:
        self._store = store
        self._topology = topology
        self._placements = placements
        self._pending = pending
        self._settings = settings
        self._clock = clock
        self._started_at: float | None = None
        self._nominees: dict[str, Hold] = {}  # by pod
        self._returning: dict[str, Hold] = {}  # by each of its claims
        self.by_node: SetIndex[str, Hold] = SetIndex()

    def __iter__(self) -> Iterator[Hold]:
        return (hold for holds in self.by_node.values() for hold in holds)

    def start(self) -> None:
        """Call it once every kind has been read."""
        self._started_at = self._clock.wall()
        self._store.changes.subscribe(Pod, self._pod_changed)
        self._store.changes.subscribe(PersistentVolumeClaim, self._claim_changed)
        pods = self._store.pods.values()
        for pod in [*(pod for pod in pods if pod.is_deleting), *self._pending.by_key.values()]:
            self._pod_changed(Change(None, pod))

    def of(self, pod: Pod) -> list[Hold]:
        """The holds that are for this pod."""
        found = (self._nominees.get(pod.key), *map(self._returning.get, pod.claim_keys()))
        return list(dict.fromkeys(filter(None, found)))

    def against(self, pod: Pod, node: str) -> list[Hold]:
        """The holds on the node that this pod has to respect, one for each holder, oldest first.

        Of two holders of one priority only the later gives way, or each would keep the other out.
        """
        holds = sorted(self.by_node.of(node), key=lambda hold: (hold.since, hold.pod.key))
        by_holder: dict[str, Hold] = {}
        lowest_respected = pod.spec.priority
        for hold in holds:
            if hold.is_for(pod):  # the rest are later than its own
                lowest_respected = pod.spec.priority + 1
            elif hold.is_half_bound or hold.pod.spec.priority >= lowest_respected:
                by_holder.setdefault(hold.pod.key, hold)
        return list(by_holder.values())

    def hold_half_bound(self, pod: Pod, node: str) -> None:
        """Keep the room of a pod's unwritten claims, since bind has written another."""
        now = self._clock.wall()
        hold = Hold(HoldKind.NOMINEE, pod, node, now, now + NOMINEE_SECONDS, is_half_bound=True)
        self._put(self._nominees.get(pod.key), hold)

    def end_half_bound(self, pod: Pod) -> None:
        if (hold := self._nominees.get(pod.key)) and hold.is_half_bound:
            self._put(hold, None)
            if (waiting := self._pending.by_key.get(pod.key)) and waiting.nomination:
                self._nominate(waiting)

    def expire(self) -> None:
        now = self._clock.wall()
        for hold in [hold for hold in self if hold.deadline <= now]:
            self._put(hold, None)

    def _pod_changed(self, change: Change[Pod]) -> None:
        old, new = change
        if old and new and old.uid != new.uid:  # a relist missed the deletion
            self._pod_changed(Change(old, None))
            old = None
        self._follow_nomination(old, change.latest.key, new)
        if new is None or new.is_finished:
            self._pod_gone(change.latest)
        elif is_pending(new):
            self._pod_pending(new)
        elif new.spec.node_name and new.is_deleting:
            self._pod_terminating(new, was_victim=bool(old and old.is_victim))
        elif new.spec.node_name and self._returning:
            for hold in self.of(new):
                self._put(hold, None)

    def _follow_nomination(self, old: Pod | None, key: str, new: Pod | None) -> None:
        hold = self._nominees.get(key)
        if new is None or not is_pending(new):
            self._put(hold, None)
        elif new.nomination != (old.nomination if old else ""):
            if new.nominated_node:
                self._nominate(new)
            elif hold and not hold.is_half_bound:
                self._put(hold, None)
        elif hold:
            self._put(hold, replace(hold, pod=new))

    def _nominate(self, pod: Pod) -> None:
        if not self._is_ours(pod):
            return
        node, now = pod.nominated_node, self._clock.wall()
        claims = filter(None, map(self._store.claims.get, pod.claim_keys()))
        is_provisioning = any(c.selected_node == node and not c.is_bound for c in claims)
        clear_at = [now + self._settings.bind_timeout if is_provisioning else now]
        clear_at += (
            _overdue_at(other)
            for other in self._placements.load[node].terminating
            if other.is_victim and other.spec.priority < pod.spec.priority
        )
        is_for_slot = not pod.status.nominated_node_name
        deadline = max(clear_at) + (DETACH_SECONDS if is_for_slot else NOMINEE_SECONDS)
        old = self._nominees.get(pod.key)
        if old and old.node == node:
            self._put(old, replace(old, pod=pod, deadline=deadline))
        else:
            self._put(old, Hold(HoldKind.NOMINEE, pod, node, now, deadline))

    def _pod_terminating(self, pod: Pod, was_victim: bool) -> None:
        if pod.is_victim and not was_victim:  # the watch may show it after the nomination
            for waiting in self._pending.by_key.values():
                is_nominee = waiting.nominated_node == pod.spec.node_name
                if is_nominee and waiting.spec.priority > pod.spec.priority:
                    self._nominate(waiting)
        self._hold_for_return(pod, _overdue_at(pod))

    def _pod_gone(self, pod: Pod) -> None:
        for hold in self.of(pod) if pod.spec.node_name else ():
            deadline = self._clock.wall() + self._settings.hold_seconds
            if hold.kind is HoldKind.RETURNING and deadline < hold.deadline:
                self._put(hold, replace(hold, deadline=deadline))

    def _pod_pending(self, pod: Pod) -> None:
        if returning := [hold for hold in self.of(pod) if hold.kind is HoldKind.RETURNING]:
            for hold in returning:
                self._put(hold, replace(hold, pod=pod))
        elif (created := pod.metadata.creation_timestamp) and self._started_at is not None:
            # It may be the successor of a pod that went before this process could see it.
            self._hold_for_return(pod, min(created.timestamp(), self._started_at))

    def _hold_for_return(self, pod: Pod, gone_at: float) -> None:
        now, deadline = self._clock.wall(), gone_at + self._settings.hold_seconds
        owner = pod.controller
        if not (self._settings.hold_seconds and now < deadline and self._is_ours(pod)):
            return
        if owner is None or owner.kind == "Job":
            return
        claims = local_claims(self._store, self._topology, pod)
        if not claims or any(self._has_lasting_user(key) for key in claims):
            return
        old = next(filter(None, map(self._returning.get, claims)), None)
        successors = (other for key in claims for other in self._pending.by_claim.of(key))
        holder = min(successors, key=lambda other: other.key, default=pod)
        node = pod.spec.node_name or min(claims.values())
        since = old.since if old else now
        self._put(old, Hold(HoldKind.RETURNING, holder, node, since, deadline, frozenset(claims)))

    def _claim_changed(self, change: Change[PersistentVolumeClaim]) -> None:
        if change.new is None or change.new.is_deleting:
            self._put(self._returning.get(change.latest.key), None)

    def _has_lasting_user(self, claim: str) -> bool:
        users = self._placements.by_claim[claim]
        return any(not (user.is_assumed or user.pod.is_deleting) for user in users)

    def _is_ours(self, pod: Pod) -> bool:
        return pod.spec.scheduler_name in self._settings.scheduler_names

    def _put(self, old: Hold | None, new: Hold | None) -> None:
        if old:
            self.by_node.discard(old.node, old)
            index, keys = self._entries_of(old)
            for key in keys:
                if index.get(key) is old:
                    del index[key]
        if new:
            self.by_node.add(new.node, new)
            index, keys = self._entries_of(new)
            index.update(dict.fromkeys(keys, new))
        if old or new:
            self._store.changes.publish(old, new)

    def _entries_of(self, hold: Hold) -> tuple[dict[str, Hold], Iterable[str]]:
        if hold.kind is HoldKind.NOMINEE:
            return self._nominees, [hold.pod.key]
        return self._returning, hold.claims


def _overdue_at(pod: Pod) -> float:
    """A pod's `deletionTimestamp` is the end of its grace period."""
    assert pod.metadata.deletion_timestamp
    return pod.metadata.deletion_timestamp.timestamp()
