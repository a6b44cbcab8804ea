"""Volumes that are held elsewhere: by another pod, by an old attachment, or by a dead node."""

from collections.abc import Iterable
from contextlib import suppress

from extender.explain.evidence.evidence import Evidence
from extender.explain.evidence.mounts import needs_attaching
from extender.explain.findings import Diagnosis, Finding, Notes, Status, Step
from extender.explain.words import kubectl
from extender.objects import kinds
from extender.objects.node import Node
from extender.objects.pod import Pod
from extender.objects.volumes import PersistentVolume, PersistentVolumeClaim
from extender.objects.workloads import deployment_of
from extender.rules.model import BoundClaim, Unread
from extender.rules.reasons import Cause

_DETACH_SECONDS = 120
_RECREATE = '{"spec":{"strategy":{"type":"Recreate","rollingUpdate":null}}}'
_OUT_OF_SERVICE = "node.kubernetes.io/out-of-service=nodeshutdown:NoExecute"


def held_by_one_pod(evidence: Evidence, pod: Pod, claim: PersistentVolumeClaim) -> Finding:
    summary = f'claim "{claim.name}" is ReadWriteOncePod, and '
    for holder, node in evidence.users_of(claim).items():
        if holder.key != pod.key:
            summary += f'pod "{holder.name}" on node {node} holds it'
            return _on_dead_node(evidence, node, summary) or Finding(
                Cause.CLAIM_IN_USE, summary, _release(pod, holder, claim)
            )
    return Finding(Cause.CLAIM_IN_USE, f"{summary}its holder has just left", status=Status.WAITING)


def held_on_another_node(evidence: Evidence, pod: Pod, bound: BoundClaim) -> Finding | None:
    """The scheduler does not look at ReadWriteOnce. The attach controller finds out later."""
    claim, volume = bound
    if _is_shared(volume) or not needs_attaching(evidence, volume):
        return None
    attachments = evidence.attachments_of(volume)
    attached = {attachment.spec.node_name for attachment in attachments}
    if any(a.status.attached and a.spec.node_name == pod.spec.node_name for a in attachments):
        return None
    if attached == {pod.spec.node_name}:
        return None
    for holder, node in evidence.users_of(claim).items():
        if node != pod.spec.node_name and (holder.status.phase == "Running" or node in attached):
            summary = _in_use(claim, holder, node)
            return _on_dead_node(evidence, node, summary) or Finding(
                Diagnosis.VOLUME_IN_USE_ELSEWHERE,
                summary,
                _release(pod, holder, claim),
                _while_detaching(evidence, pod) if holder.is_deleting else Status.STUCK,
            )
    for node in sorted(attached - {pod.spec.node_name}):
        summary = f'volume "{volume.name}" of claim "{claim.name}" is still attached to node {node}'
        there = [a for a in attachments if a.spec.node_name == node]
        text = "No pod there uses it. If this lasts, see why it is not detached:"
        step = Step(text, ("describe", *(f"volumeattachment/{a.name}" for a in there)))
        errors = [f"detaching failed: {e.message}" for a in there if (e := a.status.detach_error)]
        status = Status.STUCK if errors else _while_detaching(evidence, pod)
        return _on_dead_node(evidence, node, summary) or Finding(
            Diagnosis.VOLUME_ATTACHED_ELSEWHERE, summary, [*errors, step], status
        )
    return None


def rivals(evidence: Evidence, pod: Pod, claims: Iterable[BoundClaim]) -> Notes:
    """A Deployment's pod that gets no node is often kept off it by the pod that it replaces."""
    for claim, volume in claims if deployment_of(pod) else ():
        if not _is_shared(volume):
            for holder, node in evidence.users_of(claim).items():
                yield _in_use(claim, holder, node)
                yield from _release(pod, holder, claim)
                return


def _is_shared(volume: PersistentVolume) -> bool:
    return not volume.spec.access_modes.isdisjoint({"ReadWriteMany", "ReadOnlyMany"})


def _in_use(claim: PersistentVolumeClaim, holder: Pod, node: str) -> str:
    return f'claim "{claim.name}" is ReadWriteOnce, and pod "{holder.name}" uses it on node {node}'


def node_down(node: Node, summary: str) -> Finding:
    notes: Notes = [
        "Kubernetes cannot tell a dead machine from one that is cut off and still writing, "
        "so it lets go of neither pods nor volumes.",
        Step("Bring the node back if you can:", kubectl("describe", node)),
        Step(
            "Otherwise, and only once the machine is known to be powered off:",
            ("taint", "node", node.name, _OUT_OF_SERVICE),
            warning="If it is still running, two writers can corrupt the volume.",
        ),
        Step(
            "Do not delete the Node object to hurry this.",
            warning="Some storage operators then delete its claims, and the data with them.",
        ),
    ]
    return Finding(Diagnosis.NODE_DOWN, summary, notes)


def _on_dead_node(evidence: Evidence, name: str, summary: str) -> Finding | None:
    with suppress(Unread):
        if (node := evidence.get(kinds.NODES, name)) and node.is_down:
            return node_down(node, f"{summary}, which is not ready")
    return None


def _while_detaching(evidence: Evidence, pod: Pod) -> Status:
    age = evidence.history.age(pod)
    return Status.WAITING if age is not None and age < _DETACH_SECONDS else Status.STUCK


def _release(pod: Pod, holder: Pod, claim: PersistentVolumeClaim) -> Notes:
    deployment = deployment_of(pod)
    if holder.is_deleting:
        yield Step("The holder is terminating. If that lasts:", kubectl("describe", holder))
    elif deployment is None or deployment != deployment_of(holder):
        if "ReadWriteOncePod" not in claim.spec.access_modes:
            yield Step(
                f"ReadWriteOnce is per node, so run this pod on {holder.spec.node_name}, beside "
                f'"{holder.name}": give it a pod affinity for that pod, or a nodeSelector.'
            )
        if (owner := claim.controller) and (owner.kind, owner.name) == ("Pod", holder.name):
            yield f'Pod "{holder.name}" owns the claim, so stopping that pod deletes the data.'
        else:
            yield Step(f'Stop pod "{holder.name}", or give this pod a claim of its own.')
    elif pod.controller == holder.controller:
        yield Step(
            f'All replicas of Deployment "{deployment}" share this claim. Run one replica, or '
            "use a StatefulSet, which gives each its own."
        )
    else:
        yield "A rolling update keeps the old pod until the new one is ready, so neither moves."
        patch = ("patch", "-n", pod.namespace, f"deployment/{deployment}", "-p", _RECREATE)
        yield Step("Set strategy: Recreate, which stops the old pod first:", patch)
