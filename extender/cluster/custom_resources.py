"""What the view keeps of snapshots, replicas and disks, whose kinds may be absent from a cluster.

There can be far more of these than of anything else, so each is cut down to a small record.
"""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from operator import countOf
from typing import Any, Generic, Protocol, TypeVar

import msgspec
from msgspec.structs import replace

from extender import drivers
from extender.cluster.changes import Changes
from extender.drivers import longhorn
from extender.objects import kinds
from extender.objects.kinds import Kind
from extender.objects.meta import Object, ObjectMeta, shared
from extender.objects.snapshots import (
    MANAGED_BY,
    DriverResource,
    Location,
    VolumeSnapshot,
    VolumeSnapshotContent,
)

T = TypeVar("T", bound=Object)
R = TypeVar("R")

OPTIONAL_KINDS: tuple[Kind[Any], ...] = (
    kinds.SNAPSHOTS,
    kinds.SNAPSHOT_CONTENTS,
    *drivers.SNAPSHOT_KINDS,
    *drivers.REPLICA_KINDS,
    longhorn.NODES,
    longhorn.SETTINGS,
)
_KIND_OF = {kind.type: kind for kind in OPTIONAL_KINDS}


@dataclass(frozen=True)
class SnapshotChanged:
    key: str | None = None  # None if it may concern any snapshot


@dataclass(frozen=True)
class DisksChanged:
    node: str | None = None  # None if it may concern any


class Snapshot(msgspec.Struct, gc=False):
    content: str
    is_ready: bool


class SnapshotContent(msgspec.Struct, gc=False):
    driver: str
    volume_handle: str
    snapshot_handle: str
    managed_by: str  # a node, with distributed snapshotting


class Records(Protocol):
    """Of one kind. An object's ID is whatever `put` returned for it."""

    def __len__(self) -> int: ...
    def put(self, obj: Any) -> Hashable: ...
    def delete(self, key: str) -> None: ...
    def keep_only(self, ids: set[Hashable]) -> None: ...


class ByKey(dict[str, R], Generic[T, R]):
    def __init__(self, record_of: Callable[[T], R], on_change: Callable[[str], None]) -> None:
        self._record_of = record_of
        self._on_change = on_change

    def put(self, obj: T) -> Hashable:
        key, record = obj.key, self._record_of(obj)
        if self.get(key) != record:
            self[key] = record
            self._on_change(key)
        return key

    def delete(self, key: str) -> None:
        if self.pop(key, None) is not None:
            self._on_change(key)

    def keep_only(self, ids: set[Hashable]) -> None:
        for key in self.keys() - ids:
            self.delete(key)


class ByName(ByKey[T, R]):
    """For the objects of a driver's one namespace."""

    def put(self, obj: T) -> Hashable:
        return super().put(replace(obj, metadata=ObjectMeta(name=obj.name)))

    def delete(self, key: str) -> None:
        super().delete(key.rpartition("/")[2])


class Locations:
    """The nodes that hold each volume or snapshot, by a driver's own resources."""

    def __init__(self) -> None:
        # By a hash of the object's key, which takes a quarter of the memory that the key would.
        self._by_object: dict[int, Location] = {}
        self._nodes: dict[str, tuple[str, ...]] = {}
        self._failed: dict[int, str] = {}

    def __len__(self) -> int:
        return len(self._by_object)

    def nodes_of(self, id_: str) -> tuple[str, ...]:
        return self._nodes.get(id_, ())

    def count_failed(self, id_: str) -> int:
        return countOf(self._failed.values(), id_)

    def put(self, obj: DriverResource) -> Hashable:
        self._set(object_id := hash(obj.key), obj.location)
        if obj.failed_id:
            self._failed[object_id] = obj.failed_id
        return object_id

    def delete(self, key: str) -> None:
        self._set(hash(key), None)

    def keep_only(self, ids: set[Hashable]) -> None:
        for object_id in (self._by_object.keys() | self._failed.keys()) - ids:
            self._set(object_id, None)

    def _set(self, object_id: int, new: Location | None) -> None:
        self._failed.pop(object_id, None)
        old = self._by_object.get(object_id)
        if old == new:
            return
        if old:
            del self._by_object[object_id]
            nodes = list(self._nodes.pop(old.id))
            nodes.remove(old.node)
            if nodes:
                self._nodes[old.id] = tuple(nodes)
        if new:
            new = self._by_object[object_id] = Location(shared(new.id), shared(new.node))
            self._nodes[new.id] = (*self.nodes_of(new.id), new.node)


class CustomResources:
    def __init__(self, changes: Changes) -> None:
        self._changes = changes
        self.snapshots = ByKey(_snapshot, self.announce)
        self.contents = ByKey(_content, lambda name: self.announce())
        self.locations = {k: Locations() for k in (*drivers.SNAPSHOT_KINDS, *drivers.REPLICA_KINDS)}
        self.disks: ByName[longhorn.LonghornNode, tuple[longhorn.Disk, ...]] = ByName(
            lambda node: node.disks, lambda name: changes.publish(None, DisksChanged(name))
        )
        self.settings: ByName[longhorn.LonghornSetting, str] = ByName(
            lambda setting: setting.value, lambda name: changes.publish(None, DisksChanged())
        )
        self.by_kind: dict[Kind[Any], Records] = {
            kinds.SNAPSHOTS: self.snapshots,
            kinds.SNAPSHOT_CONTENTS: self.contents,
            longhorn.NODES: self.disks,
            longhorn.SETTINGS: self.settings,
            **self.locations,
        }
        # Kinds that are being looked for or listed, so that an answer is only moments away.
        self.loading: set[Kind[Any]] = set()

    def announce(self, snapshot: str | None = None) -> None:
        self._changes.publish(None, SnapshotChanged(snapshot))

    def put(self, obj: Object) -> None:
        """One of another kind is left out."""
        if kind := _KIND_OF.get(type(obj)):
            self.by_kind[kind].put(obj)


def _snapshot(snapshot: VolumeSnapshot) -> Snapshot:
    is_ready = bool(snapshot.status.ready_to_use) and not snapshot.is_deleting
    return Snapshot(snapshot.status.bound_volume_snapshot_content_name, is_ready)


def _content(content: VolumeSnapshotContent) -> SnapshotContent:
    spec = content.spec
    return SnapshotContent(
        shared(spec.driver),
        shared(spec.source.volume_handle),
        content.status.snapshot_handle or spec.source.snapshot_handle,
        shared(content.metadata.labels.get(MANAGED_BY, "")),
    )
