"""What makes a hold, whom it keeps out, and what ends it."""

import pytest

from tests.harness import manifests as m
from tests.harness.holding import GRACE, FullNode, Guarded, closed, db, owned, waiting, web
from tests.harness.living import repelling
from tests.harness.memory import Scenario, decode

PLACED = db(nodeName="n1")


@pytest.fixture
def gone():
    """`db-0` has gone, and has no successor yet."""
    node = FullNode()
    node.remove(PLACED)
    return node


def woken(scenario):
    refused = scenario.extender.refused
    return [
        key for key, changes in refused.take_hints().items() if refused.reconsider(key, changes)
    ]


def test_the_refusal_names_whose_room_it_is(gone):
    reason = (
        'node(s) had room held for another pod: pod "default/db-0" is restarting beside its data'
    )
    assert gone.filter(web()) == ([], {"n1": reason})


def test_only_a_pod_of_higher_priority_or_with_the_claim_gets_the_room(gone):
    assert not gone.admits(web(priority=-1))
    assert gone.admits(db("new"))
    assert gone.admits(m.pod("renamed", "data", cpu="2"))
    assert gone.admits(web(priority=1))


def test_a_pod_that_is_still_terminating_counts_once():
    node = FullNode(web("other", cpu="1", nodeName="n1"))
    node.terminate(PLACED)

    assert not node.admits(web(cpu="1001m"))
    assert node.admits(web(cpu="1"))


def test_spare_room_is_given_to_one_pod_of_a_burst(gone):
    gone.put(web("other", cpu="1", nodeName="n1"))

    assert [gone.admits(web(name)) for name in "ab"] == [True, False]
    gone.put(web("a", nodeName="elsewhere"))
    assert woken(gone) == ["default/b"]
    assert gone.admits(web("b"))


def test_the_hold_takes_the_size_of_the_successor(gone):
    gone.put(db("new", cpu="1"))

    assert gone.admits(web(cpu="1"))


ENDS = {
    "time": lambda node: node.wait(60),
    "a pod with the claim is placed": lambda node: node.put(db("new", cpu="1", nodeName="n1")),
    "the claim is deleted": lambda node: node.delete(m.claim("data")),
}


@pytest.mark.parametrize("end", ENDS.values(), ids=ENDS)
def test_the_end_of_a_hold_wakes_whom_it_kept_out(gone, end):
    gone.wait(59)
    assert not gone.admits()

    end(gone)

    assert not list(gone.cluster.holds)
    assert woken(gone) == ["default/web"]
    assert gone.admits()


def test_the_hold_of_a_pod_that_never_goes_ends_once_it_is_overdue():
    node = FullNode()
    node.terminate(PLACED)

    node.wait(GRACE + 59)
    assert list(node.cluster.holds)
    node.wait(1)
    assert not list(node.cluster.holds)


NO_HOLD = {
    "no controller": (m.pod("db-0", "data", uid="old", nodeName="n1"), []),
    "a Job": (owned(PLACED, "Job"), []),
    "another scheduler's": (db(nodeName="n1", scheduler="default-scheduler"), []),
    "a zonal volume": (PLACED, m.bound("data", [m.term(m.ZONE, "a")])),
    "a volume on two nodes": (PLACED, [m.node("n2"), m.bound("data", m.on("n1", "n2"))]),
    "an ephemeral volume": (
        owned(m.pod("db-0", uid="tmp", nodeName="n1", volumes=[m.ephemeral("tmp")])),
        m.bound("db-0-tmp", m.on("n1")),
    ),
    "the claim's new pod is there already": (PLACED, m.pod("new", "data", nodeName="n1")),
}


@pytest.mark.parametrize(("pod", "objects"), NO_HOLD.values(), ids=NO_HOLD)
def test_no_hold(pod, objects):
    node = FullNode(objects, pod)
    node.remove(pod)

    assert not list(node.cluster.holds)


@pytest.mark.parametrize(("policy", "is_held"), [("Always", True), ("Never", False)])
def test_a_pod_that_has_finished_returns_if_it_was_meant_to_keep_running(policy, is_held):
    node = FullNode(pod := db(nodeName="n1", restartPolicy=policy))
    node.delete(pod)  # as the watch shows it

    assert bool(list(node.cluster.holds)) == is_held


CANNOT_RUN = {
    "it asks for 40 CPUs": db("new", cpu="40"),
    "it was preempted": waiting(
        web("urgent", priority=1, scheduler="other"), nominatedNodeName="n1"
    ),
    "it selects other nodes": db("new", nodeSelector={"a": "b"}),
    "it is gated": db("new", schedulingGates=[{"name": "queue"}]),
    "it is another scheduler's": db("new", scheduler="default-scheduler"),
    "it lacks a claim": m.pod("db-0", "data", "missing", cpu="2", uid="new"),
    "a neighbour repels it": web("other", cpu="2", nodeName="n1", **repelling("db")),
    "the node has a taint": m.node("n1", cpu="4", taints=[{"key": "a", "effect": "NoSchedule"}]),
}


@pytest.mark.parametrize("objects", CANNOT_RUN.values(), ids=CANNOT_RUN)
def test_a_hold_counts_only_while_its_pod_could_run_there(gone, objects):
    gone.put(objects)

    assert not list(gone.cluster.holds)


def test_a_backup_job_on_the_claim_is_no_successor(gone):
    job = owned(m.pod("backup", "data", uid="job", cpu="1"), "Job")
    gone.put(job)

    assert not gone.admits(job)


def test_nothing_that_a_pods_author_writes_makes_a_hold():
    forged = Guarded()
    forged.remove(PLACED)
    (placeholder,) = forged.step()
    pod = waiting(web("greedy", cpu="2"))
    pod["metadata"]["annotations"] = {"volume-extender/nominated-node": "n1"}
    objects = m.node("n1", cpu="4"), m.bound("data", m.on("n1")), pod, placeholder | {"status": {}}

    assert not list(Scenario(objects).cluster.holds)


CLOSED = {
    "cordoned": closed("unschedulable"),
    "not ready": closed("not-ready"),
    "under pressure": closed("disk-pressure"),
}


@pytest.mark.parametrize("node", CLOSED.values(), ids=CLOSED)
def test_a_hold_lasts_while_the_node_is_closed_and_a_minute_longer(gone, node):
    gone.put(waiting(db("new")), node)
    gone.wait(1)
    gone.wait(86400)
    assert "is waiting to return to its data" in gone.filter(web())[1]["n1"]

    gone.put(m.node("n1", cpu="4"))
    gone.wait(59)
    assert not gone.admits()
    gone.wait(1)
    assert gone.admits()


def test_zero_seconds_switch_off_only_the_holds_of_returning_pods():
    node = FullNode(hold_seconds=0)
    node.remove(PLACED)
    assert not list(node.cluster.holds)

    node.put(waiting(db("new"), nominatedNodeName="n1"))
    assert not node.admits()


@pytest.mark.parametrize(("age", "is_held"), [(10, True), (61, False)])
def test_a_start_takes_a_young_pod_for_a_successor(age, is_held):
    successor = db("new")
    successor["metadata"]["creationTimestamp"] = FullNode().cluster.clock.timestamp(ago=age)

    assert FullNode(successor).admits() != is_held


def test_of_two_holders_with_room_for_one_the_earlier_gets_it(gone):
    second = owned(m.pod("db-1", "second", cpu="2", uid="second", nodeName="n1"))
    gone.put(m.bound("second", m.on("n1")), second)
    gone.wait(1)
    gone.remove(second)

    assert not gone.admits(m.pod("db-1", "second", cpu="2"))
    assert gone.admits(db("new"))


def test_a_nominee_holds_until_a_minute_after_its_victim_is_overdue():
    node = FullNode()
    node.put(waiting(web("urgent", cpu="2", priority=5), nominatedNodeName="n1"))
    node.terminate(web("other", cpu="2", nodeName="n1"), is_victim=True)
    node.delete(web("other"))

    node.wait(GRACE + 59)
    assert 'pod "default/urgent" is nominated there' in node.filter(web())[1]["n1"]
    node.wait(1)
    assert node.admits()


def test_a_nominee_whose_claim_fits_nowhere_keeps_no_bytes():
    disk = [m.tracked_class(), m.capacity("n1", "10Gi"), m.claim("huge", "1Ti"), m.claim("small")]
    nominee = waiting(m.pod("urgent", "huge", priority=5), nominatedNodeName="n1")

    assert Scenario(m.node("n1"), disk, nominee).fits(m.pod("low", "small")) == ["n1"]


def test_nobody_is_evicted_elsewhere_because_of_a_hold(gone):
    gone.put(m.node("n2"))

    def preempts():
        assert not gone.admits()
        return bool(gone.extender.preempt(decode(web()), {"n2"}, lambda node: ["victim"]))

    assert not preempts()
    gone.wait(59)
    assert not preempts()


def test_nobody_is_evicted_where_a_hold_would_get_the_room(gone):
    def kept(cpu):
        return gone.extender.preempt(decode(web(cpu=cpu)), {"n1"}, lambda node: ["other"])

    assert (kept("2"), kept("3")) == ({"n1"}, set())


class TestSiblings:
    def replica(self, *claims, key=m.HOST):
        return m.pod("db-1", *claims, labels={"app": "db"}, **repelling("db", key))

    @pytest.fixture
    def node(self):
        others = m.node("n2", zone="a"), m.node("n3", zone="b")
        return FullNode(others, m.storage_class("fast"), m.claim("new"))

    @pytest.mark.parametrize(("key", "fits"), [(m.HOST, ["n2", "n3"]), (m.ZONE, ["n3"])])
    def test_a_waiting_sibling_counts_as_there(self, node, key, fits):
        node.put(db("new"))

        passed, reasons = node.filter(self.replica("new", key=key))
        assert passed == fits
        assert 'lock a sibling out, since pod "default/db-0"' in reasons["n1"]

    def test_it_may_be_the_sibling_that_repels(self, node):
        node.put(db("new", **repelling("db")))

        assert node.fits(m.pod("db-1", "new", labels={"app": "db"})) == ["n2", "n3"]
        assert node.fits(m.pod("web", "new", labels={"app": "web"})) == ["n1", "n2", "n3"]

    def test_a_sibling_that_can_go_elsewhere_does_not_count(self, node):
        node.put(m.bound("data", [m.term(m.ZONE, "a")]), db("new"))

        assert node.fits(self.replica("new")) == ["n1", "n2", "n3"]

    def test_a_pod_that_has_no_other_node_is_not_kept_waiting(self, node):
        node.put(db("new"))
        node.wait(60)

        assert node.admits(self.replica("new"))

    def test_unless_it_would_make_a_volume_while_the_sibling_is_on_its_way_back(self, node):
        node.remove(PLACED)
        node.put(m.bound("there", m.on("n1")))
        assert node.admits(self.replica("there"))
        assert not node.admits(self.replica("new"))

        node.wait(60)  # the claim is now merely left over

        assert woken(node) == ["default/db-1"]
        assert node.fits(self.replica("new")) == ["n1", "n2", "n3"]


class TestOtherConflicts:
    SPREAD = (
        {
            "topologyKey": m.ZONE,
            "maxSkew": 1,
            "whenUnsatisfiable": "DoNotSchedule",
            "labelSelector": {"matchLabels": {"app": "db"}},
        },
    )
    PORT = ({"name": "main", "ports": [{"hostPort": 5432}]},)

    def fits(self, *objects, **spec):
        others = m.node("n2", zone="a"), m.node("n3", zone="b")
        node = FullNode(others, m.storage_class("fast"), m.claim("data-db-1"), objects)
        return node.fits(owned(m.pod("db-1", "data-db-1", labels={"app": "db"}, **spec)))

    def test_a_waiting_sibling_keeps_its_zones_share_of_a_spread(self):
        spec = {"topologySpreadConstraints": [*self.SPREAD]}
        running = m.pod("db-2", labels={"app": "db"}, nodeName="n3")

        assert self.fits(db("new", **spec), **spec) == ["n3"]
        assert self.fits(db("new", **spec), running, **spec) == ["n1", "n2", "n3"]

    def test_and_its_host_port(self):
        spec = {"containers": [*self.PORT]}

        assert self.fits(db("new", **spec), **spec) == ["n2", "n3"]

    def test_another_namespaces_pod_is_no_sibling(self):
        other = m.pod("p", "data", namespace="other", **repelling("db"))

        assert self.fits(other) == ["n1", "n2", "n3"]

    @pytest.mark.parametrize(("key", "fits"), [(m.HOST, ["n1", "n3"]), (m.ZONE, ["n3"])])
    def test_the_claims_of_a_replica_that_was_scaled_away_keep_their_place(self, key, fits):
        assert self.fits(m.bound("data-db-2", m.on("n2")), **repelling("db", key)) == fits


class TestLostNominations:
    URGENT = db("new", priority=5)

    def lose_a_round(self, node, scheduler="default-scheduler"):
        """Whether the pod was allowed to preempt."""
        kept = node.extender.preempt(decode(self.URGENT), {"n1"}, lambda name: ["other"])
        node.put(waiting(self.URGENT, nominatedNodeName="n1"))
        if kept:
            node.wait(1)
            node.put(web(f"thief-{node.cluster.clock.now}", scheduler=scheduler, nodeName="n1"))
        return bool(kept)

    def test_the_pauses_grow_and_end(self):
        node, allowed = FullNode(self.URGENT), []
        while node.cluster.clock.now < 240:
            now = node.cluster.clock.now
            allowed += [now] * self.lose_a_round(node)
            node.wait(1)

        assert allowed == [0, 2, 34, 96, 218]

    def test_pods_of_our_own_scheduler_cause_none(self):
        node = FullNode(self.URGENT)

        assert all(self.lose_a_round(node, "volume-scheduler") for _ in range(5))
