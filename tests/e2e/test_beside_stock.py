"""Placements that the stock scheduler gets wrong, each shown going wrong there and right here."""

import pytest

from tests.harness import manifests as m
from tests.harness.process import wait_for

both = pytest.mark.parametrize("scheduler", ["stock", "extender"])


def preferring(node):
    """Stock would pick among the nodes that it allows by chance. This picks the wrong one."""
    return m.preferring(m.term(m.HOST, node))


@both
def test_two_claims_that_fit_a_disk_only_one_at_a_time(stage, scheduler):
    driver = stage.start_driver({"n1": 100, "n2": 200})
    stage.create(m.claim("data", "60Gi"), m.claim("wal", "60Gi"))
    stage.start_either(scheduler)

    stage.create(m.pod("db", "data", "wal", **preferring("n1")))

    if scheduler == "stock":
        stage.refused("db", "did not have enough free storage")
        assert driver.free("n1") == 40 * m.GI  # one volume was made, and ties the pod to n1
    else:
        assert stage.placed("db") == "n2"
        assert driver.attempts_on_full_nodes == 0


@both
def test_a_node_that_lacks_the_driver(stage, scheduler):
    stage.create(m.node("n1"), m.node("n2"), m.csi_node("n1"), m.csi_node("n2", []))
    stage.create(m.bound("data", driver=m.DRIVER))
    stage.settle()
    stage.start_either(scheduler)

    stage.create(m.pod("db", "data", **preferring("n2")))

    assert stage.placed("db") == {"stock": "n2", "extender": "n1"}[scheduler]


@both
def test_a_clone_and_a_fresh_claim(stage, scheduler):
    stage.start_driver({"n3": 50, "n9": 900})
    stage.create(m.bound("source", m.on("n3"), class_name="fast", driver=m.DRIVER))
    stage.settle()
    stage.create(m.claim("copy", **m.clone_of("source")), m.claim("fresh"))
    stage.start_either(scheduler)

    stage.create(m.pod("db", "copy", "fresh", **preferring("n9")))

    assert stage.placed("db") == {"stock": "n9", "extender": "n3"}[scheduler]


@both
def test_a_volume_whose_affinity_is_a_field(stage, scheduler):
    by_name = [{"matchFields": [m.expression("metadata.name", "n1")]}]
    stage.create(m.node("n1"), m.node("n2"), m.bound("data", by_name))
    stage.settle()
    stage.start_either(scheduler)

    stage.create(m.pod("db", "data", **preferring("n2")))

    assert stage.placed("db") == {"stock": "n2", "extender": "n1"}[scheduler]


@both
def test_a_burst_onto_disks_that_hold_exactly_100_volumes(stage, scheduler):
    driver = stage.start_driver({f"n{i}": 100 for i in range(10)}, report_delay=lambda: 3)
    stage.api.create_many(m.claim(f"c{i}") for i in range(100))
    stage.start_either(scheduler)

    stage.api.create_many(m.pod(f"p{i}", f"c{i}", **preferring("n0")) for i in range(100))

    if scheduler == "stock":
        wait_for(lambda: driver.attempts_on_full_nodes, "an attempt on a full node")
    else:
        stage.all_placed(100)
        assert driver.attempts_on_full_nodes == 0
