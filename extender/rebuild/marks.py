"""The mark on a replica's old volumes, from which a rebuild that was cut off carries on."""

import msgspec

from extender.objects.meta import REBUILD, Value
from extender.objects.volumes import PersistentVolume

OPEN, DONE = "open", "done"  # the values of the label


class OldClaim(Value, frozen=True):
    name: str
    uid: str
    size: str
    volume: str  # empty for a claim that had got no further than its `selected-node`
    policy: str  # the volume's reclaim policy before it was set to Retain


class Mark(Value, frozen=True):
    """Each of the volumes carries the whole of it."""

    namespace: str
    pod: str
    node: str
    claims: tuple[OldClaim, ...]
    is_unattended: bool = False
    done_at: int = 0  # in Unix seconds

    @property
    def key(self) -> str:
        return f"{self.namespace}/{self.pod}"

    def as_metadata(self) -> dict[str, dict[str, str]]:
        return {
            "labels": {REBUILD: DONE if self.done_at else OPEN},
            "annotations": {REBUILD: msgspec.json.encode(self).decode()},
        }


def mark_of(volume: PersistentVolume) -> Mark | None:
    if REBUILD not in volume.metadata.labels:
        return None
    try:
        return msgspec.json.decode(volume.metadata.annotations.rebuild, type=Mark)
    except msgspec.DecodeError:
        return None
