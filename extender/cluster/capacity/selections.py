"""Claims for which a node has been selected, and the nodes whose provisioner turned them down."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from extender.cluster.capacity.timing import Timeline
from extender.objects.volumes import PersistentVolumeClaim

# A node is avoided for this long after it turned a claim down, and twice as long each next time.
_FIRST_AVOIDANCE = 30
_LONGEST_AVOIDANCE = 600


def claim_id(claim: PersistentVolumeClaim) -> str:
    return claim.uid or claim.key  # a hand-written manifest has no UID


@dataclass(eq=False, slots=True)
class Selection:
    claim: PersistentVolumeClaim
    node: str
    since: float
    # False while only a bind assumes it. If that write fails, the node has turned nothing down.
    is_written: bool


class _Avoidance(NamedTuple):
    seconds: float
    until: float
    selected_since: float


class Selections:
    def __init__(self, time: Timeline) -> None:
        self._time = time
        self.by_claim: dict[str, Selection] = {}  # by `claim_id`, until the claim has its volume
        self._avoided: dict[str, dict[str, _Avoidance]] = {}  # by `claim_id` and node

    def avoided_nodes(self, claim: PersistentVolumeClaim) -> Iterator[str]:
        for node, avoidance in self._avoided.get(claim_id(claim), {}).items():
            if self._time.now() < avoidance.until:
                yield node

    def follow(self, old: PersistentVolumeClaim | None, new: PersistentVolumeClaim) -> bool:
        """Whether a provisioner has just turned the claim down, for the first time on that node.

        A claim that is turned down again says nothing more of the pool: the fault may be its own.
        """
        id_, node = claim_id(new), new.selected_node
        before = self.by_claim.pop(id_, None)
        if new.spec.volume_name:
            self._avoided.pop(id_, None)
            return False
        version = new.metadata.resource_version
        is_written = version != (old.metadata.resource_version if old else "")
        if before and before.node == node:
            self.by_claim[id_] = Selection(new, node, before.since, before.is_written or is_written)
            return False
        if node:
            since = (None if old else new.asked_at) or self._time.now()
            last = self._avoided.get(id_, {}).get(node)
            if last and since < last.until:  # being tried again and again is no progress
                since = last.selected_since
            self.by_claim[id_] = Selection(new, node, since, is_written)
        if before is None or not before.is_written:
            return False
        is_first = before.node not in self._avoided.get(id_, ())
        self._avoid(id_, before.node, before.since)
        return is_first

    def forget(self, claim: PersistentVolumeClaim) -> None:
        self.by_claim.pop(claim_id(claim), None)
        self._avoided.pop(claim_id(claim), None)

    def _avoid(self, id_: str, node: str, selected_since: float) -> None:
        nodes = self._avoided.setdefault(id_, {})
        last = nodes.get(node)
        seconds = min(2 * last.seconds, _LONGEST_AVOIDANCE) if last else _FIRST_AVOIDANCE
        nodes[node] = _Avoidance(seconds, self._time.now() + seconds, selected_since)
