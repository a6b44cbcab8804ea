"""`volume-extender capacity`, and the metrics that give the same totals."""

import json

import pytest
from click.testing import CliRunner
from prometheus_client import REGISTRY

from extender import metrics
from extender.cli import main
from extender.scheduling.gauges import update_gauges
from tests.harness import custom as c
from tests.harness import manifests as m
from tests.harness.memory import Scenario
from tests.unit.test_ledger import claim, made, report, volume

LONG_AGO = "2020-01-01T00:00:00Z"
SHARED = {"provisioner": "local.csi.openebs.io", "parameters": {"volgroup": "vg"}}
CLUSTER = [
    [m.node("n1", disk="200Gi"), m.node("n2", disk="200Gi", budgets={"dirs": "50Gi"})],
    [m.tracked_class(**SHARED), m.storage_class("wal", **SHARED), m.static_class()],
    [m.storage_class("dirs", "rancher.io/local-path"), m.storage_class("cloud", "ebs.csi.aws.com")],
    [report(40, class_name=name) for name in ("fast", "wal")],
    [report(99.5, class_name=name, node="n2") for name in ("fast", "wal")],
    [made("old", 60, LONG_AGO), claim("new", 10, "wal"), made("dir", 20, LONG_AGO, "dirs")],
    [m.pod("db", "old", "dir", nodeName="n1")],
    [m.volume("small", m.on("n1")), m.volume("large", m.on("n2"), "1Ti")],
]


@pytest.fixture
def capacity(tmp_path):
    def run(*arguments, objects=CLUSTER, status=0):
        state = tmp_path / "state.json"
        state.write_text(
            json.dumps({"kind": "List", "items": [*map(c.as_served, m.flatten(objects))]})
        )
        result = CliRunner().invoke(main, ["capacity", f"--state={state}", *arguments])
        assert result.exit_code == status, result.exception
        return json.loads(result.stdout) if "json" in arguments else result.output

    return run


def test_a_class_shows_its_totals_and_its_fullest_pools(capacity):
    assert capacity("--class", "fast") == (
        "fast (local.csi.openebs.io)\n"
        "  Largest volume that fits: 99Gi, on n2\n"
        "  Shares its disks with: wal\n"
        "                            SIZE    USED IN FLIGHT    FREE LARGEST  NODES\n"
        "  [######+.............]  ~199Gi    60Gi      10Gi   129Gi    99Gi  all 2 pools\n"
        "  [############++......]  ~100Gi    60Gi      10Gi    30Gi    30Gi  n1\n"
        "  [....................]  99.5Gi       0         0  99.5Gi    99Gi  n2\n"
        "  ~ The report may have counted the newest claims, so more may be free.\n"
        "\n"
        "# used   + in flight   . free   ~ estimate\n"
    )


def test_json_lists_a_shared_pool_once(capacity):
    assert capacity("-o", "json", "--class", "wal", "--node", "n1")["pools"] == [
        {
            "classes": ["fast", "wal"],
            "nodes": ["n1"],
            "sizeBytes": 100 * m.GI,
            "usedBytes": 60 * m.GI,
            "inFlightBytes": 10 * m.GI,
            "freeBytes": 30 * m.GI,
            "largestVolumeBytes": 30 * m.GI,
            "sizeSource": "report",
            "isEstimate": True,
            "name": "n1",
            "state": "open",
            "freeBytesAtBest": 30 * m.GI,
            "largestVolumeBytesAtBest": 30 * m.GI,
        }
    ]


def test_a_static_class_shows_its_free_volumes(capacity):
    assert "2 free volumes, 1Ti:\n      1Ti  large on n2\n     10Gi  small on n1\n" in capacity()
    assert [v["name"] for v in capacity("-o", "json", "--node", "n1")["freeVolumes"]] == ["small"]


def test_it_says_when_a_size_is_an_estimate_or_unknown(capacity):
    text = capacity("--class", "dirs", "--class", "cloud")

    assert "~200Gi    20Gi         0   180Gi   180Gi  n1" in text
    assert "]    50Gi       0         0    50Gi    50Gi  n2" in text
    assert "~ With no budget" in text
    assert "Its provisioner reports no capacity" in text

    young = [m.node("n1"), m.tracked_class(), report(9), volume("v", 5, "2999-01-01T00:00:00Z")]
    assert "~ The report may have counted" in capacity("--class", "fast", objects=young)


def test_a_node_with_no_such_disk_is_not_the_fullest(capacity):
    objects = [CLUSTER, m.node("diskless"), report(0, node="diskless")]

    assert capacity("-o", "json", "--class", "fast", objects=objects)["pools"][0]["nodes"] == ["n1"]


def test_thousands_of_nodes_fit_on_a_screen(capacity):
    nodes = [f"node-{i}" for i in range(2000)]
    reports = [report(i, node=node) for i, node in enumerate(nodes)]
    volumes = [m.volume(node, m.on(node)) for node in nodes]

    lines = capacity(objects=[map(m.node, nodes), m.tracked_class(), reports, volumes]).splitlines()

    assert len(lines) < 25
    assert "  and 1,995 less full; see --node or -o json" in lines


@pytest.mark.parametrize(("option", "kind"), [("--class", "storageclass"), ("--node", "node")])
def test_a_name_that_does_not_exist_is_an_error(capacity, option, kind):
    assert f'{kind} "x\\x1b[2J" not found' in capacity(option, "x\x1b[2J", status=2)


def test_a_budget_that_cannot_be_read_is_named(capacity):
    objects = [CLUSTER, m.node("n3", budgets={"dirs": "100GB"})]

    (warning,) = capacity("-o", "json", objects=objects)["warnings"]

    assert warning.startswith("The budget on node/n3 for dirs is ignored: '100GB' is not a size")


def test_the_metrics_give_the_same_totals_and_forget_a_deleted_class(capacity):
    def gauge(name):
        return REGISTRY.get_sample_value(f"volume_extender_class_{name}", {"class": "fast"})

    scenario = Scenario(CLUSTER, m.node("diskless"), report(0, node="diskless"))
    update_gauges(scenario.extender)

    (totals,) = capacity("-o", "json", "--class", "fast")["classes"]
    gauges = [gauge(f"{name}_bytes") for name in ("size", "used", "in_flight", "free")]
    assert gauges == [totals[f"{name}Bytes"] for name in ("size", "used", "inFlight", "free")]
    assert gauge("fullest_pool_ratio") == pytest.approx(0.7)
    pool = {"class": "fast", "pool": "n1"}
    assert REGISTRY.get_sample_value("volume_extender_pool_used_ratio", pool) == pytest.approx(0.7)

    scenario.delete(m.storage_class("fast"))
    update_gauges(scenario.extender)
    assert gauge("size_bytes") is None


def test_just_after_a_volume_was_made_it_gives_a_range(capacity):
    young = [m.node("n1"), m.tracked_class(), report(40), volume("v", 60, "2999-01-01T00:00:00Z")]

    assert "Largest volume that fits: 0 to 40Gi, on n1" in capacity(objects=young)


def test_a_pool_that_no_pod_can_use_is_marked_and_is_not_the_largest(capacity):
    down = m.node("down")
    down["status"]["conditions"] = [{"type": "Ready", "status": "Unknown"}]
    nodes = m.node("n1"), down, m.node("drained") | {"spec": {"unschedulable": True}}
    reports = report(10), [report(500, node=name) for name in ("down", "drained", "lost")]

    text = capacity(objects=[nodes, m.tracked_class(), reports])

    assert "Largest volume that fits: 10Gi, on n1" in text
    assert all(mark in text for mark in ("down (not ready)", "drained (cordoned)", "(lost) (gone)"))


def test_it_shows_what_idle_claims_and_released_volumes_take(capacity):
    released = volume("left", 30, LONG_AGO) | {"status": {"phase": "Released"}}

    text = capacity("--class", "fast", objects=[CLUSTER, made("idle", 20, LONG_AGO), released])

    assert "Claims that no pod uses take 20Gi:\n     20Gi  default/idle on n1\n" in text
    assert "Released volumes take 30Gi:\n     30Gi  pvc-left, once default/left, on n1\n" in text


def test_linstors_total_counts_once(capacity):
    nodes = ["n1", "n2", "n3"]
    linstor = m.tracked_class(provisioner=c.LINSTOR), [report(300, node=name) for name in nodes]

    (totals,) = capacity("-o", "json", objects=[map(m.node, nodes), linstor])["classes"]

    assert totals["freeBytes"] == 300 * m.GI


def test_longhorns_disks_are_shown_one_by_one(capacity):
    longhorn = c.longhorn_class(), c.longhorn_node("n1", 400, 1000), c.overprovisioning(200)

    pools = capacity("-o", "json", objects=[m.node("n1"), longhorn, claim("new", 100)])["pools"]

    shown = {p["name"]: (p["freeBytes"] // m.GI, p["inFlightBytes"] // m.GI) for p in pools}
    assert shown == {"n1/disk-0": (1400, 0), "n1/disk-1": (1900, 100)}


def test_a_scrape_lets_go_of_the_lock_and_names_only_a_few_pools(monkeypatch):
    nodes, pauses = [f"n{i}" for i in range(1000)], []
    scenario = Scenario(map(m.node, nodes), m.tracked_class(), (report(1, node=n) for n in nodes))
    monkeypatch.setattr("time.sleep", lambda _: pauses.append(scenario.cluster.lock._is_owned()))

    update_gauges(scenario.extender)

    assert pauses == [False] * 5
    assert len(next(iter(metrics.POOL_FULLNESS.collect())).samples) == 5
