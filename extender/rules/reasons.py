"""Every reason for which a node is refused.

A reason begins with the stock scheduler's words, since people search and alert on them. It is the
same for every node that it applies to and on every attempt: the scheduler groups equal strings,
and retries at once when the text changes. So no reason holds a figure of one node.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import StrEnum, auto

from extender.cluster.pods.holds import Hold, HoldKind
from extender.objects.pod import Pod
from extender.objects.quantity import format_bytes
from extender.objects.selectors import Selector, describe
from extender.objects.volumes import PersistentVolume, PersistentVolumeClaim

Claim = PersistentVolumeClaim

# The scheduler cuts its event at 1,024 bytes, even inside a character, and takes % for a format.
_MAX_LENGTH = 600
_UNSAFE = re.compile(r"[^ -$&-~]")


class Cause(StrEnum):
    """Stable codes, for metrics and `explain -o json`."""

    CLAIM_NOT_FOUND = auto()
    EPHEMERAL_CLAIM_PENDING = auto()
    CLAIM_LOST = auto()
    CLAIM_DELETING = auto()
    CLAIM_NOT_OWNED = auto()
    CLAIM_UNBOUND_IMMEDIATE = auto()
    VOLUME_NOT_FOUND = auto()
    CLAIM_IN_USE = auto()
    NODE_UNKNOWN = auto()
    VOLUME_NODE_AFFINITY = auto()
    VOLUME_ZONE = auto()
    DISK_CONFLICT = auto()
    OTHER_NODE_SELECTED = auto()
    NO_MATCHING_VOLUME = auto()
    TOPOLOGY_NOT_ALLOWED = auto()
    CLONE_SOURCE_ELSEWHERE = auto()
    DRIVER_MISSING = auto()
    NOT_ENOUGH_STORAGE = auto()
    NOT_ENOUGH_STORAGE_TOGETHER = auto()
    STORAGE_IN_FLIGHT = auto()
    ATTACH_LIMIT = auto()
    NODE_TURNED_DOWN = auto()
    OVER_BUDGET = auto()
    ROOM_HELD = auto()
    SIBLING_WAITING = auto()
    CLAIM_ATTACHED_ELSEWHERE = auto()
    SNAPSHOT_NOT_FOUND = auto()
    SNAPSHOT_NOT_READY = auto()
    SNAPSHOT_ELSEWHERE = auto()

    @property
    def is_transient(self) -> bool:
        """Whether it is likely to clear by itself within seconds."""
        return self in (Cause.DRIVER_MISSING, Cause.STORAGE_IN_FLIGHT, Cause.ROOM_HELD)


@dataclass(frozen=True, slots=True)
class Reason:
    cause: Cause
    text: str
    claims: tuple[str, ...] = ()  # names of the pod's claims that it is about
    # The node is passed over while another fits, and is used if none does.
    is_avoidable: bool = False


def _reason(cause: Cause, text: str, *claims: str) -> Reason:
    if len(text) > _MAX_LENGTH:
        text = f"{text[: _MAX_LENGTH - 3]}..."
    return Reason(cause, _UNSAFE.sub("?", text), claims)


_AFFINITY = "node(s) didn't match PersistentVolume's node affinity"
_NO_VOLUME = "node(s) didn't find available persistent volumes to bind"
NO_STORAGE = "node(s) did not have enough free storage"
ROOM_HELD = "node(s) had room held for another pod"
ANTI_AFFINITY = "node(s) didn't match pod anti-affinity rules"
SPREAD = "node(s) didn't match pod topology spread constraints"
NO_PORTS = "node(s) didn't have free ports for the requested pod ports"
NO_SLOTS = "node(s) exceed max volume count"

NODE_UNKNOWN = _reason(Cause.NODE_UNKNOWN, "node(s) not known to volume-extender")


def claim_not_found(name: str) -> Reason:
    return _reason(Cause.CLAIM_NOT_FOUND, f'persistentvolumeclaim "{name}" not found', name)


def ephemeral_claim_pending(name: str) -> Reason:
    text = f'waiting for ephemeral volume controller to create the persistentvolumeclaim "{name}"'
    return _reason(Cause.EPHEMERAL_CLAIM_PENDING, text, name)


def claim_lost(claim: Claim) -> Reason:
    text = (
        f'persistentvolumeclaim "{claim.name}" bound to non-existent '
        f'persistentvolume "{claim.spec.volume_name}"'
    )
    return _reason(Cause.CLAIM_LOST, text, claim.name)


def claim_deleting(claim: Claim) -> Reason:
    text = f'persistentvolumeclaim "{claim.name}" is being deleted'
    return _reason(Cause.CLAIM_DELETING, text, claim.name)


def claim_not_owned(claim: Claim, pod: Pod) -> Reason:
    text = f"PVC {claim.key} was not created for pod {pod.key} (pod is not owner)"
    return _reason(Cause.CLAIM_NOT_OWNED, text, claim.name)


def claim_unbound_immediate(claim: Claim, class_exists: bool) -> Reason:
    if claim.spec.volume_name:
        why = f'is not yet bound to volume "{claim.spec.volume_name}"'
    elif not claim.class_name:
        why = "has no class and no volume"
    elif class_exists:
        why = f'of class "{claim.class_name}" has no volume yet'
    else:
        why = f'names class "{claim.class_name}", which was not found'
    text = f'pod has unbound immediate PersistentVolumeClaims: claim "{claim.name}" {why}'
    return _reason(Cause.CLAIM_UNBOUND_IMMEDIATE, text, claim.name)


def volume_not_found(claim: Claim) -> Reason:
    text = (
        "node(s) unavailable due to one or more pvc(s) bound to non-existent pv(s): "
        f'claim "{claim.name}" is bound to volume "{claim.spec.volume_name}"'
    )
    return _reason(Cause.VOLUME_NOT_FOUND, text, claim.name)


def claim_in_use(claim: Claim, holder: Pod) -> Reason:
    text = (
        "node(s) unavailable due to PersistentVolumeClaim with ReadWriteOncePod access mode "
        f'already in-use by another pod: claim "{claim.name}" is held by pod "{holder.name}"'
    )
    return _reason(Cause.CLAIM_IN_USE, text, claim.name)


def _needs(claim: Claim, volume: PersistentVolume, needs: str) -> str:
    return f'claim "{claim.name}" is on volume "{volume.name}", which needs {needs}'


def volume_node_affinity(claim: Claim, volume: PersistentVolume, topology: Selector) -> Reason:
    text = f"{_AFFINITY}: {_needs(claim, volume, describe(topology))}"
    return _reason(Cause.VOLUME_NODE_AFFINITY, text, claim.name)


def volume_zone(claim: Claim, volume: PersistentVolume, needs: str) -> Reason:
    text = f"node(s) had no available volume zone: {_needs(claim, volume, needs)}"
    return _reason(Cause.VOLUME_ZONE, text, claim.name)


def disk_conflict(disk: str) -> Reason:
    text = f"node(s) had no available disk: another pod there uses {disk}"
    return _reason(Cause.DISK_CONFLICT, text)


def other_node_selected(claim: Claim) -> Reason:
    text = (
        f'{_NO_VOLUME}: claim "{claim.name}" is being provisioned for node "{claim.selected_node}"'
    )
    return _reason(Cause.OTHER_NODE_SELECTED, text, claim.name)


def _ask(claims: Sequence[Claim]) -> str:
    size = format_bytes(sum(claim.request.bytes for claim in claims))
    names = ", ".join(f'"{claim.name}"' for claim in claims)
    subject = f"claims {names} together need" if len(claims) > 1 else f"claim {names} needs"
    classes = list(dict.fromkeys(f'"{claim.class_name}"' for claim in claims))
    if len(classes) > 1:
        return f"{subject} {size} of the pool that classes {', '.join(classes)} share"
    return f"{subject} {size} of class {classes[0]}"


def no_matching_volume(claim: Claim) -> Reason:
    text = f"{_NO_VOLUME}: {_ask([claim])}, and no free volume there matches"
    return _reason(Cause.NO_MATCHING_VOLUME, text, claim.name)


def topology_not_allowed(claim: Claim, topology: Selector) -> Reason:
    text = (
        f'{_NO_VOLUME}: claim "{claim.name}" is of class "{claim.class_name}", '
        f"whose allowedTopologies need {describe(topology)}"
    )
    return _reason(Cause.TOPOLOGY_NOT_ALLOWED, text, claim.name)


def clone_source_elsewhere(claim: Claim, source: PersistentVolume) -> Reason:
    source_claim = (claim.clone_source or "").rpartition("/")[2]
    text = (
        f'{_NO_VOLUME}: claim "{claim.name}" is a clone of claim "{source_claim}" '
        f'on volume "{source.name}", which needs {describe(source.topology)}'
    )
    return _reason(Cause.CLONE_SOURCE_ELSEWHERE, text, claim.name)


def _restore(cause: Cause, claim: Claim, which: str) -> Reason:
    snapshot = (claim.snapshot_source or "").removeprefix(f"{claim.namespace}/")
    text = (
        f'{_NO_VOLUME}: claim "{claim.name}" is restored from snapshot "{snapshot}", which {which}'
    )
    return _reason(cause, text, claim.name)


def snapshot_not_found(claim: Claim) -> Reason:
    return _restore(Cause.SNAPSHOT_NOT_FOUND, claim, "was not found")


def snapshot_not_ready(claim: Claim) -> Reason:
    return _restore(Cause.SNAPSHOT_NOT_READY, claim, "is not ready")


def snapshot_unread(claim: Claim) -> Reason:
    return _restore(Cause.SNAPSHOT_NOT_READY, claim, "volume-extender has yet to read")


def snapshot_elsewhere(claim: Claim, place: Selector) -> Reason:
    return _restore(Cause.SNAPSHOT_ELSEWHERE, claim, f"is on the node with {describe(place[:1])}")


def inline_driver_missing(volume: str, driver: str) -> Reason:
    text = f'{driver} CSI driver is not installed on the node: volume "{volume}" needs it'
    return _reason(Cause.DRIVER_MISSING, text)


def driver_missing(claim: Claim, driver: str) -> Reason:
    text = f'{driver} CSI driver is not installed on the node: claim "{claim.name}" needs it'
    return _reason(Cause.DRIVER_MISSING, text, claim.name)


def not_enough_storage(claim: Claim) -> Reason:
    return _reason(Cause.NOT_ENOUGH_STORAGE, f"{NO_STORAGE}: {_ask([claim])}", claim.name)


def not_enough_storage_together(claims: Sequence[Claim]) -> Reason:
    text = f"{NO_STORAGE}: {_ask(claims)} (see volume-extender/additive)"
    return _reason(Cause.NOT_ENOUGH_STORAGE_TOGETHER, text, *(claim.name for claim in claims))


def storage_in_flight(claims: Sequence[Claim]) -> Reason:
    text = (
        f"{NO_STORAGE}: {_ask(claims)} on top of volumes in flight (see volume-extender/additive)"
    )
    return _reason(Cause.STORAGE_IN_FLIGHT, text, *(claim.name for claim in claims))


def storage_perhaps_in_flight(claims: Sequence[Claim]) -> Reason:
    return replace(storage_in_flight(claims), is_avoidable=True)


def over_budget(claims: Sequence[Claim]) -> Reason:
    text = f"{NO_STORAGE}: {_ask(claims)}, which is more than volume-extender/budget leaves"
    return _reason(Cause.OVER_BUDGET, text, *(claim.name for claim in claims))


def node_turned_down(claim: Claim) -> Reason:
    text = f'{NO_STORAGE}: provisioning of claim "{claim.name}" has just failed there'
    return replace(_reason(Cause.NODE_TURNED_DOWN, text, claim.name), is_avoidable=True)


def attach_limit(driver: str) -> Reason:
    text = f'{NO_SLOTS}: too few attach slots left for driver "{driver}"'
    return _reason(Cause.ATTACH_LIMIT, text)


def holder(hold: Hold) -> str:
    why = {
        HoldKind.RETURNING: "is restarting beside its data",
        HoldKind.CLOSED_NODE: "is waiting to return to its data",
    }
    return f'pod "{hold.pod.key}" {why.get(hold.kind, "is nominated there")}'


def room_held(hold: Hold) -> Reason:
    return _reason(Cause.ROOM_HELD, f"{ROOM_HELD}: {holder(hold)}")


def sibling_waiting(stock_words: str, sibling: str, is_outright: bool) -> Reason:
    why = f'this pod would lock a sibling out, since pod "{sibling}" has its data there'
    text = f"{stock_words}: {why}"
    return replace(_reason(Cause.SIBLING_WAITING, text), is_avoidable=not is_outright)


def claim_attached_elsewhere(claim: Claim, user: Pod, node: str) -> Reason:
    text = (
        f'node(s) could not attach a ReadWriteOnce volume: claim "{claim.name}" is in use by pod '
        f'"{user.name}" on node {node}, so this pod can run only there'
    )
    return _reason(Cause.CLAIM_ATTACHED_ELSEWHERE, text, claim.name)
