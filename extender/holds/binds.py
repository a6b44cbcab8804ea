"""What a bind asks of holds. Callers hold the cluster's lock."""

from extender.cluster.pods.holds import HoldKind
from extender.holds.decider import NOMINEE_SECONDS, Decider
from extender.holds.keeper import Keeper
from extender.holds.nominations import Nominations
from extender.holds.placeholders import Placeholders
from extender.holds.rivals import Rivals
from extender.objects.pod import Pod

_SHORTEST_SETTLING, _LONGEST_SETTLING = 0.25, 5
_WATCH_SECONDS = 1  # with no room for a placeholder by then, the watch was not just behind


class BindHolds:
    def __init__(
        self,
        decider: Decider,
        rivals: Rivals,
        nominations: Nominations,
        placeholders: Placeholders,
        keeper: Keeper | None,
    ) -> None:
        self._decider = decider
        self._nominations = nominations
        self._placeholders = placeholders
        self._keeper = keeper
        self._nominated: set[str] = set()
        self.rivals = rivals

    def set_half_bound(self, pod: Pod, node: str | None) -> None:
        """Keep the room of a pod's unwritten claims, since bind has written another."""
        if node:
            self._decider.hold(HoldKind.HALF_BOUND, pod, node, NOMINEE_SECONDS)
        else:
            self._decider.end(HoldKind.HALF_BOUND, pod)

    def begin_waiting(self, pod: Pod, node: str) -> None:
        """The nomination shows the pod to a standby and the autoscaler, as stock does from 1.35."""
        self._decider.hold(HoldKind.BINDING, pod, node)
        self._nominated.add(pod.key)
        self._nominations.write_soon(pod, node)

    def claim_if_contested(self, pod: Pod, node: str) -> bool:
        is_contested = self.rivals.contest(pod, node)
        if is_contested and self._keeper:
            self._decider.hold(HoldKind.BINDING, pod, node)
        return is_contested

    @property
    def can_put_up_placeholder(self) -> bool:
        return self._keeper is not None and self._placeholders.are_prompt

    def is_settling(self, pod: Pod, node: str, waited: float) -> bool:
        """Whether another scheduler may still be binding a pod into the room that was claimed.

        It may have given the room away just before it saw the placeholder. Its one write then gets
        as long as the placeholder's two have taken.
        """
        if not (self._keeper and self.can_put_up_placeholder):
            return False
        is_coming = self._keeper.wants_one_for(pod, node)
        if waited >= (_LONGEST_SETTLING if is_coming else _WATCH_SECONDS):
            return False
        return (self._keeper.up_for(pod, node) or 0) < max(_SHORTEST_SETTLING, waited / 2)

    def end(self, pod: Pod, keeps_room: bool) -> None:
        """The room stays held until the watch shows the Binding, or for the next leader."""
        self._decider.end(HoldKind.BINDING, pod, after=NOMINEE_SECONDS if keeps_room else 0)
        if pod.key in self._nominated and not keeps_room:
            self._nominations.write_soon(pod, None)
        self._nominated.discard(pod.key)
