"""A database keeps its place beside its data, with the default scheduler running beside ours."""

import random

import pytest

from tests.harness import manifests as m
from tests.harness.api import path_of
from tests.harness.living import DEFAULT, OURS, database, repelling, web
from tests.harness.plane import NAMESPACE
from tests.harness.process import wait_for
from tests.harness.webhook import Webhook

HELD_FOR_DB = 'held for another pod: pod "default/db-0"'

both = pytest.mark.parametrize("scheduler", ["stock", "extender"])


def test_with_stock_a_restarted_database_loses_its_node(stage):
    stage.start_both("stock")
    stage.fill_node()

    stage.restart("db-0")

    stage.settled("web", 4, waiting=1)
    stage.refused("db-0", "Insufficient cpu")


@pytest.mark.parametrize(("priority", "restarts"), [("", 20), ("high", 2)])
def test_a_database_on_a_full_node_comes_back_each_time(stage, priority, restarts):
    extender = stage.start_both()
    stage.fill_node(priorityClassName=priority)

    for _ in range(restarts):
        stage.restart("db-0")
        assert stage.placed("db-0") == "n1"
        stage.released()

    assert not stage.victims()
    assert not stage.nodes_written() and not stage.kubelets.rejected
    wait_for(lambda: extender.metric("holds") == extender.metric("placeholders") == 0, "the gauges")
    assert "room on node n1 is held" in stage.event("HoldStarted")


@pytest.mark.parametrize("config", ["scheduler.yaml", "scheduler-alongside.yaml"])
def test_among_pods_of_one_scheduler_it_comes_back_too(stage, config):
    name = OURS if config == "scheduler.yaml" else DEFAULT
    if name == OURS:
        stage.start_default_scheduler()
    stage.start(config, schedulerNames=[name], serveBind=name == OURS)
    stage.fill_node(web_scheduler=name, scheduler=name)

    for _ in range(2):
        stage.restart("db-0")
        assert stage.placed("db-0") == "n1"

    assert not stage.victims()
    assert not stage.nodes_written()
    assert name == OURS or not stage.own_pods.events  # which would keep the database itself out


@pytest.mark.parametrize("web_scheduler", [DEFAULT, OURS])
def test_the_hold_of_a_database_that_is_scaled_to_zero_runs_out(stage, web_scheduler):
    stage.start_both(holdSeconds=4)
    stage.fill_node(web_scheduler)

    stage.scale("StatefulSet", "db", 0)

    assert web_scheduler == OURS or HELD_FOR_DB in stage.event("RoomHeld")
    wait_for(lambda: HELD_FOR_DB in str(stage.api.list("Event")), "a web pod to be told")
    stage.settled("web", 4, waiting=1)
    events = stage.pods.events

    def placed_at():
        on_nodes = [event for event in reversed(list(events)) if "nodeName" in event.obj["spec"]]
        return sorted({event.obj["metadata"]["uid"]: event.at for event in on_nodes}.values())

    wait_for(lambda: len(placed_at()) == 5, "the watch to show the database and four web pods")
    gone_at = next(at for at, type_, _ in events if type_ == "DELETED")
    assert placed_at()[-2] - gone_at > 3
    assert "no longer held" in stage.event("HoldLapsed")
    stage.released()


def test_deleting_the_claim_ends_the_hold(stage):
    stage.start_both(holdSeconds=3600)
    stage.fill_node()
    stage.scale("StatefulSet", "db", 0)
    stage.held()

    stage.api.call("DELETE", path_of("PersistentVolumeClaim", "data-db-0"))

    stage.settled("web", 4, waiting=1)


@pytest.mark.parametrize("scheduler", [DEFAULT, OURS])
def test_a_pod_of_higher_priority_passes_the_placeholder(stage, scheduler):
    stage.start_both(holdSeconds=3600)
    stage.fill_node()
    stage.scale("StatefulSet", "db", 0)
    stage.gone("db-0")
    stage.held()

    stage.create(m.pod("urgent", cpu="2", priorityClassName="high", scheduler=scheduler))

    assert stage.placed("urgent") == "n1"
    assert not stage.victims()


def fill_with_web_pods(stage):
    stage.create(m.node("n1", cpu="4"), m.bound("data", m.on("n1")), web(7))
    stage.settle()
    stage.settled("web", 4, waiting=3)


@both
def test_a_pod_that_preempts_is_placed_after_one_round(stage, scheduler):
    stage.start_both(scheduler)
    fill_with_web_pods(stage)

    stage.create(m.pod("db", "data", cpu="2", priorityClassName="high"))

    assert stage.placed("db") == "n1"
    assert len(stage.victims()) == 2
    stage.released()


@pytest.mark.parametrize("fault", ["no right", "a quota of no pods"])
def test_without_placeholders_the_evictions_still_stop(stage, fault):
    if fault == "no right":
        extender = stage.start_both(kubeconfig=stage.account_without_the_right("limited"))
    else:
        stage.plane.kubectl("create", "quota", "none", "--hard=pods=0", f"--namespace={NAMESPACE}")
        stage.callback(stage.api.delete, "ResourceQuota", "none", NAMESPACE)
        extender = stage.start_both()
    fill_with_web_pods(stage)

    def fail_binding(request):
        """So that the default scheduler wins each race for the freed room."""
        return 500 if request["name"] == "db" else None

    stage.enter_context(Webhook(stage.plane, fail_binding, "pods/binding"))
    stage.create(m.pod("db", "data", cpu="3", priorityClassName="high"))

    assert 'last by scheduler "default-scheduler" on node n1' in stage.event("PreemptionPaused")
    assert extender.metric("lost_nominations_total") == 2
    evicted, asked = stage.victims(), len(extender.logged("preempt"))
    stage.api.delete("Pod", min(stage.placements()))  # so that the scheduler tries again
    wait_for(lambda: len(extender.logged("preempt")) > asked, "another attempt", 60)
    assert extender.logged("preempt")[asked]["kept"] == 0
    assert stage.victims() == evicted and len(evicted) <= 9
    assert len(extender.logged("cannot write placeholders")) == 1
    assert not stage.own_pods.events


def test_the_next_start_lets_the_database_in(stage):
    extender = stage.start_both()
    stage.fill_node()
    stage.kubelets.stop_seconds = 3600
    stage.api.call("DELETE", path_of("Pod", "db-0"))
    stage.held()

    extender.stop()
    stage.kubelets.stop_seconds = 0
    wait_for(lambda: stage.of_app("db"), "a new db-0")
    extender.start()

    assert stage.placed("db-0", 60) == "n1"
    stage.released()


@pytest.mark.parametrize("is_killed", [False, True], ids=["both live", "the leader is killed"])
def test_two_replicas_agree(stage, is_killed):
    stage.start_extender(holdSeconds=8)
    leader = stage.start_both(holdSeconds=8)
    stage.fill_node()
    stage.restart("db-0")
    stage.placed("db-0")
    stage.released()

    stage.scale("StatefulSet", "db", 0)
    stage.gone("db-0")
    stage.held()
    if is_killed:
        leader.stop()
        leader.start()  # only the placeholder tells it of the pod that has gone

    stage.settled("web", 4, waiting=1)
    stage.released()
    gone_at = max(at for at, type_, _ in stage.pods.events if type_ == "DELETED")
    assert 6 < stage.own_pods.events[-1].at - gone_at < 8 + 4


NOMINEE_NEEDS = {
    "attach slot": [
        m.csi_node("n1", limit=1),
        [m.bound(name, driver=m.DRIVER) for name in ("data", "scratch")],
    ],
    "static volume": [
        [m.static_class(), m.volume("v", m.on("n1"))],
        [m.claim(name, class_name="local") for name in ("data", "scratch")],
    ],
    "bytes": [m.claim(name) for name in ("data", "scratch")],
}


@both
@pytest.mark.parametrize("last", NOMINEE_NEEDS)
def test_a_nominee_keeps_the_last(stage, scheduler, last):
    stage.start_driver({"n1": 15})
    stage.create(NOMINEE_NEEDS[last])
    stage.settle()
    stage.kubelets.stop_seconds = 3600
    stage.start_both(scheduler)
    stage.create(web(1, cpu="60"))
    stage.settled("web", 1)
    stage.create(m.pod("db", "data", cpu="10", priorityClassName="high"))
    wait_for(lambda: stage.api.get("Pod", "db")["status"].get("nominatedNodeName"), "a nomination")
    stage.scale("Deployment", "web", 0)
    stage.settled("web", 0)

    stage.create(m.pod("low", "scratch"))

    if scheduler == "stock" and last != "attach slot":
        assert stage.placed("low") == "n1"
    else:
        stage.refused(
            "low", 'pod "default/db" is nominated' if scheduler == "extender" else "max vol"
        )
        stage.kubelets.stop_seconds = 0
        assert stage.placed("db") == "n1"
        assert not stage.node_of("low")


@both
def test_a_new_replica_leaves_a_waiting_one_its_node(stage, scheduler):
    stage.start_driver({"n1": 900, "n2": 100})
    stage.create(m.bound("data-db-0", m.on("n1"), class_name="fast"))
    stage.settle()
    stage.start_both(scheduler)
    blocker = m.pod("blocker", cpu="64", nodeName="n1")
    replica = repelling("db")
    replica["affinity"] |= m.preferring(m.term(m.HOST, "n1"))["affinity"]
    stage.create(blocker, m.pod("db-0", "data-db-0", cpu="1", labels={"app": "db"}, **replica))
    stage.refused("db-0", "Insufficient cpu")

    stage.create(m.claim("data-db-1"), m.pod("db-1", "data-db-1", labels={"app": "db"}, **replica))

    assert stage.placed("db-1") == {"stock": "n1", "extender": "n2"}[scheduler]
    stage.api.delete("Pod", "blocker")
    if scheduler == "stock":
        stage.refused("db-0", "anti-affinity")
    else:
        assert stage.placed("db-0") == "n1"


def test_a_new_replica_leaves_a_restarting_one_its_node(stage):
    stage.start_driver({"n1": 900, "n2": 100})
    stage.start_both()
    stage.create(database(class_name="fast", **repelling("db")))
    assert wait_for(lambda: stage.placements().get("db-0"), "db-0") == "n1"
    stage.scale("StatefulSet", "db", 0)
    wait_for(lambda: not stage.api.get("Pod", "db-0"), "the replica to go")

    stage.create(m.claim("new"), m.pod("another", "new", labels={"app": "db"}))

    assert stage.placed("another") == "n2"


def test_of_two_replicas_whose_volumes_share_a_node_one_runs(stage):
    stage.create(m.node("n1"), m.node("n2"), (m.bound(f"data-db-{i}", m.on("n1")) for i in (0, 1)))
    stage.settle()
    stage.start_both()

    stage.create(database(replicas=2, **repelling("db")))
    stage.settled("db", 1, waiting=1)
    (running,) = stage.placements()
    stage.restart(running)

    stage.settled("db", 1, waiting=1)


def test_a_waiting_bind_nominates_its_pod_and_keeps_other_schedulers_out(stage):
    driver = stage.start_driver({"n1": 100})
    driver.held.add("data")
    stage.start_both()
    stage.create(m.pod("other", cpu="30", nodeName="n1", terminationGracePeriodSeconds=30))
    stage.create(web(1, cpu="40"))
    stage.settled("web", 0, waiting=1)
    stage.create(m.claim("data"), m.pod("db", "data", cpu="30"))
    wait_for(lambda: stage.api.get("Pod", "db")["status"].get("nominatedNodeName"), "a nomination")

    stage.api.call("DELETE", path_of("Pod", "other"))
    wait_for(lambda: not stage.api.get("Pod", "other"), "the other pod to go")
    driver.held.clear()

    assert stage.placed("db") == "n1"
    stage.released()


def test_churn_of_both_schedulers_priorities_and_restarts(stage):
    rng, hold_seconds, nodes = random.Random(9), 10, ["n1", "n2", "n3"]
    stage.create(m.static_class(), (m.node(name, cpu="6") for name in nodes))
    stage.create(m.volume(f"{node}-{i}", m.on(node)) for node in nodes for i in range(2))
    stage.start_extender(holdSeconds=hold_seconds)
    extender = stage.start_both(holdSeconds=hold_seconds)
    stage.create(database("a", 3, cpu="2"), database("b", 3, cpu="1", priorityClassName="high"))
    stage.settled("a", 3)
    stage.settled("b", 3)
    webs = {"theirs": {}, "low": {"priorityClassName": "low"}, "ours": {"scheduler": OURS}}
    for name, options in webs.items():
        stage.create(web(3, name, **options))
        stage.settled(name, 3)

    for _ in range(14):
        stage.scale("Deployment", rng.choice([*webs]), rng.randint(3, 8))
        names = rng.sample([f"{app}-{i}" for app in "ab" for i in range(3)], rng.randint(1, 3))
        for name in names[1:]:
            stage.api.call("DELETE", path_of("Pod", name))
        stage.restart(names[0])
        stage.settled("a", 3)
        stage.settled("b", 3)
    for name in webs:
        stage.scale("Deployment", name, 6)
    for app in "ab":
        stage.scale("StatefulSet", app, 0)

    # All 18 fit only once every hold has ended.
    for name in webs:
        stage.settled(name, 6)
    stage.released()
    assert extender.metric("holds") == 0
    assert not any(name[:2] in ("a-", "b-") for name in stage.victims())
    assert not stage.kubelets.rejected
    last_gone = max(
        at
        for at, type_, pod in stage.pods.events
        if type_ == "DELETED" and pod["metadata"]["labels"]["app"] in "ab"
    )
    assert stage.own_pods.events[-1].at < last_gone + hold_seconds + 5
