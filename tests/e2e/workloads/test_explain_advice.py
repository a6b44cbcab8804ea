"""The commands that `explain` suggests, run as given, with the real controllers at work."""

import shlex

import pytest
from click.testing import CliRunner

from extender.cli import main
from tests.e2e.workloads.test_rebuild import all_ready
from tests.harness import manifests as m
from tests.harness.living import database
from tests.harness.plane import VOLUME_CONTROLLERS, ControlPlane
from tests.harness.process import wait_for
from tests.harness.stage import Stage
from tests.unit import explain_cases as c
from tests.unit.explaining import explain, report

CONTROLLERS = f"{VOLUME_CONTROLLERS},statefulset,deployment,replicaset,job,podgc"
LABELS = {"app": "db"}
CLAIM = "PersistentVolumeClaim"


@pytest.fixture(scope="module")
def managed_plane(real_binaries, tmp_path_factory):
    with ControlPlane(tmp_path_factory.mktemp("managed"), CONTROLLERS) as started:
        yield started


@pytest.fixture
def cluster(managed_plane):
    with Stage(managed_plane) as stage:
        stage.callback(managed_plane.wipe)
        stage.source = f"--kubeconfig={managed_plane.kubeconfig()}"
        yield stage


def cause_of(cluster, pod):
    return cluster.api.get("Pod", pod) and report(pod, cluster.source)["pods"][0]["cause"]


def follow_advice(cluster, pod, cause, *verbs):
    """Wait for the cause, and run those of its commands that have these verbs, in order."""
    wait_for(lambda: cause_of(cluster, pod) == cause, cause, 60, interval=0.2)
    findings = report(pod, cluster.source)["pods"][0]["findings"]
    commands = [shlex.split(s["command"])[2:] for f in findings for s in f["steps"] if s["command"]]
    chosen = [command for command in commands if command[0] in verbs]
    assert {command[0] for command in chosen} == set(verbs)
    for command in chosen:
        cluster.plane.kubectl(*command)


def workload(kind, pod, **spec):
    template = {"metadata": {"labels": LABELS}, "spec": pod["spec"]}
    spec = {"selector": {"matchLabels": LABELS}, "template": template, **spec}
    return {"kind": kind, "metadata": {"name": "db", "namespace": "default"}, "spec": spec}


def start_database(cluster, replicas):
    """Each replica has two local volumes, and a node of its own. One node is spare."""
    nodes = [f"n{i}" for i in range(replicas + 1)]
    volumes = [m.volume(f"{node}-{n}", m.on(node)) for node in nodes for n in "ab"]
    templates = [
        {"metadata": {"name": name}, "spec": m.claim(name, class_name="local")["spec"]}
        for name in ("data", "wal")
    ]
    options = {
        "replicas": replicas,
        "podManagementPolicy": "Parallel",
        "volumeClaimTemplates": templates,
    }
    cluster.create(map(m.node, nodes), m.static_class(), volumes)
    cluster.settle()
    cluster.start(holdSeconds=0)
    cluster.create(workload("StatefulSet", m.pod(""), **options))
    placements = cluster.all_placed(replicas)
    for name in placements:
        cluster.api.patch_status("Pod", name, {"phase": "Running"})
    return placements["db-0"]


def wait_for_new_node(cluster, old_node):
    wait_for(lambda: cluster.placements().get("db-0", old_node) != old_node, "db-0 to move", 90)
    assert cause_of(cluster, "db-0") == "storage_fine"


def test_a_replica_is_rebuilt_after_a_drain_that_was_foretold(stage):
    stage.create(map(m.node, ["n0", "n1", "n2"]), m.static_class())
    stage.create(m.volume(f"v{i}", m.on(f"n{i}")) for i in range(3))
    stage.start()
    stage.create(database(replicas=2))
    all_ready(stage, replicas=2)
    node, source = stage.node_of("db-0"), f"--kubeconfig={stage.plane.kubeconfig()}"
    assert explain(f"node/{node}", source).exit_code == 1
    (volume,) = report(f"node/{node}", source)["drain"]["volumes"]

    stage.plane.kubectl("drain", node)
    wait_for(lambda: stage.api.get("Pod", "db-0"), "its successor")
    command = shlex.split(report("db-0", source)["pods"][0]["findings"][0]["steps"][-1]["command"])

    assert CliRunner().invoke(main, [*command[1:], "--yes"]).exit_code == 0
    assert stage.node_of("db-0") == volume["rebuildOn"]


def steps_for(cluster, subject):
    found = report(subject, cluster.source)
    findings = found.get("findings") or found["pods"][0]["findings"]
    return [shlex.split(s["command"])[2:] for s in findings[0]["steps"] if s["command"]]


def test_a_running_replica_whose_claim_was_deleted_ends_on_its_own_volume(cluster):
    cluster.start_driver({"n1": 100})
    cluster.start()
    cluster.create(database(class_name="fast", terminationGracePeriodSeconds=0))
    cluster.all_placed(1)
    cluster.api.patch_status("Pod", "db-0", {"phase": "Running"})
    old = cluster.api.get(CLAIM, "data-db-0")
    cluster.plane.kubectl("delete", "pvc/data-db-0", "--wait=false")

    for command in steps_for(cluster, "pvc/data-db-0"):
        cluster.plane.kubectl(*command)

    def new_volume():
        new = cluster.api.get(CLAIM, "data-db-0")
        is_new = new and new["metadata"]["uid"] != old["metadata"]["uid"]
        return is_new and cluster.placements().get("db-0") and new["spec"].get("volumeName")

    assert wait_for(new_volume, "the new claim", 90) == old["spec"]["volumeName"]


def test_a_volume_is_made_again_with_its_nodes_label(cluster, tmp_path):
    cluster.create(m.node("n1", host="short"), m.bound("data", m.on("n1")), m.pod("app", "data"))
    cluster.settle()
    cluster.start()
    retain, save, *removal = steps_for(cluster, "app")

    cluster.plane.kubectl(*retain)
    (saved := tmp_path / "pv.yaml").write_text(
        cluster.plane.kubectl(*save).stdout.replace("- n1", "- short")
    )
    for command in removal:
        cluster.plane.kubectl(*command)
    cluster.plane.kubectl("create", "-f", saved)

    assert cluster.placed("app", 90) == "n1"
    assert cluster.api.get(CLAIM, "data")["spec"]["volumeName"] == "pv-data"


@pytest.mark.parametrize(("step", "claim"), [(0, "data"), (1, "another")])
def test_a_released_volume_is_used_again(cluster, step, claim):
    reference = {"namespace": "default", "name": "data", "uid": "earlier"}
    cluster.create(c.STATIC, m.volume("v", claimRef=reference))
    cluster.settle()
    cluster.start()

    cluster.plane.kubectl(*steps_for(cluster, "pv/v")[step])
    cluster.create(m.claim(claim, class_name="local"), m.pod("app", claim))

    assert cluster.placed("app") == "n1"
    assert cluster.api.get(CLAIM, claim)["spec"]["volumeName"] == "v"


def test_what_a_lost_node_has_left_is_removed(cluster):
    reference = {"namespace": "default", "name": "data", "uid": "earlier"}
    volume = m.volume("v", m.on("gone"), claimRef=reference)
    cluster.create(c.N1, c.changed(volume, "metadata", finalizers=["example.com/driver"]))
    cluster.settle()
    assert "explain pv/v" in explain("node/gone", cluster.source).output

    for command in steps_for(cluster, "pv/v"):
        cluster.plane.kubectl(*command)

    assert "not found" in explain("node/gone", cluster.source).output


def test_a_pod_starts_afresh_when_its_node_is_gone(cluster):
    node = start_database(cluster, replicas=1)
    cluster.api.delete("Node", node)
    cluster.api.delete("Pod", "db-0")

    follow_advice(cluster, "db-0", "volume_node_gone", "delete")
    wait_for_new_node(cluster, node)


def test_a_lost_claim_is_replaced(cluster):
    start_database(cluster, replicas=1)
    for claim in cluster.api.list(CLAIM):
        cluster.api.delete("PersistentVolume", claim["spec"]["volumeName"])
    wait_for(
        lambda: {c["status"]["phase"] for c in cluster.api.list(CLAIM)} == {"Lost"}, "Lost claims"
    )
    node = cluster.node_of("db-0")
    cluster.api.delete("Pod", "db-0")

    follow_advice(cluster, "db-0", "claim_lost", "delete")
    wait_for_new_node(cluster, node)


def test_a_dead_node_lets_go_of_its_pod(cluster):
    cluster.create(
        c.dead("n1"), m.pod("app", "data", nodeName="n1", terminationGracePeriodSeconds=600)
    )
    cluster.api.patch_status("Pod", "app", {"phase": "Running"})
    cluster.plane.kubectl("delete", "pod/app", "--wait=false")

    follow_advice(cluster, "app", "node_down", "taint")
    wait_for(lambda: not cluster.api.get("Pod", "app"), "the pod collector's next round", 90)


def test_a_finished_pod_lets_go_of_a_deleted_claim_whose_data_is_kept(cluster):
    local = m.bound("data", m.on("n1"), persistentVolumeReclaimPolicy="Delete")
    cluster.create(c.N1, local, m.pod("import", "data", nodeName="n1"), m.pod("app", "data"))
    cluster.settle()
    cluster.api.patch_status("Pod", "import", {"phase": "Succeeded"})
    cluster.plane.kubectl("delete", "pvc/data", "--wait=false")

    follow_advice(cluster, "app", "claim_deleting", "patch", "delete")

    wait_for(lambda: cause_of(cluster, "app") == "claim_not_found", "the claim to go", 60)
    cluster.create(m.claim("data", class_name="local"))
    wait_for(lambda: cluster.api.get(CLAIM, "data")["spec"].get("volumeName") == "pv-data", "it")


@pytest.mark.parametrize(
    ("earlier", "named", "cause"),
    [("data", {}, "no_matching_volume"), ("old", {"volumeName": "v"}, "claim_unbound_immediate")],
)
def test_a_released_volume_goes_back_to_its_claim(cluster, earlier, named, cause):
    reference = {"namespace": "default", "name": earlier, "uid": "earlier"}
    cluster.create(c.STATIC, m.volume("v", claimRef=reference))
    cluster.settle()
    cluster.create(m.claim("data", class_name="local", **named), m.pod("app", "data"))

    follow_advice(cluster, "app", cause, "patch")
    wait_for(lambda: cause_of(cluster, "app") == "storage_fine", "the claim to bind", 60)


def test_a_rolling_update_gets_past_a_claim_for_one_pod(cluster):
    cluster.create(c.N1, c.ONE_POD)
    cluster.settle()
    cluster.start()
    cluster.create(workload("Deployment", m.pod("", "data")))
    (old,) = cluster.all_placed(1)
    cluster.plane.kubectl("set", "image", "deployment/db", "main=newer")

    def new_pods():
        return {pod["metadata"]["name"] for pod in cluster.api.list("Pod")} - {old}

    (new,) = wait_for(new_pods, "the new pod")
    follow_advice(cluster, new, "claim_in_use", "patch")
    wait_for(lambda: cluster.placements().keys() - {old}, "a new pod to be placed", 90)


def test_an_empty_volume_stops_pinning_its_pod(cluster):
    cluster.create(c.N1, c.N2, c.FAST, m.capacity("n1", "5Gi"), m.capacity("n2", "1Ti"))
    templates = [
        {"metadata": {"name": name}, "spec": m.claim(name)["spec"]} for name in ("data", "wal")
    ]
    cluster.create(workload("StatefulSet", m.pod(""), volumeClaimTemplates=templates))
    wait_for(lambda: cluster.api.get("Pod", "db-0"), "the pod")
    cluster.create(m.provisioned(cluster.api.get(CLAIM, "data-db-0"), "n1", "10Gi"))

    follow_advice(cluster, "db-0", "not_enough_storage", "delete")
    wait_for(lambda: cause_of(cluster, "db-0") == "storage_fine", "new claims", 90, interval=0.2)
    assert report("db-0", cluster.source)["pods"][0]["openNode"] == "n2"


def test_a_job_and_its_claim(cluster):
    job = workload("Job", m.pod("", "data", restartPolicy="Never"))
    del job["spec"]["selector"]
    cluster.create(c.cordoned("n1"), c.LOCAL)
    cluster.settle()
    cluster.api.call("POST", "/apis/batch/v1/namespaces/default/jobs", job)
    cluster.callback(cluster.plane.kubectl, "delete", "job/db")
    wait_for(lambda: cluster.api.list("Pod"), "the job's pod")

    for subject in ("job/db", "pvc/data"):
        assert [pod["cause"] for pod in report(subject, cluster.source)["pods"]] == [
            "node_cordoned"
        ]
