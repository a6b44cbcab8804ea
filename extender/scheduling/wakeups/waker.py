"""Make the scheduler try a refused pod again, by touching an annotation on it.

The scheduler retries on almost any event that it sees. But it may see the event before we do, the
end of a hold is no event, and it watches neither VolumeAttachments nor snapshots.
"""

import threading
from datetime import UTC, datetime

from extender import log, metrics
from extender.client.api import Api, ApiError
from extender.cluster.view import Cluster
from extender.objects import kinds
from extender.objects.meta import RETRY
from extender.objects.pod import Pod
from extender.rules import reasons
from extender.scheduling.wakeups.refused import RefusedPods
from extender.settings import Settings

_DEBOUNCE_SECONDS = 0.2
_RETRY_SECONDS = 2
# Each new report has all refused pods of its class judged again, and filter needs the time more.
_REST_PER_POD, _LONGEST_REST = 0.002, 2


class Waker:
    def __init__(
        self, cluster: Cluster, refused: RefusedPods, api: Api, settings: Settings
    ) -> None:
        self._cluster = cluster
        self._refused = refused
        self._api = api
        self._scheduler_names = settings.scheduler_names
        self._rested_at = 0.0

    def run(self, stopping: threading.Event) -> None:
        self._adopt_waiting_pods()
        while not stopping.wait(_DEBOUNCE_SECONDS):
            self.step()

    def step(self) -> None:
        self._wake_due_pods()
        if self._cluster.clock.monotonic() >= self._rested_at:
            self._follow_hints()

    def _adopt_waiting_pods(self) -> None:
        with self._cluster.lock:
            for pod in self._cluster.pending.by_key.values():
                if pod.is_unschedulable and pod.spec.scheduler_name in self._scheduler_names:
                    said = pod.condition("PodScheduled")
                    if pod.spec.volumes or (said and reasons.ROOM_HELD in said.message):
                        self._refused.adopt(pod)

    def _wake_due_pods(self) -> None:
        with self._cluster.lock:
            self._refused.drop_abandoned()
            due = self._refused.take_due()
        for pod in due:
            with log.skip_on_error("wake-ups", pod.key):
                self._wake(pod)

    def _follow_hints(self) -> None:
        with self._cluster.lock:
            hints = self._refused.take_hints()
        # Each pod is judged just before its write: the one before it may have taken the room.
        for key, changes in hints.items():
            with log.skip_on_error("wake-ups", key):
                with self._cluster.lock:
                    pod_to_wake = self._refused.reconsider(key, changes)
                if pod_to_wake:
                    self._wake(pod_to_wake)
            self._cluster.give_way()
        rest = min(len(hints) * _REST_PER_POD, _LONGEST_REST)
        self._rested_at = self._cluster.clock.monotonic() + rest

    def _wake(self, pod: Pod) -> None:
        """Through `status`, since the scheduler's own role may patch that but not the pod."""
        stamp = datetime.now(UTC).isoformat(timespec="milliseconds")
        with self._cluster.lock:
            known = self._cluster.pods.get(pod.key)
        # A request can name any pod, so only one that the watch shows waiting is written to.
        if not known or known.uid != pod.uid:
            with self._cluster.lock:
                self._refused.wake_after(pod, _RETRY_SECONDS / 4)
            return
        if known.spec.node_name:
            return
        try:
            patch = {"metadata": {"uid": pod.uid, "annotations": {RETRY: stamp}}}
            self._api.patch(f"{kinds.PODS.path(pod.namespace, pod.name)}/status", patch)
        except ApiError as error:
            log.warning("could not wake", pod=pod.key, error=str(error))
            if error.status == 429 or not error.is_refusal:
                with self._cluster.lock:
                    self._refused.wake_after(pod, _RETRY_SECONDS)
        else:
            metrics.WAKEUPS.inc()
            log.info("woke", pod=pod.key)
