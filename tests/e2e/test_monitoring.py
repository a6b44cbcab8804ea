"""The chart's alerts and dashboard, on a real Prometheus."""

import json
import sys

import pytest

from tests.harness import manifests as m
from tests.harness.helm import Helm
from tests.harness.plane import ROOT
from tests.harness.process import Process, free_port, wait_for
from tests.harness.prometheus import Prometheus
from tests.harness.servers import ExtenderProcess

NAME = "volume-scheduler"
ABSENT = "VolumeExtenderAbsent"

# The product's own metrics, with everything going wrong at once.
IN_TROUBLE = """
import sys, time
from prometheus_client import start_http_server
from extender import metrics as m
m.OLDEST_BIND.set(400)
m.PLACEHOLDERS.labels("hold").set(1)
m.HOLDS.labels("nominee").set(1)
m.STUCK_PODS.labels("volume_node_gone").set(1)
m.OPEN_REBUILDS.labels("refused").set(1)
m.CACHE_AGE.labels("Pod").set(60)
for gauge in (m.CLASS_USED, m.CLASS_FREE, m.CLASS_IN_FLIGHT, m.CLASS_FULLEST):
    gauge.labels("fast").set(0.95)
m.POOL_FULLNESS.labels("fast", "n1").set(0.95)
start_http_server(int(sys.argv[1]), "127.0.0.1")
while not time.sleep(0.1):
    m.REQUEST_SECONDS.labels("filter").observe(3)
    m.REFUSALS.labels("no_capacity").inc()
    m.BINDS.labels("failed").inc()
    m.EXPIRED_CHARGES.inc()
    m.PLACEHOLDER_ERRORS.labels("refused").inc()
"""


@pytest.fixture(scope="module")
def objects(real_helm, tmp_path_factory):
    values = {key: {"enabled": True} for key in ("podMonitor", "prometheusRule", "dashboard")}
    return Helm(tmp_path_factory.mktemp("helm")).template(**values)


@pytest.fixture
def rules(objects, real_prometheus):
    return objects["PrometheusRule", NAME]["spec"]


def test_the_pod_monitor_selects_the_extenders_port(objects):
    pod, monitor = objects["Deployment", NAME]["spec"]["template"], objects["PodMonitor", NAME]
    assert monitor["spec"]["selector"]["matchLabels"] == pod["metadata"]["labels"]
    (endpoint,) = monitor["spec"]["podMetricsEndpoints"]
    assert [port["name"] for port in pod["spec"]["initContainers"][0]["ports"]] == [
        endpoint["port"]
    ]


def test_no_alert_holds_on_a_standby_and_in_trouble_each_does_and_each_panel_has_data(
    objects, rules, tmp_path
):
    (group,) = rules["groups"]
    names = {rule["alert"] for rule in group["rules"]}
    dashboard = json.loads(
        objects["ConfigMap", f"{NAME}-dashboard"]["data"]["volume-extender.json"]
    )
    queries = [target["expr"] for panel in dashboard["panels"] for target in panel["targets"]]
    port = free_port()
    (state := tmp_path / "state.json").write_text(json.dumps(m.node("n1")))

    with ExtenderProcess(tmp_path, f"--state={state}").wait_ready() as standby:
        standby.terminate()
        with Prometheus(tmp_path, rules, standby.probe_port, port).wait_ready() as prometheus:

            def alerts_become(expected):
                wait_for(lambda: prometheus.alerts().keys() == expected, prometheus.alerts, 60)

            def empty_panels():
                return [
                    q for q in queries if not prometheus.query(q.replace("$__rate_interval", "1m"))
                ]

            alerts_become({ABSENT})
            standby.start()
            alerts_become(set())
            with Process([sys.executable, "-c", IN_TROUBLE, port], tmp_path / "log", cwd=ROOT):
                alerts_become(names - {ABSENT})
                wait_for(lambda: not empty_panels(), empty_panels)
                summaries = prometheus.alerts()

    assert "volume_node_gone" in summaries["VolumeExtenderPodStuck"]
    assert "class fast" in summaries["VolumeExtenderPoolNearlyFull"]


def test_a_full_disk_and_the_pod_that_it_strands_raise_their_alerts(stage, rules, tmp_path):
    extender = stage.start()
    prometheus = stage.enter_context(Prometheus(tmp_path, rules, extender.probe_port).wait_ready())
    stage.start_driver({"n1": 100})
    stage.create(m.claim("big", "95Gi"), m.pod("first", "big"))
    stage.placed("first")
    stage.create(m.claim("more"), m.pod("second", "more"))

    expected = {"VolumeExtenderPoolNearlyFull", "VolumeExtenderPodStuck"}
    wait_for(lambda: prometheus.alerts().keys() == expected, prometheus.alerts, 90)

    stage.api.delete("Pod", "second")
    wait_for(lambda: "VolumeExtenderPodStuck" not in prometheus.alerts(), prometheus.alerts)
