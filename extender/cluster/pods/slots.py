"""Attach slots: which volumes take one, and how many each node has left."""

import math
from collections import Counter
from collections.abc import Container, Iterable
from typing import NamedTuple

import msgspec

from extender.cluster.changes import Change
from extender.cluster.containers import Table
from extender.cluster.indexes.nodes_by_value import NodesByValue
from extender.cluster.pods.placements import Placement, Placements
from extender.cluster.store import Store
from extender.objects.pod import Pod
from extender.objects.sources import IN_TREE_PLUGINS, PORTWORX, InTreePlugin
from extender.objects.storage import CSINode, StorageClass, VolumeAttachment
from extender.objects.volumes import PersistentVolume, PersistentVolumeClaim


class Slot(NamedTuple):
    driver: str
    handle: str


class Usage(msgspec.Struct, gc=False):
    """One node's attach slots. Only drivers with a limit appear in `headroom`."""

    headroom: dict[str, int]
    mounted: tuple[Slot, ...]  # by the node's pods; another pod shares these for free


class Slots:
    def __init__(self, store: Store, placements: Placements) -> None:
        self._store = store
        self._placements = placements
        self.usage: Table[str, Usage] = Table(self.usage_without)
        self.headroom: Table[str, NodesByValue] = Table(  # by driver
            lambda driver: NodesByValue(
                lambda node: self.usage[node].headroom.get(driver, math.inf)
            )
        )
        changes = store.changes
        changes.subscribe(Placement, self._placement_changed)
        changes.subscribe(CSINode, lambda change: self.invalidate([change.latest.name]))
        changes.subscribe(VolumeAttachment, self._attachment_changed)
        changes.subscribe(PersistentVolumeClaim, lambda c: self._invalidate_users_of([c.latest]))
        changes.subscribe(PersistentVolume, self._volume_changed)
        changes.subscribe(StorageClass, self._class_changed)

    def of_pod(self, pod: Pod, portworx_migrated: bool) -> set[Slot]:
        """Portworx is the one in-tree plugin that counts only where a node has migrated it."""
        disks = [self._disk_of_claim(key) for key in pod.claim_keys()]
        disks += [volume.in_tree_disk for volume in pod.spec.volumes]
        return {
            Slot(source if isinstance(source, str) else source.driver, handle)
            for source, handle in filter(None, disks)
            if portworx_migrated or source is not PORTWORX
        }

    def usage_without(self, node: str, pod_uids: Container[str] = ()) -> Usage:
        """The node's usage once these pods are gone and their volumes detached."""
        csi_node = self._store.csi_nodes.get(node)
        if csi_node is None or not (limits := csi_node.attach_limits):
            return Usage({}, ())
        portworx_migrated = PORTWORX.name in csi_node.migrated_plugins
        mounted: set[Slot] = set()
        leaving: set[Slot] = set()
        for placement in self._placements.by_node[node]:
            slots = leaving if placement.pod.uid in pod_uids else mounted
            slots |= self.of_pod(placement.pod, portworx_migrated)
        used = Counter(slot.driver for slot in mounted | (self._attached(node) - leaving))
        return Usage(
            {driver: limit - used[driver] for driver, limit in limits.items()}, (*mounted,)
        )

    def _placement_changed(self, change: Change[Placement]) -> None:
        self.invalidate(p.node for p in change.versions if p.pod.spec.volumes)

    def _attachment_changed(self, change: Change[VolumeAttachment]) -> None:
        self.invalidate(attachment.spec.node_name for attachment in change.versions)

    def _volume_changed(self, change: Change[PersistentVolume]) -> None:
        if self.usage:
            name = change.latest.name
            self._invalidate_users_of(self._store.claims_by_volume[name])
            self.invalidate(a.spec.node_name for a in self._store.attachments_by_volume[name])

    def _class_changed(self, _: Change[StorageClass]) -> None:
        claims, volumes = self._store.claims.values(), self._store.volumes
        self._invalidate_users_of(c for c in claims if c.spec.volume_name not in volumes)

    def invalidate(self, nodes: Iterable[str]) -> None:
        if self.usage and (known := self.usage.keys() & nodes):
            self.usage.invalidate(known)
            for levels in self.headroom.values():
                levels.invalidate(known)

    def _invalidate_users_of(self, claims: Iterable[PersistentVolumeClaim]) -> None:
        if self.usage:
            users = self._placements.by_claim
            self.invalidate(placement.node for claim in claims for placement in users[claim.key])

    def _disk_of_claim(self, key: str) -> tuple[str | InTreePlugin, str] | None:
        claim = self._store.claims.get(key)
        if claim is None:
            return None
        if volume := self._store.volumes.get(claim.spec.volume_name):
            csi = volume.spec.csi
            return (csi.driver, csi.volume_handle) if csi else volume.spec.in_tree_disk
        # No volume yet: it will be one of its class's provisioner.
        if storage_class := self._store.classes.get(claim.class_name):
            provisioner = storage_class.provisioner
            return IN_TREE_PLUGINS.get(provisioner, provisioner), f"claim {key}"
        return None

    def _attached(self, node: str) -> set[Slot]:
        return {
            Slot(attachment.spec.attacher, volume.spec.csi.volume_handle)
            for attachment in self._store.attachments_by_node[node]
            if (volume := self._store.volumes.get(attachment.spec.source.persistent_volume_name))
            and volume.spec.csi
        }
