"""`explain` of a node, a claim or a job, and of manifests that were never applied."""

import json
from pathlib import Path

import pytest

from tests.harness import custom
from tests.harness import manifests as m
from tests.unit import explain_cases as c
from tests.unit import explain_field_cases as f
from tests.unit.explaining import dump, explain, report, words
from tests.unit.test_rebuild import READY, budget


def manifests(folder, *objects):
    """As people write them: with no status, and with nothing said of other kinds."""
    unstated = [
        obj if obj["kind"] == "Node" else {k: v for k, v in obj.items() if k != "status"}
        for obj in m.flatten(objects)
    ]
    (folder / "manifests.json").write_text(json.dumps(unstated))
    return f"--state={folder / 'manifests.json'}"


def workload(kind, pod, **spec):
    template = {"metadata": {"labels": f.DB}, "spec": pod["spec"]}
    spec = {"selector": {"matchLabels": f.DB}, "template": template, **spec}
    version = "batch/v1" if kind == "Job" else "apps/v1"
    return {
        "apiVersion": version,
        "kind": kind,
        "metadata": {"name": "db", "namespace": "default"},
        "spec": spec,
    }


def stateful_set(replicas, size="10Gi", class_name="fast", **pod):
    claim = {"metadata": {"name": "data"}, "spec": m.claim("", size, class_name)["spec"]}
    return workload(
        "StatefulSet", m.pod("", **pod), replicas=replicas, volumeClaimTemplates=[claim]
    )


ROOM = [c.N1, c.N2, c.FAST, m.capacity("n1", "100Gi"), m.capacity("n2", "100Gi")]
TWO_DISKS = [c.STATIC, m.volume("a", m.on("n1")), m.volume("b", m.on("n1"))]
# name: (manifests, exit status, the causes of the replicas that are held up)
TEMPLATES = {
    "all fit": ([ROOM, stateful_set(2, "60Gi")], 0, {}),
    "the class is mistyped": (
        [c.FAST, stateful_set(1, class_name="fsat")],
        1,
        {"db-0": "class_not_found"},
    ),
    "the third finds no room": ([ROOM, stateful_set(3, "60Gi")], 1, {"db-2": "storage_in_flight"}),
    "the third finds no volume": (
        [TWO_DISKS, stateful_set(3, class_name="local")],
        1,
        {"db-2": "no_matching_volume"},
    ),
    "the third finds no node of its own": (
        [ROOM, stateful_set(3, affinity=f.apart())],
        1,
        {"db-2": "storage_fine"},
    ),
    "no volume could match, whatever the nodes": (
        [TWO_DISKS[1:], m.static_class(), stateful_set(1, "1Ti", "local")],
        1,
        {"db-0": "no_matching_volume"},
    ),
    "there are no nodes to judge by": ([c.FAST, stateful_set(1)], 2, {"db-0": "could_not_tell"}),
    "there is no template": ([c.changed(stateful_set(1), "spec", template=None)], 2, {}),
}


@pytest.mark.parametrize(("objects", "status", "causes"), TEMPLATES.values(), ids=TEMPLATES)
def test_a_manifest_is_judged_by_its_templates(tmp_path, objects, status, causes):
    state = manifests(tmp_path, objects)

    assert explain(state, "sts/db").exit_code == status
    assert {pod["name"]: pod["cause"] for pod in report(state, "sts/db")["pods"]} == causes
    assert {pod["name"]: pod["cause"] for pod in report(state)["pods"]} == causes
    assert {name: report(state, name)["pods"][0]["cause"] for name in causes} == causes


@pytest.mark.parametrize("kind", ["Deployment", "Job"])
@pytest.mark.parametrize(("size", "status"), [("10Gi", 0), ("1Ti", 1)])
def test_an_ephemeral_volume_in_a_template(tmp_path, kind, size, status):
    owner = workload(kind, m.pod("", volumes=[m.ephemeral("tmp", size)]))
    result = explain(manifests(tmp_path, ROOM, owner), f"{kind}/db")

    assert (result.exit_code, "not_enough_storage" in result.output) == (status, bool(status))


def test_a_claim_in_a_manifest_binds_to_the_smallest_volume_beside_it(tmp_path):
    volumes = [
        m.volume(name, size=size, class_name="fast") for name, size in (("l", "1Ti"), ("s", "10Gi"))
    ]
    immediate = m.storage_class("fast", mode="Immediate")
    state = manifests(tmp_path, immediate, volumes, m.claim("data"), m.pod("app", "data"))

    for subject in ("app", "pvc/data"):
        result = explain(state, subject)
        assert (result.exit_code, 'will bind to volume "s"' in words(result)) == (0, True)
        assert "provision" not in result.output


def test_a_claim_in_a_manifest_does_not_bind_to_a_named_volume_that_does_not_suit(tmp_path):
    objects = c.N1, m.volume("v", size="1Gi"), m.claim("data", class_name="local", volumeName="v")
    result = explain(manifests(tmp_path, objects, m.pod("app", "data")), "app")

    assert (result.exit_code, "capacity is 1Gi" in words(result)) == (1, True)


def test_more_replicas_than_the_limit_are_refused(tmp_path):
    result = explain(manifests(tmp_path, stateful_set(10**9)), "sts/db")
    assert (result.exit_code, "at most 1,000 replicas" in words(result)) == (2, True)


def test_a_namespace_selector_is_not_guessed_at(tmp_path):
    term = f.apart(namespaceSelector={"matchLabels": {"team": "a"}})
    rival = c.running("rival", "n1", namespace="a", labels=f.DB)
    objects = [c.N1, c.N2, c.LOCAL, rival, c.app("data", affinity=term)]
    namespace = {
        "apiVersion": "v1",
        "kind": "Namespace",
        "metadata": {"name": "a", "labels": {"team": "a"}},
    }

    (known,) = report("app", dump(tmp_path, objects, namespace))["pods"]
    assert known["cause"] == "pod_anti_affinity"
    (unknown,) = report("app", dump(tmp_path, objects, without=["Namespace"]))["pods"]
    assert (unknown["cause"], unknown["notChecked"][0]) == ("unexplained", "pod affinity")


def test_a_pod_on_a_dead_node_gets_one_answer_however_it_is_asked_for(tmp_path):
    pod = f.of_set(c.running("db-0", "n1", "data", labels=f.DB))
    state = dump(tmp_path, c.dead("n1"), c.LOCAL, pod, stateful_set(1))

    answers = [
        report(state, *subject)["pods"] for subject in (["db-0"], ["sts/db"], ["pvc/data"], [])
    ]
    assert answers[0][0]["cause"] == "node_down"
    assert all(answer == answers[0] for answer in answers)


CLAIMS = {
    "in use": ([c.N1, c.LOCAL, c.running("app", "n1", "data")], 0, "healthy"),
    "bound and idle": ([c.cordoned("n1"), c.LOCAL], 0, "healthy"),
    "waiting for its first pod": ([ROOM, m.claim("data")], 0, "claim_unused"),
    "too large for any node": ([ROOM, m.claim("data", "1Ti")], 1, "not_enough_storage"),
    "of a mistyped class": ([ROOM, m.claim("data", class_name="fsat")], 1, "class_not_found"),
    "on a node that is gone": ([c.N2, c.LOCAL], 1, "volume_node_gone"),
    "awaited by a stuck pod": ([c.cordoned("n1"), c.LOCAL, c.app("data")], 1, "node_cordoned"),
}


@pytest.mark.parametrize(("objects", "status", "cause"), CLAIMS.values(), ids=CLAIMS)
def test_a_claim_that_is(tmp_path, objects, status, cause):
    state = dump(tmp_path, objects)
    found = report(state, "pvc/data")

    assert explain(state, "pvc/data").exit_code == status
    assert [each["cause"] for each in (*found["pods"], *found.get("findings", []))] == [cause]
    assert [claim["name"] for claim in found["claims"]] == ["data"]


JOB = c.changed(workload("Job", m.pod("", "data")), "metadata", uid="db")


def ended(how):
    return JOB | {"status": {"conditions": [{"type": how, "status": "True", "message": "why"}]}}


JOBS = {
    "complete": ([ended("Complete")], 0, "is complete"),
    "failed": ([ended("Failed")], 1, "has failed: why"),
    "suspended": ([c.changed(JOB, "spec", suspend=True), c.app()], 0, "is suspended"),
    "running": ([JOB, c.N1, c.controlled(c.running("p", "n1"), "Job", "db")], 0, "1 pod running"),
    "stuck": ([JOB, c.controlled(c.app("data"), "Job", "db")], 1, "1 of 1 pod stuck"),
    "over a quota": (
        [JOB, c.app(), c.warning(JOB, "FailedCreate", "exceeded quota")],
        1,
        "exceeded quota",
    ),
}


@pytest.mark.parametrize(("objects", "status", "phrase"), JOBS.values(), ids=JOBS)
def test_a_job_that_is(tmp_path, objects, status, phrase):
    labelled = [c.changed(obj, "metadata", labels=f.DB) for obj in objects]
    result = explain(dump(tmp_path, labelled), "job/db")
    assert (result.exit_code, phrase in words(result)) == (status, True), result.output


def on_n1(name, *claims, **options):
    return c.controlled(c.running(name, "n1", *claims, **options), "StatefulSet", name)


def local(name, size="10Gi"):
    return m.bound(name, m.on("n1"), size, "fast", driver=m.DRIVER)


ZONAL = m.bound("data", f.in_zone("east"), driver=m.DRIVER)
SCRATCH = [
    local("a-tmp")[0],
    c.changed(local("a-tmp")[1], "metadata", **m.owned_by({"metadata": {"name": "a", "uid": "a"}})),
    c.changed(on_n1("a", volumes=[m.ephemeral("tmp")]), "metadata", uid="a"),
]
# name: (the cluster, what becomes of n1's pods, whether its volumes can be rebuilt)
DRAINS = {
    "an empty node": ([ROOM], {}, {}),
    "a network disk follows its pod": ([ROOM, f.N3, ZONAL, on_n1("a", "data")], {"a": "moves"}, {}),
    "but not out of its zone": ([ROOM, ZONAL, on_n1("a", "data")], {"a": "pending"}, {}),
    "a local volume ties its pod": (
        [ROOM, local("data"), on_n1("a", "data")],
        {"a": "tied"},
        {"pv-data": "possible"},
    ),
    "whatever label selects its node": (
        [
            [m.node("n1", labels={"shelf": "7"}), c.N2, m.static_class()],
            [m.bound("data", [m.term("shelf", "7")]), on_n1("a", "data")],
        ],
        {"a": "tied"},
        {"pv-data": "impossible"},
    ),
    "there is room to rebuild one of two": (
        [ROOM, local("x", "60Gi"), local("y", "60Gi"), on_n1("a", "x"), on_n1("b", "y")],
        {"a": "tied", "b": "tied"},
        {"pv-x": "possible", "pv-y": "impossible"},
    ),
    "the node with room runs a sibling": (
        [ROOM, local("x"), c.running("b", "n2", labels=f.DB), on_n1("a", "x", affinity=f.apart())],
        {"a": "tied"},
        {"pv-x": "impossible"},
    ),
    "there is CPU for one of two": (
        [c.N1, m.node("n2", cpu="3"), on_n1("a", cpu="2"), on_n1("b", cpu="2")],
        {"a": "moves", "b": "pending"},
        {},
    ),
    "there is an attach slot for one of two": (
        [
            [c.N1, c.N2, m.csi_node("n2", limit=1), on_n1("a", "x"), on_n1("b", "y")],
            [m.bound("x", driver=m.DRIVER), m.bound("y", driver=m.DRIVER)],
        ],
        {"a": "moves", "b": "pending"},
        {},
    ),
    "a pod that tolerates the cordon has to leave too": (
        [c.N1, on_n1("a", tolerations=[{"operator": "Exists"}])],
        {"a": "pending"},
        {},
    ),
    "a DaemonSet's pod stays": (
        [c.N1, c.controlled(c.running("a", "n1"), "DaemonSet", "agent")],
        {"a": "stays"},
        {},
    ),
    "an ephemeral volume is made anew": ([ROOM, SCRATCH], {"a": "moves"}, {"pv-a-tmp": "unneeded"}),
    "a volume that no pod uses": ([ROOM, local("idle")], {}, {"pv-idle": "possible"}),
}


@pytest.mark.parametrize(("objects", "pods", "volumes"), DRAINS.values(), ids=DRAINS)
def test_a_drain(tmp_path, objects, pods, volumes):
    state = dump(tmp_path, objects)
    drain = report(state, "node/n1")["drain"]
    result = explain(state, "node/n1")

    assert {pod["name"]: pod["outcome"] for pod in drain["pods"]} == pods
    assert {volume["name"]: volume["rebuild"] for volume in drain["volumes"]} == volumes
    assert result.exit_code == int(not {"tied", "pending"}.isdisjoint(pods.values()))
    assert all(name in result.output for name in (*pods, *volumes))


@pytest.mark.parametrize(
    ("allowed", "pods", "refused"),
    [
        (0, [on_n1("a")], ["a"]),
        (1, [on_n1("a"), on_n1("b")], []),
        (1, [local("x"), on_n1("a", "x"), on_n1("b")], ["b"]),  # the first never comes back
    ],
)
def test_a_drain_hangs_on_a_disruption_budget(tmp_path, allowed, pods, refused):
    covered = [
        c.changed(obj, "metadata", labels=f.DB) | {"status": READY} if obj["kind"] == "Pod" else obj
        for obj in m.flatten(pods)
    ]
    state = dump(tmp_path, ROOM, covered, budget(allowed))
    found = report(state, "node/n1")

    assert [pod["name"] for pod in found["drain"]["pods"] if pod["budgets"] == ["db"]] == refused
    assert ("would hang on disruption budget default/db" in found["verdict"]) == bool(refused)
    assert explain(state, "node/n1").exit_code == bool(refused)


@pytest.mark.parametrize("kind", ["Pod", "PersistentVolume"])
def test_a_drain_is_not_called_safe_on_what_was_not_read(tmp_path, kind):
    state = dump(tmp_path, ROOM, local("data"), on_n1("a", "data"), without=[kind])
    assert explain(state, "node/n1").exit_code == 2


def test_the_manual_shows_a_real_drain(tmp_path):
    databases = [
        local("orders", "60Gi"),
        local("logs", "200Gi"),
        on_n1("db-0", "orders"),
        on_n1("loki-0", "logs"),
    ]
    nightly = custom.snapshot("nightly", of="pv-orders")
    state = dump(tmp_path, ROOM, databases, nightly, on_n1("web-0"))

    output = explain(state, "node/n1").output
    assert output in (Path(__file__).parents[2] / "docs/explain.md").read_text(), output
