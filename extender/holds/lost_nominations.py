"""A pod that keeps losing freed room to another scheduler stops preempting for a growing time.

A placeholder prevents that, if it may be written and comes in time. Otherwise each round of
evictions would only make room for the other scheduler's pods, without end.
"""

import math
from dataclasses import dataclass

from extender import log, metrics
from extender.client.events import Outbox
from extender.cluster.changes import Change
from extender.cluster.pods.pending import is_pending
from extender.cluster.view import Cluster
from extender.holds.rivals import Rivals
from extender.objects.pod import Pod

REASON = "PreemptionPaused"

_FIRST_PAUSE = 30  # from the second loss on
_LONGEST_PAUSE = 900


@dataclass(slots=True)
class _Preemptor:
    uid: str
    preempted_at: float | None = None  # None once that round has been accounted for
    node: str = ""
    losses: int = 0
    paused_until: float = -math.inf


class LostNominations:
    """Callers hold the cluster's lock."""

    def __init__(self, cluster: Cluster, rivals: Rivals, outbox: Outbox) -> None:
        self._cluster = cluster
        self._rivals = rivals
        self._outbox = outbox
        self._preemptors: dict[str, _Preemptor] = {}
        cluster.changes.subscribe(Pod, self._pod_changed)

    def pause_left(self, pod: Pod) -> float:
        """Call it when the pod wants to preempt, which shows that any earlier round was in vain."""
        preemptor, now = self._preemptors.get(pod.key), self._cluster.clock.monotonic()
        if preemptor is None or preemptor.uid != pod.uid:
            return 0
        node = pod.status.nominated_node_name or preemptor.node
        placed_at, scheduler = self._rivals.last_placed.get(node, (-math.inf, ""))
        if preemptor.preempted_at is not None and placed_at >= preemptor.preempted_at:
            preemptor.preempted_at = None
            preemptor.losses += 1
            metrics.LOST_NOMINATIONS.inc()
            if preemptor.losses > 1:
                pause = min(_FIRST_PAUSE * 2 ** min(preemptor.losses - 2, 10), _LONGEST_PAUSE)
                preemptor.paused_until = now + pause
                message = (
                    f"the room that preemption freed was taken {preemptor.losses} times, last by "
                    f'scheduler "{scheduler}" on node {node}, so the pod evicts nobody for '
                    f"{pause}s. Check that volume-extender may create placeholders."
                )
                log.warning("paused preemption", pod=pod.key, why=message)
                self._outbox.post(pod, REASON, message)
        return max(0, preemptor.paused_until - now)

    def note_preemption(self, pod: Pod) -> None:
        known = self._cluster.pending.by_key.get(pod.key)
        if known and known.uid == pod.uid:  # or no event would ever remove the entry
            preemptor = self._preemptors.setdefault(pod.key, _Preemptor(pod.uid))
            preemptor.preempted_at = self._cluster.clock.monotonic()

    def _pod_changed(self, change: Change[Pod]) -> None:
        if not self._preemptors:
            return
        new = change.new
        if preemptor := self._preemptors.get(change.latest.key):
            if new and is_pending(new) and new.uid == preemptor.uid:
                preemptor.node = new.status.nominated_node_name or preemptor.node
            else:
                del self._preemptors[change.latest.key]
