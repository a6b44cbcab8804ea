"""Claims whose volume is made by a restore tool or a populator, and not by their driver."""

from extender.explain.evidence.evidence import Evidence
from extender.explain.findings import Diagnosis, Finding, Notes, Status, Step
from extender.explain.words import duration, quote
from extender.objects.volumes import PersistentVolumeClaim

_COPY_SECONDS = 1800
_VELERO_SELECTOR = "velero.io/dynamic-pv-restore"
_LEAVE = "Leave the claim as it is: the copy depends on its selected node and its name."


def populating(evidence: Evidence, claim: PersistentVolumeClaim) -> Finding | None:
    source, selector = claim.spec.data_source_ref or claim.spec.data_source, claim.spec.selector
    notes: Notes
    if selector and any(r.key == _VELERO_SELECTOR for term in selector.selector for r in term):
        restore = claim.metadata.labels.get("velero.io/restore-name", "")
        summary = f'Velero is filling the volume of claim "{claim.name}", for restore "{restore}"'
        notes = [
            'The warning "claim Selector is not supported" is expected until it has finished.',
            Step(
                "Wait, and follow the restore's DataDownloads:",
                ("get", "datadownloads.velero.io", "-A", f"-l=velero.io/restore-name={restore}"),
            ),
        ]
    elif source and not (claim.clone_source or claim.snapshot_source):
        summary = (
            f'claim "{claim.name}" waits for the populator of {source.kind} "{source.name}", '
            "which makes its volume"
        )
        resource = ".".join(filter(None, (source.kind.lower(), source.api_group)))
        notes = [
            *map(quote, evidence.history.live_warnings(claim)[:2]),
            Step(
                f"Check that it exists and is ready, and that the controller of {source.api_group} "
                "runs:",
                (
                    "describe",
                    "-n",
                    source.namespace or claim.namespace,
                    f"{resource}/{source.name}",
                ),
            ),
        ]
    else:
        return None
    finding = Finding(Diagnosis.POPULATING, summary, [_LEAVE, *notes], Status.WAITING)
    if evidence.history.is_older(claim, _COPY_SECONDS):
        finding.status = Status.STUCK
        finding.add_notes([f"It has taken {duration(evidence.history.age(claim) or 0)} so far."])
    return finding
