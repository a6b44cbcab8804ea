"""What `explain` found, as the document that `-o json` prints. The text is made from it too."""

import shlex
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

from extender.explain.evidence.evidence import Evidence
from extender.explain.findings import Code, Explanation, Finding, Status, Step, by_cause, worst
from extender.explain.storage.topology import needs
from extender.explain.subjects.claim import ClaimExplanation
from extender.explain.subjects.drain import Drain, LocalVolume, Move, Outcome
from extender.explain.subjects.manifests import Preview
from extender.explain.subjects.pod import ClaimRow
from extender.explain.subjects.workload import WorkloadExplanation
from extender.explain.words import count, some
from extender.objects import kinds
from extender.objects.meta import Condition, Object, Struct

_NODES_LISTED = 100


class StepReport(Struct):
    text: str
    command: str | None
    warning: str | None


class FindingReport(Struct):
    cause: Code
    status: Status
    summary: str
    details: list[str]
    steps: list[StepReport]


class PodReport(Struct):
    namespace: str
    name: str
    node: str | None
    scheduler_name: str
    status: Status
    cause: Code
    verdict: str
    findings: list[FindingReport]
    not_checked: list[str]
    open_node: str | None


class ClaimReport(Struct):
    name: str
    phase: str | None
    request: str | None
    capacity: str | None
    is_expanding: bool
    storage_class: str | None
    volume: str | None
    needs: str | None
    allows: str  # "any", "some", "none" or "unknown"
    node_count: int | None
    nodes: list[str]
    replica_nodes: list[str]


class GroupReport(Struct):
    cause: Code
    pods: list[str]


class MoveReport(Struct):
    namespace: str
    name: str
    outcome: Outcome
    to: str | None
    claims: list[str]
    why: str | None
    is_recreated: bool
    budgets: list[str]  # that refuse its eviction
    refusal: str | None


class VolumeReport(Struct):
    name: str
    claim: str | None
    size: str | None
    storage_class: str | None
    rebuild: str  # "possible", "impossible", "unknown" or "unneeded"
    rebuild_on: str | None
    why: str | None


class DrainReport(Struct):
    pods: list[MoveReport]
    volumes: list[VolumeReport]
    snapshots: list[str]
    holds: list[str]
    not_checked: list[str]


class ManifestReport(Struct):
    subject: str
    namespace: str
    status: Status
    verdict: str
    pods: list[str]
    findings: list[FindingReport]


class RoomReport(Struct):
    storage_class: str
    pool: str
    free_bytes: int
    free_bytes_at_best: int


class PreviewReport(Struct):
    manifests: list[ManifestReport]
    room: list[RoomReport]
    not_checked: list[str]


class Report(Struct, omit_defaults=True):
    subject: str
    namespace: str | None
    status: Status
    verdict: str
    pods: list[PodReport]
    groups: list[GroupReport]
    unread: dict[str, str]
    claims: list[ClaimReport] | None = None
    conditions: list[Condition] | None = None
    findings: list[FindingReport] | None = None
    drain: DrainReport | None = None
    preview: PreviewReport | None = None


class Reporter:
    def __init__(
        self, evidence: Evidence, namespace: str, kubectl_flags: Sequence[str], with_notes: bool
    ) -> None:
        self.with_notes = with_notes  # details and steps take long for a thousand pods
        self._evidence = evidence
        self._namespace = namespace
        self._flags = kubectl_flags

    def of_pod(self, explanation: Explanation, rows: Iterable[ClaimRow]) -> Report:
        claims = [_claim(row) for row in rows]
        subject = f"pod/{explanation.pod.name}"
        report = self._report(subject, explanation.status, explanation.verdict, [explanation])
        report.claims = claims
        return report

    def of_workload(self, workload: Object, found: WorkloadExplanation) -> Report:
        subject = f"{type(workload).__name__.lower()}/{workload.name}"
        report = self._report(subject, found.status, found.verdict, found.pods, found.findings)
        report.conditions = [found.condition] if found.condition else None
        return report

    def of_claim(self, found: ClaimExplanation) -> Report:
        subject = f"persistentvolumeclaim/{found.row.mount.name}"
        report = self._report(subject, found.status, found.verdict, found.pods, found.findings)
        report.claims = [_claim(found.row)]
        return report

    def of_findings(self, subject: str, findings: Sequence[Finding]) -> Report:
        report = self._report(subject, findings[0].status, findings[0].summary, [], findings)
        report.namespace = None
        return report

    def of_volume(self, volume: Object, claim: ClaimExplanation, own: Sequence[Finding]) -> Report:
        report = self.of_claim(replace(claim, findings=[*own, *claim.findings]))
        report.subject = f"persistentvolume/{volume.name}"
        report.namespace = claim.row.mount.context.pod.namespace
        return report

    def of_preview(self, preview: Preview, other_kinds: Collection[str]) -> Report:
        judged = preview.judged
        status = worst(each.status for each in judged)
        like = count(sum(each.status is status for each in judged), "object")
        verdicts = {
            Status.STUCK: f"{like} would be stuck",
            Status.UNKNOWN: f"could not tell for {like}",
        }
        verdict = verdicts.get(status, "all would fit" if judged else "none has pods or claims")
        pods = [explanation for each in judged for explanation in each.pods]
        report = self._report("manifests", status, verdict, pods)
        not_checked = ["quotas and admission", *(check for e in pods for check in e.not_checked)]
        not_checked += [f"what {some(other_kinds, 10)} may make"] if other_kinds else []
        report.preview = PreviewReport(
            [
                ManifestReport(
                    f"{type(each.manifest).__name__.lower()}/{each.manifest.name}",
                    each.manifest.namespace,
                    each.status,
                    each.verdict,
                    [explanation.pod.key for explanation in each.pods],
                    [*map(self._finding, each.findings)],
                )
                for each in judged
            ],
            [
                RoomReport(p.class_name, p.name, max(p.free, 0), max(p.free, 0) + p.in_doubt)
                for p in preview.room
            ],
            list(dict.fromkeys(not_checked)),
        )
        return report

    def of_drain(self, drain: Drain) -> Report:
        tally = Counter(move.outcome for move in drain.moves)
        left = tally[Outcome.TIED] + tally[Outcome.PENDING]
        verdict = f"a drain would leave {count(left, 'pod') if left else 'no pod'} Pending"
        if tally[Outcome.UNKNOWN]:
            doubt = f"could not tell for {count(tally[Outcome.UNKNOWN], 'pod')}"
            verdict = f"{verdict}; {doubt}" if left else doubt
        objections = (move.objection for move in drain.moves if move.objection)
        if budgets := {budget.key for objection in objections for budget in objection.budgets}:
            hang = f"a drain would hang on disruption budget {some(budgets)}"
            verdict = f"{hang}; past that, {verdict}" if left or tally[Outcome.UNKNOWN] else hang
        after = [(move.outcome, move.explanation) for move in drain.moves if move.explanation]
        held_up = [explanation for outcome, explanation in after if outcome is not Outcome.MOVES]
        report = self._report(f"node/{drain.node.name}", drain.status, verdict, held_up)
        not_checked = dict.fromkeys(check for _, found in after for check in found.not_checked)
        report.namespace = None
        report.drain = DrainReport(
            [*map(_move, drain.moves)],
            [*map(_volume, drain.volumes)],
            drain.snapshots,
            drain.holds,
            ["disruption budgets"] * (kinds.DISRUPTION_BUDGETS in self._evidence.reader.unread)
            + [*not_checked],
        )
        return report

    def of_stuck(self, explanations: Sequence[Explanation]) -> Report:
        stuck = sum(explanation.status is Status.STUCK for explanation in explanations)
        status, verdict = Status.OK, "no pod with volumes is stuck"
        if stuck:
            status, verdict = Status.STUCK, f"{count(stuck, 'pod')} with volumes"
        if unknown := len(explanations) - stuck:
            doubt = f"could not tell for {count(unknown, 'pod')}"
            status, verdict = (status, f"{verdict}; {doubt}") if stuck else (Status.UNKNOWN, doubt)
        elif not stuck and kinds.PODS in self._evidence.reader.unread:
            status, verdict = Status.UNKNOWN, "could not tell: pods were not read"
        return self._report("pods", status, verdict, explanations)

    def _report(
        self,
        subject: str,
        status: Status,
        verdict: str,
        explanations: Sequence[Explanation],
        findings: Sequence[Finding] = (),
    ) -> Report:
        groups = by_cause(explanations)
        return Report(
            subject,
            self._namespace or None,
            status,
            verdict,
            [self._pod(explanation) for group in groups.values() for explanation in group],
            [GroupReport(cause, [e.pod.key for e in group]) for cause, group in groups.items()],
            dict(
                sorted((kind.resource, why) for kind, why in self._evidence.reader.unread.items())
            ),
            findings=[*map(self._finding, findings)] or None,
        )

    def _pod(self, explanation: Explanation) -> PodReport:
        pod = explanation.pod
        return PodReport(
            pod.namespace,
            pod.name,
            pod.spec.node_name or None,
            pod.spec.scheduler_name,
            explanation.status,
            explanation.cause,
            explanation.verdict,
            [self._finding(finding) for finding in explanation.findings],
            explanation.not_checked,
            explanation.open_node,
        )

    def _finding(self, finding: Finding) -> FindingReport:
        steps = [step_report(step, self._flags) for step in finding.steps]
        return FindingReport(finding.cause, finding.status, finding.summary, finding.details, steps)


def step_report(step: Step, flags: Sequence[str]) -> StepReport:
    return StepReport(step.text, shlex.join(step.command(flags)) or None, step.warning or None)


def _move(move: Move) -> MoveReport:
    pod, after = move.pod, move.explanation
    is_in_trouble = after is not None and move.outcome is not Outcome.MOVES
    return MoveReport(
        pod.namespace,
        pod.name,
        move.outcome,
        after.open_node if after else None,
        [claim.name for claim in move.claims],
        after.verdict if after and is_in_trouble else None,
        pod.controller is not None,
        [budget.name for budget in move.objection.budgets] if move.objection else [],
        move.objection.reason if move.objection else None,
    )


def _volume(local: LocalVolume) -> VolumeReport:
    volume, trial = local.volume, local.rebuild
    why: str | None = None
    if local.is_replica:
        rebuild, why = (
            "unknown",
            "its only sound replica is there, so have its driver add one first",
        )
    elif trial is None:
        rebuild, why = "unknown", "its claim was not read"
        if local.is_ephemeral or volume.status.phase == "Released":
            rebuild = "unneeded"
            why = "it is deleted with its pod" if local.is_ephemeral else "it is Released"
    elif trial.open_node:
        rebuild = "possible"
    elif trial.status is Status.WAITING:
        rebuild, why = "unknown", "its class chooses a node without the scheduler"
    else:
        rebuild, why = "impossible" if trial.status is Status.STUCK else "unknown", trial.verdict
    return VolumeReport(
        volume.name,
        volume.spec.claim_ref.key if volume.spec.claim_ref else None,
        str(volume.spec.capacity.storage) if volume.spec.capacity.storage else None,
        volume.class_name or None,
        rebuild,
        trial.open_node if trial else None,
        why,
    )


def _claim(row: ClaimRow) -> ClaimReport:
    (mount, nodes, is_known, replicas), claim = row, row.mount.claim
    allows = "any" if nodes is None else "some" if nodes else "none"
    return ClaimReport(
        mount.name,
        (claim.status.phase or "Pending") if claim else None,
        str(claim.request.storage) if claim and claim.request.storage else None,
        str(claim.status.capacity.storage) if claim and claim.status.capacity.storage else None,
        bool(claim and claim.is_expanding),
        (claim.class_name or None) if claim else None,
        (claim.spec.volume_name or None) if claim else None,
        (needs(mount.volume) or None) if mount.volume else None,
        allows if is_known else "unknown",
        None if nodes is None else len(nodes),
        sorted(nodes or ())[:_NODES_LISTED],
        sorted(replicas),
    )
