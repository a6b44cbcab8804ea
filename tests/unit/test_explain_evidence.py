"""`explain` clears only what it has understood, and its steps are possible."""

import random
from itertools import product

import pytest

from extender.explain.evidence.evidence import Evidence
from extender.explain.evidence.placed_pods import placed_by
from extender.state.files import State
from tests.harness import custom
from tests.harness import manifests as m
from tests.harness.memory import decode
from tests.unit import explain_cases as c
from tests.unit import explain_field_cases as f
from tests.unit import test_explain_reports as r
from tests.unit.explaining import dump, explain, report, words
from tests.unit.test_explain import CASES
from tests.unit.test_explain_subjects import ROOM

STARTING = c.aged(m.pod("app", "data", nodeName="n1"), 20)
RUNNING = r.placed("Running", r.READY)
FULL = [c.FAST, [m.capacity(name, "1Gi") for name in ("n1", "n2")]]
APART = {"labels": f.DB, "affinity": f.apart()}
POPULATOR = {"apiGroup": "backup.example.com", "kind": "Restore", "name": "nightly"}
VELERO = {"matchLabels": {"velero.io/dynamic-pv-restore": "x"}}
PROVISIONER = c.running("controller-0", "n1", namespace="csi")
SIGNED = {"source": {"component": f"{m.DRIVER}_controller-0_0a1b"}}
CLAIM = m.claim("data")


def told(pod, message):
    condition = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}
    return c.changed(pod, "status", conditions=[condition | {"message": message}])


def scaling_up(ago):
    pod = c.app("data", cpu="2")
    return [
        m.node("n1", zone="east", cpu="1"),
        r.ZONAL,
        pod,
        c.event(pod, "TriggeredScaleUp", "1->2", ago),
    ]


# name: (subject, cluster, exit status, cause, what is said, what is not)
SITUATIONS = {
    "every replica has failed": (
        "app",
        [
            c.N1,
            m.bound("data", driver=custom.LONGHORN),
            r.warned(STARTING, "FailedAttachVolume", "not ready"),
            custom.longhorn_replica("pv-data", "n1", failedAt="now"),
        ],
        1,
        "replicas_failed",
        ["salvage", "not ready"],
        ["kubectl delete"],
    ),
    "a crash loop": (
        "app",
        [c.N1, c.DISK, r.crashing()],
        1,
        "container_failing",
        ["--previous", "Not checked: how full"],
        [],
    ),
    "an image that cannot be pulled": (
        "app",
        [c.N1, c.DISK, r.placed(containerStatuses=r.waiting("ImagePullBackOff"))],
        1,
        "storage_fine",
        ["ImagePullBackOff"],
        [],
    ),
    "starting for seconds": ("app", [c.N1, c.DISK, STARTING], 0, "storage_fine", [], []),
    "starting for an hour": (
        "app",
        [c.N1, c.DISK, r.placed()],
        1,
        "pod_not_ready",
        ["kubelet's log"],
        [f.CLEARED],
    ),
    "changing the owner of each file": (
        "app",
        [c.N1, c.DISK, r.warned(STARTING, "VolumePermissionChangeInProgress", "2400 files")],
        1,
        "ownership_changing",
        ["2400 files", "OnRootMismatch"],
        [],
    ),
    "Ready, with a warning about something else": (
        "app",
        [c.N1, c.DISK, r.warned(RUNNING, "DNSConfigForming", "too many servers")],
        0,
        "healthy",
        ["too many servers"],
        [],
    ),
    "Ready, with a warning about its volume": (
        "app",
        [c.N1, c.DISK, r.warned(RUNNING, "VolumeConditionAbnormal", "unmounted")],
        1,
        "unknown_warning",
        ["unmounted"],
        [],
    ),
    "Ready, on a claim that is being deleted": (
        "app",
        [c.N1, c.DISK[0], c.deleting(c.DISK[1]), f.of_set(RUNNING)],
        1,
        "claim_deleting",
        ['"uid":null', "pod/app"],
        [],
    ),
    "Ready, on a node that is gone": (
        "app",
        [c.N2, c.DISK, RUNNING],
        1,
        "node_down",
        ["n1, which is gone"],
        [],
    ),
    "a scheduler that binds no volumes": (
        "app",
        [ROOM, CLAIM, m.pod("app", "data", nodeName="n1", scheduler="batch")],
        1,
        "scheduler_skipped",
        ['scheduler "batch" placed'],
        ["nodeName"],
    ),
    "a helper has to stay beside its owner": (
        "app",
        [
            c.N1,
            c.N2,
            c.LOCAL,
            c.running("vm", "n2"),
            c.controlled(c.app("data", nodeSelector={m.HOST: "n2"}), "Pod", "vm"),
        ],
        1,
        "node_not_selected",
        ['Move pod "vm" to n1'],
        ["Change what"],
    ),
    "two replicas have their data on one node": (
        "app",
        [
            c.N1,
            c.N2,
            c.SPARE,
            c.LOCAL,
            m.bound("other", m.on("n1")),
            f.of_set(c.running("peer", "n1", "other", **APART)),
            f.of_set(c.app("data", **APART)),
        ],
        1,
        "pod_anti_affinity",
        ["neither can move", "replica on n2", f.REBUILD, "uncordon"],
        ["Move pod"],
    ),
    "anti-affinity refuses nodes that are also full": (
        "app",
        [
            c.N1,
            c.N2,
            FULL,
            CLAIM,
            [c.running(n, n, **APART) for n in ("n1", "n2")],
            c.app("data", **APART),
        ],
        1,
        "pod_anti_affinity",
        ["1. Add a node"],
        ["disk space"],
    ),
    "a populator": (
        "app",
        [ROOM, m.claim("data", selected="n1", dataSourceRef=POPULATOR), m.pod("app", "data")],
        0,
        "populating",
        ["restore.backup.example.com/nightly"],
        [m.DRIVER],
    ),
    "Velero": (
        "app",
        [
            ROOM,
            r.warned(
                m.claim("data", selected="n1", selector=VELERO),
                "ProvisioningFailed",
                "claim Selector is not supported",
            ),
            m.pod("app", "data"),
        ],
        0,
        "populating",
        ["datadownloads"],
        ["selected-node-"],
    ),
    "no node plugin anywhere": (
        "app",
        [r.failing(m.tracked_class(mode="Immediate"), "no topology"), m.csi_node("n1", [])],
        1,
        "driver_missing",
        ["no topology", "daemonsets"],
        [],
    ),
    "the provisioner's own pod": (
        "app",
        [
            c.N1,
            r.AT_ONCE,
            CLAIM,
            PROVISIONER,
            c.warning(CLAIM, "ProvisioningFailed", "no") | SIGNED,
            c.app("data"),
        ],
        1,
        "provisioning_failing",
        ["logs -n csi pod/controller-0"],
        [],
    ),
    "a node is being added": (
        "app",
        scaling_up(60),
        0,
        "storage_fine",
        ["autoscaler is adding"],
        ["Lower"],
    ),
    "and has not come": ("app", scaling_up(3000), 1, "storage_fine", ["autoscaler is adding"], []),
    "the holder owns the claim": (
        "app",
        [
            c.N1,
            c.N2,
            c.DISK[0],
            c.controlled(c.DISK[1], "Pod", "runner"),
            c.running("runner", "n1", "data"),
            c.PLACED,
        ],
        1,
        "volume_in_use_elsewhere",
        ["run this pod on n1", "deletes the data"],
        ["Stop pod"],
    ),
    "the files have fewer nodes than the scheduler counts": (
        "app",
        [c.N2, c.SPARE, c.LOCAL, told(c.app("data"), "0/2 nodes are available")],
        1,
        "volume_node_gone",
        ["nodes may be missing"],
        f.NO_DELETION,
    ),
    "expanded beyond its disk": (
        "pvc/data",
        [
            ROOM,
            r.growing("1Ti")[1],
            m.bound("data", m.on("n1"), class_name="fast", driver=m.DRIVER)[0],
        ],
        1,
        "expansion_failing",
        ["10Gi of the 1Ti", "cannot happen"],
        [],
    ),
    "a clone's node is full": (
        "app",
        [
            c.N1,
            FULL,
            m.bound("source", m.on("n1"), class_name="fast", driver=m.DRIVER),
            m.claim("data", dataSource={"kind": "PersistentVolumeClaim", "name": "source"}),
            c.app("data"),
        ],
        1,
        "not_enough_storage",
        [],
        ["smaller request"],
    ),
    "a selector, and the default class": (
        "app",
        [
            r.failing(r.AT_ONCE, "claim Selector is not supported", selector={"matchLabels": f.DB}),
            m.volume("mine", class_name="", labels=f.DB),
        ],
        1,
        "no_matching_volume",
        ['selects volume "mine"', 'storageClassName: ""'],
        [],
    ),
    "a disk with no zone": (
        "app",
        [c.N1, m.bound("data", f.in_zone(""), driver=m.DRIVER), c.app("data")],
        1,
        "volume_label_mismatch",
        ["has no zone"],
        ["Add a node"],
    ),
    "a Released volume": (
        "pv/v",
        [c.N1, r.released(policy="Retain", is_deleted=False)],
        1,
        "volume_released",
        ['"uid":null', "erase it"],
        [],
    ),
    "a Released volume whose node is gone": (
        "pv/v",
        [c.N2, r.released(r.PROVISIONER, is_deleted=False, terms=m.on("n1"))],
        1,
        "volume_deleting",
        ["No such node", "kubectl delete pv/v", "finalizers"],
        [],
    ),
    "a free volume": ("pv/spare-a", [c.N2, c.SPARE], 0, "healthy", ["is Available"], []),
    "a node that is gone": (
        "node/n1",
        [c.N2, c.LOCAL, m.volume("idle", m.on("n1")), m.attachment("pv-data", "n1")],
        1,
        "node_gone",
        ["2 volumes, 1 attachment", "default/data", "rebuild node/n1", "explain pv/idle"],
        ["kubectl delete"],
    ),
    "a Deployment over its quota": (
        "deploy/web",
        [
            {
                "kind": "Deployment",
                "metadata": {"name": "web"},
                "status": {
                    "conditions": [
                        {"type": "ReplicaFailure", "status": "True", "message": "exceeded quota"}
                    ]
                },
            }
        ],
        1,
        "pods_not_created",
        ["exceeded quota"],
        [],
    ),
}


@pytest.mark.parametrize("row", SITUATIONS.values(), ids=SITUATIONS)
def test_situation(tmp_path, row):
    subject, objects, status, cause, says, never = row
    state = dump(tmp_path, objects)
    result, found = explain(subject, state), report(subject, state)

    assert [*found.get("findings", []), *found["pods"]][0]["cause"] == cause, result.output
    assert [phrase for phrase in says if phrase not in words(result)] == [], result.output
    assert [phrase for phrase in never if phrase in words(result)] == [], result.output
    assert result.exit_code == status


def test_a_kind_is_taken_for_empty_if_the_scheduler_agrees(tmp_path):
    pod = told(c.app("data"), "1 node(s) did not have enough free storage")
    state = dump(tmp_path, c.N1, c.FAST, CLAIM, pod, without=["CSIStorageCapacity"])

    assert report("app", state)["pods"][0]["cause"] == "capacity_not_published"
    assert "hold no csistoragecapacities" in explain("app", state).stderr


def test_an_unknown_warning_is_always_shown_and_storage_is_then_not_cleared(tmp_path):
    clusters = [case.objects for case in CASES.values()]
    clusters += (row[1] for row in (*SITUATIONS.values(), *r.REPORTS.values()) if row[0] == "app")
    tried = 0
    for objects, kind in product(clusters, ["Pod", "PersistentVolumeClaim"]):
        named = {(obj["kind"], obj["metadata"]["name"]): obj for obj in m.flatten(objects)}
        pod = named["Pod", "app"]
        about = named.get((kind, "app" if kind == "Pod" else "data"))
        status = pod.get("status", {})
        is_well = status.get("phase") == "Running" and status.get("conditions") != r.NOT_READY
        is_mounted = kind == "Pod" or "'data'" in str(pod["spec"]["volumes"])
        if about is None or is_well or status.get("phase") == "Failed" or not is_mounted:
            continue
        warning = c.event(about, "NobodyKnowsThis", "something odd", 5, "Warning")
        result = explain("app", dump(tmp_path, objects, warning))

        assert "something odd" in words(result), result.output
        assert (result.exit_code, f.CLEARED in words(result)) == (1, False), result.output
        tried += 1
    assert tried > 300


def test_the_index_of_placed_pods_follows_a_simulation():
    rng = random.Random(0)

    def any_pod():
        name, node = rng.choice("abcde"), rng.choice(["", "n1", "n2"])
        pod = m.pod(name, nodeName=node, uid=str(rng.random()))
        return decode(pod | {"status": {"phase": rng.choice(["Running"] * 3 + ["Succeeded"])}})

    def node_of(pod):
        return [pod.spec.node_name]

    evidence = Evidence.of_state(State([any_pod() for _ in range(5)]))
    for _ in range(100):
        evidence.reader.suppose(*(any_pod() for _ in range(rng.randrange(4))))
        index = placed_by(evidence, node_of)
        for node in "", "n1", "n2":
            assert set(index.get(node, ())) == set(evidence.pods_on(node))
