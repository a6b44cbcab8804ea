"""The pods that filter refused on every node, and which of them would get another verdict now.

Callers hold the cluster's lock.
"""

import math
from collections.abc import Sequence, Set
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from extender import metrics
from extender.cluster.changes import Change
from extender.cluster.containers import SetIndex
from extender.cluster.view import Cluster
from extender.objects.pod import Pod
from extender.rules.claims import COMMON_EVENTS
from extender.rules.evaluate import ALL_EVENTS, evaluate
from extender.rules.events import ClusterEvent, Subject, subjects_of
from extender.rules.model import Verdict
from extender.rules.reasons import Cause, Reason
from extender.settings import Settings

Event = ClusterEvent[Any]
# A pod is judged again when an event that it waits for gives a hint with one of its subjects.
Topic = tuple[Event, Subject]

MAX_PODS = 10_000
# The scheduler asks about a waiting pod at least every five minutes.
_FORGET_AFTER = 900
# Preempt follows filter within one scheduling attempt.
_SAME_ATTEMPT = 5


@dataclass(eq=False, slots=True)
class _Entry:
    pod: Pod
    refused_at: float = 0
    pod_reason: Reason | None = None
    # A hash of the nodes that storage allowed but the scheduler did not offer. While they stay
    # the same, a wake-up would only get the pod refused again.
    allowed: int | None = None
    topics: set[Topic] = field(default_factory=set)
    transient_since: float | None = None
    is_behind_hold: bool = False


class RefusedPods:
    def __init__(self, cluster: Cluster, settings: Settings) -> None:
        self._cluster = cluster
        self._settings = settings
        self._entries: dict[str, _Entry] = {}  # the least recently refused first
        self._by_topic: SetIndex[Topic, str] = SetIndex()
        self._changes: dict[Topic, set[str] | None] = {}
        self._wake_at: dict[str, float] = {}
        self._adopted: set[str] = set()
        cluster.changes.subscribe(Pod, self._pod_changed)
        for event in ALL_EVENTS:
            cluster.changes.subscribe(event.type, partial(self._follow, event))

    def __len__(self) -> int:
        return len(self._entries)

    def remember(self, pod: Pod, verdicts: Sequence[Verdict], offered: Sequence[str]) -> None:
        """Call it under the lock that the verdicts were made under, so that no change is missed."""
        causes = {refusal.reason.cause for verdict in verdicts for refusal in verdict.refusals}
        entry = self._renew(pod)
        entry.is_behind_hold = Cause.ROOM_HELD in causes
        if not any(cause.is_transient for cause in causes):
            entry.transient_since = None
        elif entry.transient_since is None:
            entry.transient_since = entry.refused_at
        elsewhere = evaluate(self._cluster, pod, self._cluster.nodes.keys() - offered)
        self._record(entry, elsewhere, {e for verdict in verdicts for e in verdict.reversed_by})
        entry.pod_reason = next(filter(None, map(_pod_reason, verdicts)), None)

    def adopt(self, pod: Pod) -> None:
        """For a pod that an earlier process may have refused. It is woken if any node fits."""
        if pod.key not in self._entries:
            self._subscribe(self._renew(pod), ALL_EVENTS)
            self._adopted.add(pod.key)

    def forget(self, key: str) -> None:
        if entry := self._entries.pop(key, None):
            self._wake_at.pop(key, None)
            for topic in entry.topics:
                self._by_topic.discard(topic, key)

    def delays_preemption(self, pod: Pod) -> bool:
        """Whether a node was just refused for a transient cause, up to a time limit."""
        entry, now = self._entries.get(pod.key), self._cluster.clock.monotonic()
        if entry is None or entry.transient_since is None or now - entry.refused_at > _SAME_ATTEMPT:
            return False
        ends = entry.transient_since + self._settings.preemption_hold
        if entry.is_behind_hold and self._settings.preemption_hold:
            ends += self._settings.hold_seconds
        if now < ends:
            self.wake_after(pod, ends - now)
        return now < ends

    def wake_after(self, pod: Pod, seconds: float) -> None:
        """Wake a remembered pod after a while, whether or not anything changes."""
        if pod.key in self._entries:
            self._wake_at[pod.key] = self._cluster.clock.monotonic() + seconds

    def take_due(self) -> list[Pod]:
        now = self._cluster.clock.monotonic()
        due = [key for key, at in self._wake_at.items() if at <= now]
        for key in due:
            del self._wake_at[key]
        return [self._entries[key].pod for key in due]

    def take_hints(self) -> dict[str, list[set[str] | None]]:
        """The pods to judge again, each with the sets of nodes that changed; None for all."""
        changes, self._changes = self._changes, {}
        hinted: dict[str, list[set[str] | None]] = {key: [None] for key in self._adopted}
        self._adopted.clear()
        for topic, nodes in changes.items():
            for key in self._by_topic.of(topic):
                hinted.setdefault(key, []).append(nodes)
        return hinted

    def reconsider(self, key: str, changes: list[set[str] | None]) -> Pod | None:
        """The pod, if it is worth another attempt."""
        entry = self._entries.get(key)
        if entry is None:
            return None
        metrics.WAKEUP_EVALUATIONS.inc()
        cluster, pod = self._cluster, entry.pod
        if None not in changes:
            verdict = evaluate(cluster, pod, set().union(*filter(None, changes)))
            if not verdict.fits and _pod_reason(verdict) == entry.pod_reason:
                self._subscribe(entry, verdict.reversed_by, keep=True)
                return None
        before = entry.pod_reason, entry.allowed
        verdict = evaluate(cluster, pod, cluster.topology.nodes.names)
        self._record(entry, verdict, set())
        has_changed = entry.pod_reason != before[0] or (verdict.fits and entry.allowed != before[1])
        return pod if has_changed else None

    def drop_abandoned(self) -> None:
        """A pod that was deleted before its last filter call arrived leaves no event to follow."""
        oldest = self._cluster.clock.monotonic() - _FORGET_AFTER
        while self._oldest_refusal() < oldest:
            self.forget(next(iter(self._entries)))

    def _oldest_refusal(self) -> float:
        return next((entry.refused_at for entry in self._entries.values()), math.inf)

    def _renew(self, pod: Pod) -> _Entry:
        if (known := self._entries.get(pod.key)) and known.pod.uid != pod.uid:
            self.forget(pod.key)
        entry = self._entries.pop(pod.key, _Entry(pod))
        self._entries[pod.key] = entry
        entry.refused_at = self._cluster.clock.monotonic()
        if len(self._entries) > MAX_PODS:
            self.forget(next(iter(self._entries)))
        return entry

    def _record(self, entry: _Entry, verdict: Verdict, more_events: Set[Event]) -> None:
        entry.pod_reason = _pod_reason(verdict)
        entry.allowed = hash(frozenset(verdict.fits))
        self._subscribe(entry, verdict.reversed_by | more_events)

    def _subscribe(self, entry: _Entry, events: Set[Event], keep: bool = False) -> None:
        subjects = subjects_of(self._cluster, entry.pod)
        topics = {(event, subject) for subject in subjects for event in (*COMMON_EVENTS, *events)}
        if keep:
            topics |= entry.topics
        for topic in entry.topics - topics:
            self._by_topic.discard(topic, entry.pod.key)
        for topic in topics - entry.topics:
            self._by_topic.add(topic, entry.pod.key)
        entry.topics = topics

    def _pod_changed(self, change: Change[Pod]) -> None:
        pod = change.latest
        entry = self._entries.get(pod.key)
        if entry and entry.pod.uid == pod.uid and (change.new is None or pod.spec.node_name):
            self.forget(pod.key)

    def _follow(self, event: Event, change: Change[Any]) -> None:
        if self._entries:
            for subject, nodes in event.hints(self._cluster, change):
                self._note((event, subject), nodes)

    def _note(self, topic: Topic, nodes: Set[str] | None) -> None:
        if topic not in self._by_topic:
            return
        if nodes is None:
            self._changes[topic] = None
        elif nodes and (noted := self._changes.setdefault(topic, set())) is not None:
            noted |= nodes


def _pod_reason(verdict: Verdict) -> Reason | None:
    """A reason that has nothing to do with nodes. When it changes, the pod's message should too."""
    causes = Cause.SNAPSHOT_NOT_FOUND, Cause.SNAPSHOT_NOT_READY
    reasons = (refusal.reason for refusal in verdict.refusals)
    return verdict.pod_reason or next((r for r in reasons if r.cause in causes), None)
