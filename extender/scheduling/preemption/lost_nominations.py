"""A pod that keeps losing freed room to another scheduler stops preempting for a growing time.

The fence prevents that where it may be raised, and in time. Otherwise each round of evictions would
only make room for the other scheduler's pods, without end.
"""

import math
import threading
from contextlib import suppress
from dataclasses import dataclass
from queue import Empty, SimpleQueue

from extender import log, metrics
from extender.client.api import Api, ApiError
from extender.client.events import post_warning_once
from extender.cluster.changes import Change
from extender.cluster.pods.pending import is_pending
from extender.cluster.view import Cluster
from extender.objects.node import Node
from extender.objects.pod import Pod
from extender.settings import Settings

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
    """Callers hold the cluster's lock, but for `post_events`."""

    def __init__(self, cluster: Cluster, settings: Settings) -> None:
        self._cluster = cluster
        self._scheduler_names = settings.scheduler_names
        self._preemptors: dict[str, _Preemptor] = {}
        # By node: when another scheduler last placed a pod there, and that scheduler's name.
        self._foreign_placements: dict[str, tuple[float, str]] = {}
        self._events: SimpleQueue[tuple[Pod, str]] = SimpleQueue()
        cluster.changes.subscribe(Pod, self._pod_changed)
        cluster.changes.subscribe(Node, self._node_changed)

    def pause_left(self, pod: Pod) -> float:
        """Call it when the pod wants to preempt, which shows that any earlier round was in vain."""
        preemptor, now = self._preemptors.get(pod.key), self._cluster.clock.monotonic()
        if preemptor is None or preemptor.uid != pod.uid:
            return 0
        node = pod.nominated_node or preemptor.node
        placed_at, scheduler = self._foreign_placements.get(node, (-math.inf, ""))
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
                    f"{pause}s. Check that volume-extender may taint nodes, or use one scheduler."
                )
                self._events.put((pod, message))
        return max(0, preemptor.paused_until - now)

    def note_preemption(self, pod: Pod) -> None:
        known = self._cluster.pending.by_key.get(pod.key)
        if known and known.uid == pod.uid:  # or no event would ever remove the entry
            preemptor = self._preemptors.setdefault(pod.key, _Preemptor(pod.uid))
            preemptor.preempted_at = self._cluster.clock.monotonic()

    def post_events(self, api: Api, stopping: threading.Event) -> None:
        while not stopping.is_set():
            with suppress(Empty, ApiError):
                pod, message = self._events.get(timeout=1)
                log.warning("paused preemption", pod=pod.key, why=message)
                post_warning_once(api, pod, REASON, message)

    def _pod_changed(self, change: Change[Pod]) -> None:
        if not self._preemptors:
            return
        old, new = change
        if preemptor := self._preemptors.get(change.latest.key):
            if new and is_pending(new) and new.uid == preemptor.uid:
                preemptor.node = new.nominated_node or preemptor.node
            else:
                del self._preemptors[change.latest.key]
        is_newly_placed = new and new.spec.node_name and not (old and old.spec.node_name)
        if new and is_newly_placed and new.spec.scheduler_name not in self._scheduler_names:
            now = self._cluster.clock.monotonic()
            self._foreign_placements[new.spec.node_name] = now, new.spec.scheduler_name

    def _node_changed(self, change: Change[Node]) -> None:
        if change.new is None:
            self._foreign_placements.pop(change.latest.name, None)
