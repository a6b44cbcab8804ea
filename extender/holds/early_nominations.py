"""Behind a backlog, nominate each queued pod whose volumes allow exactly one node.

The scheduler tries a pod's `nominatedNodeName` first, so it is spared a pass of its own filters
over every node. That is local-PV narrowing, ahead of the built-in filters.
"""

import math
import threading
from collections import deque
from collections.abc import Callable

from extender import log
from extender.cluster.changes import Change
from extender.cluster.indexes.locality import local_claims
from extender.cluster.pods.pending import is_pending
from extender.cluster.view import Cluster
from extender.fit.nodes import may_run_on
from extender.fit.resources import shortages
from extender.holds.nominations import Nominations
from extender.objects.pod import Pod
from extender.rules.evaluate import evaluate
from extender.settings import Settings

# Among fewer nodes, the write costs more than the pass that it saves.
MIN_NODES = 2000
# The scheduler would get to a pod with fewer ahead of it before the write does.
_MIN_PODS_AHEAD = 4
# A replica that has had no filter call for this long is not the leader, or has no backlog.
_ACTIVE_SECONDS = 1
# By then the victims of a real preemption on that node are terminating.
_WITHDRAW_AFTER_SECONDS = 2


class EarlyNominator:
    def __init__(self, cluster: Cluster, nominations: Nominations, settings: Settings) -> None:
        self._cluster = cluster
        self._nominations = nominations
        self._scheduler_names = settings.scheduler_names if settings.serve_bind else ()
        # The pods that the scheduler has yet to try are in one of these two.
        self._to_consider: dict[str, None] = {}  # in order of arrival
        self._considered: set[str] = set()
        self._nominated: set[str] = set()
        self._refused: deque[tuple[float, Pod]] = deque()  # although they were nominated
        self._active_until = -math.inf
        self._has_work = threading.Event()
        cluster.changes.subscribe(Pod, self._pod_changed)

    def note_filter(self, pod: Pod) -> None:
        """Call it under the cluster's lock."""
        self._dequeue(pod.key)
        if len(self._cluster.nodes) >= MIN_NODES:
            self._active_until = self._cluster.clock.monotonic() + _ACTIVE_SECONDS
            if (
                self._to_consider
                and len(self._to_consider) + len(self._considered) > _MIN_PODS_AHEAD
            ):
                self._has_work.set()

    def run(self, is_current: Callable[[], bool], stopping: threading.Event) -> None:
        while not stopping.is_set():
            self._has_work.wait(1)
            self._has_work.clear()
            while is_current() and self.write_next():
                pass

    def write_next(self) -> bool:
        """Says whether there may be more to do."""
        pod = None
        with self._cluster.lock, log.skip_on_error("early nominations", "a queued pod"):
            now = self._cluster.clock.monotonic()
            if self._refused and self._refused[0][0] <= now:
                pod, node = self._to_withdraw(self._refused.popleft()[1]), None
            elif self._to_consider and now < self._active_until:
                pod, node = self._to_nominate()
            else:
                return False
        if pod:
            self._nominations.write(pod, node, if_unchanged=True)
        return True

    def _to_nominate(self) -> tuple[Pod | None, str | None]:
        cluster, key = self._cluster, next(iter(self._to_consider))
        del self._to_consider[key]
        self._considered.add(key)
        pod = cluster.pods[key]
        if len(self._considered) <= _MIN_PODS_AHEAD or pod.status.nominated_node_name:
            return None, None
        for name in local_claims(cluster, cluster.topology, pod).values():
            node, neighbours = (
                cluster.nodes[name],
                (p.pod for p in cluster.placements.by_node[name]),
            )
            if (
                may_run_on(pod, node)
                and not shortages(pod, node, neighbours)
                and evaluate(cluster, pod, {name}).without_avoided().fits
            ):
                self._nominated.add(key)
                return pod, name
        return None, None

    def _to_withdraw(self, refused: Pod) -> Pod | None:
        """It was refused for something that is not checked here, and must not keep the room."""
        pod = self._cluster.pending.by_key.get(refused.key)
        if not (pod and pod.uid == refused.uid and pod.status.nominated_node_name):
            return None
        terminating = self._cluster.placements.load[pod.status.nominated_node_name].terminating
        is_preempting = any(other.is_victim for other in terminating)
        return None if is_preempting or pod.key in self._cluster.placements.by_pod else pod

    def _pod_changed(self, change: Change[Pod]) -> None:
        key, pod = change.latest.key, change.new
        if pod and is_pending(pod) and not pod.condition("PodScheduled"):
            if change.old is None and pod.spec.scheduler_name in self._scheduler_names:
                if pod.spec.volumes or self._to_consider:
                    self._to_consider[key] = None
                else:
                    self._considered.add(key)
            return
        self._dequeue(key)
        if key in self._nominated:
            self._nominated.remove(key)
            if pod and is_pending(pod):
                due = self._cluster.clock.monotonic() + _WITHDRAW_AFTER_SECONDS
                self._refused.append((due, pod))

    def _dequeue(self, key: str) -> None:
        self._to_consider.pop(key, None)
        self._considered.discard(key)
