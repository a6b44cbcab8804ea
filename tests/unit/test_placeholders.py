"""When a placeholder goes up and comes down. The test plays the API server and the schedulers."""

import json
import threading
from unittest.mock import Mock

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule

from extender.client.api import ApiError
from extender.cluster.pods.holds import HoldKind
from extender.holds import keeper
from extender.scheduling.bind.binder import Binder, BindRequest
from extender.scheduling.bind.reservation import BindError
from tests.harness import manifests as m
from tests.harness.holding import (
    GRACE,
    Guarded,
    PlaceholderApi,
    Replica,
    closed,
    db,
    owned,
    rival,
    waiting,
    web,
)
from tests.harness.living import DEFAULT, PLACEHOLDER, cpus_of, repelling
from tests.harness.memory import ManualClock, Scenario, decode
from tests.harness.stand_ins import Watches, bind_holds

PLACED = db(nodeName="n1")
SMALL_NEIGHBOUR = web("other", cpu="1", nodeName="n1")  # which leaves one CPU spare
GPU = [{"name": "main", "resources": {"requests": {"example.com/gpu": "1"}}}]


def record_of(placeholder):
    return json.loads(placeholder["metadata"]["annotations"][PLACEHOLDER])


def test_it_has_the_size_and_the_priority_of_its_holder_and_names_it():
    node = Guarded(pod := db(nodeName="n1", cpu="1500m", priority=5, priorityClassName="high"))
    node.remove(pod)

    (placeholder,) = node.step()
    assert (cpus_of(placeholder), placeholder["spec"]["priorityClassName"]) == (1.5, "high")
    assert record_of(placeholder)["holder"] == "default/db-0"
    node.put(db("new", nodeName="n1"))
    assert not node.step(0) and not node.api.pods


NO_THREAT = {
    "nobody waits": [],
    "one of ours": waiting(web("ours")),
    "its scheduler has not refused it": web("new", scheduler=DEFAULT),
    "too large anyway": rival(cpu="3"),
    "of higher priority": rival(priority=1),
    "it selects other nodes": rival(nodeSelector={"a": "b"}),
    "it needs a GPU": rival(containers=GPU),
    "a neighbour repels it": [
        web("other", cpu="2", nodeName="n1", **repelling("web")),
        rival(labels={"app": "web"}),
    ],
    "its volume is elsewhere": [
        m.bound("far", m.on("n2")),
        waiting(m.pod("rival", "far", cpu="1", scheduler=DEFAULT)),
    ],
    "it has room even now": [SMALL_NEIGHBOUR, rival("a"), rival("b")],
    "the holder cannot come back": [web("large", cpu="1", nodeName="n1"), rival()],
}


@pytest.mark.parametrize("objects", NO_THREAT.values(), ids=NO_THREAT)
def test_during_a_shutdown_there_is_none_without_a_threat(objects):
    node = Guarded(objects)
    node.terminate(PLACED)

    assert not node.step() and not node.api.calls


def test_during_a_shutdown_it_has_the_rivals_priority_and_is_then_replaced_without_a_gap():
    pod = db(nodeName="n1", priority=5, priorityClassName="high")
    node = Guarded(pod, rival(priority=-1, priorityClassName="low"))
    node.terminate(pod)
    assert [p["spec"]["priorityClassName"] for p in node.step()] == ["low"]

    node.delete(pod)
    while node.replica.converge():
        assert any("status" in pod for pod in node.api.pods.values())
    assert [p["spec"]["priorityClassName"] for p in node.step()] == ["high"]


def test_room_that_goes_to_a_higher_bind_is_handed_over_without_a_gap():
    node = Guarded(rival(), urgent := web("urgent", cpu="2", priority=5, priorityClassName="high"))
    node.remove(PLACED)
    assert node.step()

    node.extender.decider.hold(HoldKind.BINDING, decode(urgent), "n1")
    while node.replica.converge():
        assert any("status" in pod for pod in node.api.pods.values())
    assert [record_of(pod)["holder"] for pod in node.step()] == ["default/urgent"]


def test_rivals_that_each_fit_once_a_neighbour_has_gone_are_counted_together():
    def is_up(count):
        node = Guarded(SMALL_NEIGHBOUR, (rival(f"r{i}") for i in range(count)))
        node.terminate(web("leaving", nodeName="n1"))
        node.terminate(PLACED)
        return bool(node.step())

    assert [is_up(1), is_up(2)] == [False, True]


def test_it_outlasts_a_neighbours_exit_that_makes_room_for_only_some_rivals():
    node = Guarded(
        neighbour := web("other", cpu="2", nodeName="n1"), (rival(f"r{i}") for i in range(3))
    )
    node.terminate(PLACED)
    assert node.step()

    node.delete(neighbour)

    assert [bool(node.step()) for _ in range(3)] == [True, True, False]


class TestAPodFitsBeside:
    @pytest.fixture
    def node(self):
        node = Guarded(SMALL_NEIGHBOUR, rival(cpu="3"), hold_seconds=600)
        node.terminate(PLACED)
        assert node.step()
        node.put(rival("small", cpu="100m"))
        return node

    def test_it_stays_up_if_the_old_pod_goes_at_about_the_same_time(self, node):
        assert node.step()
        node.delete(PLACED)
        assert all(node.step() for _ in range(5))

    def test_it_comes_down_until_that_is_placed(self, node):
        assert [bool(node.step()) for _ in range(3)] == [True, True, False]
        node.put(web("small", cpu="100m", nodeName="n1"), rival(cpu="2"))
        assert node.step(0)

    def test_one_that_is_never_placed_gets_rarer_turns(self, node):
        down = [second for second in range(70) if not node.step()]

        assert down == [start + n for start in (2, 16, 32, 64) for n in range(5)]


@pytest.mark.parametrize(("objects", "updates"), [([], 1), ([rival()], 10)])
def test_it_is_renewed_so_that_a_scheduler_that_restarts_sees_it(objects, updates):
    node = Guarded(objects)
    node.remove(PLACED)
    node.step()
    node.api.take()

    assert all(node.step() for _ in range(50))
    assert len(node.api.calls) == updates


def test_one_whose_nomination_a_preemption_cleared_is_nominated_again():
    node = Guarded()
    node.remove(PLACED)
    (placeholder,) = node.step()
    node.api.pods[placeholder["metadata"]["name"]] = placeholder | {"status": {}}

    assert node.step(0)


def test_a_refused_write_is_repeated_less_and_less_often(caplog):
    node, attempts = Guarded(), []
    node.api.status_for = lambda path: attempts.append(node.cluster.clock.now) or 500
    node.remove(PLACED)

    assert not any(node.step() for _ in range(59))
    assert attempts == [1, 3, 7, 15, 31]
    assert caplog.messages == ["cannot write placeholders"]


def test_a_write_to_one_that_the_other_replica_has_made_again_is_no_fault(caplog):
    node = Guarded()
    node.remove(PLACED)
    node.step()
    node.api.patch = Mock(side_effect=ApiError(422, "metadata.uid: Invalid value"))

    node.step(keeper.RENEW_SECONDS)

    assert node.api.patch.called and node.replica.placeholders.are_prompt and not caplog.messages


def test_one_that_cannot_be_deleted_loses_its_nomination():
    node = Guarded()
    node.remove(PLACED)
    node.step()
    node.api.status_for = lambda path: not path.endswith("/status") and 500
    node.put(db("new", nodeName="n1"))

    assert not node.step() and node.api.pods


def test_there_are_only_so_many(monkeypatch):
    monkeypatch.setattr(keeper, "MOST_PLACEHOLDERS", 3)
    node = Guarded(
        waiting(m.pod(f"p{i}", uid=str(i), cpu="1m"), nominatedNodeName="n1") for i in range(5)
    )
    node.put(SMALL_NEIGHBOUR)
    node.remove(PLACED)

    assert sorted(record_of(p)["kind"] for p in node.step()) == ["nominee"] * 3 + ["returning"]


def test_a_standby_leaves_that_of_the_leaders_bind_until_it_is_overdue():
    leader = Guarded(SMALL_NEIGHBOUR, pod := web("new"))
    leader.extender.decider.hold(HoldKind.BINDING, decode(pod), "n1")
    standby = Guarded(pod)
    standby.api.pods.update((p["metadata"]["name"], p) for p in leader.step())

    assert [bool(standby.step(89)), bool(standby.step(2))] == [True, False]
    leader.extender.decider.end(HoldKind.BINDING, decode(pod))
    assert not leader.step(0)


class TestBind:
    def begin(self, *objects):
        node = Guarded(objects, web("new", cpu="2"))
        node.delete(web("other"))
        holds = bind_holds(node, node.api, node.replica.placeholders, node.replica.keeper)
        stopping = threading.Event()
        binder = Binder(node.cluster, node.api, Watches(), holds, node.extender.settings, stopping)
        return node, binder.steps(BindRequest("default", "new", "new", "n1"))

    def finish(self, node, steps):
        for wait in filter(None, steps):
            node.step(wait.seconds)
        return [path.rpartition("/")[2] for path, _ in node.api.calls]

    def test_room_that_nobody_waits_for_costs_nothing(self):
        assert self.finish(*self.begin(rival(cpu="3"))) == ["binding"]

    def test_contested_room_is_claimed_first(self):
        assert self.finish(*self.begin(rival())) == ["pods", "status", "binding"]

    def test_so_is_room_that_the_watch_has_yet_to_show_as_free(self):
        node, steps = self.begin(rival())
        node.put(web("other", cpu="2", nodeName="n1"))
        node.wait(60)
        next(filter(None, steps))
        node.delete(web("other"))

        assert self.finish(node, steps) == ["pods", "status", "binding"]

    def test_a_rival_that_was_first_keeps_it(self):
        node, steps = self.begin(rival())
        next(filter(None, steps))
        node.put(web("rival", scheduler=DEFAULT, nodeName="n1"))

        with pytest.raises(BindError, match="Insufficient cpu"):
            self.finish(node, steps)
        assert not node.step(0)
        assert node.cluster.clock.now < 1.1

    def test_room_that_comes_free_again_unseen_is_not_taken_without_a_placeholder(self):
        node, steps = self.begin(rival(), rival("next"))
        next(filter(None, steps))
        node.put(web("rival", scheduler=DEFAULT, nodeName="n1"))
        node.api.list = lambda *_, **query: [node.cluster.pods["default/db-0"]]

        with pytest.raises(BindError, match="Insufficient cpu"):
            self.finish(node, steps)

    def test_a_pod_that_has_lost_its_room_does_not_take_what_is_held_instead(self):
        node, steps = self.begin(rival(cpu="2"))
        node.terminate(PLACED)
        node.wait(0.1)
        next(filter(None, steps))
        node.put(web("rival", cpu="2", scheduler=DEFAULT, nodeName="n1"))
        node.delete(PLACED)

        with pytest.raises(BindError, match=r'held.*"default/db-0"'):
            self.finish(node, steps)

    @pytest.mark.parametrize(("going_up", "in_all"), [(0, 0.25), (1.5, 3), (3.5, 5)])
    def test_a_rivals_binding_gets_as_long_as_the_placeholder_took(self, going_up, in_all):
        node, steps = self.begin(rival())
        next(filter(None, steps))
        node.replica.keeper.converge()
        for _ in "create", "nominate":
            node.wait(going_up / 2)
            node.replica.converge()

        assert self.finish(node, steps) == ["pods", "status", "binding"]
        assert node.cluster.clock.now == pytest.approx(in_all, abs=0.1)

    def test_a_placeholder_that_is_refused_is_not_waited_for(self):
        node, steps = self.begin(rival())
        node.api.status_for = lambda path: path.endswith("/pods") and 403

        assert self.finish(node, steps) == ["binding"]
        assert node.cluster.clock.now < 0.1


class BadDays(RuleBasedStateMachine):
    """Two databases of two CPUs on a node of five, two extenders, and a default scheduler."""

    def __init__(self):
        super().__init__()
        self.clock, self.api = ManualClock(), PlaceholderApi()
        self.node, self.pods, self.count = m.node("n1", cpu="5"), {}, 0
        self.ends = {}  # by database: when the docs say that its hold is over
        self.fits_since = {}
        self.replicas = [self.start(), self.start()]
        for name in "ab":
            self.put(self.database(name, nodeName="n1"))

    def start(self):
        stored = [m.bound(name, m.on("n1")) for name in "ab"], self.pods.values()
        view = Scenario(self.node, stored, self.api.pods.values(), clock=self.clock)
        return Replica(view, self.api)

    def database(self, name, **spec):
        self.count += 1
        return owned(m.pod(name, name, cpu="2", uid=str(self.count), **spec))

    def put(self, obj):
        if obj["kind"] == "Pod":
            self.pods[obj["metadata"]["name"]] = obj
        for replica in self.replicas:
            replica.scenario.put(obj)

    def delete(self, name):
        pod = self.pods.pop(name)
        for replica in self.replicas:
            replica.scenario.delete(pod)

    def placed(self):
        return [pod for pod in self.pods.values() if "nodeName" in pod["spec"]]

    def is_terminating(self, name):
        return "deletionTimestamp" in self.pods.get(name, {}).get("metadata", {})

    @rule(name=st.sampled_from("ab"))
    def advance(self, name):
        """From running to terminating, to gone, to Pending, to running."""
        pod, now = self.pods.get(name), self.clock.now
        if pod is None:
            self.put(waiting(self.database(name)))
        elif self.is_terminating(name):
            self.ends[name] = min(self.ends[name], now + 60)
            self.delete(name)
        elif "nodeName" in pod["spec"]:
            self.ends[name] = now + GRACE + 60
            deleted = {"deletionTimestamp": self.clock.timestamp(-GRACE)}
            self.put(pod | {"metadata": pod["metadata"] | deleted})
        elif not self.node["spec"]["taints"] and sum(map(cpus_of, self.placed())) <= 3:
            self.ends.pop(name, None)
            self.put(pod | {"spec": pod["spec"] | {"nodeName": "n1"}, "status": {}})

    @rule()
    def cordon_or_uncordon(self):
        taints = [] if self.node["spec"]["taints"] else closed("unschedulable")["spec"]["taints"]
        self.node = m.node("n1", cpu="5", taints=taints)
        self.put(self.node)

    @precondition(lambda self: len(self.pods) < 8)
    @rule(cpu=st.sampled_from(["500m", "1", "3"]))
    def create_web_pod(self, cpu):
        self.count += 1
        self.put(rival(f"web-{self.count}", cpu=cpu))

    @rule()
    def delete_web_pod(self):
        for name in [name for name in self.pods if name.startswith("web")][:1]:
            self.delete(name)

    @rule(which=st.integers(0, 1))
    def restart_extender(self, which):
        self.replicas[which] = self.start()

    @rule(seconds=st.sampled_from([2, 10, 70]))
    def wait(self, seconds):
        for _ in range(seconds):
            self.a_second_passes()

    @invariant()
    def a_second_passes(self):
        self.clock.now += 1
        now, is_closed = self.clock.now, bool(self.node["spec"]["taints"])
        for name in "ab":
            if is_closed and name in self.pods and "nodeName" not in self.pods[name]["spec"]:
                self.ends[name] = max(self.ends.get(name, 0), now + 60)
        # Replicas that disagree would never finish, as in a real second.
        for _ in range(4):
            for replica in self.replicas:
                replica.scenario.wait(0)
                replica.converge()
            if not is_closed:
                self.schedule_web_pods()

        allowed = {f"default/{name}" for name, end in self.ends.items() if now <= end + 1}
        assert {record_of(pod)["holder"] for pod in self.api.pods.values()} <= allowed
        for replica in self.replicas:
            assert {hold.pod.key for hold in replica.scenario.cluster.holds} <= allowed
        self.check_nobody_is_kept_off_in_vain(allowed, is_closed)

    def schedule_web_pods(self):
        up = [pod for pod in self.api.pods.values() if "status" in pod]
        for name, pod in list(self.pods.items()):
            is_waiting = name.startswith("web") and "nodeName" not in pod["spec"]
            if is_waiting and sum(map(cpus_of, (*self.placed(), *up, pod))) <= 5:
                self.put(pod | {"spec": pod["spec"] | {"nodeName": "n1"}, "status": {}})

    def check_nobody_is_kept_off_in_vain(self, holders, is_closed):
        placed = {f"default/{pod['metadata']['name']}": cpus_of(pod) for pod in self.placed()}
        spare = 0 if is_closed else 5 - sum((placed | dict.fromkeys(holders, 2)).values())
        self.fits_since = {
            name: self.fits_since.get(name, self.clock.now)
            for name, pod in self.pods.items()
            if name.startswith("web") and "nodeName" not in pod["spec"] and cpus_of(pod) <= spare
        }
        assert all(self.clock.now - since < 3 for since in self.fits_since.values())


TestBadDays = BadDays.TestCase
TestBadDays.settings = settings(max_examples=40, stateful_step_count=30)
