"""Shared claims, siblings and new nodes, with the real scheduler in each configuration."""

import pytest

from tests.harness import manifests as m
from tests.harness.living import DEFAULT, OURS, database, repelling
from tests.harness.plane import NAMESPACE
from tests.harness.process import wait_for
from tests.unit.explaining import explain, words

ON_N1 = m.preferring(m.term(m.HOST, "n1"))
OPTED_IN = {"metadata": {"annotations": {"volume-extender/new-node-capacity": "100Gi"}}}


@pytest.fixture(params=["scheduler.yaml", "scheduler-alongside.yaml"])
def scheduler(request, stage):
    """The name that pods ask for."""
    name = OURS if request.param == "scheduler.yaml" else DEFAULT
    stage.start(request.param, schedulerNames=[name], serveBind=name == OURS)
    return name


def cloud_disk(stage, *more):
    stage.create(
        (m.node(f"n{i}", cpu="4") for i in (1, 2, 3)), m.bound("data", driver=m.DRIVER), more
    )
    stage.settle()


def test_a_job_joins_the_user_waits_if_that_is_full_and_a_server_does_not(stage, scheduler):
    cloud_disk(stage, m.pod("db", "data", cpu="2", nodeName="n2"))
    job = {"restartPolicy": "Never", "scheduler": scheduler, **ON_N1}

    stage.create(m.pod("backup", "data", cpu="2", **job))
    assert stage.placed("backup") == "n2"
    stage.create(m.pod("late", "data", cpu="2", **job))
    stage.refused("late", "so this pod can run only there")
    assert "can run only there" in words(
        explain("late", f"--kubeconfig={stage.plane.kubeconfig()}")
    )
    stage.api.delete("Pod", "db")
    assert stage.placed("late") == "n2"
    stage.create(m.pod("update", "data", scheduler=scheduler, **ON_N1))
    assert stage.placed("update") == "n1"


def test_two_jobs_that_are_created_at_once_get_one_node(stage, scheduler):
    cloud_disk(stage)

    job = {"restartPolicy": "Never", "scheduler": scheduler, "cpu": "1"}
    stage.api.create_many(m.pod(f"job-{i}", "data", **job) for i in range(3))

    assert len(set(stage.all_placed(3).values())) == 1


def test_a_file_share_that_is_never_attached_is_as_with_stock(stage, scheduler):
    cloud_disk(
        stage,
        m.csi_driver() | {"spec": {"attachRequired": False}},
        m.pod("db", "data", nodeName="n2"),
    )

    stage.create(m.pod("backup", "data", restartPolicy="Never", scheduler=scheduler, **ON_N1))

    assert stage.placed("backup") == "n1"


def test_a_pod_prefers_the_node_where_its_disk_is_still_attached(stage, scheduler):
    cloud_disk(stage, m.pod("busy", cpu="2", nodeName="n3"))
    stage.api.create_with_status(m.attachment("pv-data", "n3") | {"status": {"attached": True}})
    probe = m.pod("db", "data", cpu="1", scheduler=scheduler)

    def best():
        scores = stage.extender.post("prioritize", {"Pod": probe, "NodeNames": ["n1", "n3"]})
        return scores.json()[1]["Score"]

    wait_for(best, "the attachment to be seen")
    stage.create(probe)

    assert stage.placed("db") == "n3"


SPREAD = {"topologyKey": m.ZONE, "maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule"}
CONFLICTS = {
    "spread": {
        "topologySpreadConstraints": [SPREAD | {"labelSelector": {"matchLabels": {"app": "db"}}}]
    },
    "host port": {},
}


@pytest.mark.parametrize("conflict", CONFLICTS)
def test_a_new_replica_leaves_a_waiting_one_its_place(stage, scheduler, conflict):
    def replica(name, *claims, cpu=None):
        pod = m.pod(
            name,
            *claims,
            cpu=cpu,
            labels={"app": "db"},
            scheduler=scheduler,
            **CONFLICTS[conflict],
            **ON_N1,
        )
        if conflict == "host port":
            pod["spec"]["containers"][0]["ports"] = [{"containerPort": 5432, "hostPort": 5432}]
        return pod

    stage.create(
        m.node("n1", zone="x", cpu="4"), m.node("n2", zone="y"), m.bound("old", m.on("n1"))
    )
    stage.settle()
    stage.create(m.pod("blocker", cpu="4", nodeName="n1"), replica("db-0", "old", cpu="1"))
    stage.refused("db-0", "Insufficient cpu")

    stage.create(replica("db-1"))

    assert stage.placed("db-1") == "n2"
    stage.api.delete("Pod", "blocker")
    assert stage.placed("db-0") == "n1"


def test_a_rebuilt_replica_keeps_off_the_claims_of_one_that_was_scaled_away(stage, scheduler):
    stage.start_driver({"n0": 100, "n1": 100, "n2": 900})
    stage.create(m.bound(f"data-db-{i}", m.on(f"n{i}"), class_name="fast") for i in (0, 2))
    stage.settle()

    stage.create(database(replicas=2, class_name="fast", scheduler=scheduler, **repelling("db")))
    stage.settled("db", 2)
    stage.scale("StatefulSet", "db", 3)

    stage.settled("db", 3)
    assert stage.node_of("db-1") == "n1"


def test_five_pods_ask_for_three_nodes_and_no_more(stage):
    driver = stage.start_driver({"n1": 1})
    stage.api.patch("StorageClass", "fast", OPTED_IN)
    stage.start()
    stage.create(m.claim("huge", "101Gi"), m.pod("huge", "huge"))
    stage.create(m.claim("slow"), m.pod("slow", "slow", cpu="1000"))
    stage.create([m.claim(f"c{i}", "40Gi"), m.pod(f"p{i}", f"c{i}", cpu="1")] for i in range(5))

    def asking():
        records = [
            p["metadata"]["annotations"]
            for p in stage.placeholders("new-node")
            if "Unschedulable" in str(p["status"])
        ]
        return sorted(len(record["volume-extender/placeholder"].split()) for record in records)

    wait_for(lambda: asking() == [1, 2, 2], asking)
    said = words(explain("p0", f"--kubeconfig={stage.plane.kubeconfig()}"))
    assert f"asked for a node, by placeholder {NAMESPACE}/new-node-" in said
    for i in range(3):
        driver.disks[f"new-{i}"] = 100 * m.GI
        stage.create(m.node(f"new-{i}"), m.capacity(f"new-{i}", "100Gi"))

    stage.all_placed(5)
    wait_for(lambda: not stage.placeholders("new-node"), "the placeholders to go")
