"""Restores, for this process and for the real scheduler alike. n2 is the fullest of three nodes."""

from typing import NamedTuple

from tests.harness import custom as c
from tests.harness import manifests as m

NODES = [m.node("n1", zone="a"), m.node("n2", zone="b"), m.node("n3", zone="c")]
ANYWHERE = ["n1", "n2", "n3"]
SOURCE = m.bound("source", m.on("n2"), driver=m.DRIVER)


class Restore(NamedTuple):
    driver: str
    objects: list
    fits: list
    field: str = "dataSource"


def zfs(owner):
    return [
        c.snapshot(driver="zfs.csi.openebs.io", handle="pvc-1@snapshot-1"),
        c.openebs_snapshot("ZFSSnapshot", "snapshot-1", owner),
    ]


RESTORES = {
    "by the source volume": Restore(m.DRIVER, [SOURCE, c.snapshot()], ["n2"]),
    "through dataSourceRef": Restore(m.DRIVER, [SOURCE, c.snapshot()], ["n2"], "dataSourceRef"),
    "csi-hostpath, with the source gone": Restore(
        "hostpath.csi.k8s.io", c.snapshot(driver="hostpath.csi.k8s.io", managed_by="n2"), ["n2"]
    ),
    "an unknown driver whose volumes are local, with the source gone": Restore(
        m.DRIVER,
        [m.bound("other", m.on("n1"), driver=m.DRIVER), c.snapshot(managed_by="n2")],
        ["n2"],
    ),
    "TopoLVM, with the source gone and its claim made again elsewhere": Restore(
        "topolvm.io",
        [
            m.bound("source", m.on("n1"), driver="topolvm.io"),
            c.snapshot(driver="topolvm.io", of="gone", handle="id-1"),
            c.logical_volume("id-1", "n2"),
        ],
        ["n2"],
    ),
    "TopoLVM, imported": Restore(
        "topolvm.io",
        [c.snapshot(driver="topolvm.io", of=None, handle="id-2"), c.logical_volume("id-2", "n2")],
        ["n2"],
    ),
    "OpenEBS ZFS": Restore("zfs.csi.openebs.io", zfs("n2"), ["n2"]),
    "OpenEBS ZFS, whose disks have moved to another node": Restore(
        "zfs.csi.openebs.io",
        [zfs("old"), m.node("n4", labels={"openebs.io/nodeid": "old"})],
        ["n4"],
    ),
    "OpenEBS LVM": Restore(
        "local.csi.openebs.io",
        [
            c.snapshot(driver="local.csi.openebs.io", handle="pvc-2@snapshot-2"),
            c.openebs_snapshot("LVMSnapshot", "snapshot-2", "n2"),
        ],
        ["n2"],
    ),
    "a Longhorn backup, whose strict-local source is on a dead node": Restore(
        c.LONGHORN,
        [
            m.bound("source", m.on("dead"), driver=c.LONGHORN),
            c.snapshot(driver=c.LONGHORN, handle="bak://v/b"),
        ],
        ANYWHERE,
    ),
    "LINSTOR, from S3": Restore(
        c.LINSTOR,
        [m.bound("source", m.on("n2"), driver=c.LINSTOR), c.snapshot(driver=c.LINSTOR)],
        ANYWHERE,
    ),
    "an unknown driver, with the source's node gone": Restore(
        m.DRIVER, [m.bound("source", m.on("dead"), driver=m.DRIVER), c.snapshot()], ANYWHERE
    ),
    "a cloud disk": Restore(
        m.DRIVER,
        [m.bound("source", [m.term(m.ZONE, "b")], driver=m.DRIVER), c.snapshot(managed_by="n2")],
        ANYWHERE,
    ),
    "a cloud disk, with the source gone": Restore(m.DRIVER, c.snapshot(managed_by="n2"), ANYWHERE),
    "a node that cannot be told": Restore("topolvm.io", c.snapshot(driver="topolvm.io"), ANYWHERE),
}


def restoring(case):
    """The class, and the claim `data`."""
    return [
        m.storage_class("fast", case.driver),
        m.claim("data", **c.restored_from(field=case.field)),
    ]
