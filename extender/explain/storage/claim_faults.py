"""Claims that rule out every node: absent, lost, being deleted, or waiting to be bound."""

import json
from collections.abc import Sequence
from contextlib import suppress
from difflib import get_close_matches

from extender.explain.evidence.evidence import Evidence
from extender.explain.evidence.mounts import Mount
from extender.explain.evidence.reader import Read
from extender.explain.findings import Diagnosis, Finding, Notes, Status, Step
from extender.explain.storage.giving_up import recreate_pod
from extender.explain.storage.matching import (
    mismatches,
    nearest,
    no_volume,
    reuse_released,
    selected_volume,
    unbound_volumes,
    volumes_of_class,
)
from extender.explain.storage.provisioning import provisioning
from extender.explain.storage.refusals import gist, step_for
from extender.explain.words import HAND_BACK, RETAIN, duration, kubectl, some
from extender.objects import kinds
from extender.objects.pod import Pod
from extender.objects.storage import StorageClass
from extender.objects.volumes import PersistentVolumeClaim
from extender.rules.model import DelayedClaim, Unread
from extender.rules.reasons import Cause
from extender.state.defaults import default_class, volume_for

Claim = PersistentVolumeClaim

_CONTROLLER_SECONDS = 60  # ample for the ephemeral volume and persistent volume controllers


def bad_claim(evidence: Evidence, mount: Mount) -> Finding:
    if isinstance(mount.fault, Unread):
        raise mount.fault
    assert mount.fault
    pod, claim, cause = mount.context.pod, mount.claim, mount.fault.cause
    if claim is None:
        absent = _not_found if cause is Cause.CLAIM_NOT_FOUND else _ephemeral
        return absent(evidence, pod, mount.name)
    match cause:
        case Cause.CLAIM_LOST:
            return _lost(evidence, claim)
        case Cause.CLAIM_DELETING:
            return _deleting(evidence, pod, claim)
        case Cause.CLAIM_NOT_OWNED:
            return _not_owned(pod, claim)
        case Cause.VOLUME_NOT_FOUND:
            return _volume_not_found(claim)
        case Cause.CLAIM_UNBOUND_IMMEDIATE:
            return (_prebound if claim.spec.volume_name else _unbound)(evidence, claim)
    return Finding(cause, gist(mount.fault.text), [step_for(mount.fault)])


def _not_found(evidence: Evidence, pod: Pod, name: str) -> Finding:
    text = "Create it, or correct the pod's claimName. To see the claims that exist:"
    notes = [Step(text, ("get", "-n", pod.namespace, "pvc"))]
    if pod.controller and pod.controller.kind == "StatefulSet":
        notes.append(recreate_pod(pod, "If it comes from a volumeClaimTemplate,"))
    summary = f'claim "{name}" does not exist in namespace "{pod.namespace}"'
    return Finding(Cause.CLAIM_NOT_FOUND, summary, notes)


def _ephemeral(evidence: Evidence, pod: Pod, name: str) -> Finding:
    if not evidence.history.is_older(pod, _CONTROLLER_SECONDS):
        summary = f'ephemeral claim "{name}" is about to be created, which is normal'
        return Finding(Cause.EPHEMERAL_CLAIM_PENDING, summary, status=Status.WAITING)
    warning = evidence.history.latest(pod, ["FailedBinding"])
    notes: Notes = [
        f"The pod has waited {duration(evidence.history.age(pod) or 0)} for what takes a second.",
        *([f"{warning.reason}: {warning.message}"] if warning else []),
        Step("See whether a quota refuses it:", ("describe", "-n", pod.namespace, "resourcequota")),
        Step("Check that kube-controller-manager runs its ephemeral volume controller."),
    ]
    summary = f'ephemeral claim "{name}" was never created'
    return Finding(Diagnosis.EPHEMERAL_CLAIM_OVERDUE, summary, notes)


def _lost(evidence: Evidence, claim: Claim) -> Finding:
    name = claim.spec.volume_name
    lost = f'claim "{claim.name}" is Lost'
    try:
        volume = evidence.get(kinds.VOLUMES, name)
    except Unread:
        step = Step("See whether the volume is gone or has another claim:", ("get", f"pv/{name}"))
        return Finding(Cause.CLAIM_LOST, f'{lost}: it no longer has volume "{name}"', [step])
    if volume:
        holder = volume.spec.claim_ref
        step = Step(
            "Compare the volume's claimRef with the claim's UID:", kubectl("describe", volume)
        )
        whose = f"is bound to another claim, {holder.key}" if holder else "is not bound to it"
        if volume.is_reserved_for(claim):
            whose = "is back, and the volume controller has yet to bind it"
        return Finding(Cause.CLAIM_LOST, f'{lost}: its volume "{name}" {whose}', [step])
    restore = Step(
        f'If the disk still exists, create PersistentVolume "{name}" for it again, with a '
        "claimRef to this claim. The claim then binds by itself."
    )
    summary = f'{lost}: its volume "{name}" no longer exists'
    return Finding(Cause.CLAIM_LOST, summary, [restore], lost_claims=(claim,))


def _deleting(evidence: Evidence, pod: Pod, claim: Claim) -> Finding:
    def notes() -> Notes:
        yield "A deletion cannot be taken back. It ends when no pod with a node mounts the claim."
        holders = [user for user in evidence.pods_mounting(claim) if user.spec.node_name]
        if name := claim.spec.volume_name:
            retain = ("patch", f"pv/{name}", "-p", RETAIN)
            warning = "Under the Delete policy, the data goes when the claim does."
            yield Step("To keep the data, first retain its volume:", retain, warning)
            yield Step(
                "Then reserve it for the next claim of this name, or that one starts empty:",
                ("patch", f"pv/{name}", "-p", HAND_BACK),
            )
        if finished := sorted(holder.name for holder in holders if holder.is_finished):
            yield f"A finished pod keeps the claim too: {some(finished)}."
            yield Step(
                "Then delete the finished pod, or its Job:",
                ("delete", "-n", claim.namespace, *(f"pod/{name}" for name in finished[:20])),
                warning="That lets the claim's deletion go through.",
            )
        running = [holder for holder in holders if not holder.is_finished]
        if running:
            yield f"Still there, and to be stopped: {some([holder.name for holder in running])}."
        yield recreate_pod(next(iter(running), pod), "Then" if running else "Once it is gone,")

    return Finding(Cause.CLAIM_DELETING, f'claim "{claim.name}" is being deleted', notes())


def _not_owned(pod: Pod, claim: Claim) -> Finding:
    owner = claim.controller
    step = Step("Rename the pod or its volume, since the claim is named after both.")
    if owner is None:
        whose = "was made by hand and has no owner"
    elif (owner.kind, owner.name) == ("Pod", pod.name):
        whose = f'belongs to an earlier pod "{owner.name}"'
        text = "The garbage collector deletes that claim. If it stays, see what keeps it:"
        step = Step(text, kubectl("describe", claim))
    else:
        whose = f'belongs to {owner.kind.lower()} "{owner.name}"'
    return Finding(Cause.CLAIM_NOT_OWNED, f'ephemeral claim "{claim.name}" {whose}', [step])


def _volume_not_found(claim: Claim) -> Finding:
    name = claim.spec.volume_name
    notes: Notes = [
        "The claim is not marked Lost, so the volume went just now, or was left out of the dump.",
        Step("Look for it:", ("get", f"pv/{name}")),
    ]
    summary = f'claim "{claim.name}" is bound to volume "{name}", which was not found'
    return Finding(Cause.VOLUME_NOT_FOUND, summary, notes)


def _prebound(evidence: Evidence, claim: Claim) -> Finding:
    """The claim names its volume, but the controller has not bound the two."""
    name = claim.spec.volume_name
    volume = evidence.get(kinds.VOLUMES, name)
    opening = f'claim "{claim.name}" asks for volume "{name}", but'
    if volume is None:
        step = Step("Create the volume, or recreate the claim with the right spec.volumeName.")
        return Finding(Cause.CLAIM_UNBOUND_IMMEDIATE, f"{opening} it does not exist", [step])
    faults = list(mismatches(claim, volume))
    if volume_for(claim, [volume]) or not faults:
        return _about_to_bind(evidence, claim, f'volume "{name}"')

    def notes() -> Notes:
        yield from faults[1:]
        if volume.class_name == claim.class_name:
            yield Step(
                "Correct the volume, or recreate the claim to suit it. Keep spec.volumeName."
            )
        else:
            evidence.reader.prefetch(Read(kinds.CLASSES))
            default = default_class(evidence.all_held(kinds.CLASSES))
            if default and default.name == claim.class_name:
                yield f'A claim that names no class is given the default class, "{default.name}".'
            yield Step(
                "Recreate the claim, which holds no data yet, with storageClassName: "
                f'"{volume.class_name}". Keep spec.volumeName.'
            )
        if len(faults) == 1:
            yield from reuse_released(claim, volume)

    return Finding(Cause.CLAIM_UNBOUND_IMMEDIATE, f"{opening} {faults[0]}", notes())


def _about_to_bind(evidence: Evidence, claim: Claim, what: str) -> Finding:
    summary = f'claim "{claim.name}" waits for the volume controller to give it {what}'
    step = Step("If this lasts, check kube-controller-manager:", kubectl("describe", claim))
    is_overdue = evidence.history.is_older(claim, _CONTROLLER_SECONDS)
    status = Status.STUCK if is_overdue else Status.WAITING
    return Finding(Cause.CLAIM_UNBOUND_IMMEDIATE, summary, [step], status)


def _unbound(evidence: Evidence, claim: Claim) -> Finding:
    """A claim that the scheduler leaves to the volume controller."""
    classes: list[StorageClass] = []
    is_empty = not claim.class_name and claim.spec.storage_class_name is not None
    try:
        classes = evidence.every(kinds.CLASSES, f'how claim "{claim.name}" gets a volume')
    except Unread:
        if not is_empty:
            raise
    storage_class = next((c for c in classes if c.name == claim.class_name), None)
    if not claim.class_name and not is_empty and (default := default_class(classes)):
        return _about_to_bind(evidence, claim, f'the default class "{default.name}"')

    has_volumes = False
    with suppress(Unread):  # the class is worth a word even so
        has_volumes = bool(volumes_of_class(evidence, claim))
        if match := volume_for(claim, unbound_volumes(evidence, claim)):
            return _about_to_bind(evidence, claim, f'volume "{match.name}"')
    if storage_class and storage_class.can_provision:
        return provisioning(evidence, DelayedClaim(claim, storage_class), since=claim)
    if claim.class_name and not has_volumes and (finding := selected_volume(evidence, claim)):
        return finding
    # Volumes can carry a class name for which there is no StorageClass, such as "manual".
    if storage_class or (claim.class_name and has_volumes):
        return no_volume(evidence, claim)
    finding = _without_class(claim, classes)
    finding.add_notes(nearest(evidence, claim))
    return finding


def _without_class(claim: Claim, classes: Sequence[StorageClass]) -> Finding:
    names = [storage_class.name for storage_class in classes]
    recreate = "Recreate the claim, which holds no data yet, with "
    if claim.class_name:
        cause = Diagnosis.CLASS_NOT_FOUND
        fault = f'names class "{claim.class_name}", which does not exist'
        alike = get_close_matches(claim.class_name, names, n=1)
        step = Step(recreate + (f'class "{alike[0]}".' if alike else "a class that exists."))
    elif claim.spec.storage_class_name is None:
        cause, fault = Diagnosis.CLASS_UNSET, "names no class, and there is no default class"
        step = _choose_class(claim, [c.name for c in classes if c.can_provision])
    else:
        cause = Diagnosis.CLASS_EMPTY
        fault = 'has storageClassName "", so it binds only to an existing volume of no class'
        step = Step(recreate + "a class, or with the field left out to get the default.")
    existing = [f"classes that exist: {some(names, 10)}"] if names else []
    return Finding(cause, f'claim "{claim.name}" {fault}', [*existing, step])


def _choose_class(claim: Claim, provisioning: Sequence[str]) -> Step:
    """A claim's class can be set only once, so there is a command only if there is no choice."""
    if not provisioning:
        return Step("Create a StorageClass that provisions volumes, and mark it as the default.")
    if len(provisioning) > 1:
        choices = some(provisioning, 10)
        return Step(
            f"Mark a class as the default, or set one on the claim. These provision: {choices}."
        )
    patch = json.dumps({"spec": {"storageClassName": provisioning[0]}})
    text = "Mark a class as the default, or give the claim the only one that provisions volumes:"
    return Step(text, kubectl("patch", claim, "-p", patch))
