"""From one of filter's refusals to a finding, with the figures that a reason leaves out."""

from extender.explain.evidence.evidence import Evidence
from extender.explain.evidence.mounts import figures_of
from extender.explain.findings import Finding, Notes, Step
from extender.explain.storage.capacity import CAPACITY_CAUSES, no_room
from extender.explain.storage.holds import HOLD_CAUSES, kept_out
from extender.explain.storage.matching import no_volume
from extender.explain.storage.restores import SNAPSHOT_CAUSES, bad_snapshot
from extender.explain.storage.sharing import held_by_one_pod
from extender.explain.words import SHOWN, count, some
from extender.rules.figures import SlotFigures
from extender.rules.model import PodContext, Refusal
from extender.rules.reasons import Cause, Reason

_MOVE = Step("Recreate the pod without spec.nodeName, so that a scheduler puts it by its volume.")
_STEPS = {
    Cause.VOLUME_NODE_AFFINITY: _MOVE,
    Cause.VOLUME_ZONE: _MOVE,
    Cause.DISK_CONFLICT: Step("Stop the other pod, or mount the disk read-only in both."),
    Cause.TOPOLOGY_NOT_ALLOWED: Step("Add a node in that topology, or use another class."),
    Cause.CLONE_SOURCE_ELSEWHERE: Step(
        "A clone is made beside its source. Let the pod run there, or restore from a backup."
    ),
    Cause.DRIVER_MISSING: Step(
        "Install the driver, or check that its node plugin runs there and tolerates the node's "
        "taints:",
        ("get", "daemonsets", "-A"),
    ),
}


def refused(evidence: Evidence, context: PodContext, refusal: Refusal) -> Finding:
    reason, nodes = refusal.reason, refusal.nodes
    claims = {claim.name: claim for claim, _ in (*context.bound, *context.delayed)}
    if reason.cause in CAPACITY_CAUSES:
        return no_room(evidence, context, refusal)
    if reason.cause in HOLD_CAUSES:
        return kept_out(evidence, refusal)
    if reason.cause in SNAPSHOT_CAUSES:
        return bad_snapshot(evidence, claims[reason.claims[0]], reason.cause, gist(reason.text))
    match reason.cause:
        case Cause.NO_MATCHING_VOLUME:
            return no_volume(evidence, claims[reason.claims[0]])
        case Cause.CLAIM_IN_USE:
            return held_by_one_pod(evidence, context.pod, claims[reason.claims[0]])
        case Cause.ATTACH_LIMIT:
            notes = _attach_slots(evidence, refusal)
        case _:
            notes = [f"nodes: {some(nodes)}", step_for(reason)]
    subject = f"node {min(nodes)}: " if len(nodes) == 1 else ""
    return Finding(reason.cause, subject + gist(reason.text), notes)


def step_for(reason: Reason) -> Step:
    return _STEPS.get(reason.cause) or Step(f"Look up {reason.cause} in docs/troubleshooting.md.")


def gist(reason: str) -> str:
    """Without the stock scheduler's words, where the rest of the reason says it better."""
    return reason.partition(": ")[2] if reason.startswith("node(s)") and ": " in reason else reason


def _attach_slots(evidence: Evidence, refusal: Refusal) -> Notes:
    for node in sorted(refusal.nodes)[:SHOWN]:
        if isinstance(slots := figures_of(evidence, refusal, node), SlotFigures):
            yield (
                f"{node}: driver {slots.driver} has {slots.used} used, limit {slots.limit}, "
                f"{slots.needed} needed"
            )
    if len(refusal.nodes) > SHOWN:
        yield f"and {count(len(refusal.nodes) - SHOWN, 'more node')}"
    yield Step(
        "Move a pod with volumes off a node, or add nodes. An attachment that no pod uses "
        "takes a slot too:",
        ("get", "volumeattachments"),
    )
