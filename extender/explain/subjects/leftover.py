"""A volume that no claim has, and a node that is gone: what is left, and what to do with it."""

from collections.abc import Iterator

from extender.cluster.indexes.locality import host_of
from extender.explain.evidence.evidence import Evidence
from extender.explain.evidence.reader import Read
from extender.explain.findings import Diagnosis, Finding, Notes, Status, Step
from extender.explain.storage.driver_logs import provisioner_logs
from extender.explain.storage.provisioning import selected_node_gone
from extender.explain.storage.topology import needs
from extender.explain.subjects.warnings import add_unknown_warnings
from extender.explain.words import (
    HAND_BACK,
    NO_FINALIZERS,
    RETAIN,
    SHOWN,
    count,
    deletion,
    kubectl,
    quote,
    some,
)
from extender.objects import kinds
from extender.objects.meta import REBUILD
from extender.objects.volumes import PersistentVolume, PersistentVolumeClaim
from extender.rules.model import Unread

_DELETION_SECONDS = 300
_DELETE = '{"spec":{"persistentVolumeReclaimPolicy":"Delete"}}'
_FOR_ANY_CLAIM = '{"spec":{"claimRef":null}}'


def claim_of(evidence: Evidence, volume: PersistentVolume) -> PersistentVolumeClaim | None:
    reference = volume.spec.claim_ref
    if reference is None or volume.status.phase != "Bound":
        return None
    claim = evidence.get(kinds.CLAIMS, reference.name, reference.namespace)
    return claim if claim and volume.is_reserved_for(claim) else None


def deleted_while_bound(volume: PersistentVolume) -> Iterator[Finding]:
    if volume.is_deleting:
        text = "A deletion cannot be taken back. The volume works on, and goes once its claim does."
        step = Step(
            "To keep its disk beyond that:",
            kubectl("patch", volume, "-p", RETAIN),
        )
        summary = f'volume "{volume.name}" is being deleted, and waits for its claim to go'
        yield Finding(Diagnosis.VOLUME_DELETING, summary, [text, step])


def explain_unclaimed(evidence: Evidence, volume: PersistentVolume) -> list[Finding]:
    is_reachable = bool(evidence.node_names(volume.topology))
    size = volume.spec.capacity.storage
    facts = [f'It has {size} of class "{volume.class_name}", on {needs(volume) or "any node"}.']
    if not is_reachable:
        facts.append(
            "No such node is in the files."
            if evidence.signs_of_more_nodes
            else "No such node exists."
        )
    is_to_go = volume.spec.persistent_volume_reclaim_policy != "Retain"
    if volume.is_deleting or volume.status.phase == "Failed" or (is_to_go and _is_released(volume)):
        findings = [_going(evidence, volume, is_reachable)]
    elif _is_released(volume):
        findings = [_retained(evidence, volume, is_reachable)]
    elif not is_reachable:
        summary = f'volume "{volume.name}" is {volume.status.phase}, but no node reaches it'
        findings = [Finding(Diagnosis.VOLUME_NODE_GONE, summary, _forget(evidence, volume))]
    else:
        reference = volume.spec.claim_ref
        summary = f'volume "{volume.name}" is {volume.status.phase}'
        summary += f", and reserved for claim {reference.key}" if reference else ""
        findings = [Finding(Diagnosis.HEALTHY, summary, status=Status.OK)]
    findings[0].notes = [*facts, *findings[0].notes]
    add_unknown_warnings(evidence, [volume], findings)
    return findings


def _is_released(volume: PersistentVolume) -> bool:
    """It is still Bound for a moment after its claim has gone."""
    return volume.status.phase in ("Released", "Bound")


def _retained(evidence: Evidence, volume: PersistentVolume, is_reachable: bool) -> Finding:
    earlier = volume.spec.claim_ref.key if volume.spec.claim_ref else "that is gone"

    def notes() -> Notes:
        if REBUILD in volume.metadata.labels:
            yield "It is the old volume of a replica that was rebuilt."
        if not is_reachable:
            yield from _forget(evidence, volume)
            return
        yield Step(
            f"To use its data again, reserve it for the next claim {earlier}, and create that:",
            kubectl("patch", volume, "-p", HAND_BACK),
        )
        yield Step(
            "Or offer it to any claim that it suits:",
            kubectl("patch", volume, "-p", _FOR_ANY_CLAIM),
            warning="That claim gets the old data.",
        )
        if volume.metadata.annotations.provisioned_by:
            text, warning = "Or have its driver erase it:", "That deletes the data for good."
            yield Step(text, kubectl("patch", volume, "-p", _DELETE), warning)
        else:
            yield Step(
                "Or delete the object, which leaves the disk as it is:", kubectl("delete", volume)
            )

    summary = f'volume "{volume.name}" is Released, and keeps the data of claim {earlier}'
    return Finding(Diagnosis.VOLUME_RELEASED, summary, notes())


def _going(evidence: Evidence, volume: PersistentVolume, is_reachable: bool) -> Finding:
    warnings = evidence.history.live_warnings(volume)[:2]
    attachments = evidence.attachments_of(volume)
    deleted = volume.metadata.deletion_timestamp
    since = deleted.timestamp() if deleted else volume.released_at
    is_recent = since is not None and evidence.cluster.clock.wall() - since < _DELETION_SECONDS
    if is_recent and is_reachable and not (warnings or volume.status.phase == "Failed"):
        summary = f'volume "{volume.name}" is being deleted, which is normal'
        return Finding(Diagnosis.VOLUME_DELETING, summary, status=Status.WAITING)

    def notes() -> Notes:
        yield from filter(None, [volume.status.message, *map(quote, warnings)])
        if volume.metadata.finalizers:
            yield f"Its finalizers are {some(volume.metadata.finalizers, SHOWN)}."
        if attachments:
            yield from (e.message for a in attachments if (e := a.status.detach_error))
            nodes = some([attachment.spec.node_name for attachment in attachments])
            text = f"It is still attached to {nodes}. See why it is not detached:"
            yield Step(text, ("describe", *(f"volumeattachment/{a.name}" for a in attachments)))
        elif not is_reachable:
            yield from _forget(evidence, volume)
        elif driver := volume.metadata.annotations.provisioned_by:
            if any(name.startswith("external-attacher/") for name in volume.metadata.finalizers):
                yield Step("Check that the driver's csi-attacher runs: it holds a finalizer.")
            yield from provisioner_logs(evidence, volume, driver)
            if volume.is_deleting:
                yield Step(
                    "If the driver is gone, or the disk is gone or is to stay, let the object go:",
                    kubectl("patch", volume, "-p", NO_FINALIZERS),
                    warning="A disk that still exists is then left behind, with no record.",
                )
        else:
            text = (
                "No provisioner made it, so none erases it. Wipe the disk, and delete the object:"
            )
            yield Step(text, kubectl("delete", volume))

    summary = f'volume "{volume.name}" is to be deleted, but that does not happen'
    return Finding(Diagnosis.VOLUME_DELETING, summary, notes(), quotes=warnings)


def _forget(evidence: Evidence, volume: PersistentVolume) -> Notes:
    if evidence.signs_of_more_nodes:
        yield Step("Nodes may be missing from the files, so ask the live cluster.")
    elif not host_of(volume):
        yield Step("The disk is not on a node, so add a node that reaches it.")
    else:
        yield Step(
            "If its node will not come back, delete the object:",
            deletion(volume),
            warning="Nothing then records where the data was.",
        )
        if set(volume.metadata.finalizers) - {"kubernetes.io/pv-protection"}:
            text = "No driver is left there to let it go, so do that yourself:"
            yield Step(text, kubectl("patch", volume, "-p", NO_FINALIZERS))


def explain_gone_node(evidence: Evidence, name: str) -> list[Finding]:
    """Empty if nothing names the node."""
    reader = evidence.reader
    reader.fetch(Read(kinds.VOLUMES), Read(kinds.CLAIMS), Read(kinds.ATTACHMENTS))
    evidence.fetch_pods_on([name])
    there = [v for v in evidence.all_held(kinds.VOLUMES) if host_of(v) == name]
    there = sorted((v for v in there if not evidence.node_names(v.topology)), key=lambda v: v.name)
    claims = [claim for volume in there if (claim := claim_of(evidence, volume))]
    idle = [volume for volume in there if not claim_of(evidence, volume)]
    selected = [
        c for c in evidence.all_held(kinds.CLAIMS) if c.selected_node == name and not c.is_bound
    ]
    attached = [a.name for a in evidence.all_held(kinds.ATTACHMENTS) if a.spec.node_name == name]
    pods = [pod.key for pod in evidence.pods_on(name)]
    if not (there or selected or attached or pods):
        return []
    if evidence.signs_of_more_nodes.keys() - {name}:
        raise Unread(kinds.NODES, f"whether node {name} is gone, or only left out of the files")

    def notes() -> Notes:
        if pods:
            yield f"Kubernetes deletes its pods within a minute or so: {some(pods, 10)}."
        if attached:
            yield f"Its attachments go once their driver has detached them: {some(attached)}."
        if claims:
            yield f"Claims with their data there: {some([claim.key for claim in claims], 20)}."
            yield Step("If its disks are intact, bring the node back under the same name.")
            yield Step(
                "Otherwise rebuild its replicas elsewhere. This checks first, and asks:",
                extender=("rebuild", f"node/{name}"),
                warning="They start empty, and have to copy their data from the others.",
            )
        if idle:
            yield f"Volumes that no claim has: {some([volume.name for volume in idle], 20)}."
            yield Step("To remove one, ask about it:", extender=("explain", f"pv/{idle[0].name}"))

    left = {
        "volume": len(there),
        "pod": len(pods),
        "attachment": len(attached),
        "unbound claim": len(selected),
    }
    tally = ", ".join(count(number, noun) for noun, number in left.items() if number)
    finding = Finding(Diagnosis.NODE_GONE, f"the node is gone, and has left {tally}", notes())
    return [finding, *map(selected_node_gone, selected[:SHOWN])]
