"""When a verdict is posted, on a clock that the test moves."""

import pytest
from prometheus_client import REGISTRY

from extender.client.api import ApiError
from extender.explain.announcer import Announcer, rest_after
from tests.harness import manifests as m
from tests.harness.memory import Scenario
from tests.unit import explain_cases as c
from tests.unit.explaining import as_of_now


class Watched(Scenario):
    """Also stands in for the API server, so that an hour can pass and a post can fail."""

    def __init__(self, *objects):
        super().__init__()
        self.posted, self.looks, self.is_current, self.failure = [], 0, True, None
        self.lists = 0
        self.announcer = Announcer(
            self.cluster, self, ["volume-scheduler"], lambda: self.is_current
        )
        self.put(as_of_now(objects))

    def list(self, *_, **__):
        self.lists += 1
        return []

    def create(self, path, event):
        if self.failure:
            raise self.failure
        self.posted.append(event)

    def run(self, seconds):
        """The messages that have been posted."""
        for _ in range(seconds):
            self.cluster.clock.now += 1
            while self.announcer.look_at_next():
                self.looks += 1
        return [event["message"] for event in self.posted]


STUCK = [c.cordoned("n1"), c.LOCAL, c.app("data")]
CORDONED = 'claim "data" allows only n1, which is cordoned'


def test_a_verdict_is_posted_after_a_few_seconds_and_then_seldom_looked_at():
    watched = Watched(STUCK)
    assert watched.run(3) == []
    assert watched.run(1) == [CORDONED]
    assert watched.run(600) == [CORDONED]
    assert watched.looks <= 12


def test_it_is_offered_again_under_the_same_name_before_the_event_expires():
    watched = Watched(STUCK)
    assert len(watched.run(3000)) > 1
    assert len({event["metadata"]["name"] for event in watched.posted}) == 1


def test_a_passing_verdict_is_not_posted():
    watched = Watched(STUCK)
    watched.run(3)
    watched.put(c.N1)
    watched.run(2)
    watched.put(c.running("app", "n1", "data"))
    assert watched.run(60) == []


def test_news_from_the_scheduler_brings_the_next_look_forward():
    watched = Watched(STUCK)
    watched.run(600)
    changed = c.app("data")
    changed["status"]["conditions"][0]["message"] = "no nodes available"
    watched.delete(c.N1)
    watched.put(changed)
    assert "no such node exists" in watched.run(4)[-1]


def test_a_new_pod_goes_before_a_backlog():
    watched = Watched(c.refused(m.pod(f"old-{i}", "absent")) for i in range(50))
    watched.cluster.clock.now += 1
    watched.put(STUCK)
    for _ in range(2):
        watched.cluster.clock.now += 2
        watched.announcer.look_at_next()
    assert watched.run(0) == [CORDONED]


SILENT = {
    "being provisioned, however long the pod has waited": [
        [c.N1, m.storage_class("fast"), m.claim("data", selected="n1")],
        c.aged(c.app("data"), 10**9),
    ],
    "in the queue of a busy scheduler": [c.N1, c.LOCAL, c.aged(m.pod("app", "data"), 10**9)],
    "another scheduler's": [c.app("absent", scheduler="default-scheduler")],
    "without volumes": [c.N1, c.app()],
    "starting": [c.N1, c.LOCAL, m.pod("app", "data", nodeName="n1")],
}


@pytest.mark.parametrize("objects", SILENT.values(), ids=SILENT)
def test_nothing_is_posted_for_a_pod_that_is(objects):
    assert Watched(objects).run(600) == []


@pytest.mark.parametrize(
    ("fault", "value"), [("is_current", False), ("failure", ApiError(500, "x"))]
)
def test_it_is_posted_once_a_fault_has_passed(fault, value):
    watched = Watched(STUCK)
    normal = getattr(watched, fault)
    setattr(watched, fault, value)
    assert watched.run(30) == []
    setattr(watched, fault, normal)
    assert watched.run(120) == [CORDONED]


def test_a_slow_api_call_silences_it_for_seconds_only():
    assert rest_after(elapsed=65, cpu=0.01) == 5
    assert rest_after(elapsed=0.01, cpu=0.01) == pytest.approx(0.19)
    assert rest_after(elapsed=1, cpu=1) == 19


def test_the_gauge_follows_each_pods_cause():
    def stuck():
        causes = ({"cause": cause} for cause in ("node_cordoned", "volume_node_gone"))
        return [REGISTRY.get_sample_value("volume_extender_stuck_pods", c) or 0 for c in causes]

    cordoned, gone = stuck()
    watched = Watched(STUCK)
    watched.run(10)
    assert stuck() == [cordoned + 1, gone]
    watched.delete(c.N1)
    watched.run(130)
    assert stuck() == [cordoned, gone + 1]
    watched.delete(c.app("data"))
    assert stuck() == [cordoned, gone]


def test_a_pod_that_is_starting_on_its_node_costs_no_api_call():
    watched = Watched(m.node("n1"), c.LOCAL, m.pod("app", "data", nodeName="n1"))

    assert watched.run(600) == []
    assert watched.looks > 0
    assert watched.lists == 0
