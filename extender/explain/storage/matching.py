"""Why no existing volume suits a claim: the nearest ones, and the field in which each fails."""

import heapq
import json
from collections.abc import Iterator, Sequence

from extender.cluster.indexes.available import Criteria
from extender.explain.evidence.evidence import Evidence, remembered
from extender.explain.evidence.reader import Read
from extender.explain.findings import Diagnosis, Finding, Notes, Step
from extender.explain.storage.leftovers import finished_pods
from extender.explain.storage.topology import needs
from extender.explain.words import count, kubectl
from extender.objects import kinds
from extender.objects.quantity import Amount
from extender.objects.selectors import EVERYTHING, describe, matches
from extender.objects.volumes import PersistentVolume, PersistentVolumeClaim
from extender.rules.model import Unread
from extender.rules.reasons import Cause

Claim = PersistentVolumeClaim

_NEAREST = 3


def volumes_of_class(evidence: Evidence, claim: Claim) -> Sequence[PersistentVolume]:
    if not evidence.reader.fetch(Read(kinds.VOLUMES)):
        raise Unread(kinds.VOLUMES, f'which volumes suit claim "{claim.name}"')
    return _by_class(evidence).get(claim.class_name, ())


def unbound_volumes(evidence: Evidence, claim: Claim) -> list[PersistentVolume]:
    """After `volumes_of_class`: the few that come nearest to the claim, and any that names it."""
    with evidence.cluster.lock:
        naming = [
            v
            for v in evidence.cluster.volumes_by_claim[claim.key]
            if v.class_name == claim.class_name
        ]
    closest = _closest(evidence, claim.class_name, Criteria.of(claim), claim.request.value)
    return list(dict.fromkeys([*naming, *closest]))[:_NEAREST]


@remembered
def _by_class(evidence: Evidence) -> dict[str, list[PersistentVolume]]:
    volumes: dict[str, list[PersistentVolume]] = {}
    for volume in evidence.all_held(kinds.VOLUMES):
        volumes.setdefault(volume.class_name, []).append(volume)
    return volumes


@remembered
def _closest(
    evidence: Evidence, class_name: str, criteria: Criteria, size: Amount
) -> list[PersistentVolume]:
    def distance(volume: PersistentVolume) -> tuple[int, float, str]:
        spare = volume.spec.capacity.value - size
        faults = (not volume.is_available) + (spare < 0) + (not criteria.accepts(volume))
        return faults, abs(float(spare)), volume.name

    volumes = _by_class(evidence).get(class_name, [])
    unbound = [volume for volume in volumes if volume.status.phase != "Bound"]
    return heapq.nsmallest(_NEAREST, unbound or volumes, key=distance)


def no_volume(evidence: Evidence, claim: Claim) -> Finding:
    """For a claim that cannot be provisioned."""
    wants = f'claim "{claim.name}" needs {claim.request.storage} of class "{claim.class_name}"'
    create = Step("Add a PersistentVolume that suits the claim, or recreate the claim to suit one.")
    if not volumes_of_class(evidence, claim):
        summary = f"{wants}, which has no volumes and provisions none"
        return Finding(Diagnosis.CLASS_HAS_NO_VOLUMES, summary, [create])

    def notes() -> Notes:
        yield create
        yield from nearest(evidence, claim)
        yield from finished_pods(evidence, claim.class_name, None)

    return Finding(Cause.NO_MATCHING_VOLUME, f"{wants}, and no free volume matches", notes())


def selected_volume(evidence: Evidence, claim: Claim) -> Finding | None:
    """A selector asks for a volume that exists, and no CSI provisioner serves such a claim."""
    if not (claim.spec.selector and evidence.reader.fetch(Read(kinds.VOLUMES))):
        return None
    selector = claim.spec.selector.selector
    volumes = (v for v in evidence.all_held(kinds.VOLUMES) if v.status.phase != "Bound")
    selected = [volume for volume in volumes if matches(selector, volume.metadata.labels)]
    volume = min(selected, key=lambda v: (len([*mismatches(claim, v)]), v.name), default=None)
    if volume is None or not (faults := "; ".join(mismatches(claim, volume))):
        return None
    notes: list[str | Step] = [*reuse_released(claim, volume)]
    if volume.class_name != claim.class_name:
        notes = [
            "A claim that names no class is given the default class.",
            Step(
                "Recreate the claim, which holds no data yet, with storageClassName: "
                f'"{volume.class_name}".'
            ),
        ]
    summary = f'claim "{claim.name}" selects volume "{volume.name}", but {faults}'
    return Finding(Cause.NO_MATCHING_VOLUME, summary, notes)


def nearest(evidence: Evidence, claim: Claim) -> Notes:
    closest = unbound_volumes(evidence, claim)
    for volume in closest:
        faults = "; ".join(mismatches(claim, volume))
        yield f'volume "{volume.name}": {faults or _out_of_reach(volume)}'
    if others := len(_by_class(evidence).get(claim.class_name, ())) - len(closest):
        yield f"and {count(others, 'other volume')} of the class"
    for volume in closest[:1]:
        if len([*mismatches(claim, volume)]) == 1:
            yield from reuse_released(claim, volume)


def reuse_released(claim: Claim, volume: PersistentVolume) -> Notes:
    """A command is given only for a volume that is evidently meant for this claim."""
    earlier = volume.spec.claim_ref
    if volume.status.phase != "Released" or earlier is None or volume.is_deleting:
        return
    if earlier.key != claim.key and claim.spec.volume_name != volume.name:
        yield Step(
            f'Or, once nobody needs the data of {earlier.key}, wipe volume "{volume.name}" and '
            "create it again."
        )
        return
    renamed = {} if earlier.key == claim.key else {"namespace": claim.namespace, "name": claim.name}
    reference = {**renamed, "uid": None}
    patch = json.dumps({"spec": {"claimRef": reference}}, separators=(",", ":"))
    yield Step(
        f'Or give the released volume "{volume.name}" to this claim:',
        kubectl("patch", volume, "-p", patch),
        warning="The claim gets the old claim's data, and its pod may overwrite that.",
    )


def _out_of_reach(volume: PersistentVolume) -> str:
    taken = "another of the pod's claims takes it"
    if volume.topology == EVERYTHING:
        return taken
    return f"it needs {needs(volume)}; the pod cannot go there, or {taken}"


def mismatches(claim: Claim, volume: PersistentVolume) -> Iterator[str]:
    """Sizes are spelled as their objects spell them, so two that differ never read alike."""
    has, wants = volume.spec, claim.spec
    if volume.is_deleting:
        yield "it is being deleted"
    elif has.claim_ref and not volume.is_reserved_for(claim):
        earlier = "an earlier " if has.claim_ref.key == claim.key else ""
        yield f"it is {volume.status.phase}, with a claimRef to {earlier}claim {has.claim_ref.key}"
    elif not has.claim_ref and volume.status.phase != "Available":
        yield f"its phase is {volume.status.phase}, not Available"
    if has.capacity.value < claim.request.value:
        yield (
            f"capacity is {has.capacity.storage} ({has.capacity.bytes:,} bytes), "
            f"the claim needs {claim.request.storage} ({claim.request.bytes:,} bytes)"
        )
    if not has.access_modes >= wants.access_modes:
        offered, asked = (", ".join(sorted(spec.access_modes)) for spec in (has, wants))
        yield f"accessModes are [{offered}], the claim needs [{asked}]"
    for field, offered, asked in (
        ("storageClassName", volume.class_name, claim.class_name),
        ("volumeMode", has.volume_mode, wants.volume_mode),
        (
            "volumeAttributesClassName",
            has.volume_attributes_class_name,
            wants.volume_attributes_class_name,
        ),
    ):
        if offered != asked:
            yield f'{field} is "{offered}", the claim needs "{asked}"'
    if wants.selector and not matches(wants.selector.selector, volume.metadata.labels):
        labels = ", ".join(f"{key}={value}" for key, value in volume.metadata.labels.items())
        yield f"labels are [{labels}], the claim selects {describe(wants.selector.selector)}"
