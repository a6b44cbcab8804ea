"""The one writer of `status.nominatedNodeName` on users' pods."""

import threading
from contextlib import suppress

from extender import log
from extender.client.api import Api, ApiError
from extender.cluster.view import Cluster
from extender.objects import kinds
from extender.objects.pod import Pod


class Nominations:
    def __init__(self, cluster: Cluster, api: Api) -> None:
        self._cluster = cluster
        self._api = api
        self._due: dict[str, tuple[Pod, str | None]] = {}  # the latest for each pod
        self._has_work = threading.Event()

    def write(self, pod: Pod, node: str | None, if_unchanged: bool = False) -> None:
        """Nothing depends on a nomination, so a failure is dropped."""
        version = {"resourceVersion": pod.metadata.resource_version} if if_unchanged else {}
        patch = {"metadata": {"uid": pod.uid, **version}, "status": {"nominatedNodeName": node}}
        with suppress(ApiError):
            self._api.patch(f"{kinds.PODS.path(pod.namespace, pod.name)}/status", patch)
            log.debug("nominated", pod=pod.key, node=node)

    def write_soon(self, pod: Pod, node: str | None) -> None:
        """For a caller that must not wait for it. Hold the cluster's lock."""
        self._due[pod.key] = pod, node
        self._has_work.set()

    def run(self, stopping: threading.Event) -> None:
        while not stopping.is_set():
            self._has_work.wait(1)
            self._has_work.clear()
            self.write_due()

    def write_due(self) -> None:
        while self._due:
            with self._cluster.lock:
                pod, node = self._due.pop(next(iter(self._due)))
            if pod.key in self._cluster.pending.by_key:
                self.write(pod, node)
