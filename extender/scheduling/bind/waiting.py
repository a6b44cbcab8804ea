"""The binds that are waiting, each woken only by changes to its own pod, claims and node."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from extender.cluster.changes import Change
from extender.cluster.containers import SetIndex
from extender.cluster.view import Cluster
from extender.objects.node import Node
from extender.objects.pod import Pod
from extender.objects.volumes import PersistentVolume, PersistentVolumeClaim

_Key = tuple[type, str]


class WaitingBinds:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._since: dict[threading.Event, float] = {}
        self._has_hung_up: dict[threading.Event, Callable[[], bool]] = {}
        self._by_key: SetIndex[_Key, threading.Event] = SetIndex()
        cluster.changes.subscribe(Pod, self._pod_or_claim_changed)
        cluster.changes.subscribe(PersistentVolumeClaim, self._pod_or_claim_changed)
        cluster.changes.subscribe(Node, self._node_changed)
        cluster.changes.subscribe(PersistentVolume, self._volume_changed)

    def __len__(self) -> int:
        return len(self._since)

    def oldest_age(self) -> float:
        with self._cluster.lock:
            return next(
                (self._cluster.clock.monotonic() - since for since in self._since.values()), 0
            )

    @contextmanager
    def watching(
        self, pod: Pod, node: str, has_hung_up: Callable[[], bool]
    ) -> Iterator[threading.Event]:
        changed = threading.Event()
        keys: list[_Key] = [(Pod, pod.key), (Node, node)]
        keys += [(PersistentVolumeClaim, key) for key in pod.claim_keys()]
        with self._cluster.lock:
            self._since[changed] = self._cluster.clock.monotonic()
            self._has_hung_up[changed] = has_hung_up
            for key in keys:
                self._by_key.add(key, changed)
        try:
            yield changed
        finally:
            with self._cluster.lock:
                del self._since[changed], self._has_hung_up[changed]
                for key in keys:
                    self._by_key.discard(key, changed)

    def wake_abandoned(self) -> None:
        """A hang-up is no watch event. One thread looks for it, so that binds stay asleep."""
        with self._cluster.lock:
            callers = list(self._has_hung_up.items())
        for changed, has_hung_up in callers:
            if has_hung_up():
                changed.set()

    def wake_all(self) -> None:
        with self._cluster.lock:
            for changed in self._since:
                changed.set()

    def _pod_or_claim_changed(self, change: Change[Pod] | Change[PersistentVolumeClaim]) -> None:
        self._wake((type(change.latest), change.latest.key))

    def _node_changed(self, change: Change[Node]) -> None:
        if change.new is None:
            self._wake((Node, change.latest.key))

    def _volume_changed(self, change: Change[PersistentVolume]) -> None:
        for volume in change.versions:
            if volume.spec.claim_ref:
                self._wake((PersistentVolumeClaim, volume.spec.claim_ref.key))

    def _wake(self, key: _Key) -> None:
        for changed in self._by_key.get(key, ()):
            changed.set()
