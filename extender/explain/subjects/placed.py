"""A pod that has a node, and may still be unable to get its volumes or to give them up."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

from extender.explain.evidence.evidence import Evidence
from extender.explain.evidence.mounts import Mount, context_of, judge
from extender.explain.evidence.reader import Read
from extender.explain.findings import Diagnosis, Explanation, Finding, Notes, Status, Step
from extender.explain.storage.claim_faults import bad_claim
from extender.explain.storage.driver_logs import driver_absent
from extender.explain.storage.expansion import expansion
from extender.explain.storage.giving_up import rebuild_replica
from extender.explain.storage.mounting import mount_failure, ownership_change
from extender.explain.storage.provisioning import provisioning, scheduler_skipped
from extender.explain.storage.refusals import refused
from extender.explain.storage.sharing import held_on_another_node, node_down
from extender.explain.subjects.containers import kubelet_log, not_ready
from extender.explain.words import duration, kubectl, quote, some
from extender.objects import kinds
from extender.objects.pod import Pod
from extender.rules.model import PodContext, Unread
from extender.rules.reasons import Cause, Reason

_GRACE_SECONDS = 120  # past the pod's own grace period
_NOT_INSIDE = "how full its volumes are, and what is on them"


def past_starting(evidence: Evidence, pod: Pod, mounts: Sequence[Mount]) -> Explanation:
    """For a pod that runs, has finished or is being deleted."""
    name = pod.spec.node_name
    if name and not pod.is_finished:
        # A running pod is taken at its word, but one that will not go needs its node looked at.
        with suppress(*() if pod.is_deleting else (Unread,)):
            if finding := _on_dead_node(evidence, pod):
                return Explanation(pod, [finding], [])
    if finding := _overdue(evidence, pod) or _failed(pod):
        return Explanation(pod, [finding], [])
    state = "is being deleted" if pod.is_deleting else f"is {pod.status.phase}"
    where = f" on node {name}" if name else ""
    findings = [Finding(Diagnosis.HEALTHY, f"the pod {state}{where}", status=Status.OK)]
    if pod.is_deleting or pod.is_finished:
        return Explanation(pod, findings, [])
    if is_unready(pod):
        context = context_of(evidence, pod, mounts)
        failure, _ = mount_failure(evidence, context) or (None, False)
        findings = [failure or not_ready(evidence, context)]
    findings += (fault for mount in mounts if (fault := fault_in_use(evidence, mount)))
    return Explanation(pod, findings, [_NOT_INSIDE] if mounts and is_unready(pod) else [])


def is_unready(pod: Pod) -> bool:
    """One that was written by hand may say only that it is Running."""
    ready = pod.condition("Ready")
    return pod.status.phase == "Pending" or (ready is not None and ready.status != "True")


def fault_in_use(evidence: Evidence, mount: Mount) -> Finding | None:
    """What can be wrong with a claim while a pod runs on it."""
    fault, claim, volume = mount.fault, mount.claim, mount.volume
    if isinstance(fault, Reason) and fault.cause in (Cause.CLAIM_DELETING, Cause.CLAIM_LOST):
        return bad_claim(evidence, mount)
    return expansion(evidence, claim, volume) if claim and volume else None


def _overdue(evidence: Evidence, pod: Pod) -> Finding | None:
    due, node = pod.metadata.deletion_timestamp, pod.spec.node_name
    if due is None or (late := evidence.history.seconds_since(due)) <= _GRACE_SECONDS:
        return None
    notes: list[str | Step] = [f"Its grace period ended {duration(late)} ago."]
    notes += map(quote, (warnings := evidence.history.live_warnings(pod)[:3]))
    if finalizers := pod.metadata.finalizers:
        text = f"It waits for whoever set the finalizers {some(finalizers)}. See that they run."
        notes.append(Step(text))
    if node and not pod.is_finished:
        notes.append(
            kubelet_log(node, "Most often a volume fails to unmount, which gives no event.")
        )
        notes.append(
            Step(
                "Do not force the deletion while a container or a mount may be left.",
                warning="Its successor could then write to the volume at the same time.",
            )
        )
    summary = "the pod stays Terminating" + (f" on node {node}" if node else "")
    return Finding(Diagnosis.POD_TERMINATING, summary, notes, quotes=warnings)


def _failed(pod: Pod) -> Finding | None:
    if pod.status.phase != "Failed":
        return None
    summary = ": ".join(filter(None, ("the pod has failed", pod.status.reason)))
    notes: Notes = [
        *filter(None, [pod.status.message]),
        Step("Read its events:", kubectl("describe", pod)),
    ]
    return Finding(Diagnosis.POD_FAILED, summary, notes)


def starting(evidence: Evidence, pod: Pod, mounts: Sequence[Mount]) -> list[Finding]:
    """For a Pending pod whose claims have resolved."""
    name, context = pod.spec.node_name, context_of(evidence, pod, mounts)
    with suppress(Unread):
        if finding := _on_dead_node(evidence, pod):
            return [finding]
    if findings := list(_storage_faults(evidence, context)):
        return findings
    failure, is_specific = mount_failure(evidence, context) or (None, False)
    try:
        if failure and is_specific:
            return [failure]
        if refusals := judge(evidence, context, {name}).refusals:
            return [refused(evidence, context, refusals[0])]
    except Unread:
        if failure is None:
            raise
    resizing = (expansion(evidence, *bound) for bound in context.bound)
    finding = ownership_change(evidence, pod) or failure or not_ready(evidence, context)
    return [finding, *filter(None, resizing)]


def _on_dead_node(evidence: Evidence, pod: Pod) -> Finding | None:
    name = pod.spec.node_name
    node = evidence.get(kinds.NODES, name)
    if node is None:
        if evidence.signs_of_more_nodes.keys() - {name}:
            raise Unread(kinds.NODES, f"whether node {name} exists")
        step = Step(
            "Kubernetes deletes such a pod within a minute or so, to be made again. For what else "
            "the node has left:",
            extender=("explain", f"node/{name}"),
        )
        summary = f"the pod is on node {name}, which is gone"
        return Finding(Diagnosis.NODE_DOWN, summary, [step])
    if not node.is_down:
        return None
    state = "stays Terminating" if pod.is_deleting else "is"
    finding = node_down(node, f"the pod {state} on node {node.name}, which is not ready")
    finding.add_notes(rebuild_replica(evidence, pod, node.name))
    return finding


def _storage_faults(evidence: Evidence, context: PodContext) -> Iterator[Finding]:
    pod = context.pod
    for delayed in context.delayed:
        if delayed.claim.selected_node is None:
            yield scheduler_skipped(evidence, pod, delayed)
        else:
            yield provisioning(evidence, delayed, since=pod)
    for bound in context.bound:
        if finding := held_on_another_node(evidence, pod, bound):
            yield finding
    yield from _inline_drivers_absent(evidence, pod)


def _inline_drivers_absent(evidence: Evidence, pod: Pod) -> Iterator[Finding]:
    node = pod.spec.node_name
    for volume in pod.spec.other_volumes:
        if volume.csi and evidence.reader.fetch(Read(kinds.CSI_NODES, name=node)):
            csi_node, driver = evidence.held(kinds.CSI_NODES, node), volume.csi.driver
            if csi_node and driver not in csi_node.drivers:
                summary = (
                    f'inline volume "{volume.name}" needs CSI driver {driver}, which is not '
                    f"installed on node {node}"
                )
                yield Finding(Cause.DRIVER_MISSING, summary, driver_absent(driver))
