"""A pod's new volumes of one class, and those in flight, must fit in one CSIStorageCapacity."""

from collections.abc import Iterator, Sequence, Set
from typing import NamedTuple

from extender.cluster.capacity import Rooms
from extender.cluster.ledger import charge_id
from extender.objects import kinds
from extender.objects.storage import StorageClass
from extender.objects.volumes import PersistentVolumeClaim
from extender.rules import reasons
from extender.rules.driver import lacking
from extender.rules.model import PodVolumes, Provisioning, Refusal, Refusals, require_read


class Demand(NamedTuple):
    """Claims of one class that tracks capacity, smallest first, and the room for them by node."""

    storage_class: StorageClass
    claims: Sequence[PersistentVolumeClaim]
    rooms: Rooms


def check_capacity(volumes: PodVolumes, group: Provisioning) -> Refusals:
    for storage_class, claims, rooms in demands(volumes, group):
        question = f'how much room class "{storage_class.name}" has'
        require_read(volumes.cluster, kinds.CAPACITIES, question)
        # A node with no driver has no report either. The driver is the cause to name.
        nodes = group.nodes
        if without_driver := lacking(volumes.cluster, storage_class.provisioner, nodes):
            nodes = nodes - without_driver

        if too_small := rooms.limit.below(claims[-1].request.bytes, nodes):
            yield Refusal(reasons.not_enough_storage(claims[-1]), too_small)
        if storage_class.is_additive:
            yield from _check_sum(claims, rooms, nodes - too_small if too_small else nodes)


def _check_sum(claims: Sequence[PersistentVolumeClaim], rooms: Rooms, nodes: Set[str]) -> Refusals:
    largest = claims[-1].request.bytes
    total = sum(claim.request.bytes for claim in claims)
    nodes = rooms.certain.below(total, nodes)
    is_alone = len(claims) == 1  # with nothing in flight it then gets the stock verdict
    short = nodes - {
        node
        for node in nodes
        for room in rooms[node]
        if room.limit >= largest and (room.free >= total or (is_alone and not room.charged))
    }
    but_for_charges = {
        node
        for node in short
        for room in rooms[node]
        if room.limit >= largest and (room.free + room.charged >= total or is_alone)
    }
    if len(but_for_charges) < len(short):
        yield Refusal(reasons.not_enough_storage_together(claims), short - but_for_charges)
    if but_for_charges:
        yield Refusal(reasons.storage_in_flight(claims), but_for_charges)


def demands(volumes: PodVolumes, group: Provisioning) -> Iterator[Demand]:
    by_class: dict[StorageClass, list[PersistentVolumeClaim]] = {}
    for claim, storage_class in group.claims:
        if claim.request.storage and volumes.cluster.tracks_capacity(storage_class):
            by_class.setdefault(storage_class, []).append(claim)
    for storage_class, claims in by_class.items():
        yield Demand(storage_class, claims, _rooms_for(volumes, claims))


def _rooms_for(volumes: PodVolumes, claims: Sequence[PersistentVolumeClaim]) -> Rooms:
    """A claim is never charged against itself."""
    reports = volumes.topology.reports[claims[0].class_name]
    charges = volumes.cluster.charges.by_id
    own = [charges[id_] for id_ in map(charge_id, claims) if id_ in charges]
    return Rooms(lambda node: reports.rooms_without(node, own)) if own else reports.rooms
