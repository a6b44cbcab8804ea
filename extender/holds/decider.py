"""Which holds there are, and until when. Callers hold the cluster's lock.

They follow from the watched objects, so a standby and `explain` know them too. Those whose pods
could run on their node are put into `Cluster.holds`, and only those keep anyone out.
"""

import math
from collections.abc import Iterable
from dataclasses import replace

from extender.cluster.changes import Change, Changes
from extender.cluster.indexes.locality import local_claims
from extender.cluster.pods.holds import Hold, HoldKind, Holds
from extender.cluster.pods.pending import is_pending
from extender.cluster.view import Cluster
from extender.fit.nodes import is_closed_to
from extender.holds.record import record_of, recorded_hold
from extender.holds.room import those_that_count
from extender.objects.node import Node
from extender.objects.pod import Pod
from extender.objects.volumes import PersistentVolume, PersistentVolumeClaim
from extender.settings import Settings

# How long a pod has to be placed once nothing is in its way.
NOMINEE_SECONDS = 60


class Decider:
    def __init__(self, cluster: Cluster, settings: Settings, namespace: str | None = None) -> None:
        """`namespace` is that of the placeholders, if it is known."""
        self._cluster = cluster
        self._settings = settings
        self._namespace = namespace
        self._now = cluster.clock.wall
        self._holds = Holds(Changes())  # also those that do not count
        self._may_have_closed = False

    def start(self) -> None:
        """Call it once every kind has been read."""
        self.read()
        subscribe = self._cluster.changes.subscribe
        subscribe(Pod, self._pod_changed)
        subscribe(Node, self._node_changed)
        subscribe(PersistentVolumeClaim, self._claim_changed)
        subscribe(PersistentVolume, self._volume_changed)

    def read(self) -> None:
        """Work the holds out from the objects as they are, with no history."""
        cluster = self._cluster
        for pod in cluster.pending.by_key.values():
            self._adopt(pod)
        for pod in cluster.pods.values():
            if pod.is_deleting and pod.spec.node_name and not pod.is_finished:
                self._hold_for_return(pod, _overdue_at(pod))
        for pod in filter(self._is_ours, cluster.pending.by_key.values()):
            created = pod.metadata.creation_timestamp
            # It may be the successor of a pod that went unseen.
            if created and not (pod.is_unschedulable or self._find(HoldKind.RETURNING, pod)):
                self._hold_for_return(pod, created.timestamp())
            if pod.status.nominated_node_name:
                self._hold_for_nominee(pod, created.timestamp() if created else self._now())
            self._hold_while_closed(pod)
        self._count(list(self._holds.by_node))

    def tick(self) -> list[Hold]:
        """Call it now and then. Returns the holds that counted until their time ran out."""
        if self._may_have_closed:  # one pass, however many nodes changed
            self._may_have_closed = False
            for pod in self._cluster.pending.by_key.values():
                self._hold_while_closed(pod)
        overdue = [hold for hold in self._holds if hold.deadline <= self._now()]
        lapsed = [hold for hold in overdue if hold in self._cluster.holds.by_node.of(hold.node)]
        for hold in overdue:
            self._put(hold, None)
        return lapsed

    def hold(self, kind: HoldKind, pod: Pod, node: str, seconds: float = math.inf) -> None:
        """For the kinds that only bind knows of."""
        known = self._cluster.pending.by_key.get(pod.key)
        if known and known.uid == pod.uid:  # or no event would end it
            self._set(kind, pod, node, self._now() + seconds)

    def end(self, kind: HoldKind, pod: Pod, after: float = 0) -> None:
        if hold := self._find(kind, pod):
            self._put(hold, replace(hold, deadline=self._now() + after) if after else None)

    def _adopt(self, placeholder: Pod) -> None:
        """Any pod can have the label, but its author cannot nominate it."""
        record = record_of(placeholder)
        if not record or record.node != placeholder.status.nominated_node_name:
            return
        holder = self._cluster.pending.by_key.get(record.holder)
        hold = recorded_hold(placeholder, record, holder, self._now())
        is_wanted = self._is_awaited(hold.claims) if hold.claims else holder is not None
        is_known = self._find(hold.kind, hold.pod)
        if self._namespace in (None, placeholder.namespace) and is_wanted and not is_known:
            self._put(None, hold)

    def _pod_changed(self, change: Change[Pod]) -> None:
        old, new = change
        if old and new and old.uid != new.uid:  # a relist missed the deletion
            self._pod_changed(Change(old, None))
            change = Change(old := None, new)
        pod = change.latest
        if new and is_pending(new):
            self._pod_pending(old, new)
        else:
            for hold in self._holds.of(pod):
                has_returned = new and new.spec.node_name and not new.is_deleting
                if has_returned or hold.kind is not HoldKind.RETURNING:
                    self._put(hold, None)
        if pod.spec.node_name and (new is None or new.is_finished):
            self._pod_gone(pod)
        elif pod.spec.node_name and pod.is_deleting:
            self._pod_terminating(pod)
        if self._holds.by_node and _room_taken(old) != _room_taken(new):
            self._count(p.spec.node_name or p.status.nominated_node_name for p in change.versions)

    def _pod_pending(self, old: Pod | None, pod: Pod) -> None:
        node = pod.status.nominated_node_name
        has_moved = node != (old.status.nominated_node_name if old else "")
        for hold in self._holds.of(pod):
            is_nominee = (
                hold.kind in (HoldKind.NOMINEE, HoldKind.BINDING) and hold.deadline < math.inf
            )
            is_left = is_nominee and has_moved and node != hold.node
            # A successor of another scheduler would be kept out by its own placeholder.
            if is_left or not self._is_ours(pod):
                self._put(hold, None)
            elif hold.kind is not HoldKind.BINDING:  # which goes by the pod that bind was given
                self._put(hold, replace(hold, pod=pod))
        if node and has_moved and self._is_ours(pod) and not self._find(HoldKind.BINDING, pod):
            self._hold_for_nominee(pod, self._now())
        self._hold_while_closed(pod)

    def _pod_terminating(self, pod: Pod) -> None:
        self._hold_for_return(pod, _overdue_at(pod))
        for nominee in self._cluster.pending.nominated_to.of(pod.spec.node_name):
            if pod.is_victim and self._is_ours(nominee):  # the watch may show it only now
                self._hold_for_nominee(nominee, -math.inf)

    def _pod_gone(self, pod: Pod) -> None:
        """The watch shows a finished pod as gone. One that always restarts must have Failed."""
        if pod.is_deleting:
            self._hold_for_return(pod, min(self._now(), _overdue_at(pod)))
        elif pod.spec.restart_policy == "Always":
            self._hold_for_return(pod, self._now())

    def _hold_for_return(self, pod: Pod, gone_at: float) -> None:
        deadline = gone_at + self._settings.hold_seconds
        if not self._settings.hold_seconds or deadline <= self._now():
            return
        if not (self._is_ours(pod) and pod.controller) or pod.is_of_job:
            return
        claims = local_claims(self._cluster, self._cluster.topology, pod)
        waiting = (other for key in claims for other in self._cluster.pending.by_claim.of(key))
        successors = [other for other in waiting if not other.is_of_job]
        if claims and self._is_awaited(claims) and all(map(self._is_ours, successors)):
            holder = min(successors, key=lambda other: other.key, default=pod)
            node = pod.spec.node_name or min(claims.values())
            self._set(HoldKind.RETURNING, holder, node, deadline, frozenset(claims))

    def _hold_for_nominee(self, pod: Pod, nominated_at: float) -> None:
        node = pod.status.nominated_node_name
        terminating = self._cluster.placements.load[node].terminating
        victims = [p for p in terminating if p.is_victim and p.spec.priority < pod.spec.priority]
        deadline = max([nominated_at, *map(_overdue_at, victims)]) + NOMINEE_SECONDS
        known = self._find(HoldKind.NOMINEE, pod)
        if not (known and known.deadline >= deadline):
            self._set(HoldKind.NOMINEE, pod, node, deadline)

    def _hold_while_closed(self, pod: Pod) -> None:
        if not (pod.spec.volumes and self._is_ours(pod) and self._settings.hold_seconds):
            return
        cluster, known = self._cluster, self._find(HoldKind.CLOSED_NODE, pod)
        home = min(local_claims(cluster, cluster.topology, pod).values(), default=None)
        is_closed = home is not None and is_closed_to(pod, cluster.nodes[home])
        is_endless = known is not None and known.deadline == math.inf
        if home and is_closed and not is_endless:
            self._set(HoldKind.CLOSED_NODE, pod, home, math.inf)
        elif is_endless and not is_closed:
            self.end(HoldKind.CLOSED_NODE, pod, after=self._settings.hold_seconds)

    def _node_changed(self, change: Change[Node]) -> None:
        old, new = change
        if new and (new.spec.taints or new.spec.unschedulable):
            self._may_have_closed |= old is None or old.spec != new.spec
        self._look_again(self._holds.by_node.of(change.latest.name))

    def _claim_changed(self, change: Change[PersistentVolumeClaim]) -> None:
        key = change.latest.key
        for hold in list(self._holds.by_claim.of(key)):
            if key in hold.claims and (change.new is None or change.new.is_deleting):
                self._put(hold, None)
        self._look_again(self._holds.by_claim.of(key))
        for pod in self._cluster.pending.by_claim.of(key) if change.latest.is_bound else ():
            self._hold_while_closed(pod)

    def _volume_changed(self, change: Change[PersistentVolume]) -> None:
        for claim in self._cluster.claims_by_volume[change.latest.name]:
            self._claim_changed(Change(claim, claim))

    def _look_again(self, holds: Iterable[Hold]) -> None:
        for hold in (holds := list(holds)):
            if hold.kind is HoldKind.CLOSED_NODE:
                self._hold_while_closed(hold.pod)
        self._count(hold.node for hold in holds)

    def _is_awaited(self, claims: Iterable[str]) -> bool:
        """Whether the claims are there, and have no user that stays."""
        cluster = self._cluster
        return all(key in cluster.claims for key in claims) and all(
            user.is_assumed or user.pod.is_deleting or user.pod.is_of_job
            for key in claims
            for user in cluster.placements.by_claim[key]
        )

    def _is_ours(self, pod: Pod) -> bool:
        return pod.spec.scheduler_name in self._settings.scheduler_names

    def _find(self, kind: HoldKind, pod: Pod) -> Hold | None:
        return next((hold for hold in self._holds.of(pod) if hold.kind is kind), None)

    def _set(
        self,
        kind: HoldKind,
        pod: Pod,
        node: str,
        deadline: float,
        claims: frozenset[str] = frozenset(),
    ) -> None:
        old = self._find(kind, pod)
        since = old.since if old and old.node == node else self._now()
        self._put(old, Hold(kind, pod, node, since, deadline, claims))

    def _put(self, old: Hold | None, new: Hold | None) -> None:
        new = new if new and new.deadline > self._now() else None
        self._holds.replace(old, new)
        counted = self._counted(new.node) if new else set()
        if old and old in self._cluster.holds.by_node.of(old.node):
            self._cluster.holds.replace(old, new if new in counted else None)
        if new:
            self._enforce(new.node, counted)
        if old and not (new and new.node == old.node):
            self._count([old.node])

    def _count(self, nodes: Iterable[str]) -> None:
        for node in self._holds.by_node.keys() & set(nodes):
            self._enforce(node, self._counted(node))

    def _enforce(self, node: str, counted: set[Hold]) -> None:
        before = set(self._cluster.holds.by_node.of(node))
        for hold in before - counted:
            self._cluster.holds.replace(hold, None)
        for hold in counted - before:
            self._cluster.holds.replace(None, hold)

    def _counted(self, name: str) -> set[Hold]:
        node = self._cluster.nodes.get(name)
        holds = self._holds.by_node.of(name)
        return those_that_count(self._cluster, node, holds) if node else set()


def _overdue_at(pod: Pod) -> float:
    """A pod's `deletionTimestamp` is the end of its grace period."""
    assert pod.metadata.deletion_timestamp
    return pod.metadata.deletion_timestamp.timestamp()


def _room_taken(pod: Pod | None) -> object:
    if pod is None or pod.is_deleting or pod.is_finished:
        return None
    return pod.spec.node_name, pod.status.nominated_node_name, pod.requests(), pod.spec.affinity
