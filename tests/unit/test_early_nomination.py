"""Queued pods with local volumes are nominated only where it pays, and where they can run."""

import pytest

from extender.holds import early_nominations
from extender.holds.early_nominations import EarlyNominator
from extender.holds.nominations import Nominations
from tests.harness import manifests as m
from tests.harness.holding import FullNode, waiting, web
from tests.harness.memory import decode
from tests.harness.stand_ins import RecordingApi

POD = m.pod("last", "last", uid="last", cpu="1")


@pytest.fixture(autouse=True)
def small_cluster_counts_as_large(monkeypatch):
    monkeypatch.setattr(early_nominations, "MIN_NODES", 2)


class Queue(FullNode):
    """The last pod's volume is on n2."""

    def __init__(self, *objects, ahead=4):
        super().__init__(m.node("n2", cpu="1"), m.bound("last", m.on("n2")))
        self.api = RecordingApi()
        self.nominator = EarlyNominator(
            self.cluster, Nominations(self.cluster, self.api), self.extender.settings
        )
        self.put((web(f"ahead-{i}") for i in range(ahead)), POD, objects)

    def writes(self, is_leader=True):
        if is_leader:
            self.nominator.note_filter(decode(web("first")))
        while self.nominator.write_next():
            pass
        return [body["status"]["nominatedNodeName"] for _, body in self.api.take()]


def test_only_the_leader_nominates_and_only_behind_a_backlog():
    assert Queue().writes() == ["n2"]
    assert Queue().writes(is_leader=False) == []
    assert Queue(ahead=3).writes() == []


CANNOT_OR_NEED_NOT = {
    "the node is full": web("there", nodeName="n2"),
    "the node is tainted": m.node("n2", taints=[{"key": "a", "effect": "NoSchedule"}]),
    "the room is held": waiting(web("nominee"), nominatedNodeName="n2"),
    "the volume is on two nodes": m.bound("last", m.on("n1", "n2")),
    "another claim is missing": m.pod("last", "last", "missing", uid="last"),
    "the scheduler has tried it": waiting(POD),
}


@pytest.mark.parametrize("objects", CANNOT_OR_NEED_NOT.values(), ids=CANNOT_OR_NEED_NOT)
def test_no_nomination(objects):
    assert Queue(objects).writes() == []


@pytest.mark.parametrize(("is_preempting", "writes"), [(False, [None]), (True, [])])
def test_a_pod_that_is_refused_all_the_same_gives_the_room_up(is_preempting, writes):
    queue = Queue()
    queue.writes()

    queue.put(waiting(POD, nominatedNodeName="n2"))
    if is_preempting:
        queue.terminate(web("victim", nodeName="n2"), is_victim=True)
    queue.wait(2)

    assert queue.writes(is_leader=False) == writes
