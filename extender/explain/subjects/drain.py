"""What a drain of one node would do, worked out by playing it through in a private view."""

from collections.abc import Iterable
from copy import deepcopy
from dataclasses import dataclass, field
from enum import StrEnum, auto

from msgspec.structs import replace

from extender.cluster.indexes.locality import is_one_node
from extender.explain.evidence.evidence import Evidence
from extender.explain.evidence.mounts import mounts_of, reach_of, replicas_of
from extender.explain.evidence.needs import fetch_claims_of
from extender.explain.evidence.reader import Read
from extender.explain.findings import Explanation, Status, worst
from extender.explain.storage.holds import holders
from extender.explain.storage.restores import snapshots_only_on
from extender.explain.subjects.claim import stand_in
from extender.explain.subjects.pod import explain_pod
from extender.explain.subjects.simulation import evict, place, recreate_empty
from extender.fit.nodes import CORDON, tolerates
from extender.objects import kinds
from extender.objects.affinity import NodeAffinity
from extender.objects.disruption import Objection, is_ready, objection_to_evicting
from extender.objects.node import Node, selectable
from extender.objects.pod import Pod
from extender.objects.selectors import NodeSelector, NodeSelectorTerm, Requirement, matches
from extender.objects.volumes import PersistentVolume, PersistentVolumeClaim
from extender.rules.model import Unread


class Outcome(StrEnum):
    TIED = auto()  # its data is on this node only
    PENDING = auto()  # no other node takes it
    UNKNOWN = auto()
    MOVES = auto()
    STAYS = auto()  # a drain leaves a DaemonSet's pods and static pods alone


@dataclass
class Move:
    pod: Pod
    outcome: Outcome
    explanation: Explanation | None = None  # of the pod that replaces it
    claims: list[PersistentVolumeClaim] = field(default_factory=list)  # that tie it to the node
    objection: Objection | None = None  # of a disruption budget, on which the drain would hang


@dataclass
class LocalVolume:
    volume: PersistentVolume
    is_replica: bool = False  # its driver serves it to other nodes, from this one copy
    is_ephemeral: bool = False  # it goes when its pod is evicted
    rebuild: Explanation | None = None  # of its pod, or a stand-in, with empty claims


@dataclass
class Drain:
    node: Node
    moves: list[Move]
    volumes: list[LocalVolume]  # that hold data, and exist only there
    snapshots: list[str]  # likewise, as namespace/name
    holds: list[str]  # a sentence for each pod for which room is held there

    @property
    def status(self) -> Status:
        statuses = {
            Outcome.TIED: Status.STUCK,
            Outcome.PENDING: Status.STUCK,
            Outcome.UNKNOWN: Status.UNKNOWN,
        }
        if any(move.objection for move in self.moves):
            return Status.STUCK
        return worst(statuses.get(move.outcome, Status.OK) for move in self.moves)


def explain_drain(evidence: Evidence, node: Node, with_notes: bool) -> Drain:
    """Raises `Unread` without the nodes or the node's pods."""
    name = node.name
    evidence.reader.prefetch(Read(kinds.NODES), Read(kinds.VOLUMES))
    evidence.every(kinds.NODES, "where the node's pods could go")
    if not evidence.fetch_pods_on([name]):
        raise Unread(kinds.PODS, "which pods are on the node")
    pods = sorted(evidence.pods_on(name), key=_scheduling_order)
    fetch_claims_of(evidence, pods)
    holds = [str(note) for note in holders(evidence, [name])]
    volumes = _only_there(evidence, node)
    snapshots = snapshots_only_on(evidence, node)
    owners = (v.spec.claim_ref for v in volumes if v.spec.claim_ref)
    evidence.reader.prefetch(*(Read(kinds.CLAIMS, ref.namespace, ref.name) for ref in owners))

    moves = [Move(pod, Outcome.STAYS) for pod in pods if _stays(pod)]
    leaving = [
        Move(p, Outcome.MOVES, claims=_tying(evidence, p, name, volumes))
        for p in pods
        if not _stays(p)
    ]
    evidence.reader.suppose(replace(node, spec=replace(node.spec, unschedulable=True)))
    successors = {move.pod: _off(name, evict(evidence, move.pod)) for move in leaving}
    for move in leaving:
        move.explanation = _schedule(evidence, successors[move.pod], with_notes)
        move.outcome = _outcome(move, move.explanation)

    _apply_budgets(evidence, leaving)

    # What room the pods that move have left is there to rebuild the others.
    for move in (move for move in leaving if move.outcome is Outcome.TIED):
        _rebuild(evidence, successors[move.pod], move.claims, volumes)
    for volume, local in volumes.items():
        reference = volume.spec.claim_ref
        claim = evidence.held(kinds.CLAIMS, reference.key) if reference else None
        is_idle = claim and claim.spec.volume_name == volume.name and local.rebuild is None
        if claim and is_idle:
            _rebuild(evidence, _off(name, stand_in(claim)), [claim], volumes)

    order = list(Outcome)
    moves = sorted([*leaving, *moves], key=lambda move: (order.index(move.outcome), move.pod.key))
    only_there = [*volumes.values(), *_last_replicas(evidence, name, volumes)]
    return Drain(node, moves, only_there, snapshots, holds)


def _apply_budgets(evidence: Evidence, moves: list[Move]) -> None:
    """A budget gets its allowance back only from a pod whose successor finds a node."""
    namespaces = {move.pod.namespace for move in moves}
    evidence.reader.fetch(*(Read(kinds.DISRUPTION_BUDGETS, name) for name in namespaces))
    budgets = [deepcopy(budget) for budget in evidence.all_held(kinds.DISRUPTION_BUDGETS)]
    for move in sorted(moves, key=lambda move: move.outcome is Outcome.MOVES):
        pod = move.pod
        move.objection = objection_to_evicting(pod, budgets)
        comes_back = pod.controller and move.outcome not in (Outcome.TIED, Outcome.PENDING)
        if is_ready(pod) and not (move.objection or comes_back):
            for budget in (budget for budget in budgets if budget.covers(pod)):
                budget.status.disruptions_allowed -= 1
                budget.status.current_healthy -= 1


def _scheduling_order(pod: Pod) -> tuple[object, ...]:
    """By priority, as the scheduler has it, and then the largest first."""
    requests = pod.requests()
    return -pod.spec.priority, -requests.get("memory", 0), -requests.get("cpu", 0), pod.key


def _stays(pod: Pod) -> bool:
    return pod.controller is not None and pod.controller.kind in ("DaemonSet", "Node")


def _off(node: str, pod: Pod) -> Pod:
    """The node is to be emptied, so even a pod that tolerates its cordon has to go elsewhere."""
    if not tolerates(pod.spec.tolerations, CORDON):
        return pod
    required = pod.spec.affinity.node_affinity.required or NodeSelector((NodeSelectorTerm(),))
    elsewhere = Requirement("metadata.name", "NotIn", (node,))
    terms = (
        replace(t, match_fields=(*t.match_fields, elsewhere)) for t in required.node_selector_terms
    )
    affinity = replace(pod.spec.affinity, node_affinity=NodeAffinity(NodeSelector(tuple(terms))))
    return replace(pod, spec=replace(pod.spec, affinity=affinity))


def _only_there(evidence: Evidence, node: Node) -> dict[PersistentVolume, LocalVolume]:
    evidence.reader.fetch(Read(kinds.VOLUMES))
    labels = selectable(node.name, node.metadata.labels)
    volumes = [
        volume
        for volume in evidence.all_held(kinds.VOLUMES)
        if volume.spec.claim_ref and not volume.spec.is_on_network
        if matches(volume.topology, labels)
        and is_one_node(volume.topology, evidence.cluster.topology)
    ]
    return {volume: LocalVolume(volume) for volume in sorted(volumes, key=lambda v: v.name)}


def _last_replicas(
    evidence: Evidence, node: str, listed: Iterable[PersistentVolume]
) -> list[LocalVolume]:
    names = {volume.name for volume in listed}
    volumes = [volume for volume in evidence.all_held(kinds.VOLUMES) if volume.name not in names]
    pairs = zip(volumes, replicas_of(evidence, volumes), strict=True)
    last = sorted((volume for volume, nodes in pairs if nodes == {node}), key=lambda v: v.name)
    return [LocalVolume(volume, is_replica=True) for volume in last]


def _tying(
    evidence: Evidence, pod: Pod, node: str, volumes: dict[PersistentVolume, LocalVolume]
) -> list[PersistentVolumeClaim]:
    claims = []
    for mount in mounts_of(evidence, pod):
        if mount.claim and mount.volume and mount.volume in volumes:
            if pod.claim_names()[mount.name]:
                volumes[mount.volume].is_ephemeral = True
            elif reach_of(evidence, mount) == {node}:
                claims.append(mount.claim)
    return claims


def _schedule(evidence: Evidence, pod: Pod, with_notes: bool = False) -> Explanation:
    explanation = explain_pod(evidence, pod)
    explanation.settle(with_notes)
    if explanation.open_node:
        place(evidence, pod, explanation.open_node)
    return explanation


def _outcome(move: Move, explanation: Explanation) -> Outcome:
    if move.claims:
        return Outcome.TIED
    outcomes = {Status.STUCK: Outcome.PENDING, Status.UNKNOWN: Outcome.UNKNOWN}
    return outcomes.get(explanation.status, Outcome.MOVES)


def _rebuild(
    evidence: Evidence,
    pod: Pod,
    claims: list[PersistentVolumeClaim],
    volumes: dict[PersistentVolume, LocalVolume],
) -> None:
    names = {claim.spec.volume_name for claim in claims}
    rebuilt = [local for volume, local in volumes.items() if volume.name in names]
    if any(local.rebuild for local in rebuilt):
        return  # another pod shares these claims
    for claim in claims:
        recreate_empty(evidence, claim)
    explanation = _schedule(evidence, pod)
    for local in rebuilt:
        local.rebuild = explanation
