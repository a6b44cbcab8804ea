"""Queueing hints: which changes make a refused pod be judged again, and which wake it."""

from unittest.mock import Mock

import pytest

from extender.scheduling.wakeups import refused
from extender.scheduling.wakeups.waker import Waker
from tests.harness import manifests as m
from tests.harness.memory import Scenario, decode

POD = m.pod("db", "data", uid="db")
FULL = [m.tracked_class(), m.capacity("n1", "5Gi"), m.claim("data")]
DISK = m.bound("data", driver=m.DRIVER)
LAST_SLOT = [DISK, m.bound("other", driver=m.DRIVER), m.csi_node("n1", limit=1)]
HOLDER = m.pod("holder", "other", nodeName="n1", uid="holder")


class Waiting(Scenario):
    def __init__(self, *objects):
        super().__init__(m.node("n1"), objects)
        self.refused = self.extender.refused
        assert self.fits(POD) == []

    def judged_and_woken(self):
        hints = self.refused.take_hints()
        woken = [key for key, changes in hints.items() if self.refused.reconsider(key, changes)]
        return bool(hints), bool(woken)

    def preempts(self):
        return bool(self.extender.preempt(decode(POD), {"n2"}, lambda node: ["victim"]))


def labelled(obj):
    return {**obj, "metadata": {**obj["metadata"], "labels": {"a": "b"}, "annotations": {"c": "d"}}}


# name: (the cluster, what is then put, what is then deleted)
MENDS = {
    "more capacity": (FULL, m.capacity("n1", "10Gi"), []),
    "a larger maximumVolumeSize": (FULL, m.capacity("n1", "5Gi", maximumVolumeSize="1Ti"), []),
    "a new report": (FULL, m.capacity("n1", "10Gi", name="second"), []),
    "a new node with a report": ([FULL, m.capacity("n2", "1Ti")], m.node("n2"), []),
    "a static volume": (FULL, m.volume("v", class_name="fast"), []),
    "the driver stops reporting": (FULL, m.csi_driver(capacity=False), []),
    "the claim comes": (m.storage_class("fast"), m.claim("data"), []),
    "the class comes": (m.claim("data"), m.storage_class("fast"), []),
    "the volume comes": (DISK[1], DISK[0], []),
    "a node is relabelled": (m.bound("data", m.on("h")), m.node("n1", host="h"), []),
    "the driver registers": ([DISK, m.csi_driver(), m.csi_node("n1", [])], m.csi_node("n1"), []),
    "an attachment goes": (
        [LAST_SLOT, m.attachment("pv-other", "n1")],
        [],
        m.attachment("pv-other", "n1"),
    ),
    "the pod with the last slot goes": ([LAST_SLOT, HOLDER], [], HOLDER),
    "a charge is released": (
        [FULL, m.capacity("n1", "15Gi"), m.claim("rival", selected="n1")],
        m.claim("rival"),
        [],
    ),
}

CANNOT_MATTER = {
    "labels and annotations on a report": labelled(m.capacity("n1", "5Gi")),
    "less space": m.capacity("n1", "4Gi"),
    "another class's report": m.capacity("n1", "1Ti", "slow"),
    "another class's volume": m.volume("v", class_name="slow"),
    "another claim": m.claim("other"),
    "a label on the claim": labelled(m.claim("data")),
    "a node's status": m.node("n1", cpu="1"),
    "another pod": m.pod("web", nodeName="n1"),
}


@pytest.mark.parametrize(("before", "put", "deleted"), MENDS.values(), ids=MENDS)
def test_a_change_that_lets_the_pod_fit_wakes_it_once(before, put, deleted):
    waiting = Waiting(before)

    waiting.put(put)
    waiting.delete(deleted)

    assert waiting.judged_and_woken() == (True, True)
    assert waiting.judged_and_woken() == (False, False)


@pytest.mark.parametrize("change", CANNOT_MATTER.values(), ids=CANNOT_MATTER)
def test_a_change_that_cannot_matter_causes_no_evaluation(change):
    waiting = Waiting(FULL)

    waiting.put(change)

    assert waiting.judged_and_woken() == (False, False)


def test_more_space_that_is_still_too_little_causes_no_write():
    waiting = Waiting(FULL)

    waiting.put(m.capacity("n1", "9Gi"))

    assert waiting.judged_and_woken() == (True, False)


def test_a_node_that_the_scheduler_keeps_from_the_pod_causes_no_loop():
    waiting = Waiting(FULL)
    waiting.put(m.node("tainted"), m.capacity("tainted", "1Ti"))
    assert waiting.judged_and_woken() == (True, True)
    assert waiting.filter(POD, ["n1"])[0] == []

    waiting.put(m.capacity("tainted", "2Ti"))

    assert not waiting.judged_and_woken()[1]


@pytest.mark.parametrize("end", ["deleted", "placed", "abandoned"])
def test_a_pod_is_forgotten_once_it_no_longer_waits(end):
    waiting = Waiting(FULL, POD)
    assert len(waiting.refused) == 1

    if end == "deleted":
        waiting.delete(POD)
    elif end == "placed":
        waiting.put(m.pod("db", "data", uid="db", nodeName="n1"))
    else:
        waiting.wait(3600)
        waiting.refused.drop_abandoned()

    assert len(waiting.refused) == 0


def test_the_memory_is_bounded(monkeypatch):
    monkeypatch.setattr(refused, "MAX_PODS", 3)
    waiting = Waiting(FULL)

    for i in range(10):
        waiting.fits(m.pod(f"db-{i}", "data"))
    waiting.put(m.capacity("n1", "1Ti"))

    assert sorted(waiting.refused.take_hints()) == [f"default/db-{i}" for i in (7, 8, 9)]


def test_preemption_is_held_for_a_missing_driver_but_not_for_ever():
    waiting = Waiting(DISK, m.csi_driver(), m.csi_node("n1", []))
    waiting.put(m.node("n2"))
    assert not waiting.preempts()

    waiting.wait(30)
    assert waiting.refused.take_due()
    waiting.filter(POD, ["n1"])
    assert waiting.preempts()


def test_preemption_is_not_held_for_a_disk_that_is_too_small():
    waiting = Waiting(FULL)
    waiting.put(m.node("n2"), m.capacity("n2", "1Ti"))

    assert waiting.preempts()


def test_a_pod_is_woken_once_after_it_preempts():
    waiting = Waiting(FULL)
    waiting.put(m.node("n2"), m.capacity("n2", "1Ti"))
    waiting.preempts()
    assert not waiting.refused.take_due()

    waiting.wait(2)
    assert waiting.refused.take_due()
    waiting.wait(60)
    assert not waiting.refused.take_due()


def test_many_refused_pods_delay_the_next_hints_but_no_timed_wake_up():
    crowd = [m.pod(f"p{i}", "large", uid=str(i)) for i in range(500)]
    waiting, api = Waiting(FULL, m.claim("large", "1Ti"), POD, crowd), Mock()
    assert not any(map(waiting.fits, crowd))
    waker = Waker(waiting.cluster, waiting.refused, api, waiting.extender.settings)

    def woken_after(seconds):
        waiting.wait(seconds)
        api.reset_mock()
        waker.step()
        return [call.args[0].split("/")[-2] for call in api.patch.call_args_list]

    waiting.put(m.capacity("n1", "6Gi"))
    assert woken_after(0) == []
    waiting.put(m.capacity("n1", "10Gi"))
    waiting.refused.wake_after(decode(crowd[0]), 0.1)

    assert [woken_after(0.2), woken_after(1)] == [["p0"], ["db"]]
