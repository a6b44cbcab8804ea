"""Situations modelled on public reports, and named after them. The answers are model-labelled."""

import json
from datetime import timedelta

import pytest

from tests.harness import manifests as m
from tests.unit import explain_cases as c
from tests.unit.explaining import dump, explain, words

PROVISIONER = "external-provisioner.volume.kubernetes.io/finalizer"
LOCAL_PATH = m.storage_class("fast", "rancher.io/local-path")
AT_ONCE = m.storage_class("fast", mode="Immediate")
GROWS = m.storage_class("fast", allowVolumeExpansion=True)
ZONAL = m.bound("data", [m.term(m.ZONE, "east")], driver=m.DRIVER)
HOUR = timedelta(hours=1)
READY = [{"type": "Ready", "status": "True"}]
NOT_READY = [{"type": "Ready", "status": "False"}]
FROM_SNAPSHOT = {"apiGroup": "snapshot.storage.k8s.io", "kind": "VolumeSnapshot", "name": "snap"}


def warned(about, reason, message, ago=60):
    return [about, c.event(about, reason, message, ago, "Warning")]


def placed(phase="Pending", conditions=NOT_READY, spec=None, **status):
    pod = c.aged(m.pod("app", "data", nodeName="n1", **spec or {}), 3600)
    return c.changed(pod, "status", phase=phase, conditions=conditions, **status)


def waiting(reason, message="", **more):
    return [{"name": "main", "state": {"waiting": {"reason": reason, "message": message}}, **more}]


def released(*finalizers, policy="Delete", is_deleted=True, **options):
    volume = m.volume(
        "v",
        options.pop("terms", None),
        driver=m.DRIVER,
        annotations={m.PROVISIONED_BY: m.DRIVER},
        claimRef={"namespace": "default", "name": "data", "uid": "old"},
        persistentVolumeReclaimPolicy=policy,
    )
    volume = c.changed(
        volume | {"status": {"phase": "Released"}}, "metadata", finalizers=finalizers
    )
    return c.deleting(volume) if is_deleted else volume


def growing(to, volume_has="10Gi", has="10Gi", condition="Resizing"):
    volume, claim = m.bound("data", size=volume_has, class_name="fast", driver=m.DRIVER)
    claim = c.changed(claim, "spec", resources={"requests": {"storage": to}})
    conditions = [{"type": condition, "status": "True", "lastTransitionTime": HOUR}]
    status = {"capacity": {"storage": has}, "conditions": conditions if condition else []}
    return [c.N1, GROWS, volume], c.changed(claim, "status", **status)


def resizing(message, *arguments, **options):
    around, claim = growing(*arguments, **options)
    return [around, warned(claim, "VolumeResizeFailed", message), placed("Running", READY)]


def failing(storage_class, message, **spec):
    claim = c.aged(
        m.claim("data", selected="n1" if storage_class is LOCAL_PATH else None, **spec), 3600
    )
    return [c.N1, storage_class, warned(claim, "ProvisioningFailed", message), c.app("data")]


def mounting(message, reason="FailedMount", **options):
    return [c.N1, c.DISK, warned(placed(**options), reason, message)]


def autoscaled(message, **options):
    pod = c.app("data", **options)
    return [pod, c.event(pod, "NotTriggerScaleUp", message, 30)]


def crashing(message=""):
    ended = {"terminated": {"exitCode": 1, "reason": "Error", "message": message}}
    return placed("Running", containerStatuses=waiting("CrashLoopBackOff", lastState=ended))


# report: (the subject or a manifest, the cluster, the exit status, what is said, what is not)
REPORTS = {
    "kubernetes/kubernetes#44412": (
        "app",
        mounting('PVC default/data has non-bound phase ("Pending")'),
        1,
        ["non-bound phase"],
        ["is fine"],
    ),
    "sourcegraph/sourcegraph-public-snapshot#44871": (
        "app",
        [c.N1, m.bound_claim("data", "v", phase="Lost"), placed()],
        1,
        ["no longer exists"],
        [],
    ),
    "kubernetes/kubernetes#70044": (
        "app",
        [
            c.N1,
            c.DISK,
            placed(
                initContainerStatuses=waiting(
                    "RunContainerError",
                    lastState={
                        "terminated": {
                            "reason": "ContainerCannotRun",
                            "message": "OCI runtime create failed",
                            "exitCode": 128,
                        }
                    },
                )
            ),
        ],
        1,
        ["RunContainerError", "OCI runtime create failed"],
        ["is fine"],
    ),
    "Seagate/seagate-exos-x-csi#107": (
        "app",
        mounting("MountVolume.SetUp failed: code = DeadlineExceeded"),
        1,
        ["DeadlineExceeded", "logs"],
        [],
    ),
    "kubernetes-sigs/sig-storage-lib-external-provisioner#87": (
        "pv/v",
        [c.N1, released(PROVISIONER)],
        1,
        [PROVISIONER, '"finalizers":null'],
        [],
    ),
    "kubernetes/kubernetes#69697": (
        "pv/pv-data",
        [c.N1, c.deleting(c.DISK[0]), c.DISK[1]],
        1,
        ["waits for its claim"],
        ["finalizers"],
    ),
    "kubernetes/kubernetes#77258": (
        "pv/v",
        [c.N1, released("external-attacher/lvm")],
        1,
        ["csi-attacher", '"finalizers":null'],
        [],
    ),
    "digitalocean/csi-digitalocean#62": (
        "pv/v",
        [c.N1, warned(released(is_deleted=False), "VolumeFailedDelete", "attached to a droplet")],
        1,
        ["attached to a droplet", "logs"],
        [],
    ),
    "kubernetes-sigs/vsphere-csi-driver#502": (
        "pv/v",
        [
            c.N1,
            released("external-attacher/lvm"),
            m.attachment("v", "n1")
            | {"status": {"attached": True, "detachError": {"message": "volume not found"}}},
        ],
        1,
        ["still attached to n1", "volume not found"],
        [],
    ),
    "kubernetes-sigs/sig-storage-lib-external-provisioner#20": (
        "pv/v",
        [c.N1, released(PROVISIONER, policy="Retain")],
        1,
        ['"finalizers":null'],
        [],
    ),
    "kubernetes-csi/external-resizer#226": (
        "app",
        resizing('updating capacity of PV "pv-data" to 0 failed', "20Gi"),
        1,
        ["to 0 failed", "has 10Gi"],
        [],
    ),
    "kubernetes-csi/external-resizer#474": (
        "pvc/data",
        resizing("context deadline exceeded", "17Ti", "17Ti", "17Ti", None),
        1,
        ["deadline exceeded"],
        [],
    ),
    "kubernetes-csi/external-resizer#132": (
        "pvc/data",
        resizing("size is out of range", "10Pi"),
        1,
        ["out of range", "lower the request"],
        [],
    ),
    "IBM/ibm-spectrum-scale-csi#1227": (
        m.claim("data", "500Mi"),
        growing("10Gi", condition=None),
        1,
        ["cannot shrink"],
        [],
    ),
    "democratic-csi/democratic-csi#61": (
        "pvc/data",
        growing("20Gi", "20Gi", condition="FileSystemResizePending"),
        0,
        ["when a pod next mounts it"],
        [],
    ),
    "IBM/ibm-spectrum-scale-csi#366": (
        "app",
        failing(AT_ONCE, "context deadline exceeded", dataSource=FROM_SNAPSHOT),
        1,
        ["deadline exceeded", '"snap"'],
        [],
    ),
    "red-hat-storage/ocs-ci#11605": (
        "app",
        failing(
            AT_ONCE,
            "requested volume modifies the mode of the source volume",
            dataSource=FROM_SNAPSHOT,
        ),
        1,
        ["modifies the mode", "volumeMode"],
        [],
    ),
    "libopenstorage/stork#1005": (
        "app",
        failing(
            AT_ONCE,
            "requested volume size 1 is less than the size 2 for the source snapshot",
            dataSource=FROM_SNAPSHOT,
        ),
        1,
        ["less than the size", "ecreate the claim"],
        [],
    ),
    "kubernetes-sigs/kind#2371": (
        "app",
        failing(
            LOCAL_PATH, "Only support ReadWriteOnce access mode", accessModes=["ReadWriteMany"]
        ),
        1,
        ["Only support", "ecreate the claim"],
        ["another node"],
    ),
    "rancher/local-path-provisioner#463": (
        m.claim("data", volumeMode="Block"),
        [c.N1, LOCAL_PATH],
        1,
        ["Block"],
        [],
    ),
    "kubernetes/kubernetes#91600": (
        "app",
        [
            c.N1,
            c.DISK,
            placed(
                "Failed",
                reason="Evicted",
                message="The node was low on resource: ephemeral-storage.",
            ),
        ],
        1,
        ["Evicted", "ephemeral-storage"],
        [],
    ),
    "Mailu/helm-charts#327": (
        "app",
        [
            c.N1,
            c.DISK,
            placed(
                containerStatuses=waiting("CreateContainerConfigError", "failed to prepare subPath")
            ),
        ],
        1,
        ["subPath"],
        ["is fine"],
    ),
    "kubernetes/kubernetes#68316": (
        "app",
        [c.N1, c.DISK, c.deleting(placed("Running"))],
        1,
        ["unmount", "kubelet's log"],
        [],
    ),
    "kubernetes/kubernetes#51853": (
        "app",
        mounting(
            "Unable to mount volumes: timeout expired",
            spec={"volumes": [{"name": "again", "persistentVolumeClaim": {"claimName": "data"}}]},
        ),
        1,
        ["twice"],
        [],
    ),
    "kubernetes-csi/csi-driver-smb#419": (
        "app",
        mounting(
            "failed to stat: stale NFS file handle",
            "Failed",
            containerStatuses=waiting("CreateContainerError"),
        ),
        1,
        ["stale NFS file handle"],
        ["is fine"],
    ),
    "kubernetes-csi/csi-driver-nfs#918": (
        "app",
        [
            mounting(f"driver name {m.DRIVER} not found in the list of registered CSI drivers"),
            m.csi_node("n1", ["other"]),
        ],
        1,
        ["not installed", "daemonsets"],
        [],
    ),
    "kubernetes-csi/csi-driver-host-path#71": (
        "app",
        [
            mounting(f"driver name {m.DRIVER} not found in the list of registered CSI drivers"),
            m.csi_node("n1", ["csi-lvm"]),
        ],
        1,
        ["csi-lvm"],
        [],
    ),
    "hpe-storage/csi-driver#360": (
        "app",
        mounting("cannot mount unformatted disk in read-only mode"),
        1,
        ["unformatted disk"],
        [],
    ),
    "ceph/ceph-csi#710": (
        "app",
        [
            mounting("rbd: map failed"),
            warned(placed(), "FailedMount", "timeout expired waiting for volumes", 5),
        ],
        1,
        ["map failed"],
        [],
    ),
    "democratic-csi/charts#3": (
        "app",
        [
            mounting("code = Internal desc = [object Object]"),
            c.running(
                "plugin",
                "n1",
                namespace="csi",
                volumes=[
                    {
                        "name": "socket",
                        "hostPath": {"path": f"/var/lib/kubelet/plugins/{m.DRIVER}/"},
                    }
                ],
            ),
        ],
        1,
        ["kubectl logs -n csi pod/plugin"],
        [],
    ),
    "Azure/AKS#1648": (
        "app",
        [
            m.node("n1", zone="east") | {"spec": {"unschedulable": True}},
            c.N2,
            ZONAL,
            autoscaled("didn't trigger scale-up"),
        ],
        1,
        ["cordoned", "didn't trigger scale-up"],
        ["rebuild"],
    ),
    "kubernetes/autoscaler#6000": (
        "app",
        [c.N2, ZONAL, autoscaled("didn't trigger scale-up")],
        1,
        ["Keep the claim", "didn't trigger scale-up"],
        ["delete"],
    ),
    "aerospike/aerospike-kubernetes-operator#80": (
        "app",
        [
            m.node("n1", zone="east", cpu="1"),
            c.N2,
            ZONAL,
            autoscaled("volume node affinity conflict", cpu="2"),
        ],
        1,
        ["short of cpu", "NotTriggerScaleUp"],
        [],
    ),
    "kubernetes/autoscaler#4923": (
        "pvc/data",
        [
            c.N2,
            ZONAL[0],
            c.changed(
                ZONAL[1],
                "metadata",
                annotations=ZONAL[1]["metadata"]["annotations"] | {m.SELECTED_NODE: "gone"},
            ),
        ],
        1,
        ["Add a node there"],
        ["selected-node", "delete"],
    ),
    "kubernetes-sigs/kind#1002": (
        "app",
        [
            c.N1,
            warned(
                c.aged(m.pod("app", nodeName="n1"), 180),
                "FailedMount",
                "hostPath type check failed",
            ),
        ],
        1,
        ["hostPath type check"],
        ["is fine"],
    ),
    "openebs/openebs#2767": (
        "app",
        [c.N1, c.LOCAL, warned(placed(), "FailedMount", 'path "/data/local" does not exist')],
        1,
        ["does not exist"],
        ["delete"],
    ),
    "bitnami/charts#30441": (
        "app",
        [growing("10Gi", condition=None), crashing()],
        1,
        ["--previous", "allows expansion"],
        ["is fine"],
    ),
    "kurokobo/awx-on-k3s#2": (
        "app",
        [c.N1, c.LOCAL, crashing()],
        1,
        ["--previous", "may not write"],
        ["allows expansion"],
    ),
    "holos-run/holos#97": (
        "app",
        [c.N1, c.DISK, warned(placed("Running"), "Unhealthy", "Readiness probe failed")],
        1,
        ["probe failed", "how full its volumes are"],
        ["is fine"],
    ),
    "infrahq/infra#3124": (
        "app",
        [c.N1, c.DISK, crashing("It contains a lost+found directory")],
        1,
        ["lost+found"],
        ["is fine"],
    ),
}


@pytest.mark.parametrize("row", REPORTS.values(), ids=REPORTS)
def test_report(tmp_path, row):
    subject, objects, status, says, never = row
    state = dump(tmp_path, objects)
    if isinstance(subject, str):
        result = explain(subject, state)
    else:
        result = explain("-f", "-", state, input=json.dumps(subject))

    assert [phrase for phrase in says if phrase not in words(result)] == [], result.output
    assert [phrase for phrase in never if phrase in words(result)] == [], result.output
    assert result.exit_code == status, result.output
