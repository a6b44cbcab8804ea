"""A volume that fails to attach or mount, by the pod's events and the VolumeAttachments."""

from collections.abc import Iterator, Sequence

from extender.explain.evidence.evidence import Evidence
from extender.explain.evidence.mounts import needs_attaching
from extender.explain.findings import Diagnosis, Finding, Step
from extender.explain.storage.provisioning import is_timeout, most_telling
from extender.explain.words import kubectl
from extender.objects.event import Event
from extender.objects.storage import VolumeAttachment
from extender.rules.model import PodContext

_ATTACH_FAILED = "FailedAttachVolume"
_MOUNT_REASONS = (_ATTACH_FAILED, "FailedMount", "FailedMapVolume")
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
    notes: list[str | Step] = [f"{source}: {message}" for source, message in specific or quotes]
    notes.append(Step("Read the pod's events, then the driver's logs:", kubectl("describe", pod)))
    summary = f"a volume fails to attach or mount on node {pod.spec.node_name}"
    return Finding(Diagnosis.MOUNT_FAILING, summary, notes), bool(specific)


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
        elif event.reason in _MOUNT_REASONS:
            was_attached_since = successes >= max(len(attachments), 1)
            if event.reason == _ATTACH_FAILED:
                is_overtaken = is_attached or was_attached_since
            else:
                is_overtaken = was_attached_since and is_timeout(event.message)
            if not is_overtaken:
                standing.append(event)
    return standing
