"""The single disks of a driver that lists them, as Longhorn does. A volume lies on one disk."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import count
from typing import NamedTuple

from extender.cluster.capacity.usage import Charge
from extender.cluster.custom_resources import CustomResources
from extender.cluster.indexes.nodes_by_value import NodesByValue
from extender.cluster.store import Store
from extender.drivers import longhorn
from extender.drivers.longhorn import Disk
from extender.objects.storage import StorageClass
from extender.objects.volumes import PersistentVolumeClaim

_MOST_STEPS = 500  # of the search for a packing, after which the pod is given the benefit


class Piece(NamedTuple):
    """A volume that needs a disk."""

    size: int
    storage_class: StorageClass
    claim: str


class Disks:
    def __init__(
        self, store: Store, custom: CustomResources, recent_on: Callable[[str], Iterable[Charge]]
    ) -> None:
        """`recent_on` gives the charges whose volumes may have yet to get a disk on a node."""
        self._store = store
        self._custom = custom
        self._recent_on = recent_on
        self._by_class: dict[str, NodesByValue] = {}

    @property
    def are_known(self) -> bool:
        return bool(self._custom.disks) and {longhorn.NODES, longhorn.SETTINGS} <= self._store.known

    def on(self, node: str, storage_class: StorageClass) -> list[Disk]:
        return [d for d in self._custom.disks.get(node, ()) if d.suits(storage_class.parameters)]

    def size(self, disk: Disk) -> int:
        percentage = self._custom.settings.get(longhorn.OVERPROVISIONING, "")
        return disk.size * (int(percentage) if percentage.isdecimal() else 100) // 100

    def free(self, disk: Disk) -> int:
        return max(0, self.size(disk) - disk.scheduled)

    def by_room(self, storage_class: StorageClass) -> NodesByValue:
        """What surely fits: the roomiest disk, less all that is in flight on its node."""

        def room(node: str) -> int:
            roomiest = max(map(self.free, self.on(node, storage_class)), default=0)
            return roomiest - sum(piece.size for piece in self.in_flight(node))

        return self._by_class.setdefault(storage_class.name, NodesByValue(room))

    def in_flight(self, node: str) -> Iterator[Piece]:
        for charge in self._recent_on(node):
            claim = self._store.claims.get(charge.claim)
            its_class = claim and self._store.classes.get(claim.class_name)
            if claim and its_class and not self.has_replica(node, claim):
                yield Piece(charge.size, its_class, claim.key)

    def has_replica(self, node: str, claim: PersistentVolumeClaim) -> bool:
        volume = claim.spec.volume_name or f"pvc-{claim.uid}"
        return any(volume in disk.volumes for disk in self._custom.disks.get(node, ()))

    def can_hold(self, node: str, pieces: Sequence[Piece]) -> bool:
        free = {disk: self.free(disk) for disk in self._custom.disks.get(node, ())}
        pieces, steps = sorted(pieces, key=lambda piece: -piece.size), count()

        def place(index: int) -> bool:
            if index == len(pieces) or next(steps) > _MOST_STEPS:
                return True
            size, storage_class, _ = pieces[index]
            for disk in self.on(node, storage_class):
                free[disk] -= size
                if free[disk] >= 0 and place(index + 1):
                    return True
                free[disk] += size
            return False

        return place(0)

    def invalidate(self, node: str | None = None) -> None:
        if node is None:
            self._by_class.clear()
        for index in self._by_class.values():
            index.invalidate([node or ""])
