"""A fault in mid-burst leaves every pod placed, each on a volume of its own."""

import os
import signal
from contextlib import closing

import pytest

from extender.objects.kinds import VIEW_KINDS
from tests.harness import manifests as m
from tests.harness.api import Client, path_of
from tests.harness.burst import SETTINGS, Burst
from tests.harness.kubelet import Kubelet
from tests.harness.process import answers_ok, is_listening, wait_for

NAMESPACE = "volume-scheduler"


@pytest.fixture
def burst(stage):
    return Burst(stage)


def test_the_extender_is_killed(stage, burst):
    """Once restarted, it doubts whether reports have counted young volumes, until the expiry."""
    extender = stage.start(chargeExpirySeconds=10, **SETTINGS)
    burst.begin()

    extender.stop(signal.SIGKILL)
    wait_for(lambda: not is_listening(extender.port), "the worker to end with its arbiter")
    burst.resume()
    extender.start()

    burst.check()


def test_the_api_server_restarts(stage, burst):
    extender = stage.start(**SETTINGS)
    burst.begin()

    stage.plane.restart_apiserver()
    burst.resume()

    burst.check()
    assert len({line["kind"] for line in extender.logged("watch is down")}) == len(VIEW_KINDS)


def test_watches_expire_with_events_unseen(stage, burst):
    proxy = stage.start_proxy()
    stage.create(m.storage_class("doomed"))
    extender = stage.start(proxy=proxy, **SETTINGS | {"watchTimeoutSeconds": 300})
    burst.begin()

    proxy.flowing.clear()
    stage.api.delete("StorageClass", "doomed")
    burst.resume()
    proxy.end_watches("expire")
    proxy.flowing.set()

    burst.check()
    assert extender.metric("lists_total") >= 2 * len(VIEW_KINDS)
    classes = extender.metric('cache_objects{kind="StorageClass"}')
    assert classes == len(stage.api.list("StorageClass"))


def test_the_token_is_rotated_and_the_old_one_revoked(stage, burst, tmp_path):
    plane, token_file = stage.plane, tmp_path / "token"
    new = plane.scheduler_token
    plane.kubectl("create", "secret", "generic", "anchor", "-n", NAMESPACE)
    anchor = {"apiVersion": "v1", "kind": "Secret", "name": "anchor"}
    old = plane.token_of("volume-scheduler", NAMESPACE, boundObjectRef=anchor)
    token_file.write_text(old)
    kubeconfig = plane.kubeconfig(tokenFile=str(token_file), namespace=NAMESPACE)
    extender = stage.start(kubeconfig=kubeconfig, logLevel="debug", **SETTINGS)
    burst.begin()

    token_file.write_text(new)
    plane.kubectl("delete", "secret", "anchor", "-n", NAMESPACE)
    with closing(Client(plane.api.url, old, plane.ca).session) as session:
        wait_for(lambda: not answers_ok(session, plane.api.url + path_of("Node")), "revocation")
    burst.resume()

    burst.check()
    assert not any(token[-20:] in extender.log.read_text() for token in (old, new))


def test_every_kind_of_call_is_throttled(stage, burst):
    proxy = stage.start_proxy()
    stage.start(proxy=proxy, **SETTINGS)
    burst.begin()
    throttled = set()

    def throttle_the_first_try(method, path):
        if (call := (method, path.partition("?")[0], "watch" in path)) not in throttled:
            throttled.add(call)
            return 429
        return None

    proxy.answer = throttle_the_first_try
    proxy.end_watches("cut")
    burst.resume()

    burst.check()
    kinds_of_call = {(method, is_watch) for method, _, is_watch in list(throttled)}
    assert kinds_of_call >= {("GET", True), ("GET", False), ("PATCH", False), ("POST", False)}


def test_connections_fall_silent(stage, burst):
    proxy = stage.start_proxy()
    extender = stage.start(proxy=proxy, **SETTINGS)
    burst.begin()

    proxy.end_watches("silent")
    burst.resume()

    burst.check()
    assert (
        "timed out" in wait_for(lambda: extender.logged("watch is down"), "an outage")[0]["error"]
    )


@pytest.fixture
def replicas(stage, burst):
    """The leader and the standby, each as (extender, scheduler), on the shipped lease."""

    def start():
        extender = stage.start_extender(**SETTINGS)
        return extender, stage.start_scheduler(extender, elect=True)

    stage.api.delete("Lease", "volume-scheduler", NAMESPACE)
    leader = start()
    wait_for(lambda: stage.api.get("Lease", "volume-scheduler", NAMESPACE), "a leader")
    return leader, start()


def test_the_leader_dies(burst, replicas):
    leader, (standby, _) = replicas
    burst.begin()
    assert standby.metric("last_call_timestamp_seconds") == 0

    for process in leader:
        process.stop(signal.SIGKILL)
    burst.resume()

    burst.check()
    assert standby.metric('binds_total{outcome="bound"}') > 0


@pytest.mark.parametrize("fate", ["is killed", "freezes"])
def test_the_leaders_extender(stage, burst, replicas, fate):
    kubelets = [stage.enter_context(Kubelet(*replica)) for replica in replicas]
    (broken, _), (standby, _) = replicas
    burst.begin()

    if fate == "freezes":
        os.kill(broken.worker_pid, signal.SIGSTOP)
        stage.callback(os.kill, broken.worker_pid, signal.SIGKILL)
    else:
        broken.stop(signal.SIGKILL)
    burst.resume()

    burst.check()
    assert standby.metric('binds_total{outcome="bound"}') > 0
    assert [kubelet.kills > 0 for kubelet in kubelets] == [True, False]


def test_an_api_outage_restarts_no_scheduler(stage):
    extender = stage.start(staleAfterSeconds=1)
    stage.create(m.node("n1"), m.pod("before"))
    stage.placed("before")
    kubelet = stage.enter_context(Kubelet(extender, stage.scheduler))
    wait_for(lambda: kubelet.probes, "a first probe")

    with stage.plane.outage():
        wait_for(lambda: not extender.is_ready(), "the view to go stale")
        enough = kubelet.probes + 10
        wait_for(lambda: kubelet.kills or kubelet.probes > enough, "more probes")
    extender.wait_ready()

    assert kubelet.kills == 0


def test_a_leader_whose_extender_alone_is_cut_off_hands_over(stage):
    proxy = stage.start_proxy()
    stage.api.delete("Lease", "volume-scheduler", NAMESPACE)
    cut_off = stage.start_extender(proxy=proxy, staleAfterSeconds=1)
    stage.enter_context(Kubelet(cut_off, stage.start_scheduler(cut_off, elect=True)))
    wait_for(lambda: stage.api.get("Lease", "volume-scheduler", NAMESPACE), "a leader")
    stage.start_scheduler(stage.start_extender(), elect=True)

    proxy.answer = lambda method, path: 503
    proxy.end_watches("cut")
    wait_for(lambda: not cut_off.is_ready(), "the view to go stale")
    stage.create(m.node("n1"), m.pod("db"))

    assert stage.placed("db", timeout=90) == "n1"
