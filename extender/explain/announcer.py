"""Post a stuck pod's verdict as a Warning event, so that `kubectl describe pod` shows it.

The scheduler's own event says nothing of storage when taints or resources refuse every node.
This work shares a process with filter, so it rests far longer than it runs, and looks at a pod
less and less often while the verdict stands.
"""

import threading
import time
from collections.abc import Callable, Collection
from dataclasses import dataclass

from extender import log, metrics
from extender.client.api import Api, ApiError
from extender.client.events import events_about, post_event_once
from extender.cluster.changes import Change
from extender.cluster.view import Cluster
from extender.explain.evidence.evidence import Evidence
from extender.explain.evidence.reader import Reader
from extender.explain.findings import Code, Diagnosis, Status
from extender.explain.nodes.scheduler_filters import scheduler_verdict
from extender.explain.subjects.pod import explain_pod
from extender.objects.event import Event
from extender.objects.meta import Object
from extender.objects.pod import Pod
from extender.objects.volumes import PersistentVolumeClaim

REASON = "VolumeVerdict"

_SETTLE_SECONDS = 2  # before the first look, and again before a new verdict is believed
_UNREMARKED_SECONDS = 8  # more before the first look at a pod that no scheduler has refused
_LONGEST_PAUSE = 120
_REPOST_SECONDS = 900  # events expire, by default after an hour
_IDLE_SECONDS = 0.25
_REST_PER_WORK = 19  # so it works, or keeps the API server at work, for 5% of the time at most
_LONGEST_REST = 5  # after a slow API call, which cost this process nothing

# These rest on the pod's age alone, which a busy scheduler or a long wait for room explains too.
_UNSURE = (Diagnosis.NO_SCHEDULER, Diagnosis.PROVISIONING_STALLED, Diagnosis.POD_NOT_READY)
_OF_CONTAINERS = (Diagnosis.STORAGE_FINE, Diagnosis.CONTAINER_FAILING)


@dataclass(slots=True)
class _StuckPod:
    pod: Pod
    due: float
    pause: float = _SETTLE_SECONDS
    verdict: str | None = None  # at the last look, if it was one to post
    stuck_on: Code | None = None  # the cause under which the gauge counts the pod
    posted: str | None = None
    posted_at: float = 0


def _urgency(case: _StuckPod) -> tuple[float, bool, float]:
    """Pods that have just changed go first, the latest first, so no backlog holds up a new pod."""
    has_changed = case.pause == _SETTLE_SECONDS
    return case.pause, case.verdict is None, -case.due if has_changed else case.due


def rest_after(elapsed: float, cpu: float) -> float:
    """In seconds."""
    return max(min(elapsed * _REST_PER_WORK, _LONGEST_REST), cpu * _REST_PER_WORK)


def _count(case: _StuckPod, cause: Code | None) -> None:
    if case.stuck_on:
        metrics.STUCK_PODS.labels(case.stuck_on).dec()
    if cause:
        metrics.STUCK_PODS.labels(cause).inc()
    case.stuck_on = cause


class Announcer:
    """Create it before the watches start, so that it hears of every pod."""

    def __init__(
        self,
        cluster: Cluster,
        api: Api,
        scheduler_names: Collection[str],
        is_current: Callable[[], bool],
    ) -> None:
        self._cluster = cluster
        self._api = api
        self._scheduler_names = scheduler_names
        self._is_current = is_current
        self._cases: dict[str, _StuckPod] = {}
        cluster.changes.subscribe(Pod, self._pod_changed)

    def run(self, stopping: threading.Event) -> None:
        rest = _IDLE_SECONDS
        while not stopping.wait(rest):
            started, cpu_before = time.monotonic(), time.thread_time()
            has_worked = self.look_at_next()
            rest = rest_after(time.monotonic() - started, time.thread_time() - cpu_before)
            rest = rest if has_worked else max(rest, _IDLE_SECONDS)

    def look_at_next(self) -> bool:
        """Says whether any pod was due."""
        now = self._cluster.clock.monotonic()
        with self._cluster.lock:
            cases = list(self._cases.values())
        due = (case for case in cases if case.due <= now)
        case = min(due, key=_urgency, default=None)
        if case is None or not self._is_current():
            return False
        case.pause = min(2 * case.pause, _LONGEST_PAUSE)
        try:
            self._look(case, now)
        except ApiError as error:
            log.warning("could not post a verdict", pod=case.pod.key, error=str(error))
        except Exception:  # no fault in an explanation is worth a scheduler's restart
            log.exception("could not explain", pod=case.pod.key)
        case.due = self._cluster.clock.monotonic() + case.pause
        return True

    def _look(self, case: _StuckPod, now: float) -> None:
        pod = case.pod
        evidence = Evidence(Reader(self._cluster), self._events)
        evidence.scheduler_names = self._scheduler_names
        explanation = explain_pod(evidence, pod)
        with self._cluster.lock:
            if self._cases.get(pod.key) is case:
                _count(case, explanation.cause if explanation.status is Status.STUCK else None)
        # The kubelet's own events say what a container does.
        left_out = (*_UNSURE, *_OF_CONTAINERS) if pod.spec.node_name else _UNSURE
        explanation.findings = [
            f for f in explanation.findings if f.status is Status.STUCK and f.cause not in left_out
        ]
        verdict = explanation.verdict if explanation.findings else None
        if verdict != case.verdict:
            case.verdict, case.pause = verdict, _SETTLE_SECONDS
        elif verdict and (verdict != case.posted or now - case.posted_at > _REPOST_SECONDS):
            if post_event_once(self._api, pod, REASON, verdict):
                log.info("posted a verdict", pod=pod.key, cause=explanation.cause)
            case.posted, case.posted_at = verdict, now

    def _events(self, about: Object) -> list[Event]:
        """Each list of events scans etcd, and `describe` shows a pod's own warnings anyway."""
        is_bound = isinstance(about, PersistentVolumeClaim) and about.is_bound
        return [] if is_bound or isinstance(about, Pod) else events_about(self._api, about)

    def _pod_changed(self, change: Change[Pod]) -> None:
        pod = change.latest
        case = self._cases.get(pod.key)
        soon = self._cluster.clock.monotonic() + _SETTLE_SECONDS
        is_wanted = change.new is not None and self._concerns(pod)
        if case and is_wanted and case.pod.uid == pod.uid:
            if scheduler_verdict(pod) != scheduler_verdict(case.pod):
                case.due, case.pause = min(case.due, soon), _SETTLE_SECONDS
            case.pod = pod
            return
        if case:
            _count(self._cases.pop(pod.key), None)
        if is_wanted:
            # In a burst most pods are merely queued or starting, and are done before this.
            patience = 0 if scheduler_verdict(pod) else _UNREMARKED_SECONDS
            self._cases[pod.key] = _StuckPod(pod, soon + patience)

    def _concerns(self, pod: Pod) -> bool:
        return (
            pod.status.phase == "Pending"
            and pod.spec.scheduler_name in self._scheduler_names
            and bool(pod.spec.volumes or pod.spec.other_volumes)
            and not pod.is_deleting
        )
