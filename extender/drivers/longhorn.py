"""Longhorn: volumes that are replicated over the disks of several nodes."""

from msgspec import field

from extender.drivers.driver import MI, Driver, Parameters, round_up
from extender.objects.kinds import Kind
from extender.objects.meta import Object, Struct, Value
from extender.objects.snapshots import DriverResource, Location
from extender.objects.storage import CSIStorageCapacity

_API = "longhorn.io/v1beta2"


class _ReplicaSpec(Value, frozen=True):
    volume_name: str = ""
    node_id: str = field(default="", name="nodeID")
    healthy_at: str = ""
    failed_at: str = ""
    active: bool = False


class Replica(DriverResource):
    spec: _ReplicaSpec = _ReplicaSpec()

    @property
    def location(self) -> Location | None:
        """It need not be running: a volume is detached while its pod is scheduled."""
        spec = self.spec
        is_sound = spec.healthy_at and spec.active and not (spec.failed_at or self.is_deleting)
        return Location(spec.volume_name, spec.node_id) if is_sound and spec.node_id else None

    @property
    def failed_id(self) -> str:
        return self.spec.volume_name if self.spec.failed_at else ""


class Disk(Value, frozen=True):
    """One that takes new replicas. Sizes are in bytes."""

    name: str
    engine: str
    tags: frozenset[str]
    node_tags: frozenset[str]
    size: int  # less what is reserved, and before overprovisioning
    scheduled: int
    volumes: frozenset[str]  # those with a replica on it

    def suits(self, parameters: Parameters) -> bool:
        return (
            self.engine == parameters.get("dataEngine", "v1")
            and self.tags.issuperset(_tags(parameters, "diskSelector"))
            and self.node_tags.issuperset(_tags(parameters, "nodeSelector"))
        )


class _Condition(Value, frozen=True):
    type: str = ""
    status: str = ""


class _DiskSpec(Struct):
    allow_scheduling: bool = False
    disk_type: str = "filesystem"
    storage_reserved: int = 0
    tags: frozenset[str] | None = None


class _DiskStatus(Struct):
    conditions: tuple[_Condition, ...] | None = None
    storage_maximum: int = 0
    storage_scheduled: int = 0
    scheduled_replica: dict[str, int] | None = None


class _NodeSpec(Struct):
    allow_scheduling: bool = False
    tags: frozenset[str] | None = None
    disks: dict[str, _DiskSpec] | None = None


class _NodeStatus(Struct):
    conditions: tuple[_Condition, ...] | None = None
    disk_status: dict[str, _DiskStatus] | None = None


class LonghornNode(Object):
    spec: _NodeSpec = field(default_factory=_NodeSpec)
    status: _NodeStatus = field(default_factory=_NodeStatus)

    @property
    def disks(self) -> tuple[Disk, ...]:
        if not (self.spec.allow_scheduling and _is_schedulable(self.status.conditions)):
            return ()
        statuses = self.status.disk_status or {}
        return tuple(
            Disk(
                name,
                "v2" if spec.disk_type == "block" else "v1",
                spec.tags or frozenset(),
                self.spec.tags or frozenset(),
                status.storage_maximum - spec.storage_reserved,
                status.storage_scheduled,
                frozenset(
                    replica.rpartition("-r-")[0] for replica in status.scheduled_replica or ()
                ),
            )
            for name, spec in sorted((self.spec.disks or {}).items())
            if spec.allow_scheduling and (status := statuses.get(name))
            if _is_schedulable(status.conditions)
        )


class LonghornSetting(Object):
    value: str = ""


NODES = Kind(LonghornNode, _API, "nodes", namespaced=True, called="Node")
SETTINGS = Kind(LonghornSetting, _API, "settings", namespaced=True, called="Setting")
OVERPROVISIONING = "storage-over-provisioning-percentage"


class Longhorn(Driver):
    provisioners = ("driver.longhorn.io",)
    replica_kind = Kind(Replica, _API, "replicas", namespaced=True)
    has_disks = True
    restores_anywhere = clones_anywhere = True

    def is_additive(self, parameters: Parameters) -> bool:
        """Otherwise the selected node need not get a replica."""
        return self.is_tied_to_replica(parameters.get("dataLocality", ""))

    def is_tied_to_replica(self, data_locality: str) -> bool:
        return data_locality == "strict-local"

    def is_sum(self, report: CSIStorageCapacity) -> bool:
        """A release that gives no maximum size reports the roomiest disk as the capacity."""
        return report.maximum_volume_size is not None

    def pool(self, parameters: Parameters) -> str:
        """Different tags may select the same disks too, which the parameters do not show."""
        tags = (",".join(_tags(parameters, key)) for key in ("nodeSelector", "diskSelector"))
        return "/".join([parameters.get("dataEngine", "v1"), *tags])

    def volume_size(self, request: int, parameters: Parameters, is_block: bool) -> int:
        return round_up(max(request, 10 * MI), 2 * MI)


def _tags(parameters: Parameters, key: str) -> list[str]:
    return sorted(filter(None, parameters.get(key, "").split(",")))


def _is_schedulable(conditions: tuple[_Condition, ...] | None) -> bool:
    return _Condition("Schedulable", "False") not in (conditions or ())
