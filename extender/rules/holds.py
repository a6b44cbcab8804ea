"""A pod may not take what is held for another: CPU and memory, attach slots, volumes or bytes."""

from collections.abc import Callable, Sequence, Set
from dataclasses import replace
from functools import partial
from typing import Any

from extender.cluster.changes import Change
from extender.cluster.pods.holds import Hold, HoldKind
from extender.cluster.pods.passed import PassedPod
from extender.cluster.pods.placements import Placement, departure
from extender.cluster.view import Cluster
from extender.fit.resources import FreeResources
from extender.objects.node import Node
from extender.objects.pod import Pod
from extender.rules import reasons
from extender.rules.attach_limits import ATTACH_LIMITS
from extender.rules.claims import resolve_claims
from extender.rules.events import ANY_POD, ClusterEvent, Hint, Hints, on
from extender.rules.model import DelayedClaim, PodContext, Refusal, Refusals, Rule, Verdict

Judge = Callable[[PodContext, Set[str]], Verdict]


def check_holds(judge_volumes: Judge, context: PodContext, nodes: Set[str]) -> Refusals:
    holds = context.cluster.holds

    def counts(hold: Hold) -> bool:
        """A pod that bind has taken on is counted already, but for the claims not yet written."""
        return hold.kind is HoldKind.HALF_BOUND or not _is_being_bound(context.cluster, hold)

    for node in sorted(holds.unbound_by_node.keys() & nodes):
        held = list(filter(counts, holds.against(context.pod, node)))
        if held and (
            hold := _resources_taken(context, node, held)
            or _volumes_taken(judge_volumes, context, node, held)
        ):
            yield Refusal(reasons.room_held(hold), {node})


def _volumes_taken(
    judge_volumes: Judge, context: PodContext, node: str, held: Sequence[Hold]
) -> Hold | None:
    """The hold whose attach slots, static volumes or bytes the pod would take."""
    if not context.pod.spec.volumes:
        return None
    return _slots_taken(context, node, held) or _supply_taken(judge_volumes, context, node, held)


def _is_being_bound(cluster: Cluster, hold: Hold) -> bool:
    placement = cluster.placements.by_pod.get(hold.pod.key)
    return placement is not None and placement.is_assumed


def _free_resources(context: PodContext, node: Node) -> FreeResources:
    """What the node has left for the pod once the victims and the terminating pods are gone."""
    placements = context.cluster.placements
    used = placements.load[node.name].staying
    own = placements.by_pod.get(context.pod.key)
    if (victims := context.victims(node.name)) or own:
        used = used.copy()
        for placement in placements.by_node[node.name]:
            if not placement.pod.is_deleting and (placement is own or placement.pod.uid in victims):
                used.subtract(placement.pod.requests())
    return FreeResources(node, used)


def _resources_taken(context: PodContext, name: str, held: Sequence[Hold]) -> Hold | None:
    cluster, pod = context.cluster, context.pod
    node = cluster.nodes.get(name)
    if node is None or (free := _free_resources(context, node)).shortages(pod):
        return None  # no hold is to blame
    # A holder that is still terminating counts once, by its hold.
    for other in cluster.placements.load[name].terminating:
        is_holder = any(hold.is_for(other) for hold in cluster.holds.by_node[name])
        if not (is_holder or other.uid in context.victims(name)):
            free.take(other)
    for passed in cluster.passed.before(pod):
        if name in passed.nodes and not any(hold.is_for(passed.pod) for hold in held):
            free.take(passed.pod)
    for hold in held:
        if hold.pod.spec.priority >= pod.spec.priority and not _is_being_bound(cluster, hold):
            free.take(hold.pod)
            if free.shortages(pod):
                return hold
    return None


def _slots_taken(context: PodContext, node: str, held: Sequence[Hold]) -> Hold | None:
    cluster = context.cluster
    needed = cluster.slots.of_pod(context.pod, True)
    if not (needed and cluster.slots.usage[node].headroom):
        return None
    leaving = [pod.uid for pod in cluster.placements.load[node].terminating]
    usage = cluster.slots.usage_without(node, {*leaving, *context.victims(node)})
    wanted = needed.difference(usage.mounted)
    drivers = {slot.driver for slot in wanted} & usage.headroom.keys()
    for hold in held:
        if hold.pod.spec.priority >= context.pod.spec.priority:
            wanted |= cluster.slots.of_pod(hold.pod, True).difference(usage.mounted)
            if any(sum(s.driver == d for s in wanted) > usage.headroom[d] for d in drivers):
                return hold
    return None


def _supply_taken(
    judge_volumes: Judge, context: PodContext, node: str, held: Sequence[Hold]
) -> Hold | None:
    """The holders' unbound claims have to fit together with the pod's, if they fit without."""

    def fit(claims: Sequence[DelayedClaim]) -> bool:
        together = replace(context, pod=Pod(), bound=[], delayed=list(dict.fromkeys(claims)))
        return bool(judge_volumes(together, {node}).fits)

    claims: list[DelayedClaim] = []
    for hold in held if context.delayed else ():
        holder = PodContext(hold.pod, context.cluster, context.topology)
        if any(resolve_claims(holder)):
            continue
        # One that has a selected node is in flight, and counts without a hold.
        unbound = [delayed for delayed in holder.delayed if delayed.claim.selected_node is None]
        if unbound and fit([*claims, *unbound]):
            claims += unbound
            if not fit([*claims, *context.delayed]) and fit(context.delayed):
                return hold
    return None


@on(Hold)
def _hold_changed(cluster: Cluster, change: Change[Hold]) -> Hints:
    if change.old:
        yield Hint(ANY_POD, {change.old.node})


@on(Placement)
def _pod_left(cluster: Cluster, change: Change[Placement]) -> Hints:
    if (left := departure(change)) and left.node in cluster.holds.by_node:
        yield Hint(ANY_POD, {left.node})


@on(PassedPod)
def _passed_pod_settled(cluster: Cluster, change: Change[PassedPod]) -> Hints:
    if cluster.holds.by_node:
        yield Hint(ANY_POD, cluster.holds.by_node.keys() & change.latest.nodes)


@on(Node)
def _node_grew(cluster: Cluster, change: Change[Node]) -> Hints:
    old, new = change
    if old and new and old.status.allocatable != new.status.allocatable:
        yield Hint(ANY_POD, {new.name})


def holds_rule(judge_volumes: Judge) -> Rule[Set[str]]:
    """It is given the other rules, to ask them about the holders' claims."""
    events: tuple[ClusterEvent[Any], ...] = (
        _hold_changed,
        _pod_left,
        _passed_pod_settled,
        _node_grew,
    )
    return Rule(partial(check_holds, judge_volumes), events=events + ATTACH_LIMITS.events)
