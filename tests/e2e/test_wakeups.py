"""The extender wakes a refused pod in a cluster where nothing else would."""

from contextlib import contextmanager

import pytest

from tests.harness import manifests as m
from tests.harness.process import wait_for

RETRY = "volume-extender/retry"


def start(stage, **options):
    """With none of the shipped flags, the scheduler by itself retries only after five minutes."""
    return stage.start(flags=[], **options)


@contextmanager
def seen_by_the_scheduler_first(stage, proxy):
    """The scheduler spends its retry while the extender has not heard of the change."""
    proxy.flowing.clear()
    attempts = [len(stage.extender.logged("filter"))]

    def has_retried_and_rests():
        """An earlier event may bring a retry too, so the first need not be the last."""
        attempts.append(len(stage.extender.logged("filter")))
        return attempts[0] < attempts[-1] == attempts[-2]

    yield
    wait_for(has_retried_and_rests, "the scheduler's retries", interval=1.5)
    assert not stage.node_of("db")
    proxy.flowing.set()


@pytest.mark.parametrize("late", ["claim", "class"])
def test_the_scheduler_hears_of_a_claim_or_class_first(stage, late):
    stage.start_driver({"n1": 100})
    stage.api.delete("StorageClass", "fast")
    objects = {"claim": m.claim("data"), "class": m.storage_class("fast")}
    stage.create(obj for name, obj in objects.items() if name != late)
    proxy = stage.start_proxy()
    start(stage, proxy=proxy)
    stage.create(m.pod("db", "data"))
    stage.refused("db", "not found")

    with seen_by_the_scheduler_first(stage, proxy):
        stage.create(objects[late])

    assert stage.placed("db") == "n1"
    assert stage.annotation("Pod", "db", RETRY)


def test_the_scheduler_hears_of_more_capacity_first(stage):
    driver = stage.start_driver({"n1": 5})
    proxy = stage.start_proxy()
    stage.create(m.claim("data"))
    start(stage, proxy=proxy)
    stage.create(m.pod("db", "data"))
    stage.refused("db", "enough free storage")

    with seen_by_the_scheduler_first(stage, proxy):
        driver.disks["n1"] = 50 * m.GI

    assert stage.placed("db") == "n1"


def test_a_new_nodes_driver_registers_a_little_later(stage):
    stage.create(m.node("n1"), m.csi_driver(), m.csi_node("n1", []))
    stage.create(m.bound("data", driver=m.DRIVER))
    stage.settle()
    proxy = stage.start_proxy()
    start(stage, proxy=proxy)
    stage.create(m.pod("db", "data"))
    stage.refused("db", "CSI driver is not installed")

    with seen_by_the_scheduler_first(stage, proxy):
        stage.api.patch("CSINode", "n1", {"spec": m.csi_node("n1")["spec"]})

    assert stage.placed("db") == "n1"


def test_a_leftover_attachment_that_held_the_last_slot_is_deleted(stage):
    stage.create(m.node("n1"), m.csi_node("n1", limit=1), m.attachment("pv-old", "n1"))
    stage.create(m.bound(name, driver=m.DRIVER) for name in ("old", "data"))
    stage.settle()
    start(stage)
    stage.create(m.pod("db", "data"))
    stage.refused("db", "exceed max volume count")

    stage.api.delete("VolumeAttachment", "pv-old-n1")

    assert stage.placed("db") == "n1"


def test_a_pod_that_an_earlier_process_refused_is_woken_too(stage):
    stage.create(m.node("n1"), m.csi_node("n1", limit=1), m.attachment("pv-old", "n1"))
    stage.create(m.bound(name, driver=m.DRIVER) for name in ("old", "data"))
    stage.settle()
    extender = start(stage)
    stage.create(m.pod("db", "data"))
    stage.refused("db", "exceed max volume count")

    extender.stop()
    stage.api.delete("VolumeAttachment", "pv-old-n1")
    extender.start()

    assert stage.placed("db") == "n1"


def test_changes_that_cannot_matter_cause_no_evaluation_and_no_write(stage):
    stage.create(m.node("n1"), m.tracked_class(), m.capacity("n1", "5Gi"), m.claim("data"))
    extender = start(stage)
    stage.create(m.pod("db", "data"))
    stage.refused("db", "enough free storage")

    decorated = {"metadata": {"labels": {"a": "b"}, "annotations": {"c": "d"}}}
    for patch in (decorated, {"capacity": "4Gi"}):
        stage.api.patch("CSIStorageCapacity", "fast-n1", patch)
    stage.create(m.capacity("n1", "1Ti", "slow"))
    stage.api.patch("CSIStorageCapacity", "fast-n1", {"capacity": "9Gi"})  # the one that might

    assert wait_for(lambda: extender.metric("wakeup_evaluations_total"), "an evaluation") == 1
    assert not stage.annotation("Pod", "db", RETRY)
    stage.api.delete("Pod", "db")
    wait_for(lambda: extender.metric("refused_pods") == 0, "the pod to be forgotten")
    assert extender.metric("wakeups_total") == 0
