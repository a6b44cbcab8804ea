"""What may be particular to a provisioner. The defaults are those of one that is not known."""

from collections.abc import Mapping
from typing import Any

from extender.objects.kinds import Kind
from extender.objects.selectors import Selector, node_named
from extender.objects.storage import CSIStorageCapacity

Parameters = Mapping[str, str]  # a StorageClass's

KI, MI, GI = 1 << 10, 1 << 20, 1 << 30


class Driver:
    provisioners: tuple[str, ...] = ()

    # How many seconds old a figure can be when it is written to a CSIStorageCapacity.
    # None allows for as much as `chargeExpirySeconds`.
    lag: float | None = None

    # Whether its report is refreshed after each volume, and so is never later than `lag`.
    # external-provisioner does that if a volume's affinity is just the report's topology.
    is_refreshed = False

    # Whether it lists each node's disks, which `cluster/capacity/disks.py` reads.
    has_disks = False

    # Whether it can fetch a snapshot, or a volume to clone, from another node or from off site.
    restores_anywhere = clones_anywhere = False

    # Whether a volume, and any snapshot or clone of it, lives on the disks of one node.
    is_node_local = False

    # Whether a volume is a directory on the node's own file system, with nothing to report its
    # capacity. Nodes are then scored by what has been requested of them.
    uses_node_file_system = False

    makes_block_volumes = True

    # Whether a PersistentVolume's capacity is its own size. If not, its claim's request stands in.
    states_volume_size = True

    # The driver's own custom resources that tell where its snapshots and its replicas are.
    snapshot_kind: Kind[Any] | None = None
    replica_kind: Kind[Any] | None = None

    def snapshot_id(self, snapshot_handle: str) -> str:
        """What a `snapshot_kind` calls the snapshot."""
        return snapshot_handle

    def replica_id(self, volume_handle: str) -> str:
        """What a `replica_kind` calls the volume."""
        return volume_handle

    def node_selector(self, node: str) -> Selector:
        """The node that a `snapshot_kind` names so."""
        return node_named(node)

    def is_additive(self, parameters: Parameters) -> bool:
        """Whether each new volume lowers the selected node's reported capacity by its size."""
        return True

    def is_sum(self, report: CSIStorageCapacity) -> bool:
        """Whether the capacity is that of all disks, so that several volumes can share it."""
        return True

    def reports_all_nodes(self, parameters: Parameters) -> bool:
        """Whether each node's report repeats the total of many nodes."""
        return False

    def is_tied_to_replica(self, data_locality: str) -> bool:
        """Whether a volume with this `dataLocality` works only on the node of its replica."""
        return False

    def pool(self, parameters: Parameters) -> str | None:
        """Classes for which this is equal share their disks. None if it cannot be told."""
        return None

    def volume_size(self, request: int, parameters: Parameters, is_block: bool) -> int:
        """The bytes that a request takes."""
        return request


def round_up(size: int, unit: int) -> int:
    return -(-size // unit) * unit


def lower_keys(parameters: Parameters) -> Parameters:
    """For a driver that ignores the letter case of keys, though not of values."""
    return {key.lower(): value for key, value in parameters.items()}


def file_system(parameters: Parameters, is_block: bool) -> str:
    """The type that external-provisioner passes to the driver, or "block"."""
    if is_block:
        return "block"
    return parameters.get("csi.storage.k8s.io/fstype") or lower_keys(parameters).get("fstype", "")
