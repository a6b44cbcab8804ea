"""A pod whose claim is being provisioned, and so is tied to the node that was selected for it."""

from collections.abc import Iterator, Set

from extender.explain.evidence.evidence import Evidence
from extender.explain.evidence.mounts import judge
from extender.explain.evidence.reader import Read
from extender.explain.findings import Diagnosis, Finding, Status
from extender.explain.nodes.scheduler_filters import SchedulerFilters, scheduler_verdict
from extender.explain.storage.capacity import CAPACITY_CAUSES
from extender.explain.storage.leftovers import add_half_bound
from extender.explain.storage.populators import populating
from extender.explain.storage.provisioning import (
    failing,
    is_under_way,
    provisioning,
    selected_node_gone,
    selected_node_unusable,
)
from extender.explain.storage.refusals import gist, refused
from extender.objects import kinds
from extender.rules.model import DelayedClaim, PodContext, Refusal
from extender.rules.reasons import Cause


def on_selected_node(
    evidence: Evidence,
    context: PodContext,
    filters: SchedulerFilters,
    delayed: DelayedClaim,
    reachable: Set[str] | None,
) -> Iterator[Finding]:
    """`reachable` are the nodes that the pod's bound volumes allow, or None for any."""
    pod, claim = context.pod, delayed.claim
    node = claim.selected_node or ""
    if evidence.get(kinds.NODES, node) is None:
        yield selected_node_gone(claim)
        return
    if reachable is not None and node not in reachable:
        yield selected_node_unusable(claim, ["cannot reach the pod's other volumes"])
        return

    # While the scheduler binds a pod, it keeps the pod's place on the node.
    is_binding = scheduler_verdict(pod) is None or pod.key in evidence.cluster.placements.by_pod
    found = filters.on_node_itself({node}) if is_binding else filters.obstacles({node})
    if lasting := [obstacle for obstacle in found if obstacle.status is Status.STUCK]:
        advice = (note for obstacle in lasting for note in obstacle.advice(node))
        yield selected_node_unusable(claim, [obstacle.at(node) for obstacle in lasting], advice)
        return

    if filling := populating(evidence, claim):
        yield filling
        return
    refusals = judge(evidence, context, {node}).refusals
    refusal = next((r for r in refusals if not _may_pass(evidence, context, r)), None)
    if refusal is None:
        finding = provisioning(evidence, delayed, since=pod)
    elif refusal.reason.cause is Cause.DRIVER_MISSING:
        finding = refused(evidence, context, refusal)
    else:
        why = refused(evidence, context, refusal)
        is_full = refusal.reason.cause in CAPACITY_CAUSES
        fault = f"is refused: {why.summary if is_full else gist(refusal.reason.text)}"
        finding = selected_node_unusable(claim, [fault], why.notes)
    if finding.status is Status.STUCK and finding.cause is not Diagnosis.PROVISIONING_STALLED:
        add_half_bound(evidence, context, finding)
    yield finding
    if refusal and (failure := failing(evidence, delayed, since=pod)):
        yield failure


def _may_pass(evidence: Evidence, context: PodContext, refusal: Refusal) -> bool:
    """Whether the volumes may well be made in spite of this refusal."""
    reason = refusal.reason
    if reason.cause not in CAPACITY_CAUSES:
        return False
    wanting = [claim for claim, _ in context.delayed if claim.name in reason.claims]
    if not all(claim.selected_node for claim in wanting):
        return False
    if reason.cause is Cause.STORAGE_IN_FLIGHT:
        return True  # this claim may come first
    # A report may already have counted the very volume, if that is being made or awaits binding.
    if any(is_under_way(evidence, claim) for claim in wanting):
        return True
    evidence.reader.prefetch(*(Read(kinds.VOLUMES, name=f"pvc-{claim.uid}") for claim in wanting))
    with evidence.cluster.lock:
        by_claim = evidence.cluster.volumes_by_claim
        return any(v.is_reserved_for(claim) for claim in wanting for v in by_claim[claim.key])
