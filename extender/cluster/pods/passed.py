"""Pods that filter has just passed on a node with a hold, and that may have been put there.

The scheduler does not say which node won, and the next pod's filter call can come before the watch
shows it. Without this, a burst of pods would each be given the same spare room.
"""

from collections.abc import Set
from dataclasses import dataclass

from extender.cluster.changes import Change, Changes
from extender.cluster.clock import Clock
from extender.cluster.containers import SetIndex
from extender.cluster.pods.placements import Placement
from extender.objects.pod import Pod

_SECONDS = 5  # ample for the Binding and its watch event


@dataclass(frozen=True, eq=False)
class PassedPod:
    pod: Pod
    nodes: Set[str]
    until: float


class PassedPods:
    def __init__(self, changes: Changes, clock: Clock) -> None:
        self._changes = changes
        self._clock = clock
        self._by_pod: dict[str, PassedPod] = {}
        self._by_node: SetIndex[str, PassedPod] = SetIndex()
        changes.subscribe(Placement, self._placement_changed)

    def on(self, node: str) -> list[Pod]:
        return [passed.pod for passed in self._by_node.of(node)]

    def record(self, pod: Pod, nodes: Set[str]) -> None:
        self._forget(pod.key)
        if nodes:
            passed = PassedPod(pod, nodes, self._clock.monotonic() + _SECONDS)
            self._by_pod[pod.key] = passed
            for node in nodes:
                self._by_node.add(node, passed)

    def expire(self) -> None:
        now = self._clock.monotonic()
        for key in [key for key, passed in self._by_pod.items() if passed.until <= now]:
            self._forget(key)

    def _placement_changed(self, change: Change[Placement]) -> None:
        if self._by_pod and change.new:
            self._forget(change.new.pod.key)

    def _forget(self, key: str) -> None:
        if passed := self._by_pod.pop(key, None):
            for node in passed.nodes:
                self._by_node.discard(node, passed)
            self._changes.publish(passed, None)
