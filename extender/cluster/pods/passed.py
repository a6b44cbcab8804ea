"""Pods that filter has just passed, and of which it is not yet known where they went.

The scheduler does not say which node won, and the next pod's filter call can come before the bind
call or the watch shows it. Without this, a burst of pods would each be given the same room.
"""

import threading
from collections.abc import Callable, Sequence, Set
from dataclasses import dataclass
from functools import cached_property

from extender.cluster.changes import Change, Changes
from extender.cluster.clock import Clock
from extender.cluster.pods.placements import Placement
from extender.objects.pod import Pod
from extender.objects.storage import StorageClass
from extender.objects.volumes import PersistentVolumeClaim

_SECONDS = 10  # after this, the scheduler is taken to have dropped the pod
_MOST = 256


@dataclass(eq=False)
class PassedPod:
    pod: Pod
    names: Sequence[str]  # of the nodes that it passed on
    unplaced: dict[str, tuple[PersistentVolumeClaim, StorageClass]]  # claims with no node yet
    at: float

    @cached_property
    def nodes(self) -> Set[str]:
        return set(self.names)


class PassedPods:
    def __init__(self, changes: Changes, clock: Clock, lock: threading.RLock) -> None:
        self._changes = changes
        self._clock = clock
        self._settled = threading.Condition(lock)
        self._by_pod: dict[str, PassedPod] = {}  # the oldest first
        changes.subscribe(Placement, self._placement_changed)
        changes.subscribe(Pod, self._pod_changed)
        changes.subscribe(PersistentVolumeClaim, self._claim_changed)

    def before(self, pod: Pod) -> list[PassedPod]:
        return [passed for key, passed in self._by_pod.items() if key != pod.key]

    def record(self, passed: PassedPod) -> None:
        self.forget(passed.pod.key)
        self._by_pod[passed.pod.key] = passed
        if len(self._by_pod) > _MOST:
            self.forget(next(iter(self._by_pod)))

    def wait(self, pod: Pod, matters: Callable[[PassedPod], object], seconds: float) -> bool:
        """Release the lock until an earlier pod settles. False if none that matters is still due.

        A pod is due for so many `seconds` after it passed.
        """
        latest = max((passed.at for passed in self.before(pod) if matters(passed)), default=None)
        left = 0 if latest is None else latest + seconds - self._clock.monotonic()
        return left > 0 and self._settled.wait(left)

    def expire(self) -> None:
        oldest = self._clock.monotonic() - _SECONDS
        for key in [key for key, passed in self._by_pod.items() if passed.at <= oldest]:
            self.forget(key)

    def forget(self, key: str) -> None:
        if passed := self._by_pod.pop(key, None):
            self._changes.publish(passed, None)
            self._wake()

    def _wake(self) -> None:
        with self._settled:
            self._settled.notify_all()

    def _placement_changed(self, change: Change[Placement]) -> None:
        if self._by_pod and change.new:
            self.forget(change.new.pod.key)

    def _pod_changed(self, change: Change[Pod]) -> None:
        if self._by_pod and change.new is None:
            self.forget(change.latest.key)

    def _claim_changed(self, change: Change[PersistentVolumeClaim]) -> None:
        new = change.new
        if self._by_pod and (new is None or new.selected_node or new.spec.volume_name):
            for passed in self._by_pod.values():
                if passed.unplaced.pop(change.latest.key, None):
                    self._wake()
