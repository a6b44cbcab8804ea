"""What each provisioner's parameters mean."""

import pytest

from extender.drivers import claim_size, is_additive, pool_name
from extender.objects.quantity import parse_quantity
from tests.harness import manifests as m
from tests.harness.memory import decode

LVM, ZFS, TOPOLVM = "local.csi.openebs.io", "zfs.csi.openebs.io", "topolvm.io"
LONGHORN, LINSTOR = "driver.longhorn.io", "linstor.csi.linbit.com"
FSTYPE = "csi.storage.k8s.io/fstype"


def class_of(provisioner, parameters, name="fast", **more):
    return decode(m.storage_class(name, provisioner, parameters=parameters, **more))


@pytest.mark.parametrize(
    ("provisioner", "one", "other", "is_shared"),
    [
        (m.DRIVER, {}, {}, False),
        (TOPOLVM, {}, {FSTYPE: "xfs"}, True),
        (TOPOLVM, {"topolvm.io/device-class": "ssd"}, {"topolvm.io/device-class": "hdd"}, False),
        ("topolvm.cybozu.com", {"topolvm.cybozu.com/device-class": "ssd"}, {}, False),
        (LVM, {"volGroup": "vg"}, {"vgpattern": "^vg$"}, True),
        (LVM, {"volgroup": "a", "vgpattern": "^vg$"}, {"vgpattern": "^vg$"}, False),
        (LVM, {"vgpattern": "vg.*"}, {"vgpattern": "vg.*"}, False),
        (ZFS, {"poolname": "tank/data"}, {"poolName": "tank/wal"}, True),
        (ZFS, {"poolname": "tank"}, {"poolname": "tank2"}, False),
        ("hostpath.csi.k8s.io", {"kind": "fast"}, {"kind": "fast"}, True),
        ("hostpath.csi.k8s.io", {"kind": "fast"}, {"kind": "slow"}, False),
        (LONGHORN, {"diskSelector": "ssd,fast"}, {"diskSelector": "fast,ssd"}, True),
        (LONGHORN, {"diskSelector": "ssd"}, {"nodeSelector": "ssd"}, False),
        (LINSTOR, {"storagePool": "a"}, {f"{LINSTOR}/storagePool": "a"}, True),
        (LINSTOR, {"storagePool": "a"}, {"storagePool": "b"}, False),
        ("rancher.io/local-path", {}, {}, True),
        ("rancher.io/local-path", {"nodePath": "/ssd"}, {}, False),
    ],
)
def test_which_classes_share_a_pool(provisioner, one, other, is_shared):
    names = pool_name(class_of(provisioner, one, "a")), pool_name(class_of(provisioner, other, "b"))

    assert (names[0] == names[1]) == is_shared


def test_a_declared_pool_joins_the_one_that_parameters_name():
    default = class_of(TOPOLVM, {}, "a", annotations={"volume-extender/pool": " ssd "})
    named = class_of(TOPOLVM, {"topolvm.io/device-class": "ssd"}, "b")

    assert pool_name(default) == pool_name(named)


@pytest.mark.parametrize(
    ("provisioner", "parameters", "mode", "request_", "taken"),
    [
        (m.DRIVER, {}, "Filesystem", "10G", "10G"),
        (LVM, {}, "Filesystem", "10G", "10Gi"),
        (ZFS, {}, "Filesystem", "1G", "954Mi"),
        (ZFS, {}, "Filesystem", "1Gi", "1Gi"),
        (TOPOLVM, {}, "Filesystem", "1G", "956Mi"),
        (TOPOLVM, {FSTYPE: "xfs"}, "Filesystem", "1Mi", "300Mi"),
        (TOPOLVM, {FSTYPE: "xfs"}, "Block", "1Mi", "8Mi"),
        (LONGHORN, {}, "Filesystem", "1Mi", "10Mi"),
        (LONGHORN, {}, "Filesystem", "11Mi", "12Mi"),
        (LINSTOR, {FSTYPE: "xfs"}, "Filesystem", "1Mi", "300Mi"),
    ],
)
def test_what_a_request_takes(provisioner, parameters, mode, request_, taken):
    claim = decode(m.claim("data", request_, volumeMode=mode))

    assert claim_size(claim, class_of(provisioner, parameters)) == parse_quantity(taken).bytes


@pytest.mark.parametrize(
    ("provisioner", "parameters", "expected"),
    [
        (m.DRIVER, {}, True),
        ("kubevirt.io.hostpath-provisioner", {}, False),
        ("io.openebs.csi-mayastor", {}, False),
        ("hostpath.csi.k8s.io", {}, False),
        (LONGHORN, {}, False),
        (LONGHORN, {"dataLocality": "strict-local"}, True),
        (LONGHORN, {"dataLocality": "best-effort"}, False),
        (LINSTOR, {}, False),
        (LINSTOR, {f"{LINSTOR}/allowRemoteVolumeAccess": "false"}, True),
        (LINSTOR, {"layerList": "luks storage"}, True),
        (ZFS, {"poolpattern": "tank.*"}, False),
        (ZFS, {"poolname": "tank"}, True),
    ],
)
def test_which_classes_are_additive(provisioner, parameters, expected):
    assert is_additive(class_of(provisioner, parameters)) == expected
