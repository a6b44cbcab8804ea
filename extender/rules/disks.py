"""Where a volume's replica must be on the pod's node, it has to fit on one disk there."""

from collections import defaultdict
from collections.abc import Set
from functools import partial

from extender.cluster.capacity.disks import Disks, Piece
from extender.cluster.changes import Change
from extender.cluster.custom_resources import DisksChanged
from extender.cluster.view import Cluster
from extender.drivers import claim_size, driver_of, is_additive
from extender.rules import reasons
from extender.rules.driver import lacking
from extender.rules.events import ANY_POD, Hint, Hints, on
from extender.rules.figures import CapacityFigures
from extender.rules.model import PodContext, Provisioning, Refusal, Refusals, Rule
from extender.rules.reasons import Reason


def check_disks(context: PodContext, group: Provisioning) -> Refusals:
    disks = context.cluster.ledger.disks
    pieces = {
        claim: Piece(claim_size(claim, its_class), its_class, claim.key)
        for claim, its_class in (group.claims if disks.are_known else ())
        if driver_of(its_class.provisioner).has_disks and is_additive(its_class)
    }
    total, tight = sum(piece.size for piece in pieces.values()), set[str]()
    for its_class in {piece.storage_class for piece in pieces.values()}:
        below = disks.by_room(its_class).below(total, group.nodes)
        tight |= below - lacking(context.cluster, its_class.provisioner, below)
    if not tight:
        return

    claims, keys = list(pieces), {claim.key for claim in pieces}
    too_large = reasons.not_enough_storage(claims[0])
    if len(claims) > 1:
        too_large = reasons.not_enough_storage_together(claims)
    in_flight = reasons.storage_in_flight(claims)
    refused: dict[Reason, set[str]] = defaultdict(set)
    for node in tight:
        own = [piece for claim, piece in pieces.items() if not disks.has_replica(node, claim)]
        others = [p for p in disks.in_flight(node) if p.claim not in keys]
        if not disks.can_hold(node, own):
            refused[too_large].add(node)
        elif others and disks.can_hold(node, others) and not disks.can_hold(node, own + others):
            refused[in_flight].add(node)
    for reason, nodes in refused.items():
        yield Refusal(reason, nodes, partial(_figures, disks, list(pieces.values())))


def _figures(disks: Disks, own: list[Piece], node: str) -> CapacityFigures:
    free = [disks.free(disk) for disk in disks.on(node, own[0].storage_class)]
    others = [piece for piece in disks.in_flight(node) if piece not in own]
    return CapacityFigures(
        reported=sum(free),
        largest_volume=max(free, default=0),
        in_flight=sum(piece.size for piece in others),
        in_flight_claims=sorted(piece.claim for piece in others),
        needed=sum(piece.size for piece in own),
        claims=[piece.claim.partition("/")[2] for piece in own],
    )


@on(DisksChanged)
def _disks_changed(cluster: Cluster, change: Change[DisksChanged]) -> Hints:
    node = change.latest.node
    nodes: Set[str] | None = {node} if node else None
    yield Hint(ANY_POD, nodes)


DISKS = Rule(check_disks, (_disks_changed,))
