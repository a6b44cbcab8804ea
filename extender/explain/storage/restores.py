"""Claims that are restored from a snapshot, and snapshots that exist on one node only."""

from extender import drivers
from extender.explain.evidence.evidence import Evidence
from extender.explain.evidence.reader import Read
from extender.explain.findings import Finding, Notes, Status, Step
from extender.objects import kinds
from extender.objects.node import Node, selectable
from extender.objects.selectors import matches
from extender.objects.volumes import PersistentVolumeClaim
from extender.rules.reasons import Cause
from extender.rules.restore import content_of, snapshot_place

SNAPSHOT_CAUSES = (Cause.SNAPSHOT_NOT_FOUND, Cause.SNAPSHOT_NOT_READY, Cause.SNAPSHOT_ELSEWHERE)

_SNAPSHOT_SECONDS = 900  # a cloud disk's first snapshot can take many minutes


def bad_snapshot(
    evidence: Evidence, claim: PersistentVolumeClaim, cause: Cause, summary: str
) -> Finding:
    namespace, _, name = (claim.snapshot_source or "").partition("/")
    if cause is Cause.SNAPSHOT_NOT_FOUND:
        text = (
            "Create it, or recreate the claim with the right dataSource. The snapshots that exist:"
        )
        return Finding(cause, summary, [Step(text, ("get", "-n", namespace, "volumesnapshots"))])
    if cause is Cause.SNAPSHOT_ELSEWHERE:
        text = (
            "A node-local snapshot can be restored only where it is. Let the pod run there, bring "
            "that node back, or restore from a backup."
        )
        return Finding(cause, summary, [Step(text)])

    snapshot = evidence.held(kinds.SNAPSHOTS, f"{namespace}/{name}")
    events = evidence.history.events(snapshot) if snapshot else []
    warnings = [event for event in events[:1] if event.type == "Warning"]
    notes: Notes = [
        *(["The snapshot is being deleted."] if snapshot and snapshot.is_deleting else []),
        *(f"{warning.reason}: {warning.message}" for warning in warnings),
        Step("If this lasts, see why:", ("describe", "-n", namespace, f"volumesnapshot/{name}")),
    ]
    is_overdue = evidence.history.is_older(snapshot or claim, _SNAPSHOT_SECONDS)
    is_stuck = warnings or is_overdue or (snapshot and snapshot.is_deleting)
    return Finding(cause, summary, notes, Status.STUCK if is_stuck else Status.WAITING)


def snapshots_only_on(evidence: Evidence, node: Node) -> list[str]:
    """As `namespace/name`. All nodes and volumes have been fetched."""
    reader, cluster = evidence.reader, evidence.cluster
    reader.fetch(Read(kinds.SNAPSHOTS), Read(kinds.SNAPSHOT_CONTENTS))
    in_use = {drivers.driver_of(content.driver) for content in cluster.custom.contents.values()}
    reader.fetch(*(Read(driver.snapshot_kind) for driver in in_use if driver.snapshot_kind))
    labels = selectable(node.name, node.metadata.labels)
    return sorted(
        key
        for key in cluster.custom.snapshots
        if (content := content_of(cluster, key))
        and (place := snapshot_place(cluster, content))
        and matches(place, labels)
    )
