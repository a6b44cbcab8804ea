"""A pod that has a node, and may still be unable to get its volumes or to give them up."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

from extender.explain.evidence.evidence import Evidence
from extender.explain.evidence.mounts import Mount, context_of, judge
from extender.explain.evidence.reader import Read
from extender.explain.findings import Diagnosis, Finding, Status, Step
from extender.explain.storage.mounting import LATER_WARNINGS, mount_failure
from extender.explain.storage.provisioning import driver_absent, provisioning, scheduler_skipped
from extender.explain.storage.rebuild import rebuild_replica
from extender.explain.storage.refusals import refused
from extender.explain.storage.sharing import held_on_another_node, node_down
from extender.objects import kinds
from extender.objects.pod import Pod
from extender.rules.model import PodContext, Unread
from extender.rules.reasons import Cause


def past_starting(evidence: Evidence, pod: Pod) -> Finding:
    """For a pod that runs, has finished or is being deleted."""
    name = pod.spec.node_name
    if name and not pod.is_finished:
        # A running pod is taken at its word, but one that will not go needs its node looked at.
        with suppress(*() if pod.is_deleting else (Unread,)):
            if finding := _on_dead_node(evidence, pod):
                return finding
    state = "is being deleted" if pod.is_deleting else f"is {pod.status.phase}"
    where = f" on node {name}" if name else ""
    return Finding(Diagnosis.HEALTHY, f"the pod {state}{where}", status=Status.OK)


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
        if evidence.get(kinds.NODES, name) is None:
            step = Step("Kubernetes deletes such a pod within a minute or so, to be made again.")
            summary = f"the pod is on node {name}, which does not exist"
            return [Finding(Diagnosis.NODE_DOWN, summary, [step])]
        if refusals := judge(evidence, context, {name}).refusals:
            return [refused(evidence, context, refusals[0])]
    except Unread:
        if failure is None:
            raise
    if failure:
        return [failure]
    warning = evidence.history.latest(pod, LATER_WARNINGS)
    notes = [f"{warning.reason}: {warning.message}"] if warning else []
    summary = f"storage is fine: the pod is starting on node {name}"
    return [Finding(Diagnosis.STORAGE_FINE, summary, notes, Status.OK)]


def _on_dead_node(evidence: Evidence, pod: Pod) -> Finding | None:
    node = evidence.get(kinds.NODES, pod.spec.node_name)
    if node is None or not node.is_down:
        return None
    state = "stays Terminating" if pod.is_deleting else "is"
    finding = node_down(node, f"the pod {state} on node {node.name}, which is not ready")
    finding.add_notes(rebuild_replica(evidence, pod, node.name))
    return finding


def _storage_faults(evidence: Evidence, context: PodContext) -> Iterator[Finding]:
    pod = context.pod
    for delayed in context.delayed:
        if delayed.claim.selected_node is None:
            yield scheduler_skipped(pod, delayed)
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
