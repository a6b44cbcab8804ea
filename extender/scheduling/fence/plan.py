"""Which nodes need the fence, and which pods may pass it. Callers hold the cluster's lock."""

from collections.abc import Collection, Hashable, Iterable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from extender.cluster.pods.holds import Hold
from extender.cluster.view import Cluster
from extender.fit.nodes import may_run_on, tolerates
from extender.objects.meta import HELD
from extender.objects.node import Node, Taint
from extender.objects.pod import Pod
from extender.rules.evaluate import evaluate, judge
from extender.rules.holds import free_resources, hold_of_volumes_taken
from extender.rules.model import PodContext

FENCE = Taint(HELD, effect="NoSchedule")

# Waiting pods of other schedulers. Those in one list ask the same of a node.
Rivals = Collection[Sequence[Pod]]


class FencePlan(NamedTuple):
    deadline: float
    holders: list[Pod]  # those that exist, and must tolerate the taint before it is set


def fence_of(node: Node) -> Taint | None:
    return next((t for t in node.spec.taints if (t.key, t.effect) == (HELD, FENCE.effect)), None)


def passes_fence(pod: Pod) -> bool:
    return tolerates(pod.spec.tolerations, FENCE)


def group_rivals(pods: Iterable[Pod]) -> Rivals:
    groups: dict[Hashable, list[Pod]] = {}
    for pod in pods:
        spec = pod.spec
        selector = frozenset((spec.node_selector or {}).items())
        asks = frozenset(pod.requests().items()), spec.tolerations, spec.affinity, selector
        groups.setdefault(pod.key if spec.volumes else (spec.priority, *asks), []).append(pod)
    return groups.values()


def plan_fence(cluster: Cluster, name: str, rivals: Rivals) -> FencePlan | None:
    """None unless the rivals could take room that a holder can use."""
    node = cluster.nodes.get(name)
    if node is None or not rivals:
        return None
    holds = [hold for hold in cluster.holds.by_node.of(name) if _can_use(cluster, hold, node)]
    if not holds or not _is_threatened(cluster, node, holds, rivals):
        return None
    holders = {hold.pod.key: cluster.pending.by_key.get(hold.pod.key) for hold in holds}
    return FencePlan(max(hold.deadline for hold in holds), list(filter(None, holders.values())))


def bystanders(cluster: Cluster, node: Node, scheduler_names: Collection[str]) -> Iterator[Pod]:
    """Waiting pods that the taint keeps off the node although no hold does.

    They outrank every holder, or they are ours, so that filter keeps them off the held room.
    """
    highest = max(
        (hold.pod.spec.priority for hold in cluster.holds.by_node.of(node.name)), default=0
    )
    for pod in cluster.pending.by_key.values():
        if pod.is_unschedulable and not passes_fence(pod) and may_run_on(pod, node, [HELD]):
            context = PodContext(pod, cluster, cluster.topology)
            is_ours = pod.spec.scheduler_name in scheduler_names
            if (
                pod.spec.priority > highest
                or (is_ours and not free_resources(context, node).shortages(pod))
            ) and evaluate(cluster, pod, {node.name}).fits:
                yield pod


def _can_use(cluster: Cluster, hold: Hold, node: Node) -> bool:
    context = PodContext(hold.pod, cluster, cluster.topology)
    return may_run_on(hold.pod, node, [HELD]) and not free_resources(context, node).shortages(
        hold.pod
    )


def _is_threatened(cluster: Cluster, node: Node, holds: list[Hold], rivals: Rivals) -> bool:
    """Another scheduler sees neither the holds nor the pods that our bind is waiting with."""
    terminating = cluster.placements.load[node.name].terminating
    unseen = {*(hold.pod.uid for hold in holds), *(pod.uid for pod in terminating)}
    anyone = PodContext(Pod(), cluster, cluster.topology, victims=lambda _: unseen)
    free_to_them = free_resources(anyone, node)

    holders = {hold.pod.key: hold.pod for hold in holds}
    spare = free_resources(anyone, node)
    for pod in holders.values():
        spare.take(pod)
    spare_now = free_resources(anyone, node)
    for pod in (holders | {pod.key: pod for pod in terminating}).values():
        spare_now.take(pod)

    for group in rivals:
        rival = group[0]
        if (
            free_to_them.shortages(rival)
            or passes_fence(rival)
            or not may_run_on(rival, node, [HELD])
        ):
            continue
        held = [h for h in holds if h.pod.spec.priority >= rival.spec.priority]
        if not held or any(hold.is_for(rival) for hold in holds):
            continue
        verdict = evaluate(cluster, rival, {node.name}, victims=anyone.victims, holds=False)
        if not verdict.fits:
            continue
        if hold_of_volumes_taken(partial(judge, holds=False), verdict.context, node.name, held):
            return True
        if not fence_of(node) and not spare_now.shortages(rival):
            continue  # it has room even now, so something else keeps it off the node
        for pod in group:  # each may fit in the spare room, and yet not all
            if spare.shortages(pod):
                return True
            spare.take(pod)
    return False
