"""Where the scheduler binds, a claim counts on all its candidates until its node is known."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from extender.scheduling.bind.binder import BindRequest
from extender.scheduling.extender import Extender
from tests.harness import manifests as m
from tests.harness.memory import Scenario
from tests.harness.stand_ins import RecordingApi

FIRST, SECOND = m.pod("first", "first"), m.pod("second", "second")


@pytest.fixture
def scenario():
    """The first pod has passed on n1, which has room for one claim, and on n2, for two."""
    scenario = Scenario(
        map(m.node, ["n1", "n2", "n3"]),
        m.tracked_class(),
        [m.capacity("n1", "15Gi"), m.capacity("n2", "25Gi"), m.capacity("n3", "15Gi")],
        [m.claim("first"), m.claim("second"), FIRST],
        serve_bind=False,
    )
    scenario.extender = Extender(scenario.cluster, scenario.extender.settings, RecordingApi())
    scenario.extender.live = None  # the test plays the watches
    assert scenario.filter(FIRST, ["n1", "n2"])[0] == ["n1", "n2"]
    return scenario


@pytest.mark.parametrize(("winner", "left"), [("n1", ["n2", "n3"]), ("n2", ["n1", "n2", "n3"])])
def test_filter_waits_for_the_watch_to_show_the_winner(scenario, winner, left):
    def show_winner():
        with scenario.cluster.lock:  # which filter releases only while it waits
            scenario.put(m.claim("first", selected=winner))

    scenario.cluster.clock.now -= 60  # so that a slow machine does not end the wait
    with ThreadPoolExecutor() as pool, scenario.cluster.lock:
        pool.submit(show_winner)
        assert scenario.fits(SECOND) == left


def test_filter_does_not_wait_where_the_winner_makes_no_difference(scenario, monkeypatch):
    monkeypatch.setattr("threading.Condition.wait", lambda *_: pytest.fail("it waited"))

    assert scenario.filter(FIRST, ["n1", "n2"])[0] == ["n1", "n2"]
    assert scenario.filter(SECOND, ["n2", "n3"])[0] == ["n2", "n3"]


@pytest.mark.parametrize(("node", "waits"), [("n1", True), ("n2", False)])
def test_filter_waits_for_a_bind_only_if_that_could_take_its_volume(monkeypatch, node, waits):
    volumes = [m.volume(name, m.on(name)) for name in ("n1", "n2")]
    claims = [m.claim(name, class_name="local") for name in ("first", "second")]
    scenario = Scenario(map(m.node, ["n1", "n2"]), m.static_class(), volumes, claims, FIRST)
    waited = []
    monkeypatch.setattr("threading.Condition.wait", lambda *_: waited.append(True))
    scenario.extender.bind(BindRequest("default", "earlier", "uid", "n1"))  # so binds do follow

    assert scenario.filter(FIRST, ["n1"])[0] == ["n1"]
    assert scenario.filter(SECOND, [node])[0] == [node]
    assert bool(waited) == waits


def test_a_pod_whose_bind_has_failed_counts_nowhere(scenario):
    assert scenario.extender.bind(BindRequest("default", "first", "uid", "n1"))

    assert scenario.fits(SECOND) == ["n1", "n2", "n3"]


def test_a_winner_that_never_shows_counts_for_ten_seconds(scenario):
    scenario.wait(2)
    passed, reasons = scenario.filter(SECOND, ["n1"])
    assert not passed
    assert "on top of volumes in flight" in reasons["n1"]

    scenario.wait(8)
    assert [pod.name for pod in scenario.extender.refused.take_due()] == ["second"]
    assert scenario.filter(SECOND, ["n1"])[0] == ["n1"]


def test_a_pod_that_is_deleted_stops_counting(scenario):
    with scenario.cluster.lock:
        scenario.delete(FIRST)

    assert scenario.fits(SECOND) == ["n1", "n2", "n3"]
