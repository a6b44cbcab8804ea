"""In a burst, let a pod's bind call reserve its volumes before the next pod is judged.

The scheduler sends the two calls at about the same time. If filter came first, both pods could be
sent to the same volume, and the loser would sit out a back-off of a second.
"""

import threading

from extender.cluster.changes import Change
from extender.cluster.pods.placements import Placement
from extender.cluster.view import Cluster
from extender.objects.pod import Pod
from extender.rules.model import PodContext

_WAIT_SECONDS = 0.05


class NextBind:
    """Callers hold the cluster's lock."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._reserved = threading.Condition(cluster.lock)
        self._expected: PodContext | None = None
        self._due = 0.0
        self._binds_follow = False  # not so for curl, or for a scheduler that binds by itself
        cluster.changes.subscribe(Placement, self._placement_changed)

    def expect(self, context: PodContext) -> None:
        if context.delayed:
            self._expected, self._due = context, self._cluster.clock.monotonic() + _WAIT_SECONDS

    def wait_if_it_matters(self, pod: Pod) -> None:
        expected = self._expected
        if expected is None or not self._binds_follow or expected.pod.key == pod.key:
            return
        claims = filter(None, map(self._cluster.claims.get, pod.claim_keys()))
        if all(claim.is_bound for claim in claims):
            return
        left = self._due - self._cluster.clock.monotonic()
        self._binds_follow = self._reserved.wait_for(lambda: self._expected is None, max(left, 0))

    def _placement_changed(self, change: Change[Placement]) -> None:
        new = change.new
        if self._expected and new and new.is_assumed and new.pod.key == self._expected.pod.key:
            self._expected, self._binds_follow = None, True
            self._reserved.notify_all()
