"""Where each kind lives in the API."""

from dataclasses import dataclass
from typing import Any, Generic, TypeVar
from urllib.parse import quote

from extender.objects.disruption import PodDisruptionBudget
from extender.objects.event import Event
from extender.objects.meta import Object, Time, Value
from extender.objects.node import Node
from extender.objects.pod import Pod
from extender.objects.snapshots import VolumeSnapshot, VolumeSnapshotContent
from extender.objects.storage import (
    CSIDriver,
    CSINode,
    CSIStorageCapacity,
    StorageClass,
    VolumeAttachment,
)
from extender.objects.volumes import PersistentVolume, PersistentVolumeClaim
from extender.objects.workloads import Deployment, Job, StatefulSet

T = TypeVar("T", bound=Object)


class Namespace(Object):
    """Only its labels are read, for a pod affinity term's `namespaceSelector`."""


class LeaseSpec(Value, frozen=True):
    holder_identity: str = ""
    renew_time: Time | None = None


class Lease(Object):
    spec: LeaseSpec = LeaseSpec()


@dataclass(frozen=True, eq=False)
class Kind(Generic[T]):
    type: type[T]
    api_version: str
    plural: str
    namespaced: bool = False
    called: str = ""  # in its own API group, if that is a name which another group has too

    @property
    def name(self) -> str:
        return self.type.__name__

    @property
    def resource(self) -> str:
        """As kubectl takes it."""
        return f"{self.plural}.{self.group}" if self.called else self.plural

    @property
    def group(self) -> str:
        return self.api_version.rpartition("/")[0]

    def path(self, namespace: str = "", name: str = "") -> str:
        """The URL path of the collection, or of one object. No name can reach another path."""
        path = f"/apis/{self.api_version}" if "/" in self.api_version else "/api/v1"
        if namespace and self.namespaced:
            path += f"/namespaces/{_segment(namespace)}"
        return f"{path}/{self.plural}" + (f"/{_segment(name)}" if name else "")


def is_name(name: str) -> bool:
    """The API server's least demand of a name."""
    return name not in ("", ".", "..") and "/" not in name and "%" not in name


def _segment(name: str) -> str:
    if not is_name(name):
        raise ValueError(f"{name!r} is not the name of a Kubernetes object")
    return quote(name, safe="")


_STORAGE = "storage.k8s.io/v1"

NODES = Kind(Node, "v1", "nodes")
PODS = Kind(Pod, "v1", "pods", namespaced=True)
VOLUMES = Kind(PersistentVolume, "v1", "persistentvolumes")
CLAIMS = Kind(PersistentVolumeClaim, "v1", "persistentvolumeclaims", namespaced=True)
EVENTS = Kind(Event, "v1", "events", namespaced=True)
CLASSES = Kind(StorageClass, _STORAGE, "storageclasses")
DRIVERS = Kind(CSIDriver, _STORAGE, "csidrivers")
CSI_NODES = Kind(CSINode, _STORAGE, "csinodes")
CAPACITIES = Kind(CSIStorageCapacity, _STORAGE, "csistoragecapacities", namespaced=True)
ATTACHMENTS = Kind(VolumeAttachment, _STORAGE, "volumeattachments")
DEPLOYMENTS = Kind(Deployment, "apps/v1", "deployments", namespaced=True)
STATEFUL_SETS = Kind(StatefulSet, "apps/v1", "statefulsets", namespaced=True)
JOBS = Kind(Job, "batch/v1", "jobs", namespaced=True)
DISRUPTION_BUDGETS = Kind(PodDisruptionBudget, "policy/v1", "poddisruptionbudgets", namespaced=True)
NAMESPACES = Kind(Namespace, "v1", "namespaces")
LEASES = Kind(Lease, "coordination.k8s.io/v1", "leases", namespaced=True)

# Custom resources. Discovery tells whether a cluster has them, and in which version.
_SNAPSHOT = "snapshot.storage.k8s.io/v1"
SNAPSHOTS = Kind(VolumeSnapshot, _SNAPSHOT, "volumesnapshots", namespaced=True)
SNAPSHOT_CONTENTS = Kind(VolumeSnapshotContent, _SNAPSHOT, "volumesnapshotcontents")

VIEW_KINDS: tuple[Kind[Any], ...] = (
    NODES,
    CLASSES,
    DRIVERS,
    CSI_NODES,
    CAPACITIES,
    VOLUMES,
    CLAIMS,
    ATTACHMENTS,
    PODS,
)
ALL_KINDS: tuple[Kind[Any], ...] = (
    *VIEW_KINDS,
    EVENTS,
    DEPLOYMENTS,
    STATEFUL_SETS,
    JOBS,
    DISRUPTION_BUDGETS,
    NAMESPACES,
)
