"""What depends on the extender's clock, on its expiry, or on when it started."""

import json
import subprocess
import sys

import pytest

from tests.harness import manifests as m
from tests.harness.driver import Driver
from tests.harness.plane import ROOT
from tests.harness.process import wait_for

HOSTPATH = "hostpath.csi.k8s.io"

both = pytest.mark.parametrize("scheduler", ["stock", "extender"])


def run(stage, name, size, **spec):
    stage.create(m.claim(name, size), m.pod(name, name, **spec))
    return name


def with_clock_off_by(seconds):
    shifted = f"import time; real = time.time; time.time = lambda: real() + {seconds}"
    return [sys.executable, "-c", f"{shifted}; from extender.cli import main; main()"]


def test_a_clock_that_is_an_hour_off_changes_no_verdict(stage):
    driver = stage.start_driver({"n1": 100})
    driver.is_reporting = False
    stage.create(m.claim("made", "60Gi", selected="n1"), m.claim("next", "60Gi"))
    wait_for(lambda: stage.api.get("PersistentVolumeClaim", "made")["spec"].get("volumeName"), "it")
    extenders = [stage.start_extender(command=with_clock_off_by(s)) for s in (-3600, 3600)]
    stage.create(m.claim("half", "30Gi"), m.claim("small", "10Gi"))

    def passing(*claims):
        return [e.filter(m.pod("db", *claims), ["n1"])["NodeNames"] for e in extenders]

    wait_for(lambda: passing("half", "small") == [["n1"], ["n1"]], "the claims")
    assert passing("next", "small") == [[], []]
    # An hour behind, the volume would never grow old.
    extenders = [stage.start_extender(command=with_clock_off_by(-3600), chargeExpirySeconds=1)]
    wait_for(lambda: passing("next", "small") == [["n1"]], "the report to count as measured anew")


@both
def test_reports_that_trickle_in_for_longer_than_the_expiry(stage, scheduler):
    """Each disk holds one volume, and there are two pods too many."""
    driver = stage.start_driver({f"n{i}": 15 for i in range(14)}, write_seconds=1)
    stage.api.create_many(m.claim(f"c{i}") for i in range(16))
    stage.start_either(scheduler, chargeExpirySeconds=6)

    stage.api.create_many(m.pod(f"p{i}", f"c{i}") for i in range(16))

    if scheduler == "stock":
        wait_for(lambda: driver.attempts_on_full_nodes, "an attempt on a full node")
    else:
        stage.all_placed(14)

        def all_reported():
            return {r["capacity"] for r in stage.api.list("CSIStorageCapacity")} == {str(5 * m.GI)}

        wait_for(all_reported, "the last report", 90)
        assert driver.attempts_on_full_nodes == 0


@both
@pytest.mark.parametrize(
    "stuck", ["a claim", "a claim of 10Ti", "an expansion", "a claim for another's volume"]
)
def test_what_never_completes_leaves_the_disk_usable(stage, scheduler, stuck):
    driver = stage.start_driver({"n1": 100})
    stage.start_either(
        scheduler, chargeExpirySeconds=3 if stuck in ("a claim", "an expansion") else 3600
    )
    stage.placed(run(stage, "old", "1Gi"))
    driver.held |= {"stuck", "old"}
    old = stage.api.get("PersistentVolumeClaim", "old")["spec"]
    if stuck == "an expansion":
        larger = {"spec": {"resources": {"requests": {"storage": "95Gi"}}}}
        stage.api.patch("PersistentVolumeClaim", "old", larger)
    elif stuck == "a claim for another's volume":
        stage.create(m.claim("stuck", "95Gi", volumeName=old["volumeName"]))
    else:
        size = "95Gi" if stuck == "a claim" else "10Ti"
        stage.create(m.claim("stuck", size, selected="n1"), m.pod("stuck", "stuck"))

    stage.create(m.claim("data", "40Gi"), m.claim("wal", "40Gi"), m.pod("db", "data", "wal"))

    assert stage.placed("db") == "n1"


@both
@pytest.mark.parametrize("kind", ["CSIStorageCapacity", "StorageClass", "Node"])
def test_a_pod_with_two_claims_follows_an_object_that_is_made_again(stage, scheduler, kind):
    stage.start_driver({"n1": 100})
    stage.start_either(scheduler, chargeExpirySeconds=3600)
    stage.placed(run(stage, "first", "40Gi"))
    wait_for(lambda: stage.api.list("CSIStorageCapacity")[0]["capacity"] == str(60 * m.GI), "it")
    (obj,) = stage.api.list(kind)
    stage.api.delete(kind, obj["metadata"]["name"])
    metadata = {key: obj["metadata"].get(key) for key in ("name", "namespace", "labels")}
    stage.api.create(obj | {"kind": kind, "metadata": metadata})

    stage.create(m.claim("data", "30Gi"), m.claim("wal", "30Gi"), m.pod("db", "data", "wal"))

    assert stage.placed("db") == "n1"


@both
def test_a_small_claim_that_is_turned_down_everywhere_delays_no_other(stage, scheduler):
    nodes = ["n1", "n2", "n3"]
    stage.start_driver(dict.fromkeys(nodes, 500)).held.add("odd")
    stage.start_either(scheduler, chargeExpirySeconds=3600)
    stage.create(m.claim("odd", "1Gi"))
    for node in ("n1", None, "n2", None, "n3", None):
        stage.api.patch(
            "PersistentVolumeClaim", "odd", {"metadata": {"annotations": {m.SELECTED_NODE: node}}}
        )

    stage.create(m.claim("data"), m.claim("wal"), m.pod("db", "data", "wal"))

    assert stage.placed("db")


@both
def test_twelve_pods_with_two_claims_fill_four_disks_beside_the_stock_plugins(stage, scheduler):
    driver = stage.start_driver({f"n{i}": 60 for i in range(4)}, report_delay=lambda: 2)
    stage.api.create_many(m.claim(f"{name}{i}") for name in ("data", "wal") for i in range(12))
    if scheduler == "stock":
        stage.start_stock(profiles=[{"schedulerName": "default-scheduler"}])
    else:
        settings = {"schedulerNames": ["default-scheduler"], "serveBind": False}
        stage.start("scheduler-alongside.yaml", **settings)

    spec = {"scheduler": "default-scheduler", **m.preferring(m.term(m.HOST, "n0"))}
    stage.api.create_many(m.pod(f"p{i}", f"data{i}", f"wal{i}", **spec) for i in range(12))

    if scheduler == "stock":
        wait_for(lambda: driver.attempts_on_full_nodes, "an attempt on a full node")
    else:
        stage.all_placed(12)
        assert driver.attempts_on_full_nodes == 0


def test_server_standby_and_the_commands_agree_once_reports_have_settled(stage):
    """The driver is one that is known to be prompt, so no expiry has to pass for the commands."""
    hostpath = {"provisioner": HOSTPATH, "parameters": {"kind": "ssd"}}
    stage.create(m.node("n1"), m.tracked_class(**hostpath))
    driver = stage.enter_context(Driver(stage.api, {"n1": 100 * m.GI}, provisioner=HOSTPATH))
    server = stage.start()
    for name in ("a", "b", "c"):
        stage.placed(run(stage, name, "20Gi"))
    stage.api.delete("Pod", "b")
    stage.api.delete("PersistentVolumeClaim", "b")
    wait_for(lambda: driver.free("n1") == 60 * m.GI, "the deletion")
    standby = stage.start_extender()

    def command(*words):
        line = [sys.executable, "-m", "extender", *words, "-o", "json"]
        line.append(f"--kubeconfig={stage.plane.kubeconfig()}")
        return json.loads(subprocess.run(line, capture_output=True, cwd=ROOT).stdout)

    def is_settled():
        driver.disks["n1"] += 1  # so that a report is written well after the last volume
        pool = command("capacity")["pools"][0]
        return pool["freeBytes"] == driver.free("n1") and not pool["isEstimate"]

    wait_for(is_settled, "a report that has surely counted every volume", 90, 1)
    free = driver.free("n1")
    for extender in (server, standby):
        wait_for(
            lambda e=extender: e.metric('class_free_bytes{class="fast"}') == free, "its figure"
        )
        assert extender.metric('class_used_bytes{class="fast"}') == 40 * m.GI

    stage.create(m.claim("half", free // 2), m.claim("rest", free - free // 2))
    stage.create(m.claim("more", free - free // 2 + 1))
    for claim, fits in (("rest", True), ("more", False)):
        pod = stage.create(m.pod(claim, "half", claim, scheduler="nobody"))
        findings = json.dumps(command("explain", claim))
        assert ("not_enough_storage" not in findings and "in_flight" not in findings) == fits
        assert [bool(e.filter(pod, ["n1"])["NodeNames"]) for e in (server, standby)] == [fits] * 2
