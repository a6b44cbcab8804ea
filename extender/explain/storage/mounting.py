"""A volume that fails to attach or mount, by the pod's events and the VolumeAttachments."""

from collections.abc import Iterator, Sequence
from itertools import chain, takewhile

from extender.drivers import driver_of
from extender.explain.evidence.evidence import Evidence
from extender.explain.evidence.mounts import needs_attaching, replicas_of
from extender.explain.evidence.reader import Read
from extender.explain.findings import Diagnosis, Finding, Notes, Step
from extender.explain.storage.driver_logs import driver_absent, node_plugin_logs
from extender.explain.storage.provisioning import is_timeout, most_telling
from extender.explain.words import count, kubectl, quote, some
from extender.objects import kinds
from extender.objects.event import Event
from extender.objects.pod import Pod
from extender.objects.storage import VolumeAttachment
from extender.rules.model import PodContext
from extender.rules.reasons import Cause

_ATTACH_FAILED = "FailedAttachVolume"
MOUNT_WARNINGS = (_ATTACH_FAILED, "FailedMount", "FailedMapVolume")
OWNERSHIP_WARNING = "VolumePermissionChangeInProgress"
# The kubelet gives these only once every volume is mounted.
LATER_WARNINGS = ("Failed", "BackOff", "FailedCreatePodSandBox", "InspectFailed")
_LATER_REASONS = (*LATER_WARNINGS, "Pulling", "Pulled", "Created", "Started")


def mount_failure(evidence: Evidence, context: PodContext) -> tuple[Finding, bool] | None:
    """The finding, and whether it names an error and not just a wait that ran out."""
    pod = context.pod
    attachments = list(_attachments(evidence, context))
    warnings = _standing_warnings(evidence.history.events(pod), attachments)
    errors = [
        (a, a.status.attach_error.message)
        for a in attachments
        if a and a.status.attach_error and not a.status.attached
    ]
    warning = most_telling(warnings)
    if not (warning or errors):
        return None

    quotes = [(f"VolumeAttachment {a.name}", message) for a, message in errors]
    if warning and not any(message in warning.message for _, message in errors):
        quotes.append((warning.reason, warning.message))
    specific = [quote for quote in quotes if not is_timeout(quote[1])]
    notes = [f"{source}: {message}" for source, message in specific or quotes]
    finding = _replicas_failed(evidence, context) or _listed_twice(pod)
    finding = finding or _unregistered(evidence, context)
    is_specific = bool(finding or specific)
    if finding is None:
        summary = f"a volume fails to attach or mount on node {pod.spec.node_name}"
        finding = Finding(Diagnosis.MOUNT_FAILING, summary, _logs(evidence, context, notes))
    finding.add_notes(notes)
    return finding, is_specific


def _logs(evidence: Evidence, context: PodContext, errors: Sequence[str]) -> Notes:
    """Those of the volume that the errors name, or else of the first."""
    pod, text = context.pod, " ".join(errors)
    sources = [(v.name, v.spec.csi) for _, v in context.bound]
    sources += ((v.name, v.csi) for v in pod.spec.other_volumes)
    named = [csi for name, csi in sources if f'"{name}"' in text] or [csi for _, csi in sources]
    if csi := next(iter(named), None):
        yield from node_plugin_logs(evidence, csi.driver, pod.spec.node_name)
    yield Step("Read the pod's events, then the driver's logs:", kubectl("describe", pod))


def _listed_twice(pod: Pod) -> Finding | None:
    names = [
        v.persistent_volume_claim.claim_name for v in pod.spec.volumes if v.persistent_volume_claim
    ]
    if name := next((name for name in names if names.count(name) > 1), None):
        step = Step("List it once among the volumes, and mount that volume at both paths.")
        summary = f'the pod lists claim "{name}" twice, and the kubelet mounts it only once'
        return Finding(Diagnosis.MOUNT_FAILING, summary, [step])
    return None


def _unregistered(evidence: Evidence, context: PodContext) -> Finding | None:
    node = context.pod.spec.node_name
    evidence.reader.prefetch(Read(kinds.CSI_NODES, name=node))
    csi_node = evidence.held(kinds.CSI_NODES, node)
    for claim, volume in context.bound:
        if (
            csi_node
            and volume.spec.csi
            and (driver := volume.spec.csi.driver) not in csi_node.drivers
        ):
            summary = (
                f'claim "{claim.name}" needs CSI driver {driver}, which is not installed on {node}'
            )
            notes = chain(
                [f"Drivers that have registered there: {some(csi_node.drivers, 10)}."],
                driver_absent(driver),
                node_plugin_logs(evidence, driver, node),
            )
            return Finding(Cause.DRIVER_MISSING, summary, notes)
    return None


def _replicas_failed(evidence: Evidence, context: PodContext) -> Finding | None:
    for claim, volume in context.bound:
        csi = volume.spec.csi
        kind = csi and driver_of(csi.driver).replica_kind
        if not (csi and kind) or replicas_of(evidence, [volume])[0]:
            continue
        with evidence.cluster.lock:
            failed = evidence.cluster.custom.locations[kind].count_failed(csi.volume_handle)
        if failed:
            summary = f'every replica of volume "{volume.name}" has failed, so it is faulted'
            step = Step(
                f'Keep claim "{claim.name}": deleting it deletes the replicas. Bring their '
                "nodes or disks back, then salvage the volume in Longhorn, or restore a backup:",
                ("get", f"replicas.{kind.group}", "-A", f"-l=longhornvolume={csi.volume_handle}"),
            )
            notes: Notes = [f"{count(failed, 'replica')} failed, and none is sound.", step]
            return Finding(Diagnosis.REPLICAS_FAILED, summary, notes)
    return None


def ownership_change(evidence: Evidence, pod: Pod) -> Finding | None:
    events = takewhile(
        lambda event: event.reason not in _LATER_REASONS, evidence.history.events(pod)
    )
    if (warning := next((e for e in events if e.reason == OWNERSHIP_WARNING), None)) is None:
        return None
    notes: Notes = [
        quote(warning),
        "It ends by itself. Restarting the pod makes it begin again.",
        Step(
            "To skip it from the next start on, set fsGroupChangePolicy: OnRootMismatch in the "
            "securityContext of the pod's template."
        ),
    ]
    summary = "the kubelet is changing the owner of every file on a volume, for the pod's fsGroup"
    return Finding(Diagnosis.OWNERSHIP_CHANGING, summary, notes)


def _attachments(evidence: Evidence, context: PodContext) -> Iterator[VolumeAttachment | None]:
    """For each volume that has to be attached, its attachment to the pod's node."""
    node = context.pod.spec.node_name
    for _, volume in context.bound:
        if needs_attaching(evidence, volume):
            yield next(
                (a for a in evidence.attachments_of(volume) if a.spec.node_name == node), None
            )


def _standing_warnings(
    events: Sequence[Event], attachments: Sequence[VolumeAttachment | None]
) -> list[Event]:
    """Those that nothing has overtaken. `events` are the latest first."""
    is_attached = bool(attachments) and all(a and a.status.attached for a in attachments)
    successes = 0
    standing = []
    for event in events:
        if event.reason in _LATER_REASONS:
            break
        if event.reason == "SuccessfulAttachVolume":
            successes += 1
        elif event.reason in MOUNT_WARNINGS:
            was_attached_since = successes >= max(len(attachments), 1)
            if event.reason == _ATTACH_FAILED:
                is_overtaken = is_attached or was_attached_since
            else:
                is_overtaken = was_attached_since and is_timeout(event.message)
            if not is_overtaken:
                standing.append(event)
    return standing
