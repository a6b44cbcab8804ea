"""A pod that has a node and no fault in its claims, by what its containers do."""

import re

from extender.explain.evidence.evidence import Evidence
from extender.explain.evidence.reader import Read
from extender.explain.findings import FINE, Diagnosis, Finding, Notes, Status, Step
from extender.explain.storage.mounting import LATER_WARNINGS
from extender.explain.words import count, duration, kubectl, quote
from extender.objects import kinds
from extender.objects.pod import ContainerStatus
from extender.rules.model import PodContext

CONTAINER_WARNINGS = (*LATER_WARNINGS, "Unhealthy")

_START_SECONDS = 300
_LAST_WORDS = 300  # characters of a container's termination message
_NORMAL_WAITS = ("", "ContainerCreating", "PodInitializing")
_ABOUT_THE_IMAGE = re.compile("Image")
_ABOUT_A_DISK = re.compile("no space left|disk|read-only file", re.IGNORECASE)


def not_ready(evidence: Evidence, context: PodContext) -> Finding:
    pod, history = context.pod, evidence.history
    node = pod.spec.node_name
    warnings = [w for w in history.live_warnings(pod) if w.reason in CONTAINER_WARNINGS]
    quotes = [*map(quote, warnings[:2])]
    for container in (*pod.status.init_container_statuses, *pod.status.container_statuses):
        if finding := _failing(evidence, context, container):
            finding.add_notes(quotes)
            return finding

    started = pod.status.start_time or pod.metadata.creation_timestamp
    waited = history.seconds_since(started) if started else 0
    if waited <= _START_SECONDS:
        summary = f"{FINE}: the pod is starting on node {node}"
        return Finding(Diagnosis.STORAGE_FINE, summary, quotes, Status.OK)
    statuses = (*pod.status.init_container_statuses, *pod.status.container_statuses)
    runs = pod.status.phase == "Running" or any(not status.state.waiting for status in statuses)
    notes: list[str | Step] = [f"It was placed {duration(waited)} ago.", *quotes]
    if runs:
        notes.append(Step("Read its logs:", kubectl("logs", pod, "--all-containers", "--tail=50")))
        summary = f"the pod has its volumes on node {node}, but is not Ready"
    else:
        security = pod.spec.security_context
        if security.fs_group is not None and security.fs_group_change_policy == "Always":
            notes.append(
                "For fsGroup the kubelet changes the owner of every file, which can take hours. "
                "fsGroupChangePolicy: OnRootMismatch avoids that."
            )
        notes.append(kubelet_log(node, "A mount or a pull may hang."))
        summary = f"the pod has not started on node {node}"
    return Finding(Diagnosis.POD_NOT_READY, summary, notes)


def kubelet_log(node: str, why: str) -> Step:
    return Step(f"{why} Read the kubelet's log on {node}, with `journalctl -u kubelet`.")


def _failing(evidence: Evidence, context: PodContext, container: ContainerStatus) -> Finding | None:
    pod, waiting, ended = context.pod, container.state.waiting, container.state.terminated
    name = f'container "{container.name}"'
    if waiting and waiting.reason not in (*_NORMAL_WAITS, "CrashLoopBackOff"):
        last = container.last_state.terminated
        messages = filter(None, (waiting.message, last.message[-_LAST_WORDS:] if last else ""))
        notes: Notes = [*messages, Step("Read the pod's events:", kubectl("describe", pod))]
        if _ABOUT_THE_IMAGE.search(waiting.reason) and not _ABOUT_A_DISK.search(waiting.message):
            return Finding(Diagnosis.STORAGE_FINE, f"{FINE}: {name} is in {waiting.reason}", notes)
        return Finding(Diagnosis.CONTAINER_FAILING, f"{name} is in {waiting.reason}", notes)
    if (waiting and waiting.reason == "CrashLoopBackOff") or (ended and ended.exit_code):
        summary = f"{name} is in CrashLoopBackOff" if waiting else f"{name} has failed"
        return Finding(Diagnosis.CONTAINER_FAILING, summary, _crashed(evidence, context, container))
    return None


def _crashed(evidence: Evidence, context: PodContext, container: ContainerStatus) -> Notes:
    if end := container.state.terminated or container.last_state.terminated:
        how = ": ".join(filter(None, (end.reason, end.message[-_LAST_WORDS:])))
        restarts = count(container.restart_count, "restart")
        yield f"After {restarts}, it last ended with exit code {end.exit_code} ({how})."
    previous = ["--previous"] if container.state.waiting else []
    yield Step(
        "Read its last words. A full volume, or one that it may not write to, shows only there:",
        kubectl("logs", context.pod, f"--container={container.name}", *previous),
    )
    evidence.reader.prefetch(Read(kinds.CLASSES))
    for claim, _ in context.bound:
        storage_class = evidence.held(kinds.CLASSES, claim.class_name)
        if storage_class and storage_class.allow_volume_expansion:
            yield Step(
                f'If claim "{claim.name}" is full, raise its request from {claim.request.storage}. '
                "Its class allows expansion:",
                kubectl("edit", claim),
            )
