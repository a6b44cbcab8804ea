"""Exact bursts where the scheduler binds, beside its own volume plugins.

With no bind call, only `selected-node` tells which node won, and the next pod is filtered before
that is written. Until the watch shows it, a claim counts on every node that its pod passed on.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence, Set
from dataclasses import replace

from extender.cluster.capacity.usage import PoolKey
from extender.cluster.pods.passed import PassedPod
from extender.rules import reasons
from extender.rules.budget import check_budget
from extender.rules.capacity import check_capacity
from extender.rules.disks import check_disks
from extender.rules.model import DelayedClaim, PodContext, Provisioning, Refusal, Verdict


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
