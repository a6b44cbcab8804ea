"""The bind verb: reserve, write, wait for the volumes, and post the Binding.

An extender is not told which node won until now, and the next pod may have been filtered
meanwhile. So bind is the arbiter: it plans again under the lock, and a loser gets an error before
anything is written. What was written is never undone, since that could leak a volume.
"""

import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import partial

from extender.client.api import Api, ApiError
from extender.client.events import latest_warning
from extender.client.watches import Watches
from extender.cluster.view import Cluster
from extender.objects import kinds
from extender.objects.meta import key_of
from extender.objects.pod import Pod
from extender.objects.volumes import PersistentVolumeClaim
from extender.rules.resources import shortages
from extender.scheduling.reservation import BindError, Reservation, volumes_failed
from extender.scheduling.waiting import WaitingBinds
from extender.settings import Settings

# How often a bind whose claims are bound looks whether the watches are up again.
_WATCH_CHECK_SECONDS = 1
# How long open watches get to show a write before it is taken not to have happened.
_DOUBT_SECONDS = 30


@dataclass(frozen=True)
class BindRequest:
    namespace: str
    name: str
    uid: str
    node: str
    has_hung_up: Callable[[], bool] = lambda: False


class Binder:
    def __init__(
        self,
        cluster: Cluster,
        api: Api,
        watches: Watches,
        settings: Settings,
        stopping: threading.Event,
    ) -> None:
        self._cluster = cluster
        self._api = api
        self._watches = watches
        self._settings = settings
        self._stopping = stopping
        self._doubts: deque[tuple[float, Callable[[], None]]] = deque()
        self.waiting = WaitingBinds(cluster)

    def bind(self, request: BindRequest) -> None:
        """Returns once the pod is on the node. Raises BindError or ApiError otherwise."""
        pod = self._find_pod(request)
        if pod.spec.node_name == request.node:
            return
        with ExitStack() as stack:
            with self._cluster.lock:
                reservation = self._reserve(pod, request.node)
                stack.callback(self._release, reservation)
                watching = self.waiting.watching(pod, request.node, request.has_hung_up)
                changed = stack.enter_context(watching)
            self._write(reservation)
            if self._wait(request, reservation, changed):
                self._commit(request, reservation)

    def resolve_doubts(self) -> None:
        """Call it now and then, under the lock."""
        now = time.monotonic()
        if not self._watches.is_current:
            self._doubts = deque((now + _DOUBT_SECONDS, undo) for _, undo in self._doubts)
        while self._doubts and self._doubts[0][0] <= now:
            self._doubts.popleft()[1]()

    def _find_pod(self, request: BindRequest) -> Pod:
        key = key_of(request.namespace, request.name)
        pod = self._cluster.pods.get(key)
        if pod is None or pod.uid != request.uid:  # the scheduler's watch may be ahead of ours
            pod = self._api.get(kinds.PODS, request.namespace, request.name)
        if pod is None:
            raise BindError("denied", f'pod "{key}" does not exist')
        if pod.uid != request.uid:
            raise BindError("denied", f'pod "{key}" does not have the UID in PodUID')
        if pod.spec.scheduler_name not in self._settings.scheduler_names:
            name = pod.spec.scheduler_name
            raise BindError(
                "denied", f'schedulerName "{name}" is not in the setting schedulerNames'
            )
        if pod.spec.node_name not in ("", request.node):
            raise BindError("denied", f'pod "{key}" is already on node "{pod.spec.node_name}"')
        return pod

    def _reserve(self, pod: Pod, node: str) -> Reservation:
        if self._stopping.is_set() or not self._watches.is_current:
            raise BindError("unavailable", "a watch is down or the extender is stopping")
        placed = self._cluster.placements.by_pod.get(pod.key)
        if placed and placed.pod.uid == pod.uid and not placed.is_assumed:
            raise BindError("denied", f'pod "{pod.key}" is already on node "{placed.node}"')
        reservation = Reservation(self._cluster, pod, node)
        if reservation.claims and len(self.waiting) >= self._settings.max_waiting_binds:
            raise BindError("unavailable", "too many binds are waiting; see maxWaitingBinds")
        reservation.take()
        return reservation

    def _write(self, reservation: Reservation) -> None:
        """Each write leaves the list once it has, or may have, happened."""
        while reservation.writes:
            write = reservation.writes[0]
            try:
                self._api.patch(write.path, write.patch)
            except ApiError as error:
                if not error.is_refusal:
                    reservation.writes.pop(0)
                    self._in_doubt(partial(self._cluster.restore, write.assumed, write.original))
                outcome = "conflict" if error.status == 409 else "failed"
                raise BindError(outcome, f"binding volumes: {error}") from error
            reservation.writes.pop(0)

    def _wait(
        self, request: BindRequest, reservation: Reservation, changed: threading.Event
    ) -> bool:
        """True once the claims are bound; False if the pod has got to the node by other means."""
        deadline = time.monotonic() + self._settings.bind_timeout
        while True:
            changed.clear()
            self._check_caller(request)
            with self._cluster.lock:
                placed = self._cluster.placements.by_pod.get(reservation.pod.key)
                if placed is None or placed.pod.uid != request.uid:
                    raise volumes_failed(f'pod does not exist any more: "{reservation.pod.key}"')
                if placed.node != request.node:
                    raise volumes_failed(f'the pod has gone to node "{placed.node}" instead')
                if not placed.is_assumed:
                    return False
                pending = reservation.pending_claims()
            if not pending and self._watches.is_current:
                return True
            if (left := deadline - time.monotonic()) <= 0:
                raise BindError("timeout", f"binding volumes: {self._describe_timeout(pending)}")
            changed.wait(left if pending else min(left, _WATCH_CHECK_SECONDS))

    def _commit(self, request: BindRequest, reservation: Reservation) -> None:
        pod = reservation.pod
        if reservation.claims:
            self._check_room(reservation)
        self._check_caller(request)
        if not self._watches.is_current:
            raise BindError("unavailable", "a watch is down")
        binding = {
            "apiVersion": "v1",
            "kind": "Binding",
            "metadata": {"namespace": pod.namespace, "name": pod.name, "uid": pod.uid},
            "target": {"kind": "Node", "name": request.node},
        }
        reservation.placement.is_committed = True
        try:
            self._api.create(f"{kinds.PODS.path(pod.namespace, pod.name)}/binding", binding)
        except ApiError as error:
            now = (
                self._api.get(kinds.PODS, pod.namespace, pod.name) if error.status == 409 else None
            )
            if not (now and now.uid == pod.uid and now.spec.node_name == request.node):
                reservation.placement.is_committed = not error.is_refusal
                raise

    def _check_caller(self, request: BindRequest) -> None:
        """A scheduler that has hung up no longer keeps the node's CPU and memory for the pod."""
        if self._stopping.is_set():
            raise BindError("abandoned", "the extender is stopping")
        if request.has_hung_up():
            raise BindError("abandoned", "the scheduler hung up")

    def _check_room(self, reservation: Reservation) -> None:
        """Another scheduler may have filled the node, and the kubelet would reject the pod."""
        name = reservation.node
        listed = self._api.list(
            kinds.PODS, fieldSelector=f"spec.nodeName={name}", resourceVersion=0
        )
        with self._cluster.lock:
            neighbours = {pod.key: pod for pod in listed}
            for other in self._cluster.placements.by_node[name]:
                if other.is_committed or not other.is_assumed:
                    neighbours.setdefault(other.pod.key, other.pod)
            node = self._cluster.nodes.get(name)
            if short := node and shortages(reservation.pod, node, neighbours.values()):
                lacks = ", ".join(f"Insufficient {shortage.resource}" for shortage in short)
                raise BindError("no_room", f'node "{name}" filled up during the wait: {lacks}')
            reservation.placement.is_committed = True  # under the lock, for the next bind's check

    def _release(self, reservation: Reservation) -> None:
        with self._cluster.lock:
            reservation.give_back()
            if reservation.placement.is_committed:
                self._in_doubt(partial(self._cluster.placements.forget, reservation.placement))

    def _in_doubt(self, undo: Callable[[], None]) -> None:
        with self._cluster.lock:
            self._doubts.append((time.monotonic() + _DOUBT_SECONDS, undo))

    def _describe_timeout(self, pending: list[PersistentVolumeClaim]) -> str:
        if not pending:
            return "timed out while a watch was down"
        message = f'timed out waiting for claim "{pending[0].name}"'
        with suppress(ApiError):
            for claim in pending:
                if warning := latest_warning(self._api, claim):
                    return f'timed out waiting for claim "{claim.name}": {warning.message}'
        return message
