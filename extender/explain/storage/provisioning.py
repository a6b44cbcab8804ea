"""Claims whose volume is being made, and claims that are tied to a node that will not do."""

import re
from collections.abc import Sequence
from datetime import datetime, timedelta
from itertools import chain

from extender.drivers import driver_of
from extender.explain.evidence.evidence import Evidence
from extender.explain.evidence.history import OLD_DUMP, SILENCE
from extender.explain.evidence.reader import Read
from extender.explain.findings import Diagnosis, Finding, Notes, Status, Step
from extender.explain.storage.driver_logs import driver_absent, provisioner_logs
from extender.explain.storage.matching import selected_volume
from extender.explain.storage.populators import populating
from extender.explain.words import duration, kubectl, quote
from extender.objects import kinds
from extender.objects.event import Event
from extender.objects.meta import SELECTED_NODE, Object
from extender.objects.pod import DEFAULT_SCHEDULER, Pod
from extender.objects.sources import csi_driver_of
from extender.objects.volumes import PersistentVolumeClaim
from extender.rules.model import DelayedClaim
from extender.rules.reasons import Cause

Claim = PersistentVolumeClaim

_STALLED_SECONDS = 300
_TIMEOUT = re.compile(
    r"timed out|time-?out|deadline ?exceeded|gave up|unable to (attach or )?mount volumes"
    r"|already (exists|in progress)",
    re.IGNORECASE,
)
_ABOUT_MODES = re.compile("access ?mode|volume capabilit|block volume", re.IGNORECASE)
_HOST_NAME = re.compile(r"[a-z0-9](?:[-a-z0-9.]*[a-z0-9])?")


def most_telling(warnings: Sequence[Event]) -> Event | None:
    """An error outranks a timeout, unless it is much older. `warnings` are the latest first."""
    recent = [w for w in warnings if warnings[0].last_seen - w.last_seen <= SILENCE]
    return next((w for w in recent if not is_timeout(w.message)), recent[0] if recent else None)


def is_timeout(message: str) -> bool:
    return _TIMEOUT.search(message) is not None


def provisioning(evidence: Evidence, delayed: DelayedClaim, since: Object) -> Finding:
    """Unless an event dates it, provisioning began at some time after `since` was created."""
    claim, storage_class = delayed
    subject, driver = _subject(claim), csi_driver_of(storage_class.provisioner)
    if finding := shown_by_objects(evidence, delayed) or failing(evidence, delayed, since):
        return finding
    history = evidence.history
    warnings = _warnings(evidence, claim)
    notes: list[str | Step] = [f"An earlier attempt failed: {w.message}" for w in warnings[:1]]
    if attempt := history.latest(claim, ["Provisioning"]):
        waited = history.seconds_since(attempt.last_seen)
    elif warnings and _is_about_another_node(evidence, claim, warnings[0]):
        waited = 0  # nothing shows when the present attempt began
    else:
        waited = history.age(since) or 0
    if waited > _STALLED_SECONDS:
        notes += [f"After up to {duration(waited)} there is no volume. Is the provisioner running?"]
        summary = f"{driver} has not provisioned {subject}"
        return Finding(
            Diagnosis.PROVISIONING_STALLED,
            summary,
            chain(notes, provisioner_logs(evidence, claim, driver)),
        )
    summary = f"{driver} is provisioning {subject}, which is normal"
    if not claim.uid and not claim.status.phase:
        summary = f"{driver} will provision {subject} once it is applied"
    return Finding(Diagnosis.PROVISIONING, summary, notes, Status.WAITING)


def shown_by_objects(evidence: Evidence, delayed: DelayedClaim) -> Finding | None:
    """Causes behind a provisioner's error, which is quoted beside them."""
    if finding := populating(evidence, delayed.claim):
        return finding
    finding = unsupported(delayed) or selected_volume(evidence, delayed.claim)
    if finding := finding or _driver_nowhere(evidence, delayed):
        finding.quotes = evidence.history.live_warnings(delayed.claim)[:1]
        finding.add_notes(map(quote, finding.quotes))
    return finding


def unsupported(delayed: DelayedClaim) -> Finding | None:
    claim, storage_class = delayed
    if (
        claim.spec.volume_mode != "Block"
        or driver_of(storage_class.provisioner).makes_block_volumes
    ):
        return None
    summary = f'claim "{claim.name}" has volumeMode Block, which its class does not provide'
    return Finding(Diagnosis.PROVISIONING_FAILING, summary, [_recreate("with another class")])


def _recreate(how: str) -> Step:
    return Step(f"Recreate the claim, which holds no data yet, {how}.")


def failing(evidence: Evidence, delayed: DelayedClaim, since: Object) -> Finding | None:
    """None unless the claim has a warning that nothing has overtaken."""
    claim, storage_class = delayed
    standing = [
        w for w in _warnings(evidence, claim) if not _is_overtaken(evidence, claim, since, w)
    ]
    if (warning := most_telling(standing)) is None:
        return None
    driver = csi_driver_of(storage_class.provisioner)

    def notes() -> Notes:
        yield quote(warning)
        if source := claim.snapshot_source or claim.clone_source:
            yield f'It is a copy of "{source.partition("/")[2]}", and a large one takes long.'
            if not is_timeout(warning.message):
                yield _recreate("if it lacks its source's driver, volumeMode or size")
        if _ABOUT_MODES.search(warning.message):
            modes = " and ".join(sorted(claim.spec.access_modes))
            yield _recreate(
                f"with other modes than {modes} and {claim.spec.volume_mode}, or another class"
            )
            return
        yield from provisioner_logs(evidence, claim, driver)
        if claim.selected_node:
            yield _unselect(claim, "Or let another node be tried:")
        elif storage_class.delays_binding:
            yield "The provisioner gave up on the last node, so the pod is scheduled again."

    summary = f"{driver} keeps failing to provision {_subject(claim)}"
    return Finding(Diagnosis.PROVISIONING_FAILING, summary, notes(), quotes=[warning])


def is_under_way(evidence: Evidence, claim: Claim) -> bool:
    """Whether the provisioner has lately begun an attempt that has not failed."""
    event = evidence.history.latest(claim, ["Provisioning", "ProvisioningFailed"])
    return (
        event is not None
        and event.reason == "Provisioning"
        and evidence.history.seconds_since(event.last_seen) <= _STALLED_SECONDS
    )


def _warnings(evidence: Evidence, claim: Claim) -> list[Event]:
    return [event for event in evidence.history.events(claim) if event.type == "Warning"]


def _is_overtaken(evidence: Evidence, claim: Claim, since: Object, warning: Event) -> bool:
    if _is_about_another_node(evidence, claim, warning):
        return True
    events = evidence.history.events(claim)
    if any(e.reason == "ProvisioningSucceeded" and e.last_seen > warning.last_seen for e in events):
        return True
    created = claim.metadata.creation_timestamp
    if created and warning.last_seen < created:
        return False  # its writer's clock is off
    # Events expire within hours. An older one is in an old dump, where the clock is no guide.
    age = timedelta(seconds=evidence.history.seconds_since(warning.last_seen))
    if claim.selected_node and SILENCE < age < OLD_DUMP:
        return True
    later: list[datetime | None] = [events[0].last_seen, since.metadata.creation_timestamp]
    return any(time and time - warning.last_seen > SILENCE for time in later)


def _is_about_another_node(evidence: Evidence, claim: Claim, warning: Event) -> bool:
    words = set(_HOST_NAME.findall(warning.message))
    if not claim.selected_node or claim.selected_node in words:
        return False
    evidence.reader.prefetch(*(Read(kinds.NODES, name=word) for word in sorted(words)[:64]))
    return bool(evidence.nodes(words))


def _driver_nowhere(evidence: Evidence, delayed: DelayedClaim) -> Finding | None:
    claim, storage_class = delayed
    driver = csi_driver_of(storage_class.provisioner)
    is_migrated = driver != storage_class.provisioner
    evidence.reader.prefetch(Read(kinds.DRIVERS))
    is_csi = "/" not in driver and ("csi" in driver or evidence.held(kinds.DRIVERS, driver))
    if not (is_migrated or (is_csi and evidence.reader.fetch_if_few(kinds.CSI_NODES))):
        return None
    running = evidence.nodes_running(driver)
    if running or running is None or not (is_migrated or evidence.cluster.csi_nodes):
        return None
    summary = f'claim "{claim.name}" waits for CSI driver {driver}, which is not installed'
    why = "No CSINode lists it, so its node plugin runs nowhere."
    if is_migrated:
        why = f'Class "{storage_class.name}" names {storage_class.provisioner}, which it serves.'
    return Finding(Cause.DRIVER_MISSING, summary, [why, *driver_absent(driver)])


def _subject(claim: Claim) -> str:
    where = f" on node {claim.selected_node}" if claim.selected_node else ""
    return f'claim "{claim.name}"{where}'


def selected_node_gone(claim: Claim) -> Finding:
    summary = f"{_tied(claim)}, which does not exist"
    return Finding(Diagnosis.SELECTED_NODE_GONE, summary, [_unselect(claim)])


def selected_node_unusable(claim: Claim, faults: Sequence[str], notes: Notes = ()) -> Finding:
    finding = Finding(
        Diagnosis.SELECTED_NODE_UNUSABLE,
        f"{_tied(claim)}, which {' and '.join(faults)}",
        [_unselect(claim)],
    )
    finding.add_notes(notes)
    return finding


def _tied(claim: Claim) -> str:
    return f'claim "{claim.name}" is tied to node "{claim.selected_node}"'


def _unselect(claim: Claim, text: str = "Let the scheduler choose again:") -> Step:
    return Step(
        text,
        kubectl("annotate", claim, f"{SELECTED_NODE}-"),
        warning="If the driver has begun a volume there, that one may be left behind.",
    )


def scheduler_skipped(evidence: Evidence, pod: Pod, delayed: DelayedClaim) -> Finding:
    claim, storage_class = delayed
    node, scheduler = pod.spec.node_name, pod.spec.scheduler_name
    waits = f'Class "{storage_class.name}" is WaitForFirstConsumer, so the claim waits for a '
    summary = (
        f'deadlock: the pod went to node {node} without a scheduler, and claim "{claim.name}" '
        "waits for one"
    )
    notes: list[str | Step] = [
        f"{waits}scheduler to select a node, and none looks at a pod that has spec.nodeName.",
        Step("Recreate the pod with a nodeSelector or node affinity in place of nodeName."),
    ]
    is_foreign = scheduler not in (DEFAULT_SCHEDULER, *evidence.scheduler_names)
    if is_foreign or evidence.history.latest(pod, ["Scheduled"]):
        summary = (
            f'deadlock: scheduler "{scheduler}" placed the pod on node {node} without binding '
            f'claim "{claim.name}"'
        )
        notes = [
            f"{waits}scheduler to select a node, and this one did not.",
            Step("Use a scheduler that binds volumes, or a class that is Immediate."),
        ]
    if storage_class.can_provision:
        text = "Or select the node for the claim yourself:"
        notes.append(Step(text, kubectl("annotate", claim, f"{SELECTED_NODE}={node}")))
    return Finding(Diagnosis.SCHEDULER_SKIPPED, summary, notes)
