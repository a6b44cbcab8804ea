"""One claim, by the pods that wait for it, or else by a pod that would mount nothing else."""

from dataclasses import dataclass

from extender.explain.evidence.evidence import Evidence
from extender.explain.evidence.mounts import Mount
from extender.explain.findings import Diagnosis, Explanation, Finding, Status, worst
from extender.explain.subjects.placed import fault_in_use
from extender.explain.subjects.pod import ClaimRow, claim_rows, explain_pod, explain_pods
from extender.explain.subjects.unscheduled import will_bind
from extender.explain.subjects.warnings import add_unknown_warnings
from extender.explain.words import some
from extender.objects.meta import ObjectMeta
from extender.objects.pod import ClaimSource, Pod, PodSpec, Toleration, Volume
from extender.objects.volumes import PersistentVolumeClaim
from extender.rules.reasons import Cause


@dataclass
class ClaimExplanation:
    row: ClaimRow
    pods: list[Explanation]  # those that mount it and are held up
    findings: list[Finding]  # about the claim by itself; empty if its pods tell the story

    @property
    def status(self) -> Status:
        return worst([*(e.status for e in self.pods), *(f.status for f in self.findings)])

    @property
    def verdict(self) -> str:
        if self.findings:
            return self.findings[0].summary
        first = next(e for e in self.pods if e.status is self.status)
        return f'for pod "{first.pod.name}", {first.verdict}'


def stand_in(claim: PersistentVolumeClaim) -> Pod:
    """A pod that asks for nothing but the claim."""
    volume = Volume(name="claim", persistent_volume_claim=ClaimSource(claim.name))
    spec = PodSpec(volumes=(volume,), tolerations=(Toleration(operator="Exists"),))
    return Pod(ObjectMeta(name=f"(user of {claim.name})", namespace=claim.namespace), spec)


def explain_claim(evidence: Evidence, claim: PersistentVolumeClaim) -> ClaimExplanation:
    users = [pod for pod in evidence.pods_mounting(claim) if not pod.is_finished]
    pod = stand_in(claim)
    (row,) = claim_rows(evidence, pod)
    if held_up := [e for e in explain_pods(evidence, users, True) if e.status is not Status.OK]:
        return ClaimExplanation(row, held_up, [])
    if row.mount.volume and (fault := fault_in_use(evidence, row.mount)):
        findings = [fault]
    elif not (row.mount.volume and (users or (row.is_known and row.nodes != set()))):
        findings = explain_pod(evidence, pod).findings
        if findings[0].cause not in (Diagnosis.STORAGE_FINE, Cause.CLAIM_IN_USE):
            return ClaimExplanation(row, [], findings)
        findings = [_well(row.mount, users)]
    else:
        findings = [_well(row.mount, users)]
    add_unknown_warnings(evidence, [claim], findings)
    return ClaimExplanation(row, [], findings)


def _well(mount: Mount, users: list[Pod]) -> Finding:
    name = f'claim "{mount.name}"'
    if mount.volume is None:
        summary = f"{name} gets its volume when a pod first uses it, which is normal"
        return Finding(Diagnosis.CLAIM_UNUSED, summary, status=Status.WAITING)
    use = f"used by {some([user.name for user in users])}" if users else "not in use"
    summary = will_bind(mount) or f'{name} is bound to volume "{mount.volume.name}", and {use}'
    return Finding(Diagnosis.HEALTHY, summary, status=Status.OK)
