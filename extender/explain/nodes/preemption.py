"""A pod that has had others evicted, and waits for them to give up their room."""

from extender.explain.evidence.evidence import Evidence
from extender.explain.findings import Diagnosis, Finding, Status
from extender.explain.nodes.scheduler_filters import SchedulerFilters
from extender.explain.words import some
from extender.rules.model import Verdict
from extender.rules.reasons import Cause

_EVICTION_SECONDS = 60  # this long past its grace period, a pod is not about to go
_CURED_BY_EVICTION = {
    Diagnosis.NODE_FULL,
    Diagnosis.POD_ANTI_AFFINITY,
    Diagnosis.TOPOLOGY_SPREAD,
    Diagnosis.HOST_PORT,
    Cause.ATTACH_LIMIT,
    Cause.CLAIM_IN_USE,
    Cause.DISK_CONFLICT,
}


def preempting(evidence: Evidence, filters: SchedulerFilters, verdict: Verdict) -> Finding | None:
    pod = verdict.context.pod
    node = pod.status.nominated_node_name
    refused = {refusal.reason.cause for refusal in verdict.refusals if node in refusal.nodes}
    if not refused and node not in verdict.fits:
        return None
    if not {*refused, *(o.cause for o in filters.obstacles({node}))} <= _CURED_BY_EVICTION:
        return None
    summary = f"the pod is nominated for node {node}, and waits for"
    victims = [
        other.key
        for other in evidence.pods_on(node)
        if (deadline := other.metadata.deletion_timestamp)
        and evidence.history.seconds_since(deadline) < _EVICTION_SECONDS
    ]
    if victims:
        notes = [f"terminating: {some(victims)}"]
        return Finding(
            Diagnosis.PREEMPTING, f"{summary} pods there to terminate", notes, Status.WAITING
        )
    return None
