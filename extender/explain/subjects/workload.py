"""A Deployment or StatefulSet by whether it has enough replicas, and a Job by its pods."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from extender.explain.evidence.evidence import Evidence
from extender.explain.findings import Diagnosis, Explanation, Finding, Status, Step, by_cause, worst
from extender.explain.subjects.pod import explain_pods
from extender.explain.words import count, quote, some
from extender.objects import kinds
from extender.objects.meta import Condition
from extender.objects.pod import Pod
from extender.objects.workloads import Job, Workload


@dataclass
class WorkloadExplanation:
    status: Status
    verdict: str
    pods: list[Explanation] = field(default_factory=list)  # those that are held up
    findings: list[Finding] = field(default_factory=list)  # about the workload itself
    condition: Condition | None = None


def explain_workload(
    evidence: Evidence, workload: Workload, pods: Iterable[Pod], with_notes: bool
) -> WorkloadExplanation:
    """`pods` is not touched while enough replicas are available, so it may be read lazily."""
    replicas, needed = workload.spec.replicas, workload.min_available
    available = workload.status.available_replicas
    if available >= needed:
        return _min_available(Status.OK, _tally(workload, available, "available"), [])
    own = [pod for pod in pods if workload.owns(pod)]
    explanations = explain_pods(evidence, own, with_notes)
    if workload not in evidence.unapplied:
        held_up = [e for e in explanations if e.status is not Status.OK]
        result = _min_available(Status.STUCK, _tally(workload, available, "available"), held_up)
        if len(own) < replicas:
            result.findings = _not_created(evidence, workload)
        return result

    held_up = [e for e in explanations if e.status in (Status.STUCK, Status.UNKNOWN)]
    status = worst(e.status for e in held_up) if own else Status.UNKNOWN
    if status is Status.UNKNOWN:
        why = held_up[0].verdict if own else "could not tell: the manifest has no pod template"
        return _min_available(status, f"it was never applied; {why}", held_up)
    tally = _tally(workload, replicas - len(held_up), "would get their volumes and a node")
    if any(e.open_node is None for e in explanations if e not in held_up):
        tally = _tally(workload, replicas - len(held_up), "would get their volumes")
    return _min_available(status, f"it was never applied; {tally}", held_up)


def explain_job(
    evidence: Evidence, job: Job, pods: Iterable[Pod], with_notes: bool
) -> WorkloadExplanation:
    if (outcome := job.outcome) and outcome.type == "Complete":
        return WorkloadExplanation(Status.OK, "the job is complete")
    if outcome:
        step = Step("Its events say more:", ("describe", "-n", job.namespace, f"job/{job.name}"))
        summary = f"the job has failed: {outcome.message or outcome.reason}"
        findings = [Finding(Diagnosis.JOB_FAILED, summary, [step])]
        return WorkloadExplanation(Status.STUCK, summary, findings=findings)
    if job.spec.suspend and job not in evidence.unapplied:
        return WorkloadExplanation(Status.WAITING, "the job is suspended")

    own = [pod for pod in pods if job.owns(pod) and not pod.is_finished]
    held_up = [e for e in explain_pods(evidence, own, with_notes) if e.status is not Status.OK]
    if held_up:
        status = worst(e.status for e in held_up)
        like = [e for e in held_up if e.status is status]
        verdict = f"{len(like):,} of {count(len(own), 'pod')} {status}: {_verdict_of(like)}"
        return WorkloadExplanation(status, verdict, held_up)
    if own:
        return WorkloadExplanation(Status.OK, f"{count(len(own), 'pod')} running or starting")
    if findings := _not_created(evidence, job):
        return WorkloadExplanation(Status.STUCK, findings[0].summary, findings=findings)
    if job in evidence.unapplied or kinds.PODS in evidence.reader.unread:
        return WorkloadExplanation(Status.UNKNOWN, "could not tell: none of its pods was read")
    return WorkloadExplanation(Status.WAITING, "the job has no pod at the moment")


def _not_created(evidence: Evidence, owner: Workload | Job) -> list[Finding]:
    """A Deployment's events are on its ReplicaSet, but it copies the error to a condition."""
    event = evidence.history.latest(owner, ["FailedCreate", "SuccessfulCreate"])
    failures = (
        c for c in owner.status.conditions if (c.type, c.status) == ("ReplicaFailure", "True")
    )
    failure = event if event and event.reason == "FailedCreate" else next(failures, None)
    if failure is None:
        return []
    step = Step("Often a quota is used up:", ("describe", "-n", owner.namespace, "resourcequota"))
    summary = "its controller cannot create a pod or a claim"
    return [Finding(Diagnosis.PODS_NOT_CREATED, summary, [quote(failure), step])]


def _tally(workload: Workload, number: int, what: str) -> str:
    replicas = count(workload.spec.replicas, "replica")
    return f"{number} of {replicas} {what}, and its strategy needs {workload.min_available}"


def _min_available(status: Status, tally: str, pods: list[Explanation]) -> WorkloadExplanation:
    truth, reason = {
        Status.OK: ("True", "MinimumReplicasAvailable"),
        Status.STUCK: ("False", "MinimumReplicasUnavailable"),
    }.get(status, ("Unknown", "NotApplied"))
    groups = (
        f"{some([e.pod.name for e in group], 10)} ({cause}): {_verdict_of(group)}"
        for cause, group in by_cause(pods).items()
    )
    condition = Condition("MinAvailable", truth, reason, "; ".join([tally, *groups]))
    return WorkloadExplanation(status, f"MinAvailable is {truth}: {tally}", pods, [], condition)


def _verdict_of(group: list[Explanation]) -> str:
    first = group[0]
    is_same = all(other.verdict == first.verdict for other in group)
    return first.verdict if is_same else f"for {first.pod.name}, {first.verdict}"
