"""One claim, by the pods that wait for it, or else by a pod that would mount nothing else."""

from dataclasses import dataclass

from extender.explain.evidence.evidence import Evidence
from extender.explain.findings import Diagnosis, Explanation, Finding, Status, worst
from extender.explain.subjects.pod import ClaimRow, claim_rows, explain_pod, explain_pods
from extender.explain.subjects.unscheduled import will_bind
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

    volume, name = row.mount.volume, f'claim "{claim.name}"'
    if users and volume:
        names = some([user.name for user in users])
        summary = f'{name} is bound to volume "{volume.name}", and used by {names}'
        return ClaimExplanation(row, [], [Finding(Diagnosis.HEALTHY, summary, status=Status.OK)])
    if not volume or not row.is_known or row.nodes == set():
        findings = explain_pod(evidence, pod).findings
        if findings[0].cause not in (Diagnosis.STORAGE_FINE, Cause.CLAIM_IN_USE):
            return ClaimExplanation(row, [], findings)
    if volume:
        summary = (
            will_bind(row.mount) or f'{name} is bound to volume "{volume.name}", and not in use'
        )
        return ClaimExplanation(row, [], [Finding(Diagnosis.HEALTHY, summary, status=Status.OK)])
    summary = f"{name} gets its volume when a pod first uses it, which is normal"
    return ClaimExplanation(
        row, [], [Finding(Diagnosis.CLAIM_UNUSED, summary, status=Status.WAITING)]
    )
