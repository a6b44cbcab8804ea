"""How the view is filled, and what the extender says while it cannot be trusted."""

import json
import sys

import pytest

from extender.client.api import PAGE_SIZE
from tests.harness import manifests as m
from tests.harness.api import path_of
from tests.harness.process import is_listening, wait_for
from tests.harness.servers import ExtenderProcess

POD = m.pod("db", "data")


def unready(extender, words):
    """The text of /readyz, once it fails with these words."""

    def told():
        status, text = extender.probe("/readyz")
        return status == 503 and words in text and text.strip()

    extender.wait_until(lambda: is_listening(extender.probe_port))
    return wait_for(told, lambda: f"{words!r} in {extender.probe('/readyz')}")


def test_a_scheduler_that_starts_before_the_view_has_synced_waits_and_then_places(stage):
    stage.create(m.node("n1"), m.node("n2"), m.bound("data", m.on("n2")))
    proxy = stage.start_proxy()
    proxy.answer = lambda method, path: 403 if "/persistentvolumes" in path else None
    extender = stage.start(proxy=proxy, wait=False)

    unready(extender, "has not synced yet (persistentvolumes: Forbidden)")
    assert extender.probe("/healthz") == (200, "ok\n")
    stage.create(POD)
    stage.refused("db", "the cluster view has not synced yet")

    proxy.answer = lambda method, path: None
    assert stage.placed("db") == "n2"


CUT_OFF = {
    "errors": {"answer": lambda method, path: 503},
    "endless throttling": {"answer": lambda method, path: 429},
    "watches that end at once": {"fate_of_new_watches": "end"},
}


@pytest.mark.parametrize("fault", CUT_OFF.values(), ids=CUT_OFF)
def test_a_view_that_is_cut_off_answers_errors_until_it_has_caught_up(stage, fault):
    stage.create(m.node("n1"))
    pod = stage.create(POD)
    proxy = stage.start_proxy()
    extender = stage.start_extender(proxy=proxy, staleAfterSeconds=1, watchTimeoutSeconds=1)

    vars(proxy).update(fault)
    unready(extender, "the cluster view is stale")
    stage.create(m.bound("data", m.on("n1")))

    answer = wait_for(lambda: (a := extender.filter(pod, ["n1"]))["Error"] and a, "an error")
    assert "stale" in answer["Error"]
    assert not answer["NodeNames"] and not answer["FailedAndUnresolvableNodes"]
    assert extender.bind(pod, "n1") and not stage.placements()
    assert extender.metric("cache_age_seconds") > 1
    assert extender.probe("/healthz")[0] == 200  # a restart would not help

    proxy.answer, proxy.fate_of_new_watches = lambda method, path: None, None
    wait_for(lambda: extender.filter(pod, ["n1"])["NodeNames"] == ["n1"], "the view to catch up")


def test_a_relist_is_read_in_pages_and_afresh_if_one_has_expired(stage):
    stage.plane.store(m.storage_class(f"c{i}") for i in range(PAGE_SIZE))
    proxy, statuses = stage.start_proxy(), iter([410])
    proxy.answer = lambda method, path: next(statuses, None) if "continue=" in path else None
    extender = stage.start_extender(proxy=proxy)
    proxy.flowing.clear()
    stage.create(m.storage_class("unseen"))
    proxy.requests.clear()

    proxy.end_watches("expire")
    proxy.flowing.set()

    classes = 'cache_objects{kind="StorageClass"}'
    wait_for(lambda: extender.metric(classes) == PAGE_SIZE + 1, "the list")
    lists = [path for _, path in proxy.requests if f"storageclasses?limit={PAGE_SIZE}" in path]
    assert ["continue=" in path for path in lists] == [False, True, False, True]


def test_no_object_that_a_tenant_can_store_stops_a_list_or_a_watch(stage):
    def store(name):
        stage.create(m.claim(name, "1e1002", selected="n1"))
        entry = {
            "manager": "m",
            "operation": "Update",
            "apiVersion": "v1",
            "fieldsType": "FieldsV1",
        }
        patch = json.dumps({"metadata": {"managedFields": [entry | {"fieldsV1": None}]}})
        stored = stage.api.session.patch(
            stage.api.url + path_of("PersistentVolumeClaim", name),
            data=patch.replace("null", '{"f:a":' * 2000 + "{}" + "}" * 2000),
            headers={"Content-Type": "application/merge-patch+json"},
        )
        assert stored.text.count('"f:a"') == 2000
        stage.callback(stage.plane.kubectl, "delete", "pvc", name)  # the tests cannot decode it

    stage.create(m.node("n1"), m.tracked_class(), m.capacity("n1", "1Ti"))
    store("listed")
    extender = stage.start_extender()
    store("watched")
    stage.create(m.claim("last"))

    claims = 'cache_objects{kind="PersistentVolumeClaim"}'
    wait_for(lambda: extender.metric(claims) == 3, extender.tail)
    assert extender.probe("/readyz")[0] == 200


WITH_A_BUG = """
from extender.cli import main
from extender.cluster.view import Cluster
Cluster.delete = None
main()
"""


def test_a_dead_watch_thread_fails_both_probes(stage, tmp_path):
    stage.create(m.node("n1"))
    source, command = f"--kubeconfig={stage.plane.kubeconfig()}", [sys.executable, "-c", WITH_A_BUG]
    with ExtenderProcess(tmp_path, source, command=command).wait_ready() as extender:
        stage.api.delete("Node", "n1")

        unready(extender, "thread died")
        assert extender.probe("/healthz") == (503, "thread died: watch of nodes\n")
        assert "TypeError" in extender.logged("thread died")[0]["traceback"]
