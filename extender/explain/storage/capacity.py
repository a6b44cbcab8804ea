"""Too little room for new volumes: none published, zero, too small, or taken by those in flight."""

import heapq
from collections.abc import Mapping, Set

from extender.drivers import is_additive
from extender.explain.evidence.evidence import Evidence, remembered
from extender.explain.evidence.mounts import figures_of
from extender.explain.evidence.reader import Read
from extender.explain.findings import Code, Diagnosis, Finding, Notes, Status, Step
from extender.explain.storage.leftovers import finished_pods
from extender.explain.words import SHOWN, claims_named, count, some
from extender.holds.disk_needs import NoNode, need_of
from extender.holds.new_nodes import FOR_A_NODE
from extender.objects import kinds
from extender.objects.meta import PLACEHOLDER
from extender.objects.pod import Pod
from extender.objects.quantity import format_bytes
from extender.objects.storage import StorageClass
from extender.rules.figures import CapacityFigures
from extender.rules.model import PodContext, Refusal, Verdict
from extender.rules.reasons import Cause

CAPACITY_CAUSES = (
    Cause.STORAGE_IN_FLIGHT,
    Cause.NOT_ENOUGH_STORAGE_TOGETHER,
    Cause.NOT_ENOUGH_STORAGE,
    Cause.OVER_BUDGET,
)


class _Survey:
    """The room that nodes have for some classes. It is the same for every pod that asks."""

    def __init__(self) -> None:
        self.seen: set[str] = set()
        self.rank: dict[
            str, tuple[float, str]
        ] = {}  # of nodes with a report; the roomiest is least
        self.with_room: set[str] = set()

    def extend(self, evidence: Evidence, refusal: Refusal) -> None:
        for node in refusal.nodes - self.seen:
            self.seen.add(node)
            if isinstance(room := figures_of(evidence, refusal, node), CapacityFigures):
                self.rank[node] = room.in_flight - room.reported, node
                if room.largest_volume:
                    self.with_room.add(node)


@remembered
def _survey_of(evidence: Evidence, classes: tuple[str, ...]) -> _Survey:
    return _Survey()


def no_room(evidence: Evidence, context: PodContext, refusal: Refusal) -> Finding:
    reason, nodes = refusal.reason, refusal.nodes
    wanting = [delayed for delayed in context.delayed if delayed.claim.name in reason.claims]
    classes = tuple(dict.fromkeys(delayed.storage_class.name for delayed in wanting))
    storage_class = wanting[0].storage_class
    driver = storage_class.provisioner
    survey = _survey_of(evidence, classes) if len(nodes) > SHOWN else _Survey()
    survey.extend(evidence, refusal)

    size = format_bytes(sum(claim.request.bytes for claim, _ in wanting))
    of_class = " and ".join(f'"{name}"' for name in classes)
    verb = "needs" if len(wanting) == 1 else "together need"
    wants = f"{claims_named(reason.claims)} {verb} {size} of class {of_class}"
    where = f"node {min(nodes)}" if len(nodes) == 1 else "the nodes that could take the pod"

    cause: Code = reason.cause
    advice: Notes = [Step("Free or add disk space, or recreate the claim with a smaller request.")]
    if any(claim.snapshot_source or claim.clone_source for claim, _ in wanting):
        advice = [Step("Free or add disk space there. A copy cannot be smaller than its source.")]
    if cause is Cause.OVER_BUDGET:
        fault = f"that would exceed the class's budget on {where}"
        text = "Remove volumes that are no longer needed, or raise the budget if the disk has room:"
        advice = [Step(text, ("describe", f"storageclass/{storage_class.name}"))]
    elif survey.rank.keys().isdisjoint(nodes):
        cause, fault = (
            Diagnosis.CAPACITY_NOT_PUBLISHED,
            f"{driver} publishes no capacity for {where}",
        )
        text = (
            "Its CSIDriver has storageCapacity: true, so a node without a report has no room. "
            "Check that its provisioner runs with --enable-capacity:"
        )
        advice = [Step(text, ("get", "csistoragecapacities", "-A"))]
    elif cause is Cause.STORAGE_IN_FLIGHT:
        fault = f"volumes in flight have taken the room on {where}"
        text = "If one of the claims in flight stays Pending, fix that claim first."
        advice = [Step(text), *advice]
    elif survey.with_room.isdisjoint(nodes):
        cause, fault = Diagnosis.CAPACITY_ZERO, f"{driver} reports zero for {where}"
        advice = _about_zero(storage_class)
    else:
        fault = f"there is too little room on {where}"

    def notes() -> Notes:
        yield from _roomiest(evidence, refusal, survey.rank)
        if silent := nodes - survey.rank.keys():
            yield f"no report for {some(silent)}"
        yield from finished_pods(evidence, storage_class.name, nodes)
        yield from _new_node(evidence, context.pod)
        yield from advice

    return Finding(cause, f"{wants}, but {fault}", notes())


def _new_node(evidence: Evidence, pod: Pod) -> Notes:
    """Whether the autoscaler has been asked for one, if any class has opted in."""
    if not any(c.metadata.annotations.new_node_capacity for c in evidence.all_held(kinds.CLASSES)):
        return
    evidence.reader.prefetch(Read(kinds.PODS, labels=f"{PLACEHOLDER}={FOR_A_NODE}"))
    try:
        with evidence.cluster.lock:
            waiting = list(evidence.cluster.pending.by_key.values())
            need_of(evidence.cluster, pod)
    except NoNode as why:
        yield f"No new node is asked for: {why}."
        return
    if came := pod.metadata.annotations.new_node:
        yield f"Node {came} came for the pod. Unless it proves to have room, no other is asked for."
    elif asking := [p for p in waiting if pod.key in p.metadata.annotations.placeholder.split()]:
        yield f"The autoscaler has been asked for a node, by placeholder {asking[0].key}."
    else:
        yield "A new node would help, but no placeholder was found that asks for one."


def _about_zero(storage_class: StorageClass) -> Notes:
    describe = ("describe", f"storageclass/{storage_class.name}")
    if _is_thin(storage_class):
        yield (
            "The class is thin, so zero need not mean full: the driver may be reporting the "
            "volume group, all of which the thin pool has taken."
        )
        yield Step(
            "Look at the thin pool on the node. If it has room, extend the volume group, or "
            "update the driver to one that reports the pool. The class names the pool:",
            describe,
        )
    else:
        text = (
            "The disks are full, or the class names a pool that is not there. Check its parameters:"
        )
        yield Step(text, describe)


def _is_thin(storage_class: StorageClass) -> bool:
    parameters = {key.lower(): value.lower() for key, value in storage_class.parameters.items()}
    says_thin = any("thin" in key and value in ("yes", "true") for key, value in parameters.items())
    return says_thin or (
        bool(storage_class.metadata.annotations.additive) and not is_additive(storage_class)
    )


def _roomiest(evidence: Evidence, refusal: Refusal, rank: Mapping[str, tuple[float, str]]) -> Notes:
    reporting: Set[str] = rank.keys() & refusal.nodes
    for _, node in heapq.nsmallest(SHOWN, map(rank.__getitem__, reporting)):
        if isinstance(room := figures_of(evidence, refusal, node), CapacityFigures):
            yield f"{node}: {_spell(room, evidence.reader.lacks_usage)}"
    if len(reporting) > SHOWN:
        yield f"and {count(len(reporting) - SHOWN, 'node')} with no more room than these"


def _spell(room: CapacityFigures, lacks_usage: bool) -> str:
    free = f"{format_bytes(room.reported)} {'left of the budget' if room.is_budget else 'reported'}"
    if room.largest_volume < room.reported:
        free += f" (one volume at most {format_bytes(room.largest_volume)})"
    if lacks_usage:
        return f"{free}, {format_bytes(room.needed)} needed"
    claims = f" ({some(room.in_flight_claims)})" if room.in_flight_claims else ""
    in_flight, needed = format_bytes(room.in_flight), format_bytes(room.needed)
    left = max(0, room.reported - room.in_flight)
    at_best = format_bytes(
        min(room.reported, max(left, room.reported - room.in_flight + room.in_doubt))
    )
    doubt = f"; {format_bytes(left)} to {at_best} are free" if room.in_doubt else ""
    return f"{free}, {in_flight} in flight{claims}, {needed} needed{doubt}"


def room_in_doubt(evidence: Evidence, verdict: Verdict, node: str) -> Finding | None:
    """The node has room only if its driver's report has counted the newest volumes."""
    for refusal in verdict.avoided:
        room = figures_of(evidence, refusal, node) if node in refusal.nodes else None
        if isinstance(room, CapacityFigures):
            summary = (
                f"node {node} has room for {claims_named(refusal.reason.claims)} if its driver's "
                "report has counted the newest volumes, which will soon be known"
            )
            notes = [f"{node}: {_spell(room, lacks_usage=False)}"]
            return Finding(Cause.STORAGE_IN_FLIGHT, summary, notes, Status.WAITING)
    return None
