"""`rebuild`, with the real StatefulSet, disruption and volume controllers."""

import json
import shlex
from contextlib import suppress
from itertools import count

import pytest
import yaml

from tests.harness import manifests as m
from tests.harness.api import Refused
from tests.harness.driver import Driver
from tests.harness.forked import Fork
from tests.harness.helm import Helm
from tests.harness.living import database, repelling
from tests.harness.plane import NAMESPACE
from tests.harness.process import Background, wait_for

NODES = ["n0", "n1", "n2"]
CLAIMS = ["data-db-0", "wal-db-0"]
CLAIM, VOLUME = "PersistentVolumeClaim", "PersistentVolume"


@pytest.fixture
def stage(stage):
    stage.kubelets.stop_seconds = 0
    return stage


def provide(stage, storage="csi", nodes=(*NODES, "spare")):
    if storage == "csi":
        stage.start_driver(dict.fromkeys(nodes, 200))
    elif storage == "local-path":
        stage.create(map(m.node, nodes), m.storage_class("fast", "rancher.io/local-path"))
        disks = dict.fromkeys(nodes, 200 * m.GI)
        stage.enter_context(
            Driver(stage.api, disks, provisioner="rancher.io/local-path", has_reports=False)
        )
    else:
        stage.create(map(m.node, nodes), m.static_class("fast"))
        stage.create(
            m.volume(f"{n}-{i}", m.on(n), class_name="fast") for n in nodes for i in (0, 1)
        )


def run_database(stage, annotations=None, name="db", replicas=3, size="10Gi"):
    """Each replica has data and WAL claims. Returns the node of the first."""
    made = database(name, replicas, "fast", **repelling(name))
    templates = made["spec"]["volumeClaimTemplates"]
    templates[0]["spec"]["resources"]["requests"]["storage"] = size
    templates.append(templates[0] | {"metadata": {"name": "wal"}})
    made["spec"]["template"]["metadata"]["annotations"] = annotations
    stage.create(made)
    all_ready(stage, name, replicas)
    return stage.node_of(f"{name}-0")


def all_ready(stage, app="db", replicas=3):
    def are_ready():
        return [pod["status"]["phase"] for pod in stage.of_app(app)] == ["Running"] * replicas

    wait_for(are_ready, "the replicas", 60)


def volumes_of(stage, claims=CLAIMS):
    return [stage.api.get(CLAIM, name)["spec"]["volumeName"] for name in claims]


def cordon(stage, node, is_cordoned=True):
    stage.api.patch("Node", node, {"spec": {"unschedulable": is_cordoned}})


def lose(stage, node):
    """As the pod garbage collector would."""
    stage.api.delete("Node", node)
    for name in (name for name, at in stage.placements().items() if at == node):
        stage.api.delete("Pod", name)


def start_rebuild(stage, *arguments, server=None):
    kubeconfig = stage.plane.kubeconfig(server=server)
    options = f"--kubeconfig={kubeconfig}", "--timeout=90s", "-ojson"
    output, errors = map(kubeconfig.with_suffix, [".json", ".log"])
    return Fork(["rebuild", *arguments, *options], output, errors)


def rebuild(stage, *arguments, status=0):
    process = start_rebuild(stage, *arguments)
    exited_with = process.wait()
    output, errors = process.output.read_text(), process.errors.read_text()
    assert exited_with == status, output + errors
    return json.loads(output) if output else errors


def assert_rebuilt(stage, home, old, app="db", claims=CLAIMS, replicas=3):
    all_ready(stage, app, replicas)
    node = stage.node_of(f"{app}-0")
    assert node != home and set(volumes_of(stage, claims)).isdisjoint(old)
    for name in volumes_of(stage, claims):
        assert f"'{node}'" in str(stage.api.get(VOLUME, name)["spec"]["nodeAffinity"])
    for volume in (stage.api.get(VOLUME, name) for name in old):
        assert volume["spec"]["persistentVolumeReclaimPolicy"] == "Retain"
        assert volume["metadata"]["labels"]["volume-extender/rebuild"] == "done"
    assert "volume-extender/rebuild" not in str(
        [c["metadata"].get("finalizers") for c in stage.api.list(CLAIM)]
    )


@pytest.mark.parametrize("storage", ["csi", "static", "local-path"])
@pytest.mark.parametrize("fate", ["cordoned", "gone"])
def test_a_replica_is_rebuilt_and_the_way_back_leads_to_its_old_data(stage, storage, fate):
    provide(stage, storage)
    stage.start_stock() if storage == "static" else stage.start()
    home, old = run_database(stage), volumes_of(stage)
    cordon(stage, home) if fate == "cordoned" else stage.api.delete("Node", home)

    assert "no terminal" in rebuild(stage, "pod/db-0", status=2)
    assert rebuild(stage, "pod/db-0", "--dry-run")["status"] == "possible"
    assert volumes_of(stage) == old
    (replica,) = rebuild(stage, f"node/{home}", "--yes")["replicas"]

    assert_rebuilt(stage, home, old)
    assert replica["destination"] == stage.node_of("db-0")
    if fate == "gone":
        stage.create(m.node(home))
    for step in replica["wayBack"]:
        stage.plane.kubectl(*shlex.split(step["command"])[2:])
    wait_for(lambda: stage.placements().get("db-0") == home, "the replica to be back", 90)
    assert volumes_of(stage) == old


def test_a_budget_that_allows_no_disruption_refuses_and_an_expansion_is_grown_back(stage):
    provide(stage)
    stage.start()
    home, old = run_database(stage), volumes_of(stage)
    stage.api.patch(CLAIM, "data-db-0", {"spec": {"resources": {"requests": {"storage": "80Gi"}}}})
    stage.plane.kubectl("create", "pdb", "db", "--selector=app=db", "--min-available=3")
    cordon(stage, home)

    def allows(disruptions):
        status = stage.api.get("PodDisruptionBudget", "db")["status"]
        return (status["currentHealthy"], status["disruptionsAllowed"]) == (3, disruptions)

    wait_for(lambda: allows(0), "the budget's status")
    assert "allows no disruption" in str(rebuild(stage, "db-0", "--yes", status=1))
    stage.api.patch("PodDisruptionBudget", "db", {"spec": {"minAvailable": 2}})
    wait_for(lambda: allows(1), "the budget's status")
    for process in [start_rebuild(stage, "db-0", "--yes") for _ in range(2)]:  # twice at once
        process.wait()

    assert_rebuilt(stage, home, old)
    assert stage.api.get(CLAIM, "data-db-0")["spec"]["resources"]["requests"]["storage"] == "80Gi"
    assert len(stage.api.list(VOLUME)) == 8  # no new claim was deleted


def test_killed_after_each_write_in_turn_it_comes_to_the_same_end(stage):
    """Run N is killed after its Nth write. Each has a database of its own to rebuild."""
    provide(stage, nodes=["n0", "n1", "spare"])
    stage.start()
    proxy = stage.start_proxy()
    for survived in count(1):
        name, claims = f"db{survived}", [f"{kind}-db{survived}-0" for kind in ("data", "wal")]
        cordon(stage, "spare")
        home = run_database(stage, name=name, replicas=2, size="1Gi")
        old = volumes_of(stage, claims)
        stage.api.patch(CLAIM, claims[0], {"spec": {"resources": {"requests": {"storage": "2Gi"}}}})
        cordon(stage, "spare", False)
        cordon(stage, home)
        first, writes = start_rebuild(stage, f"{name}-0", "--yes", server=proxy.url), count(1)

        def kill_after_a_write(method, path, first=first, writes=writes, survived=survived):
            return method != "GET" and next(writes) == survived and not first.kill()

        proxy.lose_answer = kill_after_a_write
        first.wait()
        if survived == 6:  # one claim has been deleted, and the node comes back in the middle
            cordon(stage, home, False)
        if first.poll():
            assert rebuild(stage, f"{name}-0", "--yes")["status"] == "done"

        assert_rebuilt(stage, home if survived != 6 else None, old, name, claims, replicas=2)
        assert stage.api.get(CLAIM, claims[0])["spec"]["resources"]["requests"]["storage"] == "2Gi"
        assert len(stage.api.list(VOLUME)) == 6 * survived  # no new claim was deleted
        cordon(stage, home, False)
        if first.poll() == 0:
            break
    assert survived > 12


def test_every_volume_is_kept_also_if_someone_else_deleted_the_first_claim(stage):
    provide(stage)
    stage.start()
    proxy = stage.start_proxy()
    home, old = run_database(stage), volumes_of(stage)
    cordon(stage, home)
    first = start_rebuild(stage, "db-0", "--yes", server=proxy.url)
    proxy.lose_answer = lambda method, path: method == "PATCH" and not first.kill()
    first.wait()
    volumes = [stage.api.get(VOLUME, name)["spec"] for name in old]
    (kept,) = [v for v in volumes if v["persistentVolumeReclaimPolicy"] == "Retain"]
    stage.api.delete(CLAIM, kept["claimRef"]["name"])

    rebuild(stage, "db-0", "--yes")

    assert_rebuilt(stage, home, old)


class Operator(Background):
    """Makes whichever of its three pods and their claims is missing."""

    def __init__(self, api):
        super().__init__()
        self._api = api
        owner = api.create(
            {"kind": "ConfigMap", "metadata": {"name": "db", "namespace": "default"}}
        )
        reference = {"apiVersion": "v1", "kind": "ConfigMap", "name": "db", "controller": True}
        self._owned = {"ownerReferences": [reference | {"uid": owner["metadata"]["uid"]}]}

    def run(self):
        while not self.stopping.wait(0.5):
            for i in range(3):
                claims = [m.claim(f"{name}-db-{i}") for name in ("data", "wal")]
                pod = m.pod(
                    f"db-{i}",
                    f"data-db-{i}",
                    f"wal-db-{i}",
                    labels={"app": "db"},
                    **repelling("db"),
                )
                for obj in (*claims, pod):
                    with suppress(Refused):
                        self._api.create(obj | {"metadata": obj["metadata"] | self._owned})


def test_an_operators_pod(stage):
    provide(stage)
    stage.start()
    stage.callback(stage.api.delete, "ConfigMap", "db")
    stage.enter_context(Operator(stage.api))
    all_ready(stage)
    home, old = stage.node_of("db-0"), volumes_of(stage)
    cordon(stage, home)

    rebuild(stage, "db-0", "--yes")

    assert_rebuilt(stage, home, old)


class TestUnattended:
    ASKS = (("volume-extender/rebuild-after", "2s"),)

    @pytest.fixture
    def rights(self, stage, real_helm, tmp_path):
        objects = Helm(tmp_path, namespace=NAMESPACE).template(
            "--show-only=templates/rebuild.yaml", rebuild={"enabled": True}
        )
        (manifest := tmp_path / "rebuild.yaml").write_text(yaml.safe_dump_all(objects.values()))
        stage.plane.kubectl("apply", "-f", manifest)
        stage.callback(stage.plane.kubectl, "delete", "-f", manifest)

    def test_of_two_servers_one_acts(self, stage, rights):
        provide(stage)
        servers = stage.start_extender(), stage.start()
        home, old = run_database(stage, dict(self.ASKS)), volumes_of(stage)

        lose(stage, home)

        assert "old data is kept" in stage.event("RebuildFinished", 90)
        assert_rebuilt(stage, home, old)
        assert sorted(s.metric('rebuilds_total{outcome="started"}') for s in servers) == [0, 1]

    @pytest.mark.parametrize("lost", ["two replicas", "a third of the nodes"])
    def test_it_stands_back(self, stage, rights, lost):
        nodes = [f"n{i}" for i in range(9)]
        provide(stage, nodes=nodes)
        extender = stage.start()
        home, old = run_database(stage, dict(self.ASKS)), volumes_of(stage)
        idle = [node for node in nodes if node not in stage.placements().values()]

        for node in [stage.node_of("db-1")] if lost == "two replicas" else idle[:2]:
            lose(stage, node)
        lose(stage, home)

        assert ("to be Ready" if lost == "two replicas" else "3 of 9 nodes") in stage.event(
            "RebuildRefused"
        )
        wait_for(lambda: extender.metric('open_rebuilds{state="refused"}'), "the gauge")
        assert volumes_of(stage) == old

    def test_without_the_rights_it_says_so(self, stage):
        provide(stage)
        stage.start()
        home, old = run_database(stage, dict(self.ASKS)), volumes_of(stage)

        lose(stage, home)

        assert "rebuild.enabled" in stage.event("RebuildRefused")
        assert volumes_of(stage) == old
