"""The kinds of the storage.k8s.io group."""

from msgspec import field

from extender.objects.meta import Object, ObjectMeta, Time, Value
from extender.objects.quantity import Quantity
from extender.objects.selectors import (
    NOTHING,
    LabelSelector,
    Selector,
    TopologySelectorTerm,
    topology_selector,
)


class StorageClass(Object):
    provisioner: str = ""
    parameters: dict[str, str] = field(default_factory=dict)
    volume_binding_mode: str = "Immediate"
    allow_volume_expansion: bool = False
    allowed_topologies: tuple[TopologySelectorTerm, ...] = ()

    @property
    def delays_binding(self) -> bool:
        return self.volume_binding_mode == "WaitForFirstConsumer"

    @property
    def can_provision(self) -> bool:
        return self.provisioner not in ("", "kubernetes.io/no-provisioner")

    @property
    def topology(self) -> Selector:
        return topology_selector(self.allowed_topologies)


class CSIDriverSpec(Value, frozen=True):
    storage_capacity: bool = False
    attach_required: bool = True
    prevent_pod_scheduling_if_missing: bool = False


class CSIDriver(Object):
    spec: CSIDriverSpec = CSIDriverSpec()


class VolumeCount(Value, frozen=True):
    count: int | None = None


class CSINodeDriver(Value, frozen=True):
    name: str = ""
    allocatable: VolumeCount = VolumeCount()


class CSINodeSpec(Value, frozen=True):
    drivers: tuple[CSINodeDriver, ...] | None = None


class CSINode(Object):
    spec: CSINodeSpec = CSINodeSpec()

    @property
    def drivers(self) -> list[str]:
        return [driver.name for driver in self.spec.drivers or ()]

    @property
    def attach_limits(self) -> dict[str, int]:
        counts = ((driver.name, driver.allocatable.count) for driver in self.spec.drivers or ())
        return {name: count for name, count in counts if count is not None}

    @property
    def migrated_plugins(self) -> list[str]:
        return [name for name in self.metadata.annotations.migrated_plugins.split(",") if name]


class _ReportFields(Value, frozen=True):
    capacity: Value | None = field(default=None, name="f:capacity")


class _ReportWriter(Value, frozen=True):
    time: Time | None = None
    fields_v1: _ReportFields = _ReportFields()


class ReportMeta(ObjectMeta):
    managed_fields: tuple[_ReportWriter, ...] = ()


class CSIStorageCapacity(Object):
    metadata: ReportMeta = field(default_factory=ReportMeta)
    storage_class_name: str = ""
    node_topology: LabelSelector | None = None
    capacity: Quantity | None = None
    maximum_volume_size: Quantity | None = None

    @property
    def topology(self) -> Selector:
        return NOTHING if self.node_topology is None else self.node_topology.selector

    @property
    def written_at(self) -> float | None:
        """When `capacity` was last written. kubectl leaves that out unless it is asked for it."""
        writers = (w for w in self.metadata.managed_fields if w.fields_v1.capacity is not None)
        return max((writer.time.timestamp() for writer in writers if writer.time), default=None)

    @property
    def volume_limit(self) -> Quantity | None:
        """The largest single volume. `maximumVolumeSize` wins, even over a smaller `capacity`."""
        return self.maximum_volume_size or self.capacity


class AttachmentSource(Value, frozen=True):
    persistent_volume_name: str = ""


class VolumeAttachmentSpec(Value, frozen=True):
    attacher: str = ""
    node_name: str = ""
    source: AttachmentSource = AttachmentSource()


class VolumeError(Value, frozen=True):
    message: str = ""


class VolumeAttachmentStatus(Value, frozen=True):
    attached: bool = False
    attach_error: VolumeError | None = None
    detach_error: VolumeError | None = None


class VolumeAttachment(Object):
    spec: VolumeAttachmentSpec = VolumeAttachmentSpec()
    status: VolumeAttachmentStatus = VolumeAttachmentStatus()
