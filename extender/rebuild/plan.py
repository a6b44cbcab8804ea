"""What a rebuild would do, worked out by playing it through in a private view."""

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from enum import StrEnum, auto

from msgspec.structs import replace

from extender.cluster.indexes.locality import host_of
from extender.explain.evidence.evidence import Evidence
from extender.explain.evidence.needs import fetch_claims_of, prefetch_for_simulation
from extender.explain.evidence.reader import Read
from extender.explain.findings import Diagnosis, Status
from extender.explain.subjects.pod import explain_pod
from extender.explain.subjects.simulation import evict, place, recreate_empty
from extender.objects import kinds
from extender.objects.meta import REBUILD, key_of
from extender.objects.node import selectable
from extender.objects.pod import Pod
from extender.objects.selectors import Selector, matches
from extender.objects.volumes import ClaimResources, PersistentVolumeClaim
from extender.rebuild import checks
from extender.rebuild.checks import Home, Refused
from extender.rebuild.marks import Mark, OldClaim, mark_of
from extender.rules.model import Unread
from extender.state.defaults import default_class

Claim = PersistentVolumeClaim

_TO_ADD = "Add a node that the pod may use, or room on one"
_JUST_DONE_SECONDS = 3600  # for so long, running it again says so instead of refusing


class State(StrEnum):
    """The most serious first."""

    REFUSED = auto()
    UNKNOWN = auto()
    POSSIBLE = auto()
    BEGUN = auto()  # a claim has been deleted, so the only way is forward
    DONE = auto()


@dataclass
class Replica:
    key: str
    state: State
    why: str = ""  # if it is refused, or could not be told
    mark: Mark | None = None
    pod_uid: str = ""
    is_node_gone: bool = False
    destination: str = ""  # one node that would take it; the scheduler chooses
    round: int = 1  # those of one round have different owners
    kept: list[str] = field(default_factory=list)
    grown: dict[str, str] = field(default_factory=dict)  # by claim: the size that it is made with


def plan_pod(evidence: Evidence, namespace: str, name: str) -> list[Replica]:
    """Empty if there is neither such a pod nor a rebuild of it. May raise `Unread`."""
    marks = [mark for mark in _marks(evidence) if mark.key == key_of(namespace, name)]
    pod = evidence.get(kinds.PODS, name, namespace)
    return _plan(evidence, [pod] if pod else [], marks)


def plan_node(evidence: Evidence, name: str) -> list[Replica]:
    prefetch_for_simulation(evidence)
    node = evidence.get(kinds.NODES, name)
    labels = selectable(name, node.metadata.labels) if node else {}

    def may_be_there(topology: Selector) -> bool:
        if node:
            return matches(topology, labels)
        return any(name in requirement.values for term in topology for requirement in term)

    if not evidence.reader.fetch_volumes_where(may_be_there):
        raise Unread(kinds.VOLUMES, "which volumes are on the node")
    near = (v for v in evidence.all_held(kinds.VOLUMES) if may_be_there(v.topology))
    there = [v for v in near if (host := host_of(v)) and (node or host == name)]
    claims = {v.spec.claim_ref.key for v in there if v.spec.claim_ref and v.status.phase == "Bound"}
    if not evidence.reader.fetch(*(Read(kinds.PODS, key.partition("/")[0]) for key in claims)):
        raise Unread(kinds.PODS, "which pods have their data on the node")
    pods = [
        pod
        for pod in evidence.all_held(kinds.PODS)
        if pod.status.phase != "Succeeded" and not claims.isdisjoint(pod.lasting_claim_keys())
    ]
    return _plan(evidence, pods, [mark for mark in _marks(evidence) if mark.node == name])


def _marks(evidence: Evidence) -> list[Mark]:
    """The latest of each replica. It is open until all of its volumes say that it is done."""
    if not evidence.reader.fetch(Read(kinds.VOLUMES, labels=REBUILD)):
        raise Unread(kinds.VOLUMES, "whether a rebuild is under way")
    marks = filter(None, map(mark_of, evidence.all_held(kinds.VOLUMES)))
    return list({m.key: m for m in sorted(marks, key=lambda m: m.done_at or float("inf"))}.values())


def _plan(evidence: Evidence, pods: list[Pod], marks: Iterable[Mark]) -> list[Replica]:
    found: dict[str, Replica] = {}
    for mark in marks:
        if not mark.done_at and _has_begun(evidence, mark):
            found[mark.key] = Replica(mark.key, State.BEGUN, mark=mark)
        elif evidence.cluster.clock.wall() - mark.done_at < _JUST_DONE_SECONDS:
            found[mark.key] = Replica(mark.key, State.DONE, mark=mark)
    fetch_claims_of(evidence, pods)
    owners = ((pod.namespace, pod.controller) for pod in pods)
    evidence.reader.prefetch(
        *(
            Read(kinds.STATEFUL_SETS, ns, o.name)
            for ns, o in owners
            if o and o.kind == "StatefulSet"
        )
    )
    # All checks come first, since playing one replica through changes the view.
    checked = []
    for pod in sorted(pods, key=lambda pod: pod.key):
        known = found.get(pod.key)
        if known and (known.state is State.BEGUN or _is_on_open_node(evidence, pod)):
            continue
        found[pod.key] = replica = Replica(pod.key, State.POSSIBLE, pod_uid=pod.uid)
        with _noting(replica):
            home = checks.home_of(evidence, pod)
            checks.check_node(evidence, pod, home)
            claims = checks.new_claims(evidence, pod, home)
            checks.check_replicas(evidence, pod)
            checked.append((replica, pod, home, claims))
    if checked:
        prefetch_for_simulation(evidence)
    rounds = Counter[object]()
    for replica, pod, home, claims in checked:
        rounds[owner := (pod.namespace, pod.controller)] += 1
        replica.round = rounds[owner]
        with _noting(replica):
            _play_through(evidence, replica, pod, home, claims)
    return sorted(found.values(), key=lambda r: (r.state is not State.BEGUN, r.round, r.key))


@contextmanager
def _noting(replica: Replica) -> Iterator[None]:
    """Whatever stops the block is noted on the replica."""
    try:
        yield
    except (Refused, Unread) as error:
        replica.state = State.REFUSED if isinstance(error, Refused) else State.UNKNOWN
        replica.why = str(error)


def _has_begun(evidence: Evidence, mark: Mark) -> bool:
    now = ((old, evidence.get(kinds.CLAIMS, old.name, mark.namespace)) for old in mark.claims)
    return any(claim is None or claim.uid != old.uid or claim.is_deleting for old, claim in now)


def _is_on_open_node(evidence: Evidence, pod: Pod) -> bool:
    node = evidence.get(kinds.NODES, pod.spec.node_name) if pod.spec.node_name else None
    return node is not None and not (node.spec.unschedulable or node.is_down)


def _play_through(
    evidence: Evidence, replica: Replica, pod: Pod, home: Home, claims: dict[Claim, Claim]
) -> None:
    replica.mark = Mark(pod.namespace, pod.name, home.node, tuple(_old_claims(home)))
    replica.is_node_gone, replica.kept = home.is_gone, home.kept
    successor = evict(evidence, pod)
    for old, new in claims.items():
        recreate_empty(evidence, _as_made_again(evidence, replica, old, new))
    explanation = explain_pod(evidence, successor)
    explanation.settle(with_notes=False)
    for kind in evidence.reader.unread.keys() & set(kinds.VIEW_KINDS):
        raise Unread(kind, "where the new replica would fit")
    if explanation.status is Status.STUCK:
        raise Refused(f"with new claims it would fit nowhere: {explanation.verdict}. {_TO_ADD}")
    if not explanation.open_node or explanation.cause is not Diagnosis.STORAGE_FINE:
        replica.state, replica.why = (
            State.UNKNOWN,
            f"could not tell where it would fit: {explanation.verdict}",
        )
        return
    replica.destination = explanation.open_node
    place(evidence, successor, explanation.open_node)


def _old_claims(home: Home) -> Iterator[OldClaim]:
    for mount in home.local:
        claim, volume = mount.claim, mount.volume
        assert claim
        policy = volume.spec.persistent_volume_reclaim_policy if volume else ""
        if earlier := volume and mark_of(volume):  # an attempt that was cut off has set Retain
            policy = next((old.policy for old in earlier.claims if old.uid == claim.uid), policy)
        yield OldClaim(
            claim.name, claim.uid, str(claim.request.storage), claim.spec.volume_name, policy
        )


def _as_made_again(evidence: Evidence, replica: Replica, old: Claim, new: Claim) -> Claim:
    """At the size that it is to be grown back to."""
    classes = evidence.every(kinds.CLASSES, f'how claim "{old.name}" would get a volume')
    default = default_class(classes) if new.spec.storage_class_name is None else None
    name = new.class_name or (default.name if default else "")
    storage_class = evidence.held(kinds.CLASSES, name)
    if not (storage_class and storage_class.delays_binding):
        raise Refused(
            f'claim "{old.name}" would be of class "{name}", which is not WaitForFirstConsumer, '
            "so its volume could be made where the pod cannot run"
        )
    if new is not old and new.spec.volume_name:
        raise Refused(f'the template of claim "{old.name}" names its volume')
    if new.request.value < old.request.value:
        if not storage_class.allow_volume_expansion:
            raise Refused(
                f'claim "{old.name}" has {old.request.storage} and would be made with '
                f'{new.request.storage}, but class "{name}" does not allow expansion'
            )
        replica.grown[old.name] = str(new.request.storage)
    size = ClaimResources(max(old.request, new.request, key=lambda request: request.value))
    spec = replace(
        new.spec, storage_class_name=name, resources=size, volume_name=old.spec.volume_name
    )
    return replace(old, spec=spec)
