"""`explain` against a real API server, where it reads only a part of the cluster."""

import json
import re
import shlex

import pytest
from click.testing import CliRunner

from extender.cli import main
from extender.cluster.custom_resources import OPTIONAL_KINDS
from extender.objects.kinds import ALL_KINDS
from tests.harness import custom
from tests.harness import manifests as m
from tests.harness.process import free_port, wait_for
from tests.unit import explain_cases as c
from tests.unit import test_explain_holds as h
from tests.unit.explain_field_cases import FIELD_CASES
from tests.unit.explaining import as_of_now, explain, report, words
from tests.unit.test_explain_manifests import CHANGES, as_yaml
from tests.unit.test_explain_subjects import DRAINS as ALL_DRAINS

RBAC = "rbac.authorization.k8s.io"
CASES = c.CASES | FIELD_CASES
DRAINS = {name: row for name, row in ALL_DRAINS.items() if "ephemeral" not in name}  # needs a UID
STAGED = {name: case for name, case in CASES.items() if case.can_be_staged}


@pytest.fixture
def still(still_plane):
    """A cluster with no controllers, in which objects stay as they are written."""
    yield still_plane
    still_plane.wipe()


def write(plane, *objects):
    uids = {}
    for obj in as_of_now(objects):
        if about := obj.get("involvedObject"):
            obj = c.changed(obj, "involvedObject", uid=uids[about["kind"], about["name"]])
        kind, name = obj["kind"], obj["metadata"]["name"]
        uids[kind, name] = plane.api.create(obj)["metadata"]["uid"]
        if "status" in obj:
            plane.api.patch_status(kind, name, obj["status"])
    return f"--kubeconfig={plane.kubeconfig()}"


def user(plane, name, scope, resources, verbs=("get", "list")):
    """The option for a service account with a Role or a ClusterRole."""
    meta = {"name": name, **({"namespace": "default"} if scope == "Role" else {})}
    account = {"kind": "ServiceAccount", "name": name, "namespace": "default"}
    rule = {
        "apiGroups": ["*"],
        "resources": resources,
        "verbs": verbs,
    }
    plane.api.create(
        {"kind": "ServiceAccount", "metadata": {"name": name, "namespace": "default"}},
        {"kind": scope, "metadata": meta, "rules": [rule]},
        {
            "kind": f"{scope}Binding",
            "metadata": meta,
            "roleRef": {"apiGroup": RBAC, "kind": scope, "name": name},
            "subjects": [account],
        },
    )
    option = f"--kubeconfig={plane.kubeconfig(plane.token_of(name, 'default'))}"
    wait_for(lambda: "forbidden" not in explain("nope", option).output, "the role to take effect")
    return option


@pytest.fixture(scope="module")
def reader(still_plane):
    """Has just the rights that docs/explain.md asks for."""
    return user(
        still_plane,
        "reader",
        "ClusterRole",
        [kind.plural for kind in (*ALL_KINDS, *OPTIONAL_KINDS)],
    )


def dump_of(source):
    return CliRunner().invoke(main, ["dump", source], catch_exceptions=False).stdout


def without_durations(answer):
    """Time passes between two runs."""
    return re.sub(r"\d+ (second|minute|hour)s?", "a while", json.dumps(answer))


@pytest.mark.parametrize("case", STAGED.values(), ids=STAGED)
def test_reading_in_part_says_what_the_whole_dump_does(still, reader, tmp_path, case):
    write(still, case.objects)
    (tmp_path / "dump.json").write_text(dump_of(reader))

    live = report("app", reader)
    assert live["pods"][0]["cause"] == case.cause
    dumped = report("app", "--state", tmp_path)
    assert without_durations(live).replace(f" {reader}", "") == without_durations(dumped)


CURED_BY_ITS_COMMAND = [
    "the volume's node is cordoned",
    "the one node with room is tainted",
    "the volume has a beta zone key",
    "class unset, and no default",
    "the selected node is gone",
    "the pod skipped the scheduler",
    "of two classes only the later provisions",
    "the selected node is cordoned",
    "the claim is selected onto a node that is too small",
]


@pytest.mark.parametrize("name", CURED_BY_ITS_COMMAND)
def test_the_suggested_command_removes_the_cause(still, name):
    case = CASES[name]
    source = write(still, case.objects)
    steps = report("app", source)["pods"][0]["findings"][0]["steps"]
    command = shlex.split(next(step["command"] for step in steps if step["command"]))

    assert command[:2] == ["kubectl", source]
    still.kubectl(*command[2:])
    assert report("app", source)["pods"][0]["cause"] != case.cause


def test_a_dump_has_all_that_is_read_and_nothing_else(still, reader, tmp_path):
    container = {"name": "main", "image": "private", "env": [{"name": "KEY", "value": "private"}]}
    notes = {"note": "private", "volume-extender/budget.fast": "70Gi"}
    node = c.changed(c.N1, "metadata", annotations=notes)
    pod = c.changed(c.app("data", containers=[container]), "metadata", annotations=notes)
    write(still, node, c.FAST, m.capacity("n1", "100Gi"), m.claim("data", "80Gi"), pod)
    (tmp_path / "dump.json").write_text(text := dump_of(reader))

    assert "private" not in text and '"f:capacity"' in text
    assert report("app", "--state", tmp_path)["pods"][0]["cause"] == "over_budget"
    for command in (["capacity"], ["explain", "node/n1"]):
        live, dumped = (
            CliRunner().invoke(main, [*command, source])
            for source in (reader, f"--state={tmp_path}")
        )
        assert (dumped.exit_code, dumped.output) == (live.exit_code, live.output)


@pytest.mark.parametrize("name", [name for name in CHANGES if "does not expand" not in name])
def test_manifests_are_judged_against_the_live_cluster(still, reader, name):
    cluster, manifests, status, _ = CHANGES[name]
    write(
        still,
        [
            {**obj, "status": {}} if "replicas" in obj.get("spec", {}) else obj
            for obj in m.flatten(cluster)
        ],
    )
    result = explain("-f", "-", reader, input=as_yaml(manifests))

    assert result.exit_code == status, result.output


@pytest.mark.parametrize("form", ["yaml", "json"])
def test_kubectls_own_dump(still, tmp_path, form):
    write(still, c.cordoned("n1"), c.LOCAL, c.app("data"))
    path = tmp_path / "dump"
    path.write_text(still.kubectl("get", "pods,pvc,pv,nodes,services", "-A", "-o", form).stdout)

    assert report("app", "--state", path)["pods"][0]["cause"] == "node_cordoned"


def test_rights_in_one_namespace(still):
    write(still, c.N2, c.LOCAL, c.app("data"), c.refused(m.pod("lost", "foo")))
    write(still, m.bound_claim("foo", "bar", phase="Lost"))
    tenant = user(still, "tenant", "Role", ["pods", "persistentvolumeclaims"])

    unknown = explain("app", tenant)
    assert unknown.exit_code == 2
    assert "persistentvolumes (forbidden)" in words(unknown)
    assert "delete" not in unknown.output
    listed = {pod["name"]: pod["cause"] for pod in report(tenant)["pods"]}
    assert listed == {"lost": "claim_lost", "app": "could_not_tell"}
    assert explain("-A", tenant).exit_code == 2


@pytest.mark.parametrize("name", DRAINS)
def test_a_drain_reads_what_it_needs(still, reader, name):
    objects, pods, volumes = DRAINS[name]
    write(still, objects)
    drain = report("node/n1", reader)["drain"]

    assert {pod["name"]: pod["outcome"] for pod in drain["pods"]} == pods
    assert {volume["name"]: volume["rebuild"] for volume in drain["volumes"]} == volumes


def test_many_small_reads_become_one_list(still):
    still.api.create_many(
        c.refused(m.pod(f"p{i}", *(f"c{i}-{n}" for n in range(10)))) for i in range(60)
    )

    def requests_for_claims():
        page = still.api.session.get(f"{still.api.url}/metrics").text
        lines = re.findall(
            r'^apiserver_request_total.*"persistentvolumeclaims".* (\d+)$', page, re.M
        )
        return sum(map(int, lines))

    before = requests_for_claims()
    assert len(report(f"--kubeconfig={still.kubeconfig()}")["pods"]) == 60
    assert requests_for_claims() - before == 1


@pytest.mark.parametrize(
    ("size", "cause", "figures"),
    [
        ("1Ti", "not_enough_storage", "n1: 100Gi reported, 1Ti needed"),
        ("60Gi", "storage_in_flight", "n1: 100Gi reported, 50Gi in flight"),
    ],
)
def test_among_many_volumes_claims_are_listed_only_if_they_decide(
    still, monkeypatch, size, cause, figures
):
    monkeypatch.setattr("extender.explain.evidence.needs._MANY_VOLUMES", 2)
    volumes = [m.volume(f"v{i}") for i in range(3)]
    write(still, c.N1, c.FAST, m.capacity("n1", "100Gi"), volumes, m.claim("data", size))
    source = write(
        still, m.claim("hung", "50Gi", selected="n1"), m.pod("waiting", "hung"), c.app("data")
    )

    assert report("app", source)["pods"][0]["cause"] == cause
    assert figures in words(explain("app", source))


def test_a_hold_from_either_side(still, reader):
    write(
        still,
        h.NODE,
        c.controlled(
            c.running("db-0", "n1", "data", cpu="2", terminationGracePeriodSeconds=600),
            "StatefulSet",
            "db",
        ),
    )
    still.kubectl("delete", "pod/db-0", "--wait=false")
    assert "Room is held for its successor on n1" in words(explain("db-0", reader))

    still.api.delete("Pod", "db-0")
    write(still, c.controlled(m.pod("db-0", "data", cpu="2"), "StatefulSet", "db"), c.app(cpu="1"))
    assert report("app", reader)["pods"][0]["cause"] == "room_held"
    assert "held for pod default/db-0" in words(explain("app", reader))


def test_snapshots_and_replicas_are_read_where_their_kinds_exist(still, reader):
    write(still, h.RESTORE, c.cordoned("n2"), m.bound("one", driver=custom.LONGHORN), c.app("data"))
    without_kinds = report("app", reader)
    assert (without_kinds["pods"][0]["openNode"], without_kinds["unread"]) == ("n1", {})

    with custom.installed(still.api, "VolumeSnapshot", "VolumeSnapshotContent", "Replica"):
        assert report("app", reader)["pods"][0]["cause"] == "snapshot_not_found"
        custom.create(still.api, custom.snapshot(), custom.longhorn_replica("pv-one", "n2"))
        assert report("app", reader)["verdict"] == 'claim "data" allows only n2, which is cordoned'
        assert report("pvc/one", reader)["claims"][0]["replicaNodes"] == ["n2"]
        drain = report("node/n2", reader)["drain"]
        assert drain["snapshots"] == ["default/snap"]
        assert [volume["name"] for volume in drain["volumes"]] == ["pv-source", "pv-one"]


def test_a_deployment_and_a_selector(still):
    template = {"metadata": {"labels": {"app": "web"}}, "spec": m.pod("", "data")["spec"]}
    spec = {"selector": {"matchLabels": {"app": "web"}}, "template": template}
    web = {"kind": "Deployment", "metadata": {"name": "web", "namespace": "default"}, "spec": spec}
    source = write(
        still, web, c.N2, c.LOCAL, c.replica(c.app("data"), "a"), c.refused(m.pod("x", "y"))
    )

    assert "app (volume_node_gone)" in report("deploy/web", source)["conditions"][0]["message"]
    assert [pod["name"] for pod in report("-l", "app in (web,db)", source)["pods"]] == ["app"]
    counts = {"replicas": 2, "readyReplicas": 1, "availableReplicas": 1}
    still.api.patch_status("Deployment", "web", counts)
    assert explain("deploy/web", source).exit_code == 0


def test_the_kubeconfig_and_its_namespace_come_from_the_environment(still):
    environment = {"KUBECONFIG": str(still.kubeconfig(namespace="kube-public"))}
    result = explain("nope", "--context=test", env=environment)

    assert result.output == 'Error: pod "nope" not found in namespace "kube-public"\n'


def test_no_cluster_and_bad_credentials_each_get_one_line(still, tmp_path):
    for kubeconfig, message in {
        tmp_path / "absent": "no cluster",
        still.kubeconfig(server=f"https://127.0.0.1:{free_port()}"): "cannot reach",
        still.kubeconfig("expired"): "may have expired",
    }.items():
        result = explain("app", f"--kubeconfig={kubeconfig}")
        (line,) = result.output.splitlines()
        assert (result.exit_code, message in line) == (2, True), line
