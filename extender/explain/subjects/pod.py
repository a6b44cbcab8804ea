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
from extender.explain.storage.claim_faults import bad_claim
from extender.explain.storage.holds import own_hold
from extender.explain.storage.rebuild import start_afresh
from extender.explain.subjects.placed import past_starting, starting
from extender.explain.subjects.simulation import place
from extender.explain.subjects.unscheduled import Unscheduled, stranded, unattended
from extender.objects import kinds
from extender.objects.pod import Pod
from extender.rules.model import Unread

_MANY = 100  # for this many pods, reading the whole cluster once is the quickest


def explain_pod(evidence: Evidence, pod: Pod) -> Explanation:
    explanation = Explanation(pod, [], [])
    findings = explanation.findings

    @contextmanager
    def unless_unread() -> Iterator[None]:
        try:
            yield
        except Unread as error:
            findings.append(could_not_tell(error))

    if pod.status.phase != "Pending" or pod.is_deleting:
        with unless_unread():
            findings.append(past_starting(evidence, pod))
        findings[0].add_notes(own_hold(evidence, pod))
        return explanation

    mounts = mounts_of(evidence, pod)
    if not pod.spec.node_name:
        findings += unattended(evidence, pod, mounts)
    if faulty := [mount for mount in mounts if mount.fault]:
        for mount in faulty:
            with unless_unread():
                findings.append(bad_claim(evidence, mount))
        with suppress(Unread):
            findings += stranded(evidence, mounts)
    elif pod.spec.node_name:
        with unless_unread():
            findings += starting(evidence, pod, mounts)
    else:
        diagnosis = Unscheduled(evidence, pod, mounts)
        with unless_unread():
            findings += diagnosis.findings()
        explanation.not_checked, explanation.open_node = diagnosis.not_checked, diagnosis.open_node
    # That no scheduler came is inferred from silence, so a fault that was seen goes before it.
    findings.sort(key=lambda f: (f.status.rank, f.cause is Diagnosis.NO_SCHEDULER))
    findings[0].add_notes(own_hold(evidence, pod))
    if giving_up := [finding for finding in findings if finding.lost_claims]:
        claims = [claim for finding in giving_up for claim in finding.lost_claims]
        giving_up[-1].add_notes(start_afresh(pod, claims))
    return explanation


def explain_pods(evidence: Evidence, pods: Iterable[Pod], with_notes: bool) -> list[Explanation]:
    """Those of the pods that are not simply running or finished.

    Pods from manifests come last, and each takes its place before the next is judged.
    """
    suspects = _suspects(evidence, [pod for pod in pods if not pod.is_finished])
    if len(suspects) > _MANY:
        evidence.reader.prefetch(*map(Read, kinds.VIEW_KINDS))
    fetch_claims_of(evidence, (pod for pod in suspects if pod.status.phase == "Pending"))
    applied = sorted((pod for pod in suspects if pod not in evidence.unapplied), key=_key)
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
    dead = {node.name for node in evidence.nodes(homes) if node.is_down}
    return [
        p for p in pods if p.status.phase == "Pending" or p.is_deleting or p.spec.node_name in dead
    ]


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
