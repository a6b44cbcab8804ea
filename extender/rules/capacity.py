"""A pod's new volumes, with those in flight, must fit in a pool that the node reaches."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence, Set
from enum import IntEnum, auto
from functools import partial

from extender.cluster.capacity.class_pools import ClassPools
from extender.cluster.capacity.ledger import SpaceFreed
from extender.cluster.capacity.pool import Pool
from extender.cluster.changes import Change
from extender.cluster.view import Cluster
from extender.objects import kinds
from extender.objects.storage import CSIStorageCapacity
from extender.rules import reasons
from extender.rules.demand import Demand, demands
from extender.rules.driver import csi_driver_changed, lacking
from extender.rules.events import Hint, Hints, on, with_class
from extender.rules.figures import CapacityFigures
from extender.rules.model import (
    PodContext,
    Provisioning,
    Refusal,
    Refusals,
    Rule,
    require_read,
)

# How long a pod waits on a pool of uncertain size before it may try there.
PATIENCE_SECONDS = 15


class _Fit(IntEnum):
    """Of a node's pools the best decides."""

    TOO_SMALL = auto()
    IN_FLIGHT = auto()
    WORTH_A_TRY = auto()
    FITS = auto()


def check_capacity(context: PodContext, group: Provisioning) -> Refusals:
    for demand, pools in reported_demands(context, group):
        storage_class = demand.storage_class
        question = f'how much room class "{storage_class.name}" has'
        require_read(context.cluster, kinds.CAPACITIES, question)
        # A node with no driver has no report either. The driver is the cause to name.
        nodes = group.nodes
        if without_driver := lacking(context.cluster, storage_class.provisioner, nodes):
            nodes = nodes - without_driver

        figures = partial(_figures, demand, pools, False)
        if too_small := pools.by_limit.below(demand.largest_size, nodes):
            yield Refusal(reasons.not_enough_storage(demand.largest), too_small, figures)
            nodes = nodes - too_small
        if pools.of_class.key.is_additive and (
            tight := pools.by_certain_fit.below(demand.total, nodes)
        ):
            yield from _check_sum(context, demand, pools, tight)


def reported_demands(
    context: PodContext, group: Provisioning
) -> Iterator[tuple[Demand, ClassPools]]:
    cluster = context.cluster
    for demand in demands(context, group):
        if cluster.tracks_capacity(demand.storage_class):
            yield demand, cluster.ledger.pools(demand.storage_class, context.topology)


def _check_sum(context: PodContext, demand: Demand, pools: ClassPools, nodes: Set[str]) -> Refusals:
    largest, total, is_alone = demand.largest_size, demand.total, len(demand.claims) == 1
    # A pod with several claims never tries: one volume could be made, and tie it to a full node.
    created = context.pod.metadata.creation_timestamp
    patient_since = context.cluster.ledger.time.now() - PATIENCE_SECONDS
    may_try = len(context.delayed) == 1 and (not created or created.timestamp() <= patient_since)

    def fit(pool: Pool) -> _Fit:
        reported, own = pool.reported, demand.charged_on(pool.nodes) if demand.charged else 0
        if pool.limit < largest or (
            not is_alone and reported is not None and reported + own < total
        ):
            return _Fit.TOO_SMALL
        # A lone claim gets the stock verdict if the report is up to date.
        if reported is None or pool.free + own >= (min(total, reported) if is_alone else total):
            return _Fit.FITS
        if context.is_hopeful and pool.room_at_best + own >= total:
            return _Fit.WORTH_A_TRY
        is_overdue = pool.uncertain_since is not None and pool.uncertain_since <= patient_since
        if may_try and is_overdue and pool.room_at_best + own >= total:
            return _Fit.IN_FLIGHT if _could_strand(context.cluster, pool) else _Fit.WORTH_A_TRY
        return _Fit.IN_FLIGHT

    by_fit: dict[_Fit, set[str]] = defaultdict(set)
    for pool, reaching in pools.reached_by(nodes):
        by_fit[fit(pool)].update(reaching)
    better = by_fit[_Fit.FITS]
    for outcome, reason in (
        (_Fit.WORTH_A_TRY, reasons.storage_perhaps_in_flight),
        (_Fit.IN_FLIGHT, reasons.storage_in_flight),
        (_Fit.TOO_SMALL, reasons.not_enough_storage_together),
    ):
        if refused := by_fit[outcome] - better:
            figures = partial(_figures, demand, pools, outcome is not _Fit.TOO_SMALL)
            yield Refusal(reason(demand.claims), refused, figures)
            better |= refused


def _could_strand(cluster: Cluster, pool: Pool) -> bool:
    """Whether a try could take the room of a pod that has some of its volumes there already."""
    claims = (charge.claim for charge in pool.usage.recent if charge.is_in_flight)
    pods = (pod for claim in claims for pod in cluster.pending.by_claim.of(claim))
    return any(len(pod.claim_names()) > 1 for pod in pods)


def _figures(
    demand: Demand, pools: ClassPools, is_cautious: bool, node: str
) -> CapacityFigures | None:
    """Volumes that the report may well have counted are given only if they are the reason."""
    offering = [pool for pool in pools.at(node) if pool.limit >= 0]
    if not offering:
        return None
    pool = max(offering, key=lambda pool: (pool.room, pool.limit))
    reported = pool.limit if pool.reported is None else pool.reported
    free = (pool.free if is_cautious else pool.room_at_best) + demand.charged_on(pool.nodes)
    in_flight = 0 if free == math.inf else max(0, reported - int(free))
    others: Sequence[str] = [c.claim for c in pool.unreported() if c not in demand.charged]
    return CapacityFigures(
        reported=reported,
        largest_volume=pool.limit,
        in_flight=in_flight,
        in_flight_claims=sorted(set(others)) if in_flight else [],
        needed=demand.total,
        claims=[claim.name for claim in demand.claims],
        in_doubt=max(0, int(pool.room_at_best - pool.room)) if is_cautious and in_flight else 0,
    )


@on(CSIStorageCapacity)
def _report_rose(cluster: Cluster, change: Change[CSIStorageCapacity]) -> Hints:
    old, new = change
    if new and _offers_more(old, new):
        yield Hint(with_class(new.storage_class_name), cluster.topology.nodes.select(new.topology))


def _offers_more(old: CSIStorageCapacity | None, new: CSIStorageCapacity) -> bool:
    if not old or old.topology != new.topology or old.storage_class_name != new.storage_class_name:
        return True
    return any(
        after is not None and (before is None or after.bytes > before.bytes)
        for before, after in ((old.capacity, new.capacity), (old.volume_limit, new.volume_limit))
    )


@on(SpaceFreed)
def space_freed(cluster: Cluster, change: Change[SpaceFreed]) -> Hints:
    yield Hint(with_class(change.latest.class_name), change.latest.nodes)


CAPACITY = Rule(check_capacity, (_report_rose, space_freed, csi_driver_changed))
