"""What the pods that have just passed could change about a verdict, until their nodes are known.

Where the scheduler binds, only `selected-node` tells which node won, and the next pod is filtered
before that is written. Until then, a claim counts on every node that its pod passed on.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence, Set
from dataclasses import replace
from operator import attrgetter

from extender.cluster.capacity.usage import PoolKey
from extender.cluster.pods.passed import PassedPod
from extender.rules import reasons
from extender.rules.budget import check_budget
from extender.rules.capacity import check_capacity
from extender.rules.disks import check_disks
from extender.rules.model import DelayedClaim, PodContext, Provisioning, Refusal, Verdict
from extender.rules.shared_claims import claims_to_join


def rivals_of(verdict: Verdict, scheduler_binds: bool) -> list[PassedPod]:
    """A scheduler that binds keeps count of static volumes and attach slots by itself."""
    context = verdict.context
    if not (earlier := context.cluster.passed.before(context.pod)):
        return []
    shared = {claim.key for claim, _ in claims_to_join(context.cluster, context.pod)}
    rivals = [p for p in earlier if shared and not shared.isdisjoint(p.pod.claim_keys())]
    unplaced = [passed for passed in earlier if passed.unplaced]
    if context.delayed and not scheduler_binds:
        rivals += (
            p for p in unplaced if _may_take_a_volume(p, verdict) or _may_take_a_slot(p, verdict)
        )
    return unplaced + rivals if unplaced and any(contested(verdict)) else rivals


def _may_take_a_volume(passed: PassedPod, verdict: Verdict) -> bool:
    context = verdict.context
    classes = {c.name for _, c in context.delayed} & {c.name for _, c in passed.unplaced.values()}
    for available in filter(
        attrgetter("by_name"), map(context.topology.available.__getitem__, classes)
    ):
        reach = (group.nodes for node in passed.names for group in available.by_node.get(node, ()))
        if not all(map(verdict.fits.isdisjoint, reach)):
            return True
    return False


def _may_take_a_slot(passed: PassedPod, verdict: Verdict) -> bool:
    slots, pod = verdict.context.cluster.slots, verdict.context.pod
    both = Counter(slot.driver for each in (pod, passed.pod) for slot in slots.of_pod(each, True))
    return any(
        not passed.nodes.isdisjoint(slots.headroom[driver].below(count, verdict.fits))
        for driver, count in both.items()
        if driver in verdict.context.cluster.nodes_by_driver
    )


def contested(verdict: Verdict) -> Iterator[Refusal]:
    """The nodes that fit only if the pods before this one have gone elsewhere."""
    context = verdict.context
    earlier = [passed for passed in context.cluster.passed.before(context.pod) if passed.unplaced]
    for claims, members in verdict.provisioning if earlier else ():
        # Most often there is room even if all of them go to one node.
        at_risk = _too_full(context, claims, earlier, members & verdict.fits)
        by_rivals: dict[tuple[PassedPod, ...], set[str]] = defaultdict(set)
        for node in at_risk:
            shared = _sharing_disks(context, claims, node)
            rivals = (p for p in earlier if not all(map(p.nodes.isdisjoint, shared)))
            by_rivals[tuple(rivals)].add(node)
        for key, nodes in by_rivals.items():
            if refused := _too_full(context, claims, key, nodes):
                yield Refusal(reasons.storage_in_flight([c for c, _ in claims]), refused)


def _sharing_disks(
    context: PodContext, claims: Sequence[DelayedClaim], node: str
) -> list[Set[str]]:
    classes = {c for _, c in claims if context.cluster.tracks_capacity(c)}
    pools = (context.cluster.ledger.pools(c, context.topology) for c in classes)
    return [{node}, *(pool.nodes for of_class in pools for pool in of_class.at(node))]


def _too_full(
    context: PodContext, own: Sequence[DelayedClaim], earlier: Sequence[PassedPod], nodes: Set[str]
) -> Set[str]:
    pools = {PoolKey.of(storage_class) for _, storage_class in own}
    claims = {key: DelayedClaim(*pair) for p in earlier for key, pair in p.unplaced.items()}
    for delayed in own:
        claims.pop(delayed.claim.key, None)
    others = [delayed for delayed in claims.values() if PoolKey.of(delayed.storage_class) in pools]
    if not (others and nodes):
        return set()
    group = Provisioning((*own, *others), nodes)
    together = replace(context, delayed=[*group.claims])
    checks = check_capacity, check_disks, check_budget
    return set().union(*(refusal.nodes for check in checks for refusal in check(together, group)))
