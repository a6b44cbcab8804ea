"""Room that is held on a node, as the holder sees it and as a pod that is kept out does."""

import math
import re
from collections.abc import Collection, Iterable
from contextlib import suppress

from extender.cluster.pods.holds import Hold, HoldKind
from extender.explain.evidence.evidence import Evidence
from extender.explain.evidence.mounts import mounts_of, reach_of
from extender.explain.evidence.needs import fetch_claims_of
from extender.explain.evidence.reader import Read
from extender.explain.findings import Finding, Notes, Status, Step
from extender.explain.words import SHOWN, duration, nodes_named
from extender.holds.record import record_of
from extender.objects import kinds
from extender.objects.pod import DEFAULT_SCHEDULER, Pod
from extender.rules import reasons
from extender.rules.model import Refusal, Unread
from extender.rules.reasons import Cause
from extender.settings import Settings

HOLD_CAUSES = (Cause.ROOM_HELD, Cause.SIBLING_WAITING, Cause.CLAIM_ATTACHED_ELSEWHERE)

_HELD_FOR = re.compile(rf'{re.escape(reasons.ROOM_HELD)}: (pod "[^"]+")')
_WAIT = Step("Wait. A hold ends by itself, once its pod is placed or its time has run out.")


def obeys_holds(evidence: Evidence, pod: Pod) -> bool:
    """The default scheduler's pods meet holds as placeholders. A simulated pod meets none."""
    if pod in evidence.unapplied or evidence.reader.is_supposing:
        return False
    is_told = pod.spec.scheduler_name in (*evidence.scheduler_names, DEFAULT_SCHEDULER)
    return is_told or bool(_holder_in_message(pod))


def fetch_holds(evidence: Evidence, nodes: Collection[str]) -> None:
    """The pods that may hold room on these nodes, with what shows that they do."""
    reader = evidence.reader
    if reader.knows_holds:
        return
    reader.prefetch(Read(kinds.PODS, fields="spec.nodeName="))
    evidence.fetch_pods_on(nodes)
    leaving = (pod for node in nodes for pod in evidence.pods_on(node) if pod.is_deleting)
    waiting = list(evidence.cluster.pending.by_key.values())
    records = list(filter(None, map(record_of, waiting)))
    recorded = {record.holder for record in records if record.node in nodes}
    pods = [p for p in (*leaving, *waiting) if p.key in recorded or _may_hold(evidence, p)]
    fetch_claims_of(evidence, pods)
    keys = (key.partition("/") for r in records if r.node in nodes for key in r.claims)
    reader.prefetch(*(Read(kinds.CLAIMS, namespace, name) for namespace, _, name in keys))
    with suppress(Unread):
        for mount in (mount for pod in pods for mount in mounts_of(evidence, pod)):
            reach_of(evidence, mount)
    reader.work_out_holds()


def own_hold(evidence: Evidence, pod: Pod) -> Notes:
    is_real = not evidence.reader.is_supposing
    if is_real and pod.spec.scheduler_name in evidence.scheduler_names and pod.spec.volumes:
        if _may_hold(evidence, pod):
            fetch_holds(evidence, [pod.spec.node_name] if pod.spec.node_name else [])
        elif not (pod.spec.node_name or evidence.reader.knows_holds):
            evidence.reader.work_out_holds()  # its own volumes and their node have been read
        with evidence.cluster.lock:
            holds = evidence.cluster.holds.of(pod)
        for hold in holds:
            whom = "its successor" if pod.is_deleting else "it"
            yield f"Room is held for {whom} on {hold.node}, {_time_left(evidence, hold)}."


def kept_out(evidence: Evidence, refusal: Refusal) -> Finding:
    """By a hold, or by a sibling that is returning to its data."""
    reason = refusal.reason
    why = reason.text.partition(": ")[2]
    if reason.cause is Cause.CLAIM_ATTACHED_ELSEWHERE:
        step = Step("Make room on that node, or wait: once that pod has ended, any node will do.")
        return Finding(reason.cause, f"{why}, and that node does not take it", [step])
    if reason.cause is Cause.ROOM_HELD:
        why = f"its room is held for another pod: {why}"
    notes = [*holders(evidence, sorted(refusal.nodes)[:SHOWN]), _WAIT]
    return Finding(reason.cause, f"{nodes_named(refusal.nodes)}: {why}", notes, Status.WAITING)


def kept_out_by_message(pod: Pod) -> Finding | None:
    """Only the server knows of a hold whose pod is gone and has no successor yet."""
    holder = _holder_in_message(pod)
    summary = f"the scheduler says that the room is held for {holder}"
    return Finding(Cause.ROOM_HELD, summary, [_WAIT], Status.WAITING) if holder else None


def holders(evidence: Evidence, nodes: Iterable[str]) -> Notes:
    for node in nodes:
        fetch_holds(evidence, [node])
        with evidence.cluster.lock:
            holds = sorted(evidence.cluster.holds.by_node.of(node), key=lambda hold: hold.deadline)
        for hold in list({hold.pod.key: hold for hold in holds}.values())[:SHOWN]:
            yield f"Room on {node} is held for pod {hold.pod.key}, {_time_left(evidence, hold)}."


def _may_hold(evidence: Evidence, pod: Pod) -> bool:
    if pod.spec.node_name:
        return pod.is_deleting and bool(pod.controller and pod.spec.volumes)
    age = evidence.history.age(pod)
    is_successor = pod.controller and age is not None and age < Settings.hold_seconds
    return bool(pod.status.nominated_node_name or is_successor)


def _time_left(evidence: Evidence, hold: Hold) -> str:
    if hold.deadline == math.inf:
        return "until the node opens again" if hold.kind is HoldKind.CLOSED_NODE else "for its bind"
    return f"for up to {duration(hold.deadline - evidence.cluster.clock.wall())} more"


def _holder_in_message(pod: Pod) -> str | None:
    said = pod.condition("PodScheduled")
    match = _HELD_FOR.search(said.message) if said else None
    return match[1] if match else None
