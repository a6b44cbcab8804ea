"""Snapshots and replicas: small CRDs, and manifests with only the documented fields."""

from contextlib import contextmanager, suppress
from copy import deepcopy

from tests.harness import manifests as m
from tests.harness.api import Refused
from tests.harness.process import wait_for

LONGHORN, LINSTOR = "driver.longhorn.io", "linstor.csi.linbit.com"
MANAGED_BY = "snapshot.storage.kubernetes.io/managed-by"
CRDS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"

# kind: (group, version, plural, namespaced)
CUSTOM_KINDS = {
    "VolumeSnapshot": ("snapshot.storage.k8s.io", "v1", "volumesnapshots", True),
    "VolumeSnapshotContent": ("snapshot.storage.k8s.io", "v1", "volumesnapshotcontents", False),
    "LogicalVolume": ("topolvm.io", "v1", "logicalvolumes", False),
    "ZFSSnapshot": ("zfs.openebs.io", "v1", "zfssnapshots", True),
    "LVMSnapshot": ("local.openebs.io", "v1alpha1", "lvmsnapshots", True),
    "Replica": ("longhorn.io", "v1beta2", "replicas", True),
    "LonghornNode": ("longhorn.io", "v1beta2", "nodes", True),
    "LonghornSetting": ("longhorn.io", "v1beta2", "settings", True),
    "Resources": ("internal.linstor.linbit.com", "v1-27-1", "resources", False),
}


def path_of(kind, version=None):
    group, usual, plural, namespaced = CUSTOM_KINDS[kind]
    return f"/apis/{group}/{version or usual}{'/namespaces/default' * namespaced}/{plural}"


def crd_name(kind):
    group, _, plural, _ = CUSTOM_KINDS[kind]
    return f"{plural}.{group}"


def crd_version(name, served=True):
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    return {"name": name, "served": served, "storage": served, "schema": schema}


def is_served(api, kind, version=None):
    with suppress(Refused):
        return bool(api.call("GET", path_of(kind, version), limit=1))
    return False


def install(api, *kinds, timeout=30):
    for kind in kinds:
        group, version, plural, namespaced = CUSTOM_KINDS[kind]
        approval = {"api-approved.kubernetes.io": "unapproved, for tests"}
        spec = {
            "group": group,
            "names": {"kind": kind.removeprefix("Longhorn"), "plural": plural},
            "scope": "Namespaced" if namespaced else "Cluster",
            "versions": [crd_version(version)],
        }
        metadata = {"name": crd_name(kind), "annotations": approval}
        api.call("POST", CRDS, {"metadata": metadata, "spec": spec})
    for kind in kinds:
        wait_for(lambda kind=kind: is_served(api, kind), f"{kind} to be served", timeout)


def uninstall(api, *kinds):
    names = set(map(crd_name, kinds))
    for name in names:
        with suppress(Refused):
            api.call("DELETE", f"{CRDS}/{name}")

    def are_gone():
        return names.isdisjoint(crd["metadata"]["name"] for crd in api.call("GET", CRDS)["items"])

    wait_for(are_gone, "the CRDs to go", 90)


@contextmanager
def installed(api, *kinds):
    try:
        install(api, *kinds)
        yield
    finally:
        uninstall(api, *kinds)


def create(api, *objects):
    """Of any kind, custom or not. Returns the last one as the server stored it.

    A claim that is given as bound is left for the controller to bind; see `Stage.settle`.
    """
    for obj in map(deepcopy, m.flatten(objects)):  # tests share manifests
        if obj["kind"] in CUSTOM_KINDS:
            path = path_of(obj["kind"], obj["apiVersion"].partition("/")[2])
            created = api.call("POST", path, as_served(obj))
        else:
            obj["metadata"].get("annotations", {}).pop("pv.kubernetes.io/bind-completed", None)
            created = api.create(obj)
    return created


def as_served(obj):
    """The tests tell Longhorn's Node from Kubernetes' by a prefix."""
    return obj | {"kind": obj["kind"].removeprefix("Longhorn")}


def _custom(kind, name, labels=None, **body):
    group, version, _, namespaced = CUSTOM_KINDS[kind]
    metadata = {"name": name, "labels": labels or {}}
    metadata |= {"namespace": "default"} if namespaced else {}
    return {"apiVersion": f"{group}/{version}", "kind": kind, "metadata": metadata, **body}


def snapshot(
    name="snap", driver=m.DRIVER, *, of="pv-source", handle="h", ready=True, managed_by=None
):
    """The content, and the VolumeSnapshot that is bound to it."""
    content = _custom(
        "VolumeSnapshotContent",
        f"snapcontent-{name}",
        managed_by and {MANAGED_BY: managed_by},
        spec={
            "driver": driver,
            "source": {"volumeHandle": of} if of else {"snapshotHandle": handle},
        },
        status={"snapshotHandle": handle} if of else {},
    )
    status = {"boundVolumeSnapshotContentName": content["metadata"]["name"], "readyToUse": ready}
    return [content, _custom("VolumeSnapshot", name, status=status)]


def restored_from(name="snap", field="dataSource"):
    return {field: {"apiGroup": "snapshot.storage.k8s.io", "kind": "VolumeSnapshot", "name": name}}


def logical_volume(volume_id, node):
    return _custom(
        "LogicalVolume", volume_id, spec={"nodeName": node}, status={"volumeID": volume_id}
    )


def openebs_snapshot(kind, name, node):
    return _custom(kind, name, spec={"ownerNodeID": node})


def longhorn_replica(volume, node, **spec):
    sound = {"healthyAt": "2026-01-01T00:00:00Z", "failedAt": "", "active": True}
    spec = {"volumeName": volume, "nodeID": node, **sound, **spec}
    return _custom("Replica", f"{volume}-r-{node}", spec=spec)


def longhorn_node(name, *free, size=1000, volumes=(), tags=None, **spec):
    """With a disk for each figure of free GiB."""
    disks = {f"disk-{i}": {"allowScheduling": True, "tags": tags} for i in range(len(free))}
    status = {
        disk: {
            "conditions": [{"type": "Schedulable", "status": "True"}],
            "storageMaximum": size * m.GI,
            "storageScheduled": (size - left) * m.GI,
            "scheduledReplica": {f"{volume}-r-0a1b2c3d": 1 for volume in volumes},
        }
        for disk, left in zip(disks, free, strict=True)
    }
    spec = {"allowScheduling": True, "disks": disks, **spec}
    return _custom("LonghornNode", name, spec=spec, status={"diskStatus": status})


def overprovisioning(percentage=100):
    return _custom("LonghornSetting", "storage-over-provisioning-percentage", value=str(percentage))


def longhorn_class(locality="strict-local", name="fast", **parameters):
    return m.storage_class(name, LONGHORN, parameters={"dataLocality": locality, **parameters})


def linstor_resource(volume, node, **spec):
    names = {"resource_name": volume.upper(), "node_name": node.upper(), "snapshot_name": ""}
    return _custom("Resources", f"{volume}-{node}", spec={**names, "resource_flags": 0, **spec})
