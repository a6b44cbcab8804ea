"""Bind, one step at a time, on a clock that the test moves."""

import threading

import pytest

from extender.client.api import ApiError
from extender.scheduling.bind import limits as bind_limits
from extender.scheduling.bind.binder import Binder, BindRequest, Wait
from extender.scheduling.bind.reservation import BindError
from tests.harness import manifests as m
from tests.harness.memory import Scenario
from tests.harness.stand_ins import RecordingApi, Watches, bind_holds


class Binding(Scenario):
    """One node of four CPUs, with 100Gi of the class `fast`."""

    def __init__(self, *objects, **settings):
        disk = [m.tracked_class(), m.capacity("n1", "100Gi"), m.static_class()]
        super().__init__(m.node("n1", cpu="4"), disk, objects, **settings)
        self.api, self.watches, self.hung_up = RecordingApi(self.cluster), Watches(), set()
        holds = bind_holds(self, self.api)
        self.binder = Binder(
            self.cluster, self.api, self.watches, holds, self.extender.settings, threading.Event()
        )

    def begin(self, name, *claims, **spec):
        """A bind that has made its reservation."""
        self.put(m.pod(name, *claims, uid=name, **spec))
        steps = self.binder.steps(
            BindRequest("default", name, name, "n1", lambda: name in self.hung_up)
        )
        next(steps)
        return steps

    def provision(self, name):
        self.put(m.bound(name, m.on("n1"), class_name="fast"))

    def nominated(self):
        self.nominations.write_due()
        return [
            body["status"]["nominatedNodeName"] for _, body in self.api.calls if "status" in body
        ]

    def bindings(self):
        return [body["metadata"]["name"] for _, body in self.api.calls if "target" in body]


def advance(steps):
    """Until the bind has to wait, or with None to its end."""
    return next((step for step in steps if isinstance(step, Wait)), None)


def test_a_bind_that_waits_over_a_second_nominates_its_pod():
    world = Binding(m.claim("data"))
    bind = world.begin("db", "data")
    assert advance(bind).seconds == 1
    assert world.nominated() == []

    world.wait(1)
    assert advance(bind).seconds == 599
    world.provision("data")

    assert advance(bind) is None
    assert (world.nominated(), world.bindings()) == (["n1"], ["db"])


@pytest.mark.parametrize(("end", "nominations"), [("timeout", ["n1", None]), ("abandoned", ["n1"])])
def test_a_failure_clears_the_nomination_unless_a_new_leader_needs_it(end, nominations):
    world = Binding(m.claim("data"))
    bind = world.begin("db", "data")
    advance(bind)
    world.wait(1)
    advance(bind)
    world.nominated()

    world.wait(599) if end == "timeout" else world.hung_up.add("db")

    with pytest.raises(BindError) as caught:
        advance(bind)
    assert (caught.value.outcome, world.nominated()) == (end, nominations)
    assert not world.cluster.placements.by_pod


def test_a_hang_up_after_the_room_check_leaves_no_ghost():
    world = Binding(m.claim("first"), m.claim("second"))
    first, second = world.begin("a", "first", cpu="3"), world.begin("b", "second", cpu="3")
    for bind in (first, second):
        advance(bind)
    world.provision("first")
    world.provision("second")
    assert next(first) is None  # it has checked the room

    world.hung_up.add("a")
    with pytest.raises(BindError, match="hung up"):
        next(first)

    assert advance(second) is None
    assert world.bindings() == ["b"]


def test_of_two_binds_that_checked_the_room_at_once_only_one_gets_it():
    world = Binding(m.claim("first"), m.claim("second"))
    first, second = world.begin("a", "first", cpu="3"), world.begin("b", "second", cpu="3")
    for bind in (first, second):
        advance(bind)
    world.provision("first")
    world.provision("second")
    next(first)

    with pytest.raises(BindError, match="Insufficient cpu"):
        advance(second)


@pytest.mark.parametrize(("status", "seconds"), [(403, 0), (504, 30)])
def test_a_binding_that_may_have_happened_counts_until_the_watch_could_show_it(status, seconds):
    world = Binding()
    world.api.status_for = lambda path: status
    with pytest.raises(ApiError):
        advance(world.begin("web"))
    assert bool(world.cluster.placements.by_pod) == bool(seconds)

    world.wait(seconds)
    world.binder.unconfirmed.roll_back_overdue(watches_are_up=False)
    assert bool(world.cluster.placements.by_pod) == bool(seconds)
    world.wait(seconds)
    world.binder.unconfirmed.roll_back_overdue(watches_are_up=True)
    assert not world.cluster.placements.by_pod


class TestOneOfTwoWritesConflicts:
    RIVAL = m.pod("rival", "rival", priority=1000)

    @pytest.fixture
    def world(self):
        return Binding(m.claim("data", "40Gi"), m.claim("wal", "50Gi"), m.claim("rival", "20Gi"))

    def conflict_on(self, world, claim):
        bind = world.begin("db", "data", "wal")
        world.put(m.claim(claim, {"data": "40Gi", "wal": "50Gi"}[claim]))  # another writer's
        world.api.status_for = lambda path: path.endswith(claim) and 409
        with pytest.raises(BindError, match="409"):
            advance(bind)
        world.api.status_for = lambda path: None

    def test_the_second_keeps_its_room_for_the_retry(self, world):
        self.conflict_on(world, "wal")

        assert 'pod "default/db"' in world.filter(self.RIVAL)[1]["n1"]
        assert advance(world.begin("db", "data", "wal"))
        assert not list(world.cluster.holds)

    def test_but_not_for_ever(self, world):
        self.conflict_on(world, "wal")
        world.wait(60)

        assert world.fits(self.RIVAL) == ["n1"]

    def test_a_nomination_does_not_extend_it(self, world):
        self.conflict_on(world, "wal")
        world.wait(30)
        world.put(m.pod("db", "data", "wal", uid="db") | {"status": {"nominatedNodeName": "n1"}})
        world.wait(30)

        assert world.fits(self.RIVAL) == ["n1"]
        world.wait(30)
        assert not list(world.cluster.holds)

    def test_nothing_is_kept_if_nothing_was_written(self, world):
        self.conflict_on(world, "data")

        assert world.fits(self.RIVAL) == ["n1"]


def test_a_class_that_hangs_leaves_places_to_the_others():
    claims = [m.claim(f"c{i}", class_name="hung") for i in range(21)]
    others = [m.claim("fast"), m.claim("local", class_name="local"), m.volume("v")]
    world = Binding(m.storage_class("hung", "hung"), claims, others, max_waiting_binds=20)

    binds = [world.begin(f"p{i}", f"c{i}") for i in range(15)]
    with pytest.raises(BindError, match='waiting for class "hung"'):
        world.begin("p15", "c15")

    binds += world.begin("a", "fast"), world.begin("b", "local")
    assert advance(world.begin("web")) is None
    for bind in binds:
        bind.close()
    assert advance(world.begin("p15", "c15"))


def test_binds_that_wait_for_the_api_server_are_capped_too(monkeypatch):
    monkeypatch.setattr(bind_limits, "MAX_BUSY_BINDS", 2)
    world = Binding()
    binds = [world.begin("a"), world.begin("b")]

    with pytest.raises(BindError, match="waiting for the API server"):
        world.begin("c")
    advance(binds[0])
    assert advance(world.begin("c")) is None


RESIZING = {"containerStatuses": [{"name": "main", "resources": {"requests": {"cpu": "3"}}}]}


def test_a_neighbour_that_is_shrinking_still_takes_its_old_size():
    world = Binding(m.claim("data"), m.pod("old", cpu="1", nodeName="n1") | {"status": RESIZING})
    bind = world.begin("db", "data", cpu="2")
    advance(bind)
    world.provision("data")

    with pytest.raises(BindError, match="Insufficient cpu"):
        advance(bind)


def test_an_extended_resource_that_the_node_has_none_of_may_come_from_dra():
    node = m.node("n1")
    node["status"]["allocatable"]["example.com/gpu"] = "0"
    world = Binding(m.claim("data"), node)
    gpu = [{"name": "main", "resources": {"requests": {"example.com/gpu": "1"}}}]
    bind = world.begin("db", "data", containers=gpu)
    advance(bind)
    world.provision("data")

    assert advance(bind) is None
    assert world.bindings() == ["db"]
