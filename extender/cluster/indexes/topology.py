"""Everything that depends on nodes' labels: which nodes a selector means, and what they reach."""

from extender.cluster.changes import Change
from extender.cluster.containers import Table
from extender.cluster.indexes.available import AvailableVolumes
from extender.cluster.indexes.labels import LabelIndex
from extender.cluster.store import Store
from extender.objects.meta import Labels
from extender.objects.node import Node, selectable
from extender.objects.storage import StorageClass
from extender.objects.volumes import PersistentVolume


class TopologyIndex:
    """The view has one that follows events. A request that brings its own nodes gets another."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self.nodes = LabelIndex()
        # By class name. A class is indexed when first asked for, and kept current from then on.
        self.available: Table[str, AvailableVolumes] = Table(self._index_volumes)

    def put_node(self, name: str, labels: Labels | None) -> None:
        labels = None if labels is None else selectable(name, labels)
        if labels != self.nodes.labels.get(name):
            self.nodes.put(name, labels)
            for volumes in self.available.values():
                volumes.relabel(name, labels)

    def follow_changes(self) -> None:
        changes = self._store.changes
        changes.subscribe(Node, self._node_changed)
        changes.subscribe(PersistentVolume, self._volume_changed)
        changes.subscribe(StorageClass, self._class_changed)

    def _node_changed(self, change: Change[Node]) -> None:
        self.put_node(change.latest.name, change.new.metadata.labels if change.new else None)

    def _volume_changed(self, change: Change[PersistentVolume]) -> None:
        old, new = change
        if old and old.is_available and old.class_name in self.available:
            self.available[old.class_name].remove(old)
        if new and new.is_available and new.class_name in self.available:
            self.available[new.class_name].add(new)

    def _class_changed(self, change: Change[StorageClass]) -> None:
        if change.new is None:
            self.available.invalidate([change.latest.name])

    def _index_volumes(self, class_name: str) -> AvailableVolumes:
        volumes = self._store.volumes.values()
        of_class = (v for v in volumes if v.is_available and v.class_name == class_name)
        return AvailableVolumes(self.nodes, of_class)
