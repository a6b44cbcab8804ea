"""Drains, long shutdowns and slow webhooks, with the default scheduler running beside ours."""

import json
import threading

import pytest

from tests.harness import manifests as m
from tests.harness.api import path_of
from tests.harness.living import DEFAULT, OURS, PLACEHOLDER, cpus_of, database, web, workload
from tests.harness.plane import NAMESPACE
from tests.harness.process import wait_for
from tests.harness.webhook import Webhook
from tests.unit.explaining import explain, words

both = pytest.mark.parametrize("scheduler", ["stock", "extender"])


def set_cordon(stage, nodes, is_cordoned):
    for node in nodes:
        stage.api.patch("Node", node, {"spec": {"unschedulable": is_cordoned}})


def databases_on(stage, count, cpu="4"):
    nodes = [f"n{i}" for i in range(count)]
    stage.create(m.static_class(), (m.node(name, cpu=cpu) for name in nodes))
    stage.create(m.volume(f"v-{name}", m.on(name)) for name in nodes)
    stage.create(database(replicas=count, cpu="2"))
    stage.settled("db", count)
    return nodes


def delete_pods(stage, selector=""):
    stage.api.call("DELETE", path_of("Pod"), labelSelector=selector)


def test_twenty_nodes_are_drained_and_uncordoned(stage):
    extender = stage.start_both(holdSeconds=10)
    nodes = databases_on(stage, 20)
    stage.create(web(50))
    stage.settled("web", 40, waiting=10)

    set_cordon(stage, nodes, True)
    delete_pods(stage)
    stage.settled("db", 0, waiting=20)
    stage.settled("web", 0, waiting=50)
    wait_for(lambda: not extender.metric('holds{kind="returning"}'), "a long drain", 60)
    stage.held(20)
    live = f"--kubeconfig={stage.plane.kubeconfig()}"
    assert "until the node opens again" in words(explain("node/n3", live))
    set_cordon(stage, nodes, False)

    stage.settled("db", 20)
    stage.settled("web", 40, waiting=10)
    stage.released()
    assert not stage.kubelets.rejected and not stage.victims()


def test_the_kubelet_evicts_the_database_for_disk_pressure(stage):
    extender = stage.start_both(holdSeconds=5)
    stage.fill_node()

    pressure = {"key": "node.kubernetes.io/disk-pressure", "effect": "NoSchedule"}
    stage.api.patch("Node", "n1", {"spec": {"taints": [pressure]}})
    stage.api.patch_status("Pod", "db-0", {"phase": "Failed", "reason": "Evicted"})
    stage.settled("db", 0, waiting=1)
    wait_for(lambda: not extender.metric('holds{kind="returning"}'), "the pressure to last")
    stage.api.patch("Node", "n1", {"spec": {"taints": None}})

    stage.settled("db", 1)
    stage.settled("web", 2, waiting=3)
    assert not stage.kubelets.rejected


@both
def test_web_pods_that_tolerate_everything_come_before_a_slow_operator(stage, scheduler):
    stage.start_both(scheduler)
    stage.create(m.node("n1", cpu="4"), m.static_class(), m.volume("v", m.on("n1")))
    stage.create(database(cpu="2"))
    stage.settled("db", 1)
    stage.scale("StatefulSet", "db", 0)
    stage.gone("db-0")
    if scheduler == "extender":
        stage.held()

    stage.create(web(5, tolerations=[{"operator": "Exists"}]))
    stage.settled("web", *{"stock": (4, 1), "extender": (2, 3)}[scheduler])
    if scheduler == "extender":
        kept_off = next(p for p in stage.of_app("web") if "nodeName" not in p["spec"])
        said = explain(kept_off["metadata"]["name"], f"--kubeconfig={stage.plane.kubeconfig()}")
        assert "held for pod default/db-0" in words(said)
    stage.scale("StatefulSet", "db", 1)

    stage.settled("db", *{"stock": (0, 1), "extender": (1, 0)}[scheduler])


def test_a_long_shutdown_keeps_nobody_out_of_the_spare_room(stage):
    stage.start_both()
    stage.create(m.node("n1", cpu="4"), m.node("n2", cpu="1"), m.static_class())
    stage.create(m.volume("v", m.on("n1")), database(cpu="2", terminationGracePeriodSeconds=780))
    stage.create(m.pod("low", cpu="1", priorityClassName="low", nodeName="n2"))
    stage.settled("db", 1)
    stage.create(web(1, cpu="3"))
    stage.settled("web", 0, waiting=1)
    stage.kubelets.stop_seconds = 3600
    delete_pods(stage, "app=db")
    stage.held()

    on_n1 = {"cpu": "100m", "nodeSelector": {m.HOST: "n1"}, "scheduler": DEFAULT}
    agent = workload("DaemonSet", "agent", None, **on_n1)
    del agent["spec"]["replicas"]
    stage.create(m.pod("small", **on_n1), agent)
    assert stage.placed("small") == "n1"
    stage.settled("agent", 1)
    stage.held()
    critical = {"priorityClassName": "system-cluster-critical", "scheduler": DEFAULT}
    stage.create(m.pod("critical", cpu="200m", **critical), m.pod("ours", cpu="200m"))
    assert stage.placed("critical") == stage.placed("ours") == "n1"
    assert not stage.victims()

    stage.kubelets.stop_seconds = 0
    stage.settled("db", 1)
    stage.settled("web", 0, waiting=1)


def test_a_provisioner_that_hangs_keeps_only_the_room_of_its_bind(stage):
    stage.start_driver({"n1": 100}).held.add("data")
    stage.start_both()
    gpu = m.pod("gpu", scheduler=DEFAULT)
    gpu["spec"]["containers"][0]["resources"] = {"limits": {"example.com/gpu": "1"}}
    stage.create(gpu, m.claim("data"), m.pod("db", "data", cpu="30"))

    assert [*map(cpus_of, stage.held())] == [30]
    stage.create(web(2, cpu="34"))
    stage.settled("web", 1, waiting=1)


def test_a_successor_that_cannot_fit_holds_nothing(stage):
    stage.start_both(holdSeconds=3600)
    stage.fill_node()
    huge = database(cpu="40")["spec"]["template"]

    stage.api.patch("StatefulSet", "db", {"spec": {"template": huge}})

    stage.settled("web", 4, waiting=1)
    stage.released()


def test_nobody_is_evicted_for_an_attach_slot(stage):
    stage.create(m.node("n1"), m.csi_node("n1", limit=1), m.attachment("pv-old", "n1"))
    stage.create(m.bound(name, driver=m.DRIVER) for name in ("old", "data"))
    stage.create(m.pod("low", "old", nodeName="n1"))
    stage.settle()
    stage.start_both()

    stage.create(m.pod("db", "data", priorityClassName="high"))

    stage.refused("db", "exceed max volume count")
    stage.create(m.pod("later"))
    stage.placed("later")
    assert not stage.victims() and stage.node_of("low")


@pytest.mark.parametrize("fault", ["hangs", "answers 500"])
def test_a_webhook_that_fails_our_writes_delays_no_database(stage, fault):
    stage.start_both()
    databases_on(stage, 40, cpu="2")
    is_over = threading.Event()

    def review(request):
        if request["namespace"] == NAMESPACE:
            return is_over.wait(60) and None if fault == "hangs" else 500
        return None

    webhook = stage.enter_context(Webhook(stage.plane, review, "pods", "pods/status"))
    stage.callback(is_over.set)
    stage.scale("StatefulSet", "db", 0)
    wait_for(lambda: not stage.api.list("Pod"), "the databases to go")
    wait_for(lambda: NAMESPACE in str(webhook.requests), "a placeholder to be tried")
    stage.scale("StatefulSet", "db", 40)

    stage.settled("db", 40)
    assert not stage.nodes_written()


def test_two_schedulers_do_not_hand_out_the_same_room(stage):
    stage.kubelets.stop_seconds = 0
    proxy = stage.start_proxy()
    proxy.watch_delay = 0.02  # so that the schedulers see room come free before the extender does
    stage.start_both(proxy=proxy)
    stage.create(m.node("n1", cpu="2"), web(4, "theirs"))
    stage.settled("theirs", 2, waiting=2)
    stage.create(web(4, "ours", scheduler=OURS))

    def is_full():
        pods = stage.of_app("theirs") + stage.of_app("ours")
        placed = [pod["metadata"]["name"] for pod in pods if "nodeName" in pod["spec"]]
        refused = [pod for pod in pods if "Unschedulable" in json.dumps(pod["status"])]
        return len(refused) + len(placed) == 8 and len(placed) >= 2 and placed

    for _ in range(15):
        stage.api.delete("Pod", wait_for(is_full, "the node to fill", 60)[0])

    assert len(wait_for(is_full, "the node to fill", 60)) == 2
    assert not stage.kubelets.rejected


def test_the_default_scheduler_is_killed_in_mid_hold(stage):
    lease = {"leaseDuration": "10s", "renewDeadline": "8s", "retryPeriod": "1s"}
    default = stage.start_default_scheduler(elect=True, leaderElection=lease)
    stage.start(holdSeconds=3600)
    stage.fill_node()
    stage.scale("StatefulSet", "db", 0)
    stage.gone("db-0")
    stage.held()

    default.stop()
    default.start()
    stage.create(m.pod("probe", scheduler=DEFAULT))
    stage.placed("probe", 60)

    stage.settled("web", 2, waiting=3)
    stage.scale("StatefulSet", "db", 1)
    stage.settled("db", 1)


def test_placeholders_belong_to_the_account_and_so_go_with_it(stage):
    stage.start_both()
    stage.fill_node()
    stage.scale("StatefulSet", "db", 0)

    (placeholder,) = stage.held()
    account = stage.api.get("ServiceAccount", OURS, NAMESPACE)["metadata"]
    assert [owner["uid"] for owner in placeholder["metadata"]["ownerReferences"]] == [
        account["uid"]
    ]
    assert "default/db-0" in placeholder["metadata"]["annotations"][PLACEHOLDER]
