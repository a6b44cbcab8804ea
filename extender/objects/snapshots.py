"""VolumeSnapshot and VolumeSnapshotContent, and what drivers' own resources have in common."""

from extender.objects.meta import Object, Value

MANAGED_BY = "snapshot.storage.kubernetes.io/managed-by"


class SnapshotStatus(Value, frozen=True):
    bound_volume_snapshot_content_name: str = ""
    ready_to_use: bool | None = None


class VolumeSnapshot(Object):
    status: SnapshotStatus = SnapshotStatus()


class ContentSource(Value, frozen=True):
    volume_handle: str = ""
    snapshot_handle: str = ""  # of one that was made outside Kubernetes, or is imported


class ContentSpec(Value, frozen=True):
    driver: str = ""
    source: ContentSource = ContentSource()


class ContentStatus(Value, frozen=True):
    snapshot_handle: str = ""


class VolumeSnapshotContent(Object):
    spec: ContentSpec = ContentSpec()
    status: ContentStatus = ContentStatus()


class Location(Value, frozen=True):
    id: str  # the driver's, for a volume or a snapshot
    node: str


class DriverResource(Object):
    """A driver's own record of a replica or a snapshot."""

    @property
    def location(self) -> Location | None:
        """None unless the data is there and sound."""
        raise NotImplementedError

    @property
    def failed_id(self) -> str:
        """The driver's ID of the volume, if this is a replica that has failed."""
        return ""
