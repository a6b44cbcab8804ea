"""What one tenant, webhook or object does stops nobody else's pod."""

import sys
import threading
import time

import pytest

from tests.harness import manifests as m
from tests.harness.living import repelling
from tests.harness.process import wait_for
from tests.harness.webhook import Webhook


def test_throttled_bindings_hold_up_neither_the_watches_nor_other_pods(stage):
    stage.create(m.node("n1"))
    proxy = stage.start_proxy()
    extender = stage.start(proxy=proxy, watchTimeoutSeconds=3)
    proxy.answer = lambda method, path: "/throttled" in path and path.endswith("/binding") and 429
    proxy.retry_after = 10  # or the retries would starve the proxy, and with it the watches
    stage.api.create_many(m.pod(f"throttled-{i}") for i in range(150))
    wait_for(lambda: len({p for _, p in proxy.requests if "/binding" in p}) == 150, "every Binding")
    before = len(proxy.requests)
    wait_for(lambda: sum("watch=true" in p for _, p in proxy.requests[before:]) >= 9, "new watches")

    stage.create(m.pod("web"))

    assert stage.placed("web") == "n1"
    assert extender.is_ready() and not extender.logged("watch is down")


def test_bindings_wait_for_a_slow_webhook_side_by_side(stage):
    stage.create(m.node("n1"), m.node("n2"))
    stage.start()
    together = threading.Barrier(50)

    def review(request):
        together.wait(25)

    stage.enter_context(Webhook(stage.plane, review, "pods/binding"))
    stage.api.create_many(m.pod(f"p{i}") for i in range(300))

    stage.all_placed(300)
    assert not together.broken


@pytest.mark.parametrize("scheduler", ["stock", "extender"])
def test_a_binding_outlasts_a_webhook_that_hangs(stage, scheduler):
    """By default the API server gives a webhook 10 s, and may then ignore it."""
    stage.create(m.node("n1"))
    stage.start_either(scheduler)
    slow = Webhook(stage.plane, lambda request: time.sleep(11), "pods/binding")
    stage.enter_context(slow)

    stage.create(m.pod("db"))

    assert stage.placed("db", timeout=40) == "n1"
    assert len(slow.requests) == 1


def test_pods_with_thousands_of_terms_cost_other_pods_nothing(stage):
    stage.api.create({"kind": "Namespace", "metadata": {"name": "tenant"}})
    stage.callback(stage.plane.etcd.clear, [], pods_of=["tenant"])
    stage.create(m.node("n1"), m.node("n2"), m.static_class(), m.volume("v"))
    term = {"topologyKey": m.HOST, "labelSelector": {}, "namespaceSelector": {}}
    required = {"requiredDuringSchedulingIgnoredDuringExecution": [term] * 6000}
    spec = {"affinity": {"podAntiAffinity": required}, "schedulingGates": [{"name": "queue"}]}
    extender = stage.start()
    stage.create(m.pod(f"p{i}", "data", namespace="tenant", **spec) for i in range(24))
    wait_for(lambda: extender.metric('cache_objects{kind="Pod"}') == 24, "the pods to be seen")

    stage.create(m.claim("data", class_name="local"))
    stage.create(m.pod("db", "data", labels={"app": "db"}, **repelling("db")))

    assert stage.placed("db")
    assert not extender.metric("request_errors_total")


WITH_A_BUG = """
from extender.cli import main
from extender.holds.decider import Decider
sound = Decider._pod_pending
Decider._pod_pending = lambda self, old, pod: 1 / (pod.name != "bad") and sound(self, old, pod)
main()
"""


def test_an_object_that_shows_a_bug_is_logged_and_skipped(stage):
    stage.create(m.node("n1"))
    extender = stage.start(command=[sys.executable, "-c", WITH_A_BUG])

    stage.create(m.pod("bad", scheduler="none"), m.pod("good"))

    assert stage.placed("good") == "n1"
    assert [line["name"] for line in extender.logged("skipped an object")] == ["default/bad"]
    assert extender.probe("/healthz")[0] == 200
    extender.log.write_text("")  # the traceback is expected


def test_the_log_of_a_bind_says_why_the_node_scored_as_it_did(stage):
    stage.start_driver({"n1": 100, "n2": 900})
    extender = stage.start()

    stage.create(m.claim("data"), m.pod("db", "data"))

    (line,) = wait_for(lambda: extender.logged("bind"), "the bind")
    assert line["score"] == '10 of 10, by room in class "fast": 900Gi there, 100Gi to 900Gi on all'
