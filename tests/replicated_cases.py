"""Longhorn and LINSTOR, for this process and for the real scheduler alike."""

from typing import NamedTuple

from tests.harness import custom as c
from tests.harness import manifests as m

NODES = [m.node("n1"), m.node("n2")]
ON_BOTH = ["n1", "n2"]


class Case(NamedTuple):
    """The pod has the claims `data` and `wal`."""

    objects: list
    fits: list


def claims(size, wal_class="fast"):
    return [m.claim("data", f"{size}Gi"), m.claim("wal", f"{size}Gi", wal_class)]


def disks(n1, n2, percentage=100, **n2_options):
    nodes = c.longhorn_node("n1", *n1), c.longhorn_node("n2", *n2, **n2_options)
    return [*nodes, c.overprovisioning(percentage)]


def strict_local(name, host):
    source = {"driver": c.LONGHORN, "volumeHandle": f"pv-{name}"}
    csi = {"csi": source | {"volumeAttributes": {"dataLocality": "strict-local"}}}
    return [m.bound(name, source=csi), c.longhorn_replica(f"pv-{name}", host)]


TRACKED = [c.longhorn_class(), m.csi_driver(c.LONGHORN)]
LOCAL_LINSTOR = {"provisioner": c.LINSTOR, "parameters": {"allowRemoteVolumeAccess": "false"}}
REPLICATED = {
    "Longhorn 1.10 reports the roomiest of two disks": Case(
        [TRACKED, m.capacity("n1", "1000Gi"), claims(600)], ["n1"]
    ),
    "a later Longhorn reports their sum": Case(
        [
            TRACKED,
            m.capacity("n1", "1000Gi", maximumVolumeSize="1000Gi"),
            m.capacity("n2", "2000Gi", maximumVolumeSize="1000Gi"),
            claims(600),
        ],
        ["n2"],
    ),
    "each claim needs one disk": Case(
        [c.longhorn_class(), disks([1000, 500, 500], [600, 600]), claims(600)], ["n2"]
    ),
    "overprovisioning": Case([c.longhorn_class(), disks([100], [200], 200), claims(600)], ["n2"]),
    "tags": Case(
        [c.longhorn_class(diskSelector="ssd"), disks([1000], [100], tags=["ssd"]), claims(10)],
        ["n2"],
    ),
    "a node that takes no replicas": Case(
        [c.longhorn_class(), disks([100], [1000], allowScheduling=False), claims(10)], ["n1"]
    ),
    "a claim in flight": Case(
        [c.longhorn_class(), disks([100], [100]), claims(30), m.claim("x", "50Gi", selected="n1")],
        ["n2"],
    ),
    "best effort is never refused": Case(
        [c.longhorn_class("best-effort"), disks([0], [0]), claims(600)], ON_BOTH
    ),
    "a bound strict-local volume": Case([strict_local("data", "n2"), m.bound("wal")], ["n2"]),
    "a local-only and a remote-capable LINSTOR claim": Case(
        [
            m.tracked_class(**LOCAL_LINSTOR),
            m.storage_class("remote", c.LINSTOR),
            [
                m.capacity(n, size, name)
                for n in ON_BOTH
                for name, size in (("fast", "100Gi"), ("remote", "200Gi"))
            ],
            claims(80, "remote"),
        ],
        ON_BOTH,
    ),
}
