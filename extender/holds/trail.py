"""Events that tell a holder of its hold, and a rival of whom it waits for."""

from collections.abc import Iterable
from itertools import islice

from extender.client.events import Outbox
from extender.cluster.changes import Change
from extender.cluster.pods.holds import Hold, HoldKind
from extender.cluster.view import Cluster
from extender.holds.plan import is_shown
from extender.holds.rivals import Group
from extender.rules import reasons

_RIVALS_TOLD = 3  # groups for each hold, and pods of each group


class Trail:
    """Callers hold the cluster's lock."""

    def __init__(self, cluster: Cluster, outbox: Outbox) -> None:
        self._cluster = cluster
        self._outbox = outbox
        cluster.changes.subscribe(Hold, self._hold_changed)

    def lapsed(self, hold: Hold) -> None:
        if self._is_news(hold):
            message = f"room on node {hold.node} is no longer held: the pod was not placed in time"
            self._outbox.post(hold.pod, "HoldLapsed", message)

    def keeps_off(self, hold: Hold, rivals: Iterable[Group]) -> None:
        message = f"room on node {hold.node} is held for another pod: {reasons.holder(hold)}"
        for group in islice(rivals, _RIVALS_TOLD):
            for pod in islice(group, _RIVALS_TOLD):
                self._outbox.post(pod, "RoomHeld", message, "Normal")

    def _hold_changed(self, change: Change[Hold]) -> None:
        if (hold := change.new) and change.old is None and self._is_news(hold):
            message = f"room on node {hold.node} is held: {reasons.holder(hold)}"
            self._outbox.post(hold.pod, "HoldStarted", message, "Normal")

    def _is_news(self, hold: Hold) -> bool:
        """Waiting for a new volume is routine, and a pod that has gone unseen has no UID."""
        claims = filter(None, map(self._cluster.claims.get, hold.pod.claim_keys()))
        is_binding = hold.kind is HoldKind.BINDING or any(
            claim.selected_node and not claim.is_bound for claim in claims
        )
        return is_shown(hold) and bool(hold.pod.uid) and not is_binding
