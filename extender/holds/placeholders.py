"""Placeholders: pods in our own namespace that never run, but that others count.

This writes them, in the background. A caller says what is due each time that it looks, and a write
that is under way, or that the watch has yet to show, is not repeated. Callers hold the lock.
"""

import hashlib
import math
from collections.abc import Callable, Mapping
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import msgspec

from extender import log, metrics
from extender.client.api import Api, ApiError
from extender.cluster.changes import Change
from extender.cluster.view import Cluster
from extender.objects import kinds
from extender.objects.meta import PLACEHOLDER
from extender.objects.pod import Pod
from extender.objects.quantity import Amount

# The admission policy in deploy/ allows no other. It is never pulled.
IMAGE = "registry.k8s.io/pause:3.10"

_SLOW_SECONDS = 2  # a write that takes longer is waited for by nobody
_THREADS = 8  # for each verb, since a webhook may slow just one
_WATCH_SECONDS = 2
_FIRST_RETRY, _LAST_RETRY = 1, 30
_SELF_REVIEWS = "/apis/authentication.k8s.io/v1/selfsubjectreviews"

Json = dict[str, Any]


@dataclass(slots=True)
class _Write:
    started: float
    is_create: bool
    failures: int
    future: Future[None] | None = None
    is_done: bool = False
    is_shown: bool = False
    repeat_at: float = math.inf


def placeholder_name(prefix: str, *identity: object) -> str:
    """Replicas arrive at the same name for the same placeholder."""
    digest = hashlib.sha256(repr(identity).encode()).hexdigest()[:10]
    return f"{prefix[:50].replace('.', '-').rstrip('-')}-{digest}"


def harmless_spec(requests: Mapping[str, Amount], priority_class: str) -> Json:
    amounts = {
        name: str(amount) if isinstance(amount, int) else f"{math.ceil(amount * 1000)}m"
        for name, amount in sorted(requests.items())
        if name != "pods"
    }
    container = {
        "name": "placeholder",
        "image": IMAGE,
        "resources": {"requests": amounts, "limits": amounts},
        "securityContext": {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}},
    }
    return {
        "containers": [container],
        "priorityClassName": priority_class,
        "automountServiceAccountToken": False,
        "enableServiceLinks": False,
        "securityContext": {"runAsNonRoot": True, "seccompProfile": {"type": "RuntimeDefault"}},
    }


class Placeholders:
    def __init__(
        self,
        cluster: Cluster,
        api: Api,
        executor: Callable[[], Executor] = lambda: ThreadPoolExecutor(_THREADS),
    ) -> None:
        self._cluster = cluster
        self._api = api
        self._now = cluster.clock.monotonic
        self._executors = {verb: executor() for verb in ("create", "update", "delete")}
        self._writes: dict[str, _Write] = {}  # the latest for each name
        self._owners: list[Json] | None = None
        self._warned: set[str] = set()
        self._troubled_until = -math.inf
        self.namespace = api.credentials.namespace
        self.by_name: dict[str, Pod] = {}
        self.listeners: list[Callable[[Change[Pod]], None]] = []
        cluster.changes.subscribe(Pod, self._pod_changed)

    @property
    def are_prompt(self) -> bool:
        """Whether writes have lately been neither slow nor refused."""
        now = self._now()
        return now > self._troubled_until and all(
            write.is_done or now - write.started < _SLOW_SECONDS for write in self._writes.values()
        )

    def create(self, name: str, purpose: str, record: str, spec: Json) -> None:
        def create() -> None:
            metadata = {
                "name": name,
                "labels": {PLACEHOLDER: purpose},
                "annotations": {PLACEHOLDER: record},
                "ownerReferences": self._find_owners(),
            }
            self._api.create(kinds.PODS.path(self.namespace), {"metadata": metadata, "spec": spec})

        self._submit("create", name, create)

    def update(self, pod: Pod, record: str, status: Json) -> None:
        self._submit("update", pod.name, partial(self._patch, pod, record, status))

    def delete(self, pod: Pod) -> None:
        """One that cannot be deleted at least loses its nomination."""
        record = pod.metadata.annotations.placeholder
        release = partial(self._patch, pod, record, {"nominatedNodeName": None})

        def delete() -> None:
            options = {"preconditions": {"uid": pod.uid}}
            try:
                self._api.delete(kinds.PODS.path(pod.namespace, pod.name), options)
            except ApiError as error:
                if error.status not in (404, 409) and pod.status.nominated_node_name:
                    release()
                raise

        if not pod.is_deleting:
            self._submit("delete", pod.name, delete)
        elif pod.status.nominated_node_name:
            self._submit("update", pod.name, release)

    def cancel(self, name: str) -> None:
        """Do not create it, if that has yet to begin."""
        write = self._writes.get(name)
        if write and write.is_create and write.future and write.future.cancel():
            del self._writes[name]

    def forget_old_writes(self) -> None:
        oldest = self._now() - _LAST_RETRY
        self._writes = {name: w for name, w in self._writes.items() if w.repeat_at > oldest}

    def stop(self) -> None:
        for executor in self._executors.values():
            executor.shutdown(wait=False, cancel_futures=True)

    def _patch(self, pod: Pod, record: str, status: Json) -> None:
        """Through `status`, since the scheduler's own role may patch that."""
        patch = {"metadata": {"uid": pod.uid, "annotations": {PLACEHOLDER: record}}}
        path = f"{kinds.PODS.path(pod.namespace, pod.name)}/status"
        self._api.patch(path, {**patch, "status": status})

    def _find_owners(self) -> list[Json]:
        """Our service account, so that an uninstall takes the placeholders with it."""
        if self._owners is None:
            user = msgspec.json.decode(self._api.create(_SELF_REVIEWS, {}))["status"]["userInfo"]
            prefix, _, name = user["username"].rpartition(":")
            owner = {"apiVersion": "v1", "kind": "ServiceAccount", "name": name}
            is_account = prefix == f"system:serviceaccount:{self.namespace}" and "uid" in user
            self._owners = [{**owner, "uid": user["uid"]}] if is_account else []
        return self._owners

    def _submit(self, verb: str, name: str, call: Callable[[], None]) -> None:
        last = self._writes.get(name)
        if last is None or last.is_shown or last.repeat_at <= self._now():
            write = _Write(self._now(), verb == "create", last.failures if last else 0)
            self._writes[name] = write
            with suppress(RuntimeError):  # the process is stopping
                write.future = self._executors[verb].submit(self._run, name, write, call)

    def _run(self, name: str, write: _Write, call: Callable[[], None]) -> None:
        failures = write.failures + 1
        with log.skip_on_error("placeholders", name):
            try:
                call()
                failures = 0
            except ApiError as error:
                is_made_again = error.status == 422 and "metadata.uid" in str(error)
                if error.status in (404, 409) or is_made_again:  # the other replica was first
                    failures = 0
                else:
                    self._report(error)
        with self._cluster.lock:
            now = self._now()
            retry = min(_FIRST_RETRY * 2 ** min(failures, 10), _LAST_RETRY)
            write.is_done, write.failures = True, failures
            write.repeat_at = now + (retry if failures else _WATCH_SECONDS)
            if failures or now - write.started > _SLOW_SECONDS:
                self._troubled_until = now + _LAST_RETRY

    def _report(self, error: ApiError) -> None:
        is_denied = error.status == 403 and "cannot create resource" in str(error)
        reason = "no_right" if is_denied else "refused" if error.is_refusal else "unanswered"
        metrics.PLACEHOLDER_ERRORS.labels(reason).inc()
        with self._cluster.lock:
            if reason not in self._warned:
                self._warned.add(reason)
                log.warning("cannot write placeholders", error=str(error))

    def _pod_changed(self, change: Change[Pod]) -> None:
        pod = change.latest
        if pod.namespace != self.namespace:
            return
        was_one = self.by_name.pop(pod.name, None) is not None
        if change.new and PLACEHOLDER in pod.metadata.labels:
            self.by_name[pod.name] = pod
        if was_one or pod.name in self.by_name:
            if write := self._writes.get(pod.name):
                write.is_shown = True
            for listener in self.listeners:
                listener(change)
