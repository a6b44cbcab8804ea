"""Why no existing volume suits a claim: the nearest ones, and the field in which each fails."""

import heapq
from collections.abc import Iterator, Sequence

from extender.explain.evidence import Evidence
from extender.explain.findings import Diagnosis, Finding, Notes, Step
from extender.explain.topology import needs
from extender.explain.words import count, kubectl
from extender.objects import kinds
from extender.objects.selectors import describe, matches
from extender.objects.volumes import PersistentVolume, PersistentVolumeClaim
from extender.rules.reasons import Cause

Claim = PersistentVolumeClaim

_NEAREST = 3


def volumes_of_class(evidence: Evidence, claim: Claim) -> list[PersistentVolume]:
    volumes = evidence.every(kinds.VOLUMES, f'which volumes suit claim "{claim.name}"')
    class_name = claim.class_name
    return [volume for volume in volumes if volume.class_name == class_name]


def no_volume(claim: Claim, volumes: Sequence[PersistentVolume]) -> Finding:
    """For a claim that cannot be provisioned. `volumes` are all those of its class."""
    wants = f'claim "{claim.name}" needs {claim.request.storage} of class "{claim.class_name}"'
    create = Step("Add a PersistentVolume that suits the claim, or recreate the claim to suit one.")
    if not volumes:
        summary = f"{wants}, which has no volumes and provisions none"
        return Finding(Diagnosis.CLASS_HAS_NO_VOLUMES, summary, [create])

    def notes() -> Notes:
        yield create
        yield from nearest(claim, volumes)

    return Finding(Cause.NO_MATCHING_VOLUME, f"{wants}, and no free volume matches", notes())


def _out_of_reach(volume: PersistentVolume) -> str:
    taken = "another of the pod's claims takes it"
    return (
        f"it needs {needs(volume)}; the pod cannot go there, or {taken}" if needs(volume) else taken
    )


def nearest(claim: Claim, volumes: Sequence[PersistentVolume]) -> Notes:
    def distance(volume: PersistentVolume) -> tuple[bool, int, int, str]:
        gap = abs(volume.spec.capacity.bytes - claim.request.bytes)
        return volume.status.phase == "Bound", len([*mismatches(claim, volume)]), gap, volume.name

    unbound = [volume for volume in volumes if volume.status.phase != "Bound"]
    closest = heapq.nsmallest(_NEAREST, unbound or volumes, key=distance)
    for volume in closest:
        faults = "; ".join(mismatches(claim, volume))
        yield f'volume "{volume.name}": {faults or _out_of_reach(volume)}'
    if len(volumes) > len(closest):
        yield f"and {count(len(volumes) - len(closest), 'other volume')} of the class"
    for volume in closest[:1]:
        if volume.status.phase == "Released" and len([*mismatches(claim, volume)]) == 1:
            yield Step(
                f'Or offer the released volume "{volume.name}" again:',
                kubectl("patch", volume, "-p", '{"spec":{"claimRef":null}}'),
                warning="The next claim gets the old claim's data, and may overwrite it.",
            )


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
