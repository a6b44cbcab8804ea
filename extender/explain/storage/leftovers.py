"""Volumes that are in a pod's way although they hold nothing that is in use."""

from collections.abc import Set
from datetime import timedelta

from extender.cluster.indexes.locality import host_of
from extender.explain.evidence.evidence import Evidence, remembered
from extender.explain.evidence.needs import fetch_claims_of
from extender.explain.evidence.reader import Read
from extender.explain.findings import Finding, Notes, Step
from extender.explain.storage.giving_up import recreate_pod
from extender.explain.words import claims_named, count, deletion, some
from extender.objects import kinds
from extender.objects.meta import key_of
from extender.objects.pod import Pod
from extender.objects.quantity import format_bytes
from extender.rules.model import BoundClaim, PodContext

_TOGETHER = timedelta(minutes=1)


def finished_pods(evidence: Evidence, class_name: str, nodes: Set[str] | None) -> Notes:
    """A finished pod keeps its ephemeral volumes until it is deleted. None means any node."""
    phases = "Succeeded", "Failed"
    evidence.reader.prefetch(*(Read(kinds.PODS, fields=f"status.phase={p}") for p in phases))
    pods = [
        pod
        for pod in _finished_with_ephemeral(evidence)
        if nodes is None or pod.spec.node_name in nodes
    ]
    fetch_claims_of(evidence, pods)
    sizes: dict[Pod, int] = {}
    for pod in pods:
        for name in (name for name, is_ephemeral in pod.claim_names().items() if is_ephemeral):
            claim = evidence.held(kinds.CLAIMS, key_of(pod.namespace, name))
            if claim and claim.spec.volume_name and claim.class_name == class_name:
                sizes[pod] = sizes.get(pod, 0) + claim.request.bytes
    if sizes:
        yield (
            f"{count(len(sizes), 'finished pod')} still "
            f"{'holds' if len(sizes) == 1 else 'hold'} {format_bytes(sum(sizes.values()))} of the "
            f"class in ephemeral volumes: {some([pod.key for pod in sizes], 10)}"
        )
        yield Step(
            "Delete the finished pods that you no longer need, or their Jobs. A Job's "
            "ttlSecondsAfterFinished does that by itself."
        )


@remembered
def _finished_with_ephemeral(evidence: Evidence) -> list[Pod]:
    pods = evidence.all_held(kinds.PODS)
    return [pod for pod in pods if pod.is_finished and any(pod.claim_names().values())]


def add_half_bound(evidence: Evidence, context: PodContext, finding: Finding) -> None:
    """A new claim can get no volume on the one node to which the pod's other claim pins it."""
    pod = context.pod
    pinning = [bound for bound in context.bound if host_of(bound.volume)]
    if not pinning:
        return
    names = claims_named([claim.name for claim, _ in pinning])
    pins = "pins" if len(pinning) == 1 else "pin"
    if not all(_may_be_empty(context, bound) for bound in pinning):
        finding.summary += f"; {names} {pins} the pod there"
        return
    is_sure = all(_was_made_for(evidence, pod, bound) for bound in pinning)
    empty = "still empty" if is_sure else "empty unless the pod has run before"
    finding.summary += f"; {names}, {empty}, {pins} the pod there"
    if not is_sure:
        text = f"Or, if no pod has ever written to it, recreate {names} to free the pod to move."
        finding.add_notes([Step(text)])
        return
    finding.add_notes(
        [
            f"The pod has never started, so nothing has been written to {names}.",
            *(
                Step(
                    "Or let the scheduler place all the claims again. Delete the empty one:",
                    deletion(claim),
                    warning="Anything that was put on the volume by other means will be lost.",
                )
                for claim, _ in pinning
            ),
            recreate_pod(pod, "Then", len(pinning)),
        ]
    )


def _may_be_empty(context: PodContext, bound: BoundClaim) -> bool:
    """It was provisioned from nothing, along with a claim without which the pod cannot start."""
    claim = bound.claim
    is_provisioned = bound.volume.metadata.annotations.provisioned_by or claim.selected_node
    if not is_provisioned and all(c.name != claim.class_name for _, c in context.delayed):
        return False
    created = claim.metadata.creation_timestamp
    others = (delayed.claim.metadata.creation_timestamp for delayed in context.delayed)
    return not (claim.spec.data_source or claim.spec.data_source_ref) and not any(
        created and other and other - created > _TOGETHER for other in others
    )


def _was_made_for(evidence: Evidence, pod: Pod, bound: BoundClaim) -> bool:
    """Provisioned while this very pod waited, and mounted by no other."""
    made, waiting_since = bound.volume.metadata.creation_timestamp, pod.metadata.creation_timestamp
    return (
        bound.volume.metadata.annotations.provisioned_by is not None
        and bool(made and waiting_since and made >= waiting_since)
        and all(other.key == pod.key for other in evidence.pods_mounting(bound.claim))
    )
