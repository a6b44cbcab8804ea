"""PersistentVolume and PersistentVolumeClaim."""

from datetime import datetime

from msgspec import field
from msgspec.structs import force_setattr

from extender.objects.meta import (
    SELECTED_NODE,
    Condition,
    Object,
    ObjectMeta,
    Struct,
    Time,
    Value,
    key_of,
    shared,
)
from extender.objects.quantity import Amount, Quantity
from extender.objects.selectors import LabelSelector, NodeSelector, Selector, node_selector
from extender.objects.sources import CSISource, InTreeSources, PathSource


class Storage(Value, frozen=True):
    storage: Quantity | None = None

    @property
    def value(self) -> Amount:
        return self.storage.value if self.storage else 0

    @property
    def bytes(self) -> int:
        return self.storage.bytes if self.storage else 0


class ClaimCondition(Condition, frozen=True):
    last_transition_time: Time | None = None


class ResizeStatus(Value, frozen=True):
    storage: str = ""


class Phase(Value, frozen=True):
    """The status of a volume or of a claim."""

    phase: str = ""
    # Only a volume has these.
    last_phase_transition_time: Time | None = None
    message: str = ""
    # Only a claim has these.
    capacity: Storage = Storage()
    conditions: tuple[ClaimCondition, ...] = ()
    allocated_resource_statuses: ResizeStatus = ResizeStatus()


class ObjectReference(Value, frozen=True):
    kind: str = ""
    namespace: str = ""
    name: str = ""
    uid: str = ""

    def __post_init__(self) -> None:
        force_setattr(self, "kind", shared(self.kind))
        force_setattr(self, "namespace", shared(self.namespace))

    @property
    def key(self) -> str:
        return key_of(self.namespace, self.name)


class VolumeNodeAffinity(Value, frozen=True):
    required: NodeSelector | None = None


class PersistentVolumeSpec(InTreeSources, frozen=True):
    capacity: Storage = Storage()
    access_modes: frozenset[str] = frozenset()
    volume_mode: str = "Filesystem"
    storage_class_name: str = ""
    volume_attributes_class_name: str = ""
    persistent_volume_reclaim_policy: str = "Retain"
    claim_ref: ObjectReference | None = None
    node_affinity: VolumeNodeAffinity = VolumeNodeAffinity()
    csi: CSISource | None = None
    local: PathSource | None = None
    host_path: PathSource | None = None

    def __post_init__(self) -> None:
        force_setattr(self, "access_modes", shared(self.access_modes))
        force_setattr(self, "volume_mode", shared(self.volume_mode))
        force_setattr(self, "storage_class_name", shared(self.storage_class_name))
        force_setattr(self, "node_affinity", shared(self.node_affinity))
        force_setattr(
            self, "persistent_volume_reclaim_policy", shared(self.persistent_volume_reclaim_policy)
        )


class _SpecFields(Value, frozen=True):
    capacity: Value | None = field(default=None, name="f:capacity")


class _Fields(Value, frozen=True):
    spec: _SpecFields = field(default=_SpecFields(), name="f:spec")


class _ManagedFields(Value, frozen=True):
    time: Time | None = None
    fields_v1: _Fields = _Fields()


class VolumeMeta(ObjectMeta):
    # Only entries that set the capacity after creation are kept. They give the time of a resize.
    managed_fields: tuple[_ManagedFields, ...] = ()

    def __post_init__(self) -> None:
        super().__post_init__()
        self.managed_fields = tuple(
            entry
            for entry in self.managed_fields
            if entry.fields_v1.spec.capacity is not None and entry.time != self.creation_timestamp
        )


class PersistentVolume(Object):
    metadata: VolumeMeta = field(default_factory=VolumeMeta)
    spec: PersistentVolumeSpec = PersistentVolumeSpec()
    status: Phase = Phase()

    def __post_init__(self) -> None:
        if self.status.phase not in ("Released", "Failed"):  # only then is the rest read
            self.status = shared(Phase(self.status.phase))
        if (csi := self.spec.csi) and csi.volume_handle == self.metadata.name:  # as it often is
            force_setattr(csi, "volume_handle", self.metadata.name)

    @property
    def class_name(self) -> str:
        legacy = self.metadata.annotations.storage_class
        return self.spec.storage_class_name if legacy is None else legacy

    @property
    def topology(self) -> Selector:
        """The nodes that can reach the volume."""
        return node_selector(self.spec.node_affinity.required)

    @property
    def sized_at(self) -> datetime | None:
        """When the volume was last expanded, or else created."""
        if not self.metadata.managed_fields:
            return self.metadata.creation_timestamp
        resizes = (entry.time for entry in self.metadata.managed_fields if entry.time)
        return max(resizes, default=self.metadata.creation_timestamp)

    @property
    def released_at(self) -> float | None:
        """When its claim was deleted. Until then, no provisioner deletes it."""
        time = self.status.last_phase_transition_time
        return time.timestamp() if time else None

    @property
    def is_available(self) -> bool:
        """Whether any claim may have it."""
        return not self.spec.claim_ref and self.status.phase == "Available" and not self.is_deleting

    def is_reserved_for(self, claim: "PersistentVolumeClaim") -> bool:
        ref = self.spec.claim_ref
        return ref is not None and ref.key == claim.key and ref.uid in ("", claim.uid)


class ClaimResources(Value, frozen=True):
    requests: Storage = Storage()


class DataSource(Value, frozen=True):
    api_group: str | None = None
    kind: str = ""
    name: str = ""
    namespace: str = ""


class PersistentVolumeClaimSpec(Struct):
    resources: ClaimResources = ClaimResources()
    access_modes: frozenset[str] = frozenset()
    volume_mode: str = "Filesystem"
    storage_class_name: str | None = None
    volume_attributes_class_name: str = ""
    volume_name: str = ""
    selector: LabelSelector | None = None
    data_source: DataSource | None = None
    data_source_ref: DataSource | None = None

    def __post_init__(self) -> None:
        self.resources = shared(self.resources)
        self.access_modes = shared(self.access_modes)
        self.volume_mode = shared(self.volume_mode)
        self.storage_class_name = shared(self.storage_class_name)


class _AnnotationFields(Value, frozen=True):
    selected_node: Value | None = field(default=None, name=f"f:{SELECTED_NODE}")


class _ClaimPart(Value, frozen=True):
    annotations: _AnnotationFields = field(default=_AnnotationFields(), name="f:annotations")
    resources: Value | None = field(default=None, name="f:resources")


class _ClaimFields(Value, frozen=True):
    metadata: _ClaimPart = field(default=_ClaimPart(), name="f:metadata")
    spec: _ClaimPart = field(default=_ClaimPart(), name="f:spec")


class _ClaimWriter(Value, frozen=True):
    time: Time | None = None
    fields_v1: _ClaimFields = _ClaimFields()


class ClaimMeta(ObjectMeta):
    managed_fields: tuple[_ClaimWriter, ...] = ()  # kept only while the driver has work to do


class PersistentVolumeClaim(Object):
    metadata: ClaimMeta = field(default_factory=ClaimMeta)
    spec: PersistentVolumeClaimSpec = field(default_factory=PersistentVolumeClaimSpec)
    status: Phase = Phase()

    def __post_init__(self) -> None:
        self.status = shared(self.status)
        if self.status.capacity.storage and not self.is_expanding:
            self.metadata.managed_fields = ()

    @property
    def asked_at(self) -> float | None:
        """When its node was selected or its size was set, or else when it was created."""
        times = [self.metadata.creation_timestamp] + [
            writer.time
            for writer in self.metadata.managed_fields
            if writer.fields_v1.metadata.annotations.selected_node is not None
            or writer.fields_v1.spec.resources is not None
        ]
        return max((time.timestamp() for time in times if time), default=None)

    @property
    def class_name(self) -> str:
        legacy = self.metadata.annotations.storage_class
        return (self.spec.storage_class_name or "") if legacy is None else legacy

    @property
    def request(self) -> Storage:
        return self.spec.resources.requests

    @property
    def is_expanding(self) -> bool:
        """Whether it asks for more than it has."""
        return self.is_bound and 0 < self.status.capacity.value < self.request.value

    @property
    def selected_node(self) -> str | None:
        return self.metadata.annotations.selected_node

    @property
    def is_bound(self) -> bool:
        """As kube-scheduler decides it, which ignores `status.phase`."""
        return bool(self.spec.volume_name) and self.metadata.annotations.bind_completed is not None

    @property
    def clone_source(self) -> str | None:
        """The key of the claim that this one is a clone of."""
        return self._source("", "PersistentVolumeClaim")

    @property
    def snapshot_source(self) -> str | None:
        """The key of the VolumeSnapshot that this claim is restored from."""
        return self._source("snapshot.storage.k8s.io", "VolumeSnapshot")

    def _source(self, group: str, kind: str) -> str | None:
        source = self.spec.data_source_ref or self.spec.data_source
        if source is None or (source.api_group or "", source.kind) != (group, kind):
            return None
        return key_of(source.namespace or self.namespace, source.name)
