"""Explain one pod, or many."""

from collections.abc import Iterable, Iterator, Sequence, Set
from contextlib import contextmanager, suppress
from typing import NamedTuple

from extender.explain.evidence.evidence import Evidence
from extender.explain.evidence.mounts import (
    Mount,
    judge,
    mounts_of,
    reach_of,
    replicas_of,
)
from extender.explain.evidence.needs import fetch_claims_of
from extender.explain.evidence.reader import Read
from extender.explain.findings import Diagnosis, Explanation, Status, could_not_tell
from extender.explain.nodes.scheduler_filters import scheduler_verdict
from extender.explain.storage.claim_faults import bad_claim
from extender.explain.storage.giving_up import start_afresh
from extender.explain.storage.holds import own_hold
from extender.explain.subjects.placed import is_unready, past_starting, starting
from extender.explain.subjects.simulation import place
from extender.explain.subjects.unscheduled import Unscheduled, stranded, unattended
from extender.explain.subjects.warnings import add_unknown_warnings
from extender.objects import kinds
from extender.objects.pod import Pod
from extender.rules.model import Unread

_MANY = 100  # for this many pods, reading the whole cluster once is the quickest


def explain_pod(evidence: Evidence, pod: Pod) -> Explanation:
    mounts = [] if pod.is_finished else mounts_of(evidence, pod)
    try:
        is_pending = pod.status.phase == "Pending" and not pod.is_deleting
        explanation = (_pending if is_pending else past_starting)(evidence, pod, mounts)
    except Unread as error:
        explanation = Explanation(pod, [could_not_tell(error)], [])
    findings = explanation.findings
    # That no scheduler came is inferred from silence, so a fault that was seen goes before it.
    findings.sort(key=lambda f: (f.status.rank, f.cause is Diagnosis.NO_SCHEDULER))
    findings[0].add_notes(own_hold(evidence, pod))
    if giving_up := [finding for finding in findings if finding.lost_claims]:
        claims = [claim for finding in giving_up for claim in finding.lost_claims]
        giving_up[-1].add_notes(start_afresh(evidence, pod, claims))
    is_manifest = pod in evidence.unapplied and kinds.EVENTS not in evidence.cluster.known
    if not (pod.is_finished or is_manifest or evidence.reader.is_supposing):
        objects = [pod, *(mount.claim for mount in mounts if mount.claim)]
        is_ready = not (is_unready(pod) or pod.is_deleting)
        add_unknown_warnings(evidence, objects, findings, is_ready)
    return explanation


def _pending(evidence: Evidence, pod: Pod, mounts: Sequence[Mount]) -> Explanation:
    explanation = Explanation(pod, [], [])
    findings = explanation.findings

    @contextmanager
    def unless_unread() -> Iterator[None]:
        try:
            yield
        except Unread as error:
            findings.append(finding := could_not_tell(error))
            if said := scheduler_verdict(pod):
                finding.add_notes([f"The scheduler says: {said.message or said.reason}"])

    def look_for_node(among: Sequence[Mount]) -> None:
        diagnosis = Unscheduled(evidence, pod, among)
        try:
            findings.extend(diagnosis.findings())
        finally:
            explanation.not_checked = diagnosis.not_checked
            explanation.open_node = diagnosis.open_node

    if not pod.spec.node_name:
        findings += unattended(evidence, pod, mounts)
    if faulty := [mount for mount in mounts if mount.fault]:
        for mount in faulty:
            with unless_unread():
                findings.append(bad_claim(evidence, mount))
        with suppress(Unread):
            if pod in evidence.unapplied and all(f.status is Status.WAITING for f in findings):
                look_for_node([mount for mount in mounts if not mount.fault])
                explanation.not_checked.append("room for volumes whose class binds at once")
            else:
                findings += stranded(evidence, mounts)
    else:
        with unless_unread():
            if pod.spec.node_name:
                findings += starting(evidence, pod, mounts)
            else:
                look_for_node(mounts)
    return explanation


def explain_pods(evidence: Evidence, pods: Iterable[Pod], with_notes: bool) -> list[Explanation]:
    """Those of the pods that are not simply Ready or finished.

    Pods from manifests come last, and each takes its place before the next is judged.
    """
    suspects = _suspects(evidence, [pod for pod in pods if not pod.is_finished])
    applied = sorted((pod for pod in suspects if pod not in evidence.unapplied), key=_key)
    if len(applied) > _MANY:
        evidence.reader.prefetch(*map(Read, kinds.VIEW_KINDS))
    fetch_claims_of(evidence, suspects)
    explanations = []
    for pod in (*applied, *(pod for pod in suspects if pod in evidence.unapplied)):
        explanations.append(explanation := explain_pod(evidence, pod))
        explanation.settle(with_notes)
        if pod in evidence.unapplied and explanation.open_node:
            place(evidence, pod, explanation.open_node)
    return explanations


def place_earlier_replicas(evidence: Evidence, pod: Pod) -> None:
    """A replica from a template is judged after those before it, as in its workload."""
    if pod in evidence.unapplied and pod.controller:
        replicas = [other for other in evidence.all_held(kinds.PODS) if other in evidence.unapplied]
        earlier = replicas[: replicas.index(pod)]
        explain_pods(
            evidence, (other for other in earlier if other.controller == pod.controller), False
        )


def explain_stuck(evidence: Evidence, pods: Iterable[Pod], with_notes: bool) -> list[Explanation]:
    """Those of the pods with volumes that are stuck, or might be."""
    with_volumes = (pod for pod in pods if pod.spec.volumes or pod.spec.other_volumes)
    explanations = explain_pods(evidence, with_volumes, with_notes)
    return [e for e in explanations if e.status in (Status.STUCK, Status.UNKNOWN)]


def _suspects(evidence: Evidence, pods: Sequence[Pod]) -> list[Pod]:
    """A pod on a dead node still says that it is Running."""
    homes = {pod.spec.node_name for pod in pods} - {""}
    evidence.reader.prefetch(*(Read(kinds.NODES, name=name) for name in homes))
    alive = {node.name for node in evidence.nodes(homes) if not node.is_down}
    dead = {node.name for node in evidence.nodes(homes - alive)}
    if kinds.NODES in evidence.cluster.known:
        dead = homes - alive
    return [p for p in pods if is_unready(p) or p.is_deleting or p.spec.node_name in dead]


def _key(pod: Pod) -> str:
    return pod.key


class ClaimRow(NamedTuple):
    mount: Mount
    nodes: Set[str] | None  # those that the claim by itself allows; None if any, or if unknown
    is_known: bool
    replicas: Set[str] = frozenset()


def claim_rows(evidence: Evidence, pod: Pod) -> Iterator[ClaimRow]:
    for mount in mounts_of(evidence, pod):
        row = ClaimRow(mount, None, is_known=False)
        with suppress(Unread):
            if mount.volume:
                row = ClaimRow(
                    mount, reach_of(evidence, mount), True, *replicas_of(evidence, [mount.volume])
                )
            elif mount.context.delayed:
                selected = mount.claim.selected_node if mount.claim else None
                nodes = {selected} if selected else evidence.node_names()
                verdict = judge(evidence, mount.context, nodes, in_full=set())
                row = ClaimRow(mount, verdict.fits, is_known=True)
            elif not isinstance(mount.fault, Unread):
                row = ClaimRow(mount, set(), is_known=True)
        yield row
