"""Only pods whose eviction would help are evicted."""

import os
import signal
import threading
from contextlib import suppress

import pytest

from tests.harness import manifests as m
from tests.harness.api import Refused
from tests.harness.process import wait_for
from tests.harness.webhook import Webhook

URGENT = {"cpu": "1", "priorityClassName": "urgent"}


@pytest.fixture(autouse=True)
def urgent(stage):
    manifest = {"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "value": 1000}
    with suppress(Refused):
        stage.api.create({**manifest, "metadata": {"name": "urgent"}})


def fill(stage, nodes):
    stage.api.create_many(m.node(node, cpu="1") for node in nodes)
    low = {"cpu": "1", "terminationGracePeriodSeconds": 30}
    stage.api.create_many(m.pod(f"low-{node}", nodeName=node, **low) for node in nodes)


def evicted(stage):
    return [
        pod["spec"]["nodeName"]
        for pod in stage.api.list("Pod")
        if "deletionTimestamp" in pod["metadata"]
    ]


def assert_takes_the_place_of_the_pod_on(stage, node, timeout=30):
    assert wait_for(lambda: evicted(stage), "an eviction", timeout, interval=0.3) == [node]
    stage.api.delete("Pod", f"low-{node}")  # as its kubelet would
    assert stage.placed("db", 90) == node
    assert not evicted(stage)


def test_only_the_pods_on_the_volumes_node_are_evicted(stage):
    fill(stage, [f"n{i}" for i in range(300)])
    stage.create(m.bound("data", m.on("n7")))
    stage.settle()
    stage.start()

    stage.create(m.pod("db", "data", **URGENT))

    assert_takes_the_place_of_the_pod_on(stage, "n7")


def test_nobody_is_evicted_while_the_only_free_node_waits_for_its_driver(stage):
    fill(stage, ["n1", "n2"])
    stage.create(m.node("new"), m.csi_node("new", []), m.csi_node("n1"), m.csi_node("n2"))
    stage.create(m.bound("data", driver=m.DRIVER))
    stage.settle()
    extender = stage.start()

    stage.create(m.pod("db", "data", **URGENT))
    stage.refused("db", "CSI driver is not installed")
    stage.api.patch("CSINode", "new", {"spec": m.csi_node("new")["spec"]})

    assert stage.placed("db") == "new"
    assert extender.logged("preempt")
    assert not evicted(stage)


def one_node_is_full_and_one_has_no_driver(stage):
    fill(stage, ["n1"])
    stage.create(m.node("new"), m.csi_node("new", []), m.csi_node("n1"))
    stage.create(m.bound("data", driver=m.DRIVER))
    stage.settle()


def test_a_driver_that_never_comes_delays_preemption_only_for_a_while(stage):
    one_node_is_full_and_one_has_no_driver(stage)
    stage.start(flags=[], preemptionHoldSeconds=2)

    stage.create(m.pod("db", "data", **URGENT))

    assert_takes_the_place_of_the_pod_on(stage, "n1")


def test_a_victim_that_leaves_while_it_is_preempted_again_does_not_strand_the_pod(stage):
    one_node_is_full_and_one_has_no_driver(stage)
    hang = threading.Event()
    stage.enter_context(Webhook(stage.plane, lambda _: hang.wait(), "pods", operations=["DELETE"]))
    stage.callback(hang.set)
    verbose = "--vmodule=schedule_one=3,eventhandlers=3"
    extender = stage.start(flags=[verbose], preemptionHoldSeconds=0)
    stage.create(m.pod("db", "data", **URGENT))
    wait_for(lambda: len(extender.logged("preempt")) > 1, "a second preemption")

    def count(words):
        return stage.scheduler.log.read_text().count(words)

    def is_asking():
        return count("Attempting to schedule") > count("Unable to schedule")

    os.kill(extender.worker_pid, signal.SIGSTOP)
    stage.callback(os.kill, extender.worker_pid, signal.SIGCONT)
    stage.api.patch("Pod", "db", {"metadata": {"labels": {"try": "again"}}})
    wait_for(is_asking, "an attempt that has seen the victim")
    stage.plane.etcd.delete(m.pod("low-n1"))
    wait_for(lambda: count("Delete event for scheduled pod"), "the scheduler to see it go")
    os.kill(extender.worker_pid, signal.SIGCONT)

    assert stage.placed("db") == "n1"


def test_every_node_is_full_and_the_ephemeral_claim_comes_a_moment_later(stage):
    fill(stage, ["n1", "n2"])
    stage.create(m.static_class(), m.volume("v", m.on("n2")))
    stage.settle()
    proxy = stage.start_proxy()
    extender = stage.start(proxy=proxy)
    proxy.flowing.clear()

    stage.create(m.pod("db", volumes=[m.ephemeral("tmp", class_name="local")], **URGENT))
    wait_for(lambda: extender.logged("preempt"), "a first attempt, which finds no claim")
    proxy.flowing.set()

    # Nothing can wake a pod that only built-in plugins refused. A shipped flag bounds its wait.
    assert_takes_the_place_of_the_pod_on(stage, "n2", timeout=75)
