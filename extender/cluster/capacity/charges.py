"""Which claims and volumes count against which node, and from when until when.

A claim counts from the moment that it has a `selected-node`, whoever set it. Its volume then takes
over until it is deleted. A claim or an expansion that makes no progress stops counting after the
expiry. Nothing is stored: `start` works it all out from the objects.
"""

from collections.abc import Sequence, Set
from functools import partial
from typing import Protocol

from extender.cluster.capacity.selections import Selections, claim_id
from extender.cluster.capacity.timing import EVENT_DELAY, Timeline
from extender.cluster.capacity.usage import LONG_AGO, Charge, PoolKey, PoolOnNode
from extender.cluster.changes import Change
from extender.cluster.containers import SetIndex, Table
from extender.cluster.indexes.labels import LabelIndex
from extender.cluster.store import Store
from extender.drivers import claim_size, driver_of
from extender.objects.node import Node
from extender.objects.selectors import EVERYTHING, NodeSelector, Selector, matches, node_selector
from extender.objects.storage import StorageClass
from extender.objects.volumes import PersistentVolume, PersistentVolumeClaim

# A volume populator fills a claim through a second one, named after the first one's UID.
_PRIME = "prime-"


class ChargeTotals(Protocol):
    """Where the charges are added up."""

    def add(self, charge: Charge) -> None: ...
    def mark_created(self, charge: Charge, size: int, at: float) -> None: ...
    def mark_deleted(self, charge: Charge, released_at: float) -> None: ...
    def cancel(self, charge: Charge, was_turned_down: bool = False) -> None: ...
    def mark_retained(self, charge: Charge) -> None: ...


class Charges:
    def __init__(
        self, store: Store, nodes: LabelIndex, totals: ChargeTotals, time: Timeline
    ) -> None:
        self._store = store
        self._nodes = nodes
        self._totals = totals
        self._time = time
        # A class that is deleted leaves its volumes on their disks, and may be made again.
        self._classes: dict[str, StorageClass] = {}
        # By `claim_id`: the bytes to go, and since when.
        self._expansions: dict[str, tuple[int, float]] = {}
        self._has_started = False
        self.selections = Selections(time)
        self._in_flight: dict[str, Charge] = {}  # by `claim_id`
        self._by_volume: dict[str, tuple[Charge, ...]] = {}  # as it was made, and each expansion
        self._populated: dict[str, str] = {}  # UID of a claim: the volume that is being filled
        self._unreachable: SetIndex[Selector, str] = SetIndex()  # volumes that no node reaches
        self._pools_on_nodes: Table[StorageClass, Table[str, PoolOnNode]] = Table(
            lambda storage_class: Table(partial(PoolOnNode, PoolKey.of(storage_class)))
        )
        self._reaching: Table[NodeSelector | None, Set[str]] = Table(
            lambda affinity: nodes.select(node_selector(affinity))
        )

    def start(self) -> None:
        store, changes = self._store, self._store.changes
        changes.subscribe(PersistentVolumeClaim, self._claim_changed)
        changes.subscribe(PersistentVolume, self._volume_changed)
        changes.subscribe(StorageClass, self._class_changed)
        changes.subscribe(Node, self._node_changed)
        self._classes = dict(store.classes)
        for volume in store.volumes.values():
            self._charge_volume(volume)
        for claim in store.provisioning_claims:
            self.selections.follow(None, claim)
        for claim in store.claims.values():
            bound = store.volumes.get(claim.spec.volume_name)
            if bound is None or claim.request.bytes > bound.spec.capacity.bytes:
                self._charge_claim(claim)
        self._reaching.clear()
        self._has_started = True

    def of(self, claim: PersistentVolumeClaim) -> Sequence[Charge]:
        """What an unbound claim has been charged already."""
        if volume := self._volume_of(claim):
            return self._by_volume.get(volume.name, ())
        return [charge] if (charge := self._in_flight.get(claim_id(claim))) else []

    def of_volume(self, name: str) -> Sequence[Charge]:
        return self._by_volume.get(name, ())

    def drop_abandoned(self) -> None:
        for id_, charge in list(self._in_flight.items()):
            selection = self.selections.by_claim.get(id_)
            # With neither, the claim is bound to a volume that never showed.
            _, since = self._expansions.get(id_, (0, charge.requested_at))
            if self._is_overdue(selection.since if selection else since):
                self._totals.cancel(self._in_flight.pop(id_))

    def _is_overdue(self, since: float) -> bool:
        return max(since, self._time.cut_off_at) <= self._time.now() - self._time.expiry

    def _claim_changed(self, change: Change[PersistentVolumeClaim]) -> None:
        old, new = change
        if old and (new is None or new.uid != old.uid):
            self.selections.forget(old)
            self._expansions.pop(claim_id(old), None)
            if charge := self._in_flight.pop(claim_id(old), None):
                self._totals.mark_deleted(charge, LONG_AGO)
            old = None
        if new is None:
            return
        if self.selections.follow(old, new) and (
            charge := self._in_flight.pop(claim_id(new), None)
        ):
            # A provisioner answers within seconds. Later it is a person who has given up on it.
            is_prompt = self._time.now() - charge.requested_at < EVENT_DELAY
            self._totals.cancel(charge, was_turned_down=is_prompt)
        if volume := self._volume_of(new):
            self._charge_volume(volume)  # its node or its size may be known only from the claim
        self._charge_claim(new)

    def _volume_changed(self, change: Change[PersistentVolume]) -> None:
        old, new = change
        if old and (new is None or (new.uid, new.class_name) != (old.uid, old.class_name)):
            self._discharge_volume(old, is_deleted=new is None or new.uid != old.uid)
        if old and old.spec.claim_ref:
            self._populated.pop(_populated_uid(old.spec.claim_ref.name), None)
        if new:
            self._charge_volume(new)
            if claim := self._claim_of(new):
                self._charge_claim(claim)

    def _class_changed(self, change: Change[StorageClass]) -> None:
        name, new = change.latest.name, change.latest
        old, self._classes[name] = self._classes.get(name), new
        self._pools_on_nodes.clear()
        if old and PoolKey.of(old) == PoolKey.of(new):
            return
        for volume in [v for v in self._store.volumes.values() if v.class_name == name]:
            self._discharge_volume(volume, is_deleted=False)
            self._charge_volume(volume)
        for claim in [c for c in self._store.claims.values() if c.class_name == name]:
            self._charge_claim(claim)

    def _node_changed(self, change: Change[Node]) -> None:
        old, new = change
        if old and new and old.metadata.labels == new.metadata.labels:
            return
        self._reaching.clear()
        if new is None:
            self._pools_on_nodes.clear()
        else:
            labels = self._nodes.labels[new.name]
            for topology in [t for t in self._unreachable if matches(t, labels)]:
                for name in self._unreachable.pop(topology):
                    if volume := self._store.volumes.get(name):
                        self._charge_volume(volume)

    def _charge_claim(self, claim: PersistentVolumeClaim) -> None:
        """Bring the claim's charge in line with what the driver has yet to do for it."""
        id_ = claim_id(claim)
        charge = self._in_flight.get(id_)
        if charge and claim.spec.volume_name and self._volume_of(claim) is None:
            return  # the watch on volumes is behind
        due = self._outstanding(claim)
        if charge and due and (charge.where, charge.size) == (due.where, due.size):
            return
        if due:
            self._in_flight[id_] = due
            self._totals.add(due)
        elif charge:
            del self._in_flight[id_]
        if charge:
            self._totals.cancel(charge)

    def _outstanding(self, claim: PersistentVolumeClaim) -> Charge | None:
        storage_class = self._provisioning_class(claim.class_name)
        if storage_class is None:
            return None
        size = claim_size(claim, storage_class)
        if volume := self._volume_of(claim):
            parts = self._by_volume.get(volume.name)
            more = size - _total(parts) if parts and claim.spec.volume_name else 0
            if parts and self._is_expanding(claim, more):
                return Charge(parts[0].where, more, claim.key, self._now())
            return None
        selections = self.selections.by_claim
        selection = selections.get(claim_id(claim))
        if selection is None or _populated_uid(claim.name) in selections:
            return None
        if self._is_overdue(selection.since):
            return None
        return Charge(
            self._pools_on_nodes[storage_class][selection.node], size, claim.key, self._now()
        )

    def _is_expanding(self, claim: PersistentVolumeClaim, more: int) -> bool:
        known = self._expansions.pop(claim_id(claim), None)
        if more <= 0:
            return False
        if known is None or known[0] != more:
            asked_at = None if self._has_started else claim.asked_at
            known = more, asked_at or self._time.now()
        self._expansions[claim_id(claim)] = known
        return not self._is_overdue(known[1])

    def _charge_volume(self, volume: PersistentVolume) -> None:
        storage_class = self._provisioning_class(volume.class_name)
        if storage_class is None:
            return
        name, ref = volume.name, volume.spec.claim_ref
        if ref and ref.name.startswith(_PRIME):
            self._populated[_populated_uid(ref.name)] = name
        parts = self._by_volume.get(name, ())
        size = self._size_of(volume, storage_class) - _total(parts)
        if size <= 0 or not (node := parts[0].where.node if parts else self._node_of(volume)):
            return
        where = self._pools_on_nodes[storage_class][node]
        created_at = self._time.now() if parts else self._created_at(volume)
        claim = self._claim_of(volume) if self._in_flight else None
        charge = self._in_flight.get(claim_id(claim)) if claim else None
        if claim and charge and charge.where == where and created_at > LONG_AGO:
            del self._in_flight[claim_id(claim)]
            self._totals.mark_created(charge, size, created_at)
        else:
            requested_at = created_at - EVENT_DELAY if self._has_started else LONG_AGO
            key = ref.key if ref and created_at > LONG_AGO else ""
            charge = Charge(where, size, key, requested_at, created_at)
            self._totals.add(charge)
        self._by_volume[name] = (*parts, charge)

    def _discharge_volume(self, volume: PersistentVolume, is_deleted: bool) -> None:
        self._unreachable.discard(volume.topology, volume.name)
        released_at = volume.released_at or self._time.now() - EVENT_DELAY
        for charge in self._by_volume.pop(volume.name, ()):
            if is_deleted and volume.spec.persistent_volume_reclaim_policy == "Delete":
                self._totals.mark_deleted(charge, released_at)
            elif is_deleted or charge.is_settled:
                self._totals.mark_retained(charge)
            else:
                self._totals.cancel(charge)

    def _created_at(self, volume: PersistentVolume) -> float:
        """Only a provisioned volume can be too young for a report: any other was there before."""
        if not volume.metadata.annotations.provisioned_by:
            return LONG_AGO
        if (sized_at := volume.sized_at) is None:
            return self._now()
        latest = sized_at.timestamp() + 1  # the timestamp is cut to whole seconds
        return latest if latest < self._time.current_at else min(latest, self._time.now())

    def _size_of(self, volume: PersistentVolume, storage_class: StorageClass) -> int:
        driver = driver_of(storage_class.provisioner)
        if not driver.states_volume_size:
            claim = self._claim_of(volume)
            return claim_size(claim, storage_class) if claim else 0
        is_block = volume.spec.volume_mode == "Block"
        return driver.volume_size(volume.spec.capacity.bytes, storage_class.parameters, is_block)

    def _node_of(self, volume: PersistentVolume) -> str:
        """Empty if it cannot be told. The volume is then like any other use of the disk."""
        nodes = self._reaching[volume.spec.node_affinity.required]
        if len(nodes) != 1:
            selected = claim.selected_node if (claim := self._claim_of(volume)) else None
            if selected and (selected in nodes or not nodes):
                return selected
            if not nodes:
                self._unreachable.add(volume.topology, volume.name)
            if not nodes or volume.topology == EVERYTHING:
                return ""
        return next(iter(nodes))

    def _claim_of(self, volume: PersistentVolume) -> PersistentVolumeClaim | None:
        if (ref := volume.spec.claim_ref) is None:
            return None
        if populated := self.selections.by_claim.get(_populated_uid(ref.name)):
            return populated.claim
        claim = self._store.claims.get(ref.key)
        return claim if claim and volume.is_reserved_for(claim) else None

    def _volume_of(self, claim: PersistentVolumeClaim) -> PersistentVolume | None:
        if name := self._populated.get(claim.uid):
            return self._store.volumes.get(name)
        if name := claim.spec.volume_name:  # any claim can name any volume
            volume = self._store.volumes.get(name)
            return volume if volume and volume.is_reserved_for(claim) else None
        reserved = self._store.volumes_by_claim[claim.key]
        return next((volume for volume in reserved if volume.is_reserved_for(claim)), None)

    def _provisioning_class(self, name: str) -> StorageClass | None:
        storage_class = self._classes.get(name)
        return storage_class if storage_class and storage_class.can_provision else None

    def _now(self) -> float:
        """What is found at the start may have been there for any time."""
        return self._time.now() if self._has_started else LONG_AGO


def _total(charges: Sequence[Charge]) -> int:
    return sum(charge.size for charge in charges) if charges else 0


def _populated_uid(claim_name: str) -> str:
    return claim_name[len(_PRIME) :] if claim_name.startswith(_PRIME) else ""
