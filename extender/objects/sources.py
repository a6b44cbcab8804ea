"""The disks that a volume can stand for: CSI, and the in-tree plugins that migrate to it."""

from typing import NamedTuple

from msgspec import field
from msgspec.structs import force_setattr

from extender.objects.meta import Value, shared


class InTreePlugin(NamedTuple):
    name: str
    driver: str
    zone_key: str | None = None  # replaces the zone key in a migrated volume's affinity


AWS_EBS = InTreePlugin("kubernetes.io/aws-ebs", "ebs.csi.aws.com", "topology.ebs.csi.aws.com/zone")
GCE_PD = InTreePlugin("kubernetes.io/gce-pd", "pd.csi.storage.gke.io", "topology.gke.io/zone")
CINDER = InTreePlugin(
    "kubernetes.io/cinder", "cinder.csi.openstack.org", "topology.cinder.csi.openstack.org/zone"
)
AZURE_DISK = InTreePlugin("kubernetes.io/azure-disk", "disk.csi.azure.com")
PORTWORX = InTreePlugin("kubernetes.io/portworx-volume", "pxd.portworx.com")

IN_TREE_PLUGINS = {p.name: p for p in (AWS_EBS, GCE_PD, CINDER, AZURE_DISK, PORTWORX)}

# These migrate to CSI too, but the scheduler neither translates nor counts their volumes.
AZURE_FILE = InTreePlugin("kubernetes.io/azure-file", "file.csi.azure.com")
VSPHERE = InTreePlugin("kubernetes.io/vsphere-volume", "csi.vsphere.vmware.com")

_CSI_DRIVERS = {p.name: p.driver for p in (*IN_TREE_PLUGINS.values(), AZURE_FILE, VSPHERE)}


def csi_driver_of(provisioner: str) -> str:
    """The driver that has replaced an in-tree plugin. Any other name stays as it is."""
    return _CSI_DRIVERS.get(provisioner, provisioner)


class VolumeAttributes(Value, frozen=True):
    data_locality: str = ""


class CSISource(Value, frozen=True):
    driver: str = ""
    volume_handle: str = ""
    volume_attributes: VolumeAttributes = VolumeAttributes()

    def __post_init__(self) -> None:
        force_setattr(self, "driver", shared(self.driver))
        force_setattr(self, "volume_attributes", shared(self.volume_attributes))


class PathSource(Value, frozen=True):
    path: str = ""


class VolumeIDSource(Value, frozen=True):
    volume_id: str = field(default="", name="volumeID")


class GCESource(Value, frozen=True):
    pd_name: str = ""
    read_only: bool = False


class AzureDiskSource(Value, frozen=True):
    disk_uri: str = field(default="", name="diskURI")


class ISCSISource(Value, frozen=True):
    iqn: str = ""
    read_only: bool = False


class RBDSource(Value, frozen=True):
    monitors: tuple[str, ...] = ()
    pool: str = "rbd"
    image: str = ""
    read_only: bool = False


class Present(Value, frozen=True):
    """A source of which only the presence matters."""


class InTreeSources(Value, frozen=True):
    """The fields that a PersistentVolume's spec and a pod's inline volume have in common."""

    aws_elastic_block_store: VolumeIDSource | None = None
    gce_persistent_disk: GCESource | None = None
    cinder: VolumeIDSource | None = None
    azure_disk: AzureDiskSource | None = None
    portworx_volume: VolumeIDSource | None = None
    iscsi: ISCSISource | None = None
    rbd: RBDSource | None = None
    nfs: Present | None = None
    azure_file: Present | None = None
    cephfs: Present | None = None
    fc: Present | None = None
    vsphere_volume: Present | None = None

    @property
    def is_on_network(self) -> bool:
        """Whether the kind of source alone shows that the data is not on a node."""
        shares = self.nfs or self.azure_file or self.cephfs
        disks = self.iscsi or self.rbd or self.fc or self.vsphere_volume or self.in_tree_disk
        return bool(shares or disks)

    @property
    def in_tree_disk(self) -> tuple[InTreePlugin, str] | None:
        """The plugin, and an ID that is the same however the disk is spelled."""
        if self.aws_elastic_block_store:
            return AWS_EBS, self.aws_elastic_block_store.volume_id.rpartition("/")[2]
        if self.gce_persistent_disk:
            return GCE_PD, self.gce_persistent_disk.pd_name
        if self.cinder:
            return CINDER, self.cinder.volume_id
        if self.azure_disk:
            return AZURE_DISK, self.azure_disk.disk_uri
        if self.portworx_volume:
            return PORTWORX, self.portworx_volume.volume_id
        return None

    @property
    def migrated_plugin(self) -> str | None:
        """The name of the source's in-tree plugin, if a CSI driver has replaced it."""
        if disk := self.in_tree_disk:
            return disk[0].name
        return AZURE_FILE.name if self.azure_file else VSPHERE.name if self.vsphere_volume else None
