"""Signals, metrics and logs of the running server."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.harness import manifests as m
from tests.harness.process import wait_for
from tests.harness.servers import ExtenderProcess


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGINT], ids=lambda how: how.name)
def test_a_signal_ends_waiting_binds_with_an_error_and_the_process_cleanly(stage, how):
    names = [f"db-{i}" for i in range(8)]
    stage.start_driver({"n1": 100}).held.update(names)
    stage.api.create_many(map(m.claim, names))
    pods = stage.api.create_many(m.pod(name, name) for name in names)
    extender = stage.start_extender()
    with ThreadPoolExecutor(len(pods)) as pool:
        errors = pool.map(lambda pod: extender.bind(pod, "n1"), pods)
        assert {stage.selected(name) for name in names} == {"n1"}

        assert extender.stop(how) == 0

        assert set(errors) == {"the extender is stopping"}
    assert not stage.placements()
    assert {stage.selected(name) for name in names} == {"n1"}  # clearing it could leak a volume


def test_the_process_ends_with_its_worker(tmp_path):
    with ExtenderProcess(tmp_path, "--demo").wait_ready() as extender:
        (booted,) = (line for line in extender.logged() if line["msg"].startswith("Booting worker"))
        os.kill(int(booted["msg"].split()[-1]), signal.SIGKILL)
        assert extender.child.wait(timeout=30) == 1


def test_metrics_and_logs_follow_a_pod_from_refusal_to_its_node(stage):
    driver = stage.start_driver({"n1": 100, "n2": 1})
    driver.held.add("data")
    driver.is_reporting = False
    pod = stage.create(m.pod("db", "data"))
    extender = stage.start_extender(chargeExpirySeconds=1)

    def reaches(name, value):
        wait_for(lambda: extender.metric(name) == value, f"{name} to be {value}")

    assert (extender.metric("ready"), extender.metric("last_call_timestamp_seconds")) == (1, 0)
    assert extender.metric('cache_objects{kind="Node"}') == 2
    assert extender.metric('lists_total{kind="Node"}') == 1
    reaches("cache_age_seconds", 0)

    extender.filter(pod, ["n1", "n2"])
    extender.post("filter", {})
    assert extender.metric('refusals_total{cause="claim_not_found"}') == 1
    assert extender.metric('request_duration_seconds_count{verb="filter"}') == 2
    assert extender.metric('request_errors_total{verb="filter"}') == 1
    assert extender.metric("refused_pods") == 1
    assert extender.metric("last_call_timestamp_seconds") > 0

    stage.create(m.claim("data", "10Gi"))
    reaches("wakeups_total", 1)
    assert extender.metric("wakeup_evaluations_total") >= 1

    with ThreadPoolExecutor() as pool:
        error = pool.submit(extender.bind, pod, "n1")
        reaches("waiting_binds", 1)
        assert extender.metric("oldest_waiting_bind_seconds") > 0
        assert extender.metric("charged_bytes") == 10 * m.GI
        driver.held.clear()
    assert error.result() == ""
    assert extender.metric('binds_total{outcome="bound"}') == 1
    reaches("expired_charges_total", 1)
    for gauge in ("waiting_binds", "oldest_waiting_bind_seconds", "charged_bytes", "refused_pods"):
        reaches(gauge, 0)

    (filtered,), (woken,), (bound,) = map(extender.logged, ["filter", "woke", "bind"])
    assert filtered["pod"] == woken["pod"] == bound["pod"] == "default/db"
    assert (filtered["passed"], filtered["causes"]) == (0, ["claim_not_found"])
    assert (bound["node"], bound["outcome"]) == ("n1", "bound")
