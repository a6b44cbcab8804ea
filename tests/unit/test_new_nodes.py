"""When the autoscaler is asked for a node, and when that ends."""

import pytest

from extender.client.events import Outbox
from extender.holds.new_nodes import PATIENCE_SECONDS, NewNodes
from tests.harness import manifests as m
from tests.harness.holding import Guarded, waiting
from tests.harness.living import repelling
from tests.unit.explaining import dump, explain, words

NO_ROOM = "0/1 nodes are available: 1 node(s) did not have enough free storage."
OPTED_IN = m.tracked_class(annotations={"volume-extender/new-node-capacity": "100Gi"})


def pods(count, size="40Gi", message=NO_ROOM, **spec):
    return [
        [m.claim(f"c{i}", size), waiting(m.pod(f"p{i}", f"c{i}", uid=str(i), **spec), message)]
        for i in range(count)
    ]


class FullDisk(Guarded):
    def __init__(self, *objects):
        super().__init__(OPTED_IN, m.capacity("n1", 0), objects)
        self.outbox, settings = Outbox(), self.extender.settings
        self.task = NewNodes(
            self.cluster, self.api, self.replica.placeholders, self.outbox, settings
        )

    def asked(self, after=1):
        for _ in range(3):
            self.task.converge()
            for path, body in self.api.take():
                if "/default/" in path:  # the mark on a pod
                    pod = self.cluster.pods[f"default/{path.split('/')[-2]}"]
                    marked = m.pod(pod.name, *pod.claim_names(), uid=pod.uid)
                    marked["metadata"]["annotations"] = body["metadata"]["annotations"]
                    self.put(waiting(marked, NO_ROOM))
            self.step(after / 3)
        return len(self.api.pods)

    def add_node(self, name):
        node = m.node(name)
        node["metadata"]["creationTimestamp"] = self.cluster.clock.timestamp()
        self.put(node)


CASES = {
    "five of 40Gi": (pods(5), 3),
    "replicas that repel each other": (pods(3, "1Gi", labels={"app": "db"}, **repelling("db")), 3),
    "a claim that is too large": (pods(1, "101Gi"), 0),
    "CPU is what is short": (pods(1, message="0/1 nodes are available: 1 Insufficient cpu."), 0),
    "the class has not opted in": ([pods(1), m.tracked_class()], 0),
    "the pod names its host": (pods(1, nodeSelector={m.HOST: "n1"}), 0),
    "another scheduler's pod": (pods(1, scheduler="default-scheduler"), 0),
    "room has come free": ([pods(1), m.capacity("n1", "1Ti")], 0),
    "very many": (pods(120, "60Gi"), 50),
}


@pytest.mark.parametrize(("objects", "count"), CASES.values(), ids=CASES)
def test_how_many_nodes_are_asked_for(objects, count):
    assert FullDisk(objects).asked() == count


def test_it_goes_with_its_pods():
    cluster = FullDisk(objects := pods(2))
    assert cluster.asked() == 1

    cluster.delete(objects)

    assert cluster.asked() == 0


@pytest.mark.parametrize("fate", ["stays", "is removed", "is taken by a web pod"])
def test_after_a_node_that_did_not_help_no_other_is_asked_for(fate):
    cluster = FullDisk(pods(1))
    assert cluster.asked() == 1
    cluster.add_node("new")
    assert cluster.asked() == 1  # it fits on the empty node, so it asks for no other

    if fate == "is removed":
        cluster.delete(m.node("new"))
    elif fate != "stays":
        cluster.put(m.pod("web", nodeName="new"))

    assert cluster.asked() == (fate == "stays")
    assert cluster.asked(2 * PATIENCE_SECONDS) == 0
    assert "NewNodeDidNotHelp" in str(cluster.outbox._queue)


@pytest.mark.parametrize(
    ("size", "said"), [("40Gi", "A new node would help"), ("1Ti", "brings only 100Gi")]
)
def test_explain_says_whether_a_node_would_help(tmp_path, size, said):
    state = dump(tmp_path, m.node("n1"), OPTED_IN, m.capacity("n1", "1Gi"), pods(1, size))

    assert said in words(explain("p0", state))
