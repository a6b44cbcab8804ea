"""What `rebuild` plans, and all that makes it refuse."""

import json

import pytest
from click.testing import CliRunner

from extender.cli import main
from tests.harness import manifests as m
from tests.harness.holding import owned, waiting
from tests.harness.living import database, repelling
from tests.unit.explaining import dump, words

READY = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}
CORDONED = m.node("n0") | {"spec": {"unschedulable": True}}
NOT_READY = m.node("n0") | {"status": {"conditions": [{"type": "Ready", "status": "Unknown"}]}}


def rebuild(*arguments, **options):
    return CliRunner().invoke(main, ["rebuild", *map(str, arguments)], **options)


def replica(i, *more_claims, status=READY, node=None, size="10Gi", **spec):
    node = node or f"n{i}"
    pod = m.pod(f"db-{i}", f"data-db-{i}", *more_claims, labels={"app": "db"}, uid=str(i), **spec)
    pod = owned(pod) | {"status": status}
    pod["spec"] |= {"nodeName": node} if status.get("phase") else {}
    return [m.bound(f"data-db-{i}", m.on(node), size, "fast"), pod]


def stateful_set(replicas=3):
    return database(replicas=replicas, class_name="fast") | {"status": {"replicas": replicas}}


def cluster(*changes):
    """Three replicas. n0 is cordoned, and only n3 has room."""
    nodes = CORDONED, [m.node(f"n{i}") for i in (1, 2, 3)], m.capacity("n3", "70Gi")
    return [nodes, m.tracked_class(), stateful_set(), [replica(i) for i in range(3)], changes]


def budget(allowed):
    status = {"observedGeneration": 1, "disruptionsAllowed": allowed}
    spec = {"selector": {"matchLabels": {"app": "db"}}}
    return {
        "kind": "PodDisruptionBudget",
        "metadata": {"name": "db"},
        "spec": spec,
        "status": status,
    }


def last_of_each(objects):
    return {(o["kind"], o["metadata"]["name"]): o for o in m.flatten(objects)}.values()


def plan(tmp_path, objects, target="pod/db-0", without=()):
    return rebuild(target, "--dry-run", dump(tmp_path, last_of_each(objects), without=without))


def owned_by(kind, **claim_metadata):
    objects = list(m.flatten(replica(i) for i in range(3)))
    for obj in objects:
        obj["metadata"] |= claim_metadata if obj["kind"] == "PersistentVolumeClaim" else {}
    return [owned(obj, kind) if obj["kind"] == "Pod" else obj for obj in objects]


EXPANDS = m.tracked_class(allowVolumeExpansion=True)
REFUSALS = {
    "too little room": ([m.capacity("n3", "1Gi")], "would fit nowhere"),
    "anti-affinity": (
        [replica(0, **repelling("db")), m.pod("x", labels={"app": "db"}, nodeName="n3")],
        "Add a node",
    ),
    "a sibling is not Ready": ([replica(1, status={"phase": "Running"})], "db-1 is not"),
    "a sibling is missing": ([stateful_set(4)], "db-3 is not"),
    "a sibling's node is dead": (
        [NOT_READY | {"metadata": m.node("n1")["metadata"]}],
        "db-1 is not",
    ),
    "a budget": ([budget(0)], "budget db allows no disruption"),
    "the node is only NotReady": ([NOT_READY], "only not ready"),
    "the node is in service": ([m.node("n0")], "in service"),
    "the node has another label": ([m.node("n0", host="renamed")], "not known to be gone"),
    "it tolerates the cordon": (
        [replica(0, tolerations=[{"operator": "Exists"}])],
        "land there again",
    ),
    "a network disk": ([m.bound("data-db-0", [m.term(m.ZONE, "a")])], "network disk"),
    "grown, and cannot be again": ([replica(0, size="20Gi")], "does not allow expansion"),
    "grown beyond the room": ([replica(0, size="80Gi"), EXPANDS], "needs 80Gi"),
    "a claim from no template": (
        [replica(0, "own"), m.bound("own", m.on("n0"))],
        "no volumeClaimTemplate",
    ),
    "a claim that another pod uses": (
        [m.pod("backup", "data-db-0", nodeName="n0")],
        "also used by backup",
    ),
    "a Deployment's pod": (owned_by("ReplicaSet"), "no controller"),
    "an operator that may not own the claim": (owned_by("Cluster"), "has no owner"),
    "a class that binds at once": ([m.tracked_class(mode="Immediate")], "not WaitForFirstConsumer"),
}


@pytest.mark.parametrize(("changes", "said"), REFUSALS.values(), ids=REFUSALS)
def test_it_refuses(tmp_path, changes, said):
    result = plan(tmp_path, cluster(changes))

    assert (result.exit_code, said in words(result)) == (1, True), result.output


def test_the_only_replica_is_refused(tmp_path):
    result = plan(tmp_path, [CORDONED, m.tracked_class(), stateful_set(1), replica(0)])

    assert (result.exit_code, "only replica" in result.output) == (1, True)


OUT_OF_SERVICE = {"key": "node.kubernetes.io/out-of-service", "effect": "NoExecute"}
POSSIBLE = {
    "cordoned": ([budget(1)], "from n0, to a node such as n3"),
    "out of service": ([m.node("n0", taints=[OUT_OF_SERVICE])], "such as n3"),
    "gone": ([replica(0, node="lost", status=waiting({})["status"])], "from lost"),
    "grown": ([replica(0, size="60Gi"), EXPANDS], "(10Gi, grown to 60Gi)"),
    "with a network disk": (
        [replica(0, "wal"), m.bound("wal", driver=m.DRIVER)],
        "not touched: wal",
    ),
    "an operator's": (owned_by("Cluster", ownerReferences=[{"kind": "Cluster"}]), "such as n3"),
}


@pytest.mark.parametrize(("changes", "said"), POSSIBLE.values(), ids=POSSIBLE)
def test_it_plans(tmp_path, changes, said):
    result = plan(tmp_path, cluster(changes))

    assert (result.exit_code, said in words(result)) == (0, True), result.output
    assert "Ready does not prove" in words(result)


@pytest.mark.parametrize(
    "kind", ["PodDisruptionBudget", "CSIStorageCapacity", "Node", "CSIDriver", "StorageClass"]
)
def test_what_cannot_be_read_fails_closed(tmp_path, kind):
    assert plan(tmp_path, cluster(), without=[kind]).exit_code == 2


@pytest.mark.parametrize(("room", "status"), [("20Gi", "possible"), ("19Gi", "refused")])
def test_a_nodes_replicas_of_one_owner_go_in_turn_and_share_the_room(tmp_path, room, status):
    state = dump(tmp_path, last_of_each(cluster(replica(1, node="n0"), m.capacity("n3", room))))

    report = json.loads(rebuild("node/n0", "--dry-run", state, "-o", "json").stdout)

    assert report["status"] == status
    assert [(r["pod"], r["round"]) for r in report["replicas"]] == [
        ("default/db-0", 1),
        ("default/db-1", 2),
    ]


def test_files_allow_only_a_dry_run():
    assert rebuild("--demo", "-n", "shop", "queue-1", "--yes").exit_code == 2
