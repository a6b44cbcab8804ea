"""Live warnings and conditions that no rule knows. Beside one, storage is never cleared."""

import re
from collections.abc import Iterator, Sequence

from extender.explain.evidence.evidence import Evidence
from extender.explain.findings import FINE, Diagnosis, Finding, Status, Step
from extender.explain.storage.expansion import RESIZE_CONDITIONS, RESIZE_WARNINGS
from extender.explain.storage.mounting import MOUNT_WARNINGS, OWNERSHIP_WARNING
from extender.explain.subjects.containers import CONTAINER_WARNINGS
from extender.explain.words import SHOWN, kubectl, quote
from extender.objects.event import Event
from extender.objects.meta import Condition, Object
from extender.objects.pod import Pod
from extender.objects.volumes import PersistentVolumeClaim

ABOUT_STORAGE = re.compile("volume|storage|disk|pvc|csi|mount|file ?system", re.IGNORECASE)

_OF_SCHEDULERS = ("FailedScheduling", "VolumeVerdict", "RoomHeld", "HoldLapsed")
_OF_CLAIMS = (
    "ProvisioningFailed",
    "FailedBinding",
    "VolumeMismatch",
    "ClaimLost",
    "ExternalExpanding",
)
_RESIZED = ("VolumeResizeSuccessful", "FileSystemResizeSuccessful", "FileSystemResizeRequired")
_KNOWN = {
    *(*_OF_SCHEDULERS, *_OF_CLAIMS, *CONTAINER_WARNINGS, *MOUNT_WARNINGS, OWNERSHIP_WARNING),
    *(*RESIZE_WARNINGS, *RESIZE_CONDITIONS, "ModifyingVolume", "Unused"),
    *("PodScheduled", "PodReadyToStartContainers", "Initialized", "ContainersReady", "Ready"),
    "DisruptionTarget",
}


def add_unknown_warnings(
    evidence: Evidence, objects: Sequence[Object], findings: list[Finding], is_ready: bool = False
) -> None:
    """A pod that is Ready stays well, unless a warning speaks of storage."""
    quoted = {event for finding in findings for event in finding.quotes}
    unknown = [
        (obj, each) for obj in objects for each in _unknown(evidence, obj) if each not in quoted
    ]
    if not unknown:
        return
    quotes = list(dict.fromkeys(quote(each) for _, each in unknown))[:SHOWN]
    if is_ready and not any(map(ABOUT_STORAGE.search, quotes)):
        findings[0].add_notes(quotes)
        return
    about = unknown[0][0]
    whose = f'claim "{about.name}"' if isinstance(about, PersistentVolumeClaim) else "it"
    summary = f"{whose} has a warning that no rule knows: {quotes[0].partition(':')[0]}"
    step = Step("See who gave it, and what else they say:", kubectl("describe", about))
    for cleared in (finding for finding in findings if finding.cause is Diagnosis.STORAGE_FINE):
        cleared.cause = Diagnosis.UNEXPLAINED
        cleared.summary = cleared.summary.replace(FINE, "storage may not be at fault")
    findings.append(Finding(Diagnosis.UNKNOWN_WARNING, summary, [*quotes, step]))
    findings.sort(key=lambda finding: finding.status is not Status.STUCK)


def _unknown(evidence: Evidence, obj: Object) -> Iterator[Event | Condition]:
    warnings = evidence.history.live_warnings(obj)
    yield from (warning for warning in warnings if warning.reason not in _KNOWN)
    if isinstance(obj, PersistentVolumeClaim) and not obj.is_expanding:
        last = evidence.history.latest(obj, (*RESIZE_WARNINGS, *_RESIZED))
        yield from (warning for warning in warnings if warning is last)
    if isinstance(obj, Pod):
        unmet = (c for c in obj.status.conditions if c.status != "True" and c.message)
        yield from (condition for condition in unmet if condition.type not in _KNOWN)
    elif isinstance(obj, PersistentVolumeClaim):
        yield from (c for c in obj.status.conditions if c.status == "True" and c.type not in _KNOWN)
