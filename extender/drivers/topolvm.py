"""TopoLVM: logical volumes in a node's volume group or thin pool."""

from msgspec import field

from extender.drivers.driver import MI, Driver, Parameters, file_system, round_up
from extender.objects.kinds import Kind
from extender.objects.meta import Value
from extender.objects.snapshots import DriverResource, Location

_EXTENT = 4 * MI  # LVM's default
_MINIMUM = {"block": 8 * MI, "ext4": 32 * MI, "btrfs": 200 * MI, "xfs": 300 * MI}


class _Spec(Value, frozen=True):
    node_name: str = ""


class _Status(Value, frozen=True):
    volume_id: str = field(default="", name="volumeID")


class LogicalVolume(DriverResource):
    """A volume or a snapshot."""

    spec: _Spec = _Spec()
    status: _Status = _Status()

    @property
    def location(self) -> Location | None:
        volume_id, node = self.status.volume_id, self.spec.node_name
        return Location(volume_id, node) if volume_id and node else None


class TopoLVM(Driver):
    """Thin pools are additive too: they report what is left of their overprovisioned size."""

    provisioners = ("topolvm.io", "topolvm.cybozu.com")
    snapshot_kind = Kind(LogicalVolume, "topolvm.io/v1", "logicalvolumes")
    lag = 30  # the figure passes through an annotation on the node
    is_refreshed = True
    is_node_local = True

    def pool(self, parameters: Parameters) -> str:
        """With no device class named, it is the node's default one."""
        keys = (f"{provisioner}/device-class" for provisioner in self.provisioners)
        return next((parameters[key] for key in keys if key in parameters), "")

    def volume_size(self, request: int, parameters: Parameters, is_block: bool) -> int:
        minimum = _MINIMUM.get(file_system(parameters, is_block), 0)
        return round_up(max(request, minimum), _EXTENT)
