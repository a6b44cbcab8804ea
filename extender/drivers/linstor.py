"""LINSTOR and Piraeus: DRBD volumes that are replicated over storage pools."""

from extender.drivers.driver import KI, MI, Driver, Parameters, file_system, lower_keys, round_up
from extender.objects.kinds import Kind
from extender.objects.meta import Value
from extender.objects.snapshots import DriverResource, Location

_MINIMUM = {"ext4": 2 * MI, "xfs": 300 * MI}


# The flags of a resource that is being deleted, is diskless, or is inactive.
_NO_DATA = 2 | 4 | 1024 | 262144


class _Spec(Value, frozen=True, rename=None):
    node_name: str = ""
    resource_name: str = ""
    snapshot_name: str = ""
    resource_flags: int = 0


class Resources(DriverResource):
    """A row of LINSTOR's database, where it keeps that in Kubernetes. Names are in upper case."""

    spec: _Spec = _Spec()

    @property
    def location(self) -> Location | None:
        spec = self.spec
        if spec.snapshot_name or spec.resource_flags & _NO_DATA or not spec.node_name:
            return None
        return Location(spec.resource_name.lower(), spec.node_name.lower())


class Linstor(Driver):
    """DRBD's metadata and the replicas on other nodes show only once they are reported."""

    provisioners = ("linstor.csi.linbit.com",)
    replica_kind = Kind(Resources, "internal.linstor.linbit.com/v1-33-1", "resources")
    restores_anywhere = True  # from S3

    def is_additive(self, parameters: Parameters) -> bool:
        return not self.reports_all_nodes(parameters)

    def reports_all_nodes(self, parameters: Parameters) -> bool:
        """Unless a volume can be used only on the nodes that hold it."""
        if (remote := _parameter(parameters, "allowremotevolumeaccess")) is not None:
            return remote.strip().lower() != "false"
        layers = _parameter(parameters, "layerlist") or "drbd"
        return not {"drbd", "nvme"}.isdisjoint(layers.lower().split())

    def pool(self, parameters: Parameters) -> str:
        """With none named, any storage pool may be used."""
        return " ".join(sorted((_parameter(parameters, "storagepool") or "").split()))

    def volume_size(self, request: int, parameters: Parameters, is_block: bool) -> int:
        return round_up(max(request, _MINIMUM.get(file_system(parameters, is_block), 4 * KI)), KI)

    def replica_id(self, volume_handle: str) -> str:
        """A handle is RESOURCE, or RESOURCE/NUMBER."""
        return volume_handle.partition("/")[0].lower()


def _parameter(parameters: Parameters, key: str) -> str | None:
    parameters = lower_keys(parameters)
    return parameters.get(f"linstor.csi.linbit.com/{key}", parameters.get(key))
