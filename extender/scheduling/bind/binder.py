"""The bind verb: reserve, write, wait for the volumes, and post the Binding.

An extender is not told which node won until now, and the next pod may have been filtered
meanwhile. So bind has the last word: it plans again under the lock, and a pod that no longer fits
gets an error before anything is written. A write is never undone, since that could leak a volume.
"""

import threading
from collections.abc import Callable, Container, Generator, Iterator
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from extender.client.api import Api, ApiError
from extender.client.events import latest_warning
from extender.client.watches import Watches
from extender.cluster.pods.placements import PlacementState
from extender.cluster.view import Cluster
from extender.fit.resources import shortages
from extender.holds.binds import BindHolds
from extender.objects import kinds
from extender.objects.meta import key_of
from extender.objects.pod import Pod
from extender.objects.volumes import PersistentVolumeClaim
from extender.scheduling.bind.limits import BindLimits
from extender.scheduling.bind.reservation import BindError, Reservation, volumes_failed
from extender.scheduling.bind.unconfirmed import UnconfirmedWrites
from extender.scheduling.bind.waiting import WaitingBinds
from extender.settings import Settings

# How often a bind whose claims are bound looks whether the watches are up again.
_WATCH_CHECK_SECONDS = 1
# A bind that waits this long nominates its pod, and asks the API server what is on the node.
_LONG_WAIT_SECONDS = 1
_SETTLE_CHECK_SECONDS = 0.025


@dataclass(frozen=True)
class BindRequest:
    namespace: str
    name: str
    uid: str
    node: str
    has_hung_up: Callable[[], bool] = lambda: False


class Wait(NamedTuple):
    """The next step is due when the event is set, or at the latest after these seconds."""

    changed: threading.Event
    seconds: float


class Binder:
    def __init__(
        self,
        cluster: Cluster,
        api: Api,
        watches: Watches,
        holds: BindHolds,
        settings: Settings,
        stopping: threading.Event,
    ) -> None:
        self._cluster = cluster
        self._api = api
        self._watches = watches
        self._holds = holds
        self._settings = settings
        self._stopping = stopping
        self._limits = BindLimits(settings.max_waiting_binds)
        self.unconfirmed = UnconfirmedWrites(cluster)
        self.waiting = WaitingBinds(cluster)

    def bind(self, request: BindRequest) -> None:
        """Returns once the pod is on the node. Raises BindError or ApiError otherwise."""
        with closing(self.steps(request)) as steps:
            for wait in filter(None, steps):
                wait.changed.wait(wait.seconds)

    def steps(self, request: BindRequest) -> Generator[Wait | None, None, None]:
        """`bind`, pausing wherever another thread could run. It never sleeps itself."""
        with self._limits.busy(), ExitStack() as stack:
            pod = self._find_pod(request)
            if pod.spec.node_name == request.node:
                return
            with self._cluster.lock:
                reservation = self._plan(pod, request.node)
                if reservation.claims:
                    stack.enter_context(self._limits.waiting(reservation.classes))
                reservation.take()
                stack.callback(self._release, request, reservation)
                watching = self.waiting.watching(pod, request.node, request.has_hung_up)
                changed = stack.enter_context(watching)
            while reservation.writes:
                yield None
                self._write_next(reservation)
            yield None
            started = self._cluster.clock.monotonic()
            if (yield from self._wait(request, reservation, changed)):
                has_waited = self._cluster.clock.monotonic() - started >= _LONG_WAIT_SECONDS
                yield from self._secure_room(reservation, has_waited)
                self._post_binding(request, reservation)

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

    def _plan(self, pod: Pod, node: str) -> Reservation:
        if self._stopping.is_set() or not self._watches.is_current:
            raise BindError("unavailable", "a watch is down or the extender is stopping")
        placed = self._cluster.placements.by_pod.get(pod.key)
        if placed and placed.pod.uid == pod.uid and not placed.is_assumed:
            raise BindError("denied", f'pod "{pod.key}" is already on node "{placed.node}"')
        return Reservation(self._cluster, self._holds, pod, node)

    def _write_next(self, reservation: Reservation) -> None:
        write = reservation.writes[0]
        try:
            self._api.patch(write.path, write.patch)
        except ApiError as error:
            if not error.is_refusal:  # it may have happened
                self.unconfirmed.add(partial(self._cluster.restore, write.assumed, write.original))
                with self._cluster.lock:
                    reservation.mark_written()
            outcome = "conflict" if error.status == 409 else "failed"
            raise BindError(outcome, f"binding volumes: {error}") from error
        with self._cluster.lock:
            reservation.mark_written()

    def _wait(
        self,
        request: BindRequest,
        reservation: Reservation,
        changed: threading.Event,
    ) -> Generator[Wait, None, bool]:
        """True once the claims are bound; False if the pod has got to the node by other means."""
        now = self._cluster.clock.monotonic
        deadline = now() + self._settings.bind_timeout
        nominate_at: float | None = now() + _LONG_WAIT_SECONDS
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
            if now() >= deadline:
                raise BindError("timeout", f"binding volumes: {self._describe_timeout(pending)}")
            if nominate_at is not None and now() >= nominate_at and self._watches.is_current:
                with self._cluster.lock:
                    self._holds.begin_waiting(reservation.pod, reservation.node)
                nominate_at = None
            is_polling = nominate_at is not None or not pending
            left = deadline - now()
            yield Wait(changed, min(left, _WATCH_CHECK_SECONDS) if is_polling else left)

    def _secure_room(self, reservation: Reservation, has_waited: bool) -> Iterator[Wait | None]:
        """Another scheduler may be filling the node, and the kubelet would reject the pod."""
        node = reservation.node
        with self._cluster.lock:
            is_contested = self._holds.claim_if_contested(reservation.pod, node)
            can_settle = is_contested and self._holds.can_put_up_placeholder
        if can_settle:
            yield from self._settle(reservation)
        if is_contested or reservation.claims or self._holds.rivals.has_just_placed(node):
            # The watch may be behind, either way. So the API server has the last word.
            cached = self._pods_on(node, resourceVersion=0) if has_waited else []
            if is_contested or self._admit(reservation, cached):
                with self._cluster.lock:
                    placed = self._cluster.placements.by_node[node]
                    superseded = {other.pod.uid for other in placed if not other.is_assumed}
                    held = reservation.held_for_another()
                if lacks := held or self._admit(reservation, self._pods_on(node), superseded):
                    raise _filled_up(node, lacks)
            yield None

    def _settle(self, reservation: Reservation) -> Iterator[Wait]:
        """Wait out the Bindings that other schedulers chose before they saw the placeholder."""
        pod, node, now = reservation.pod, reservation.node, self._cluster.clock.monotonic
        claimed_at = now()
        while True:
            with self._cluster.lock:
                if not self._holds.is_settling(pod, node, now() - claimed_at):
                    break
            yield Wait(self._stopping, _SETTLE_CHECK_SECONDS)
        # If the view shows no room even now, no placeholder keeps any that has come free since.
        if lacks := self._admit(reservation, []):
            raise _filled_up(node, lacks)

    def _pods_on(self, node: str, **query: int) -> list[Pod]:
        return self._api.list(kinds.PODS, "", fieldSelector=f"spec.nodeName={node}", **query)

    def _admit(
        self, reservation: Reservation, listed: list[Pod], superseded: Container[str] = ()
    ) -> str:
        """What the pod lacks beside those listed and those in the view. If nothing, it is in."""
        with self._cluster.lock:
            neighbours = {pod.key: pod for pod in listed}
            for other in self._cluster.placements.by_node[reservation.node]:
                if other.state is not PlacementState.RESERVED and other.pod.uid not in superseded:
                    neighbours.setdefault(other.pod.key, other.pod)
            node = self._cluster.nodes.get(reservation.node)
            short = shortages(reservation.pod, node, neighbours.values()) if node else []
            if not short:
                reservation.placement.state = PlacementState.ADMITTED
        return ", ".join(f"Insufficient {shortage.resource}" for shortage in short)

    def _post_binding(self, request: BindRequest, reservation: Reservation) -> None:
        pod = reservation.pod
        self._check_caller(request)
        if not self._watches.is_current:
            raise BindError("unavailable", "a watch is down")
        binding = {
            "apiVersion": "v1",
            "kind": "Binding",
            "metadata": {"namespace": pod.namespace, "name": pod.name, "uid": pod.uid},
            "target": {"kind": "Node", "name": request.node},
        }
        reservation.placement.state = PlacementState.POSTED
        try:
            self._api.create(f"{kinds.PODS.path(pod.namespace, pod.name)}/binding", binding)
        except ApiError as error:
            now = (
                self._api.get(kinds.PODS, pod.namespace, pod.name) if error.status == 409 else None
            )
            if not (now and now.uid == pod.uid and now.spec.node_name == request.node):
                if error.is_refusal:
                    reservation.placement.state = PlacementState.RESERVED
                raise

    def _check_caller(self, request: BindRequest) -> None:
        """A scheduler that has hung up no longer keeps the node's CPU and memory for the pod."""
        if self._stopping.is_set():
            raise BindError("abandoned", "the extender is stopping")
        if request.has_hung_up():
            raise BindError("abandoned", "the scheduler hung up")

    def _release(self, request: BindRequest, reservation: Reservation) -> None:
        is_abandoned = self._stopping.is_set() or request.has_hung_up()
        with self._cluster.lock:
            reservation.give_back()
            is_posted = reservation.placement.state is PlacementState.POSTED
            self._holds.end(reservation.pod, keeps_room=is_posted or is_abandoned)
            if is_posted:
                forget = self._cluster.placements.forget
                self.unconfirmed.add(partial(forget, reservation.placement))

    def _describe_timeout(self, pending: list[PersistentVolumeClaim]) -> str:
        if not pending:
            return "timed out while a watch was down"
        message = f'timed out waiting for claim "{pending[0].name}"'
        with suppress(ApiError):
            for claim in pending:
                if warning := latest_warning(self._api, claim):
                    return f'timed out waiting for claim "{claim.name}": {warning.message}'
        return message


def _filled_up(node: str, lacks: str) -> BindError:
    return BindError("no_room", f'node "{node}" filled up during the wait: {lacks}')
