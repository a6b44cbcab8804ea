"""A simulation leaves settled claims and volumes undecoded, and says what the whole dump does."""

import json
from datetime import timedelta

import pytest
from click.testing import CliRunner

from extender.cli import main
from tests.harness import manifests as m
from tests.harness.living import database
from tests.harness.proxy import FaultProxy
from tests.unit import explain_cases as c
from tests.unit.explaining import as_of_now, explain
from tests.unit.test_explain_manifests import as_yaml
from tests.unit.test_rebuild import CORDONED, rebuild, replica, stateful_set

LOCAL_PATH = "rancher.io/local-path"


def old(node, size, class_name="fast", provisioner=m.DRIVER):
    """A volume, and its claim."""
    made = {"annotations": {m.PROVISIONED_BY: provisioner}}
    made |= {"driver": provisioner} if provisioner == m.DRIVER else {}
    volume, claim = m.bound(f"{class_name}-{node}", m.on(node), size, class_name, **made)
    return [volume, c.changed(claim, "status", capacity={"storage": size})]


def just_written(obj, field):
    write = {"manager": "test", "operation": "Update", "time": timedelta(seconds=5)}
    write |= {"apiVersion": "v1", "fieldsType": "FieldsV1", "fieldsV1": {"f:spec": {field: {}}}}
    return c.changed(obj, "metadata", managedFields=[write])


def young(volume, claim):
    return [c.aged(volume, 5), claim]


def expanded(volume, claim):
    return [just_written(volume, "f:capacity"), claim]


def expanding(volume, claim):
    larger = c.changed(claim, "spec", resources={"requests": {"storage": "70Gi"}})
    return [volume, just_written(larger, "f:resources")]


# name: (what is on n3, the class of the replicas, how many of 10Gi are sure to fit in its 100Gi)
CASES = {
    "an old volume": (old("n3", "500Gi"), "fast", 10),
    "a young volume": (young(*old("n3", "40Gi")), "fast", 6),
    "a volume that has just grown": (expanded(*old("n3", "30Gi")), "fast", 7),
    "an expansion": (expanding(*old("n3", "10Gi")), "fast", 4),
    "a claim in flight": (c.aged(m.claim("flying", "50Gi", selected="n3"), 5), "fast", 5),
    "attach slots": (
        [old("n3", "1Gi"), c.running("user", "n3", "fast-n3"), m.csi_node("n3", limit=3)],
        "fast",
        2,
    ),
    "a budget": (old("n3", "70Gi", "limited", LOCAL_PATH), "limited", 3),
}
CLUSTER = [
    [CORDONED, m.node("n3", disk="200Gi", budgets={"limited": "100Gi"})],
    [m.tracked_class(), m.capacity("n3", "100Gi")],
    [m.storage_class(name, LOCAL_PATH) for name in ("limited", "unlimited")],
]


@pytest.fixture
def sources(still_plane, tmp_path):
    """Stores the objects with the times that they state. Returns the cluster and its dump."""

    def store(*objects):
        still_plane.store(as_of_now([CLUSTER, objects]))
        live = f"--kubeconfig={still_plane.kubeconfig()}"
        (tmp_path / "dump.json").write_text(CliRunner().invoke(main, ["dump", live]).stdout)
        return live, f"--state={tmp_path}"

    yield store
    still_plane.wipe()


def preview(source, replicas, class_name):
    """In a namespace of its own, since all the claims of that one are read."""
    new = c.changed(database("new", replicas, class_name), "metadata", namespace="kube-public")
    manifest = as_yaml(new)
    return json.loads(explain("-f", "-", "-ojson", source, input=manifest).stdout)


@pytest.mark.parametrize(("objects", "class_name", "fitting"), CASES.values(), ids=CASES)
def test_new_replicas(sources, objects, class_name, fitting):
    live, dumped = (preview(source, 11, class_name) for source in sources(objects))

    assert live["preview"] == dumped["preview"]
    assert sum(pod["cause"] == "storage_fine" for pod in live["pods"]) == fitting


def test_what_is_left_of_a_nodes_own_disk(sources):
    both = sources(old("n3", "70Gi", "unlimited", LOCAL_PATH), m.node("n3", disk="200Gi"))

    for source in both:
        (room,) = preview(source, 1, "unlimited")["preview"]["room"]
        assert room["freeBytes"] == 120 * m.GI


@pytest.mark.parametrize("target", ["node/n0", "pod/db-0"])
@pytest.mark.parametrize(("in_flight", "status"), [("90Gi", 0), ("91Gi", 1)])
def test_a_rebuild_counts_what_is_in_flight(sources, target, in_flight, status):
    replicas = m.node("n1"), stateful_set(2), replica(0), replica(1)
    flying = c.aged(m.claim("flying", in_flight, selected="n3"), 5)
    live, dumped = (
        rebuild(target, "--dry-run", source)
        for source in sources(replicas, old("n3", "500Gi"), flying)
    )

    assert (live.exit_code, live.output) == (status, dumped.output)


@pytest.mark.parametrize("forbidden", ["nothing", "persistentvolumeclaims", "persistentvolumes"])
def test_neither_kind_is_listed_twice(still_plane, sources, forbidden):
    sources(m.node("n1"), stateful_set(2), replica(0), replica(1))
    with FaultProxy(still_plane) as proxy:
        proxy.answer = lambda method, path: path.startswith(f"/api/v1/{forbidden}?") and 403
        source = f"--kubeconfig={still_plane.kubeconfig(server=proxy.url)}"
        planned = rebuild("node/n0", "--dry-run", source)

    assert planned.exit_code == (0 if forbidden == "nothing" else 2), planned.output
    lists = [path.partition("?")[0] for _, path in proxy.requests if "Selector" not in path]
    assert lists.count("/api/v1/persistentvolumeclaims") == 1
    assert lists.count("/api/v1/persistentvolumes") == 1
