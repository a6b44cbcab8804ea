"""The objects themselves, and the indexes that need no knowledge of nodes' labels."""

from typing import Any

from extender.cluster.changes import Change, Changes
from extender.cluster.containers import Index, SetIndex, Table
from extender.objects import kinds
from extender.objects.kinds import Kind
from extender.objects.node import Node
from extender.objects.pod import Pod
from extender.objects.storage import (
    CSIDriver,
    CSINode,
    CSIStorageCapacity,
    StorageClass,
    VolumeAttachment,
)
from extender.objects.volumes import PersistentVolume, PersistentVolumeClaim


class Store:
    def __init__(self) -> None:
        # Kinds that have been read. Any other kind is unknown, which is not the same as empty.
        self.known: set[Kind[Any]] = set()

        self.nodes: dict[str, Node] = {}
        self.pods: dict[str, Pod] = {}
        self.volumes: dict[str, PersistentVolume] = {}
        self.claims: dict[str, PersistentVolumeClaim] = {}
        self.classes: dict[str, StorageClass] = {}
        self.drivers: dict[str, CSIDriver] = {}
        self.csi_nodes: dict[str, CSINode] = {}
        self.capacities: dict[str, CSIStorageCapacity] = {}
        self.attachments: dict[str, VolumeAttachment] = {}
        self.by_kind: dict[Kind[Any], dict[str, Any]] = {
            kinds.NODES: self.nodes,
            kinds.PODS: self.pods,
            kinds.VOLUMES: self.volumes,
            kinds.CLAIMS: self.claims,
            kinds.CLASSES: self.classes,
            kinds.DRIVERS: self.drivers,
            kinds.CSI_NODES: self.csi_nodes,
            kinds.CAPACITIES: self.capacities,
            kinds.ATTACHMENTS: self.attachments,
        }

        self.volumes_by_claim: Index[str, PersistentVolume] = Index(
            lambda volume: [volume.spec.claim_ref.key] if volume.spec.claim_ref else []
        )
        self.claims_by_volume: Index[str, PersistentVolumeClaim] = Index(
            lambda claim: [claim.spec.volume_name] if claim.spec.volume_name else []
        )
        # Those with a `selected-node` and no volume yet.
        self.provisioning_claims: set[PersistentVolumeClaim] = set()
        self.attachments_by_node: Index[str, VolumeAttachment] = Index(
            lambda attachment: [attachment.spec.node_name]
        )
        self.attachments_by_volume: Index[str, VolumeAttachment] = Index(
            lambda attachment: [attachment.spec.source.persistent_volume_name]
        )
        # By driver, then by handle. A driver is indexed when first asked for.
        self.volumes_by_handle: Table[str, dict[str, PersistentVolume]] = Table(self._handles_of)
        self.nodes_with_csi_node: set[str] = set()
        self.nodes_by_driver: SetIndex[str, str] = SetIndex()
        self.nodes_by_migrated_plugin: SetIndex[str, str] = SetIndex()

        self.changes = Changes()
        self.changes.subscribe(PersistentVolume, lambda c: self.volumes_by_claim.replace(*c))
        self.changes.subscribe(PersistentVolumeClaim, self._index_claim)
        self.changes.subscribe(PersistentVolume, self._index_handle)
        self.changes.subscribe(VolumeAttachment, self._index_attachment)
        self.changes.subscribe(CSINode, self._index_csi_node)

    def tracks_capacity(self, storage_class: StorageClass) -> bool:
        driver = self.drivers.get(storage_class.provisioner)
        return driver is not None and driver.spec.storage_capacity

    def _handles_of(self, driver: str) -> dict[str, PersistentVolume]:
        volumes = self.volumes.values()
        return {
            csi.volume_handle: v for v in volumes if (csi := v.spec.csi) and csi.driver == driver
        }

    def _index_handle(self, change: Change[PersistentVolume]) -> None:
        for volume in change.versions if self.volumes_by_handle else ():
            if (csi := volume.spec.csi) and csi.driver in self.volumes_by_handle:
                handles = self.volumes_by_handle[csi.driver]
                if volume is change.new:
                    handles[csi.volume_handle] = volume
                elif handles.get(csi.volume_handle) is volume:
                    del handles[csi.volume_handle]

    def _index_claim(self, change: Change[PersistentVolumeClaim]) -> None:
        old, new = change
        self.claims_by_volume.replace(old, new)
        if old:
            self.provisioning_claims.discard(old)
        if new and new.selected_node and not new.spec.volume_name:
            self.provisioning_claims.add(new)

    def _index_attachment(self, change: Change[VolumeAttachment]) -> None:
        self.attachments_by_node.replace(*change)
        self.attachments_by_volume.replace(*change)

    def _index_csi_node(self, change: Change[CSINode]) -> None:
        old, new = change
        if old:
            self.nodes_with_csi_node.discard(old.name)
            for driver in old.drivers:
                self.nodes_by_driver.discard(driver, old.name)
            for plugin in old.migrated_plugins:
                self.nodes_by_migrated_plugin.discard(plugin, old.name)
        if new:
            self.nodes_with_csi_node.add(new.name)
            for driver in new.drivers:
                self.nodes_by_driver.add(driver, new.name)
            for plugin in new.migrated_plugins:
                self.nodes_by_migrated_plugin.add(plugin, new.name)
