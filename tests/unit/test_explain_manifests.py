"""`explain -f`."""

import json

import pytest
import yaml

from tests.harness import manifests as m
from tests.harness.living import web
from tests.unit import explain_cases as c
from tests.unit import explain_field_cases as f
from tests.unit.explaining import dump, explain, words
from tests.unit.test_explain_subjects import ROOM, stateful_set

GROWS = m.tracked_class(allowVolumeExpansion=True)
SERVICE = {"apiVersion": "v1", "kind": "Service", "metadata": {"name": "db"}}
# One replica runs on n1, with 10Gi.
RUNS = [
    [c.N1, c.N2, GROWS, m.capacity("n1", "100Gi"), m.capacity("n2", "100Gi")],
    stateful_set(1) | {"status": {"availableReplicas": 1}},
    m.bound("data-db-0", m.on("n1"), class_name="fast", driver=m.DRIVER),
    f.of_set(c.running("db-0", "n1", "data-db-0", labels=f.DB)),
]
WEB = [m.node("n1", cpu="3"), web(2) | {"status": {"replicas": 2}}]
WEB += (c.replica(c.running(name, "n1", cpu="1"), "1") for name in "ab")

# name: (the cluster, the manifests, the exit status, what is said)
CHANGES = {
    "a new StatefulSet": (
        ROOM,
        [stateful_set(2, "60Gi"), SERVICE],
        0,
        ["2 of 2 new pods", "db-1: on n2", 'n2: 40Gi of class "fast"', "Service"],
    ),
    "its third replica finds no room": (
        ROOM,
        stateful_set(3, "60Gi"),
        1,
        ["2 of 3 new pods", 'db-2: claim "data-db-2" needs 60Gi'],
    ),
    "unchanged": (RUNS, stateful_set(1), 0, ["statefulset/db: it exists"]),
    "three more replicas": (RUNS, stateful_set(4), 0, ["from 1 to 4 replicas; 3 of 3 new pods"]),
    "more replicas than nodes": (
        RUNS,
        stateful_set(3, affinity=f.apart()),
        1,
        ["2 of 3 new pods", "anti-affinity"],
    ),
    "fewer replicas": (RUNS, stateful_set(0), 0, ["from 1 to 0 replicas"]),
    "more CPU than its data's node has": (
        RUNS,
        stateful_set(1, cpu="999"),
        1,
        ["only n1, which is short of cpu"],
    ),
    "a larger claim": (RUNS, m.claim("data-db-0", "50Gi"), 0, ["can grow to 50Gi", "n1: 60Gi"]),
    "a claim larger than its disk": (
        RUNS,
        m.claim("data-db-0", "500Gi"),
        1,
        ["490Gi more, and 100Gi is free on node n1"],
    ),
    "a class that does not expand": (
        [RUNS, c.FAST],
        m.claim("data-db-0", "50Gi"),
        1,
        ["does not allow expansion"],
    ),
    "another class": (RUNS, m.claim("data-db-0", class_name="slow"), 1, ["cannot be changed"]),
    "a larger template": (
        RUNS,
        stateful_set(1, "50Gi"),
        1,
        ["volumeClaimTemplates", "can grow to 50Gi", "--cascade=orphan"],
    ),
    "a Deployment grows by one": (WEB, web(3), 0, ["1 of 1 new pod"]),
    "and by two": (WEB, web(4), 1, ["1 of 2 new pods", "short of cpu"]),
    "a class that binds at once": (
        [c.N1, m.storage_class("fast", mode="Immediate")],
        stateful_set(2, affinity=f.apart()),
        1,
        ["1 of 2 new pods", "binds at once"],
    ),
    "with its own class and volume": (
        [c.N2],
        [c.SPARE, stateful_set(2, class_name="local")],
        0,
        ["2 of 2 new pods"],
    ),
    "a mistyped class": (ROOM, m.claim("data", class_name="fsat"), 1, ['class "fast"']),
    "nothing that is judged": (ROOM, SERVICE, 0, ["none has pods or claims"]),
}


def as_yaml(manifests):
    return yaml.safe_dump_all(json.loads(json.dumps([*m.flatten([manifests])])))


@pytest.mark.parametrize(("cluster", "manifests", "status", "says"), CHANGES.values(), ids=CHANGES)
def test_a_change(tmp_path, cluster, manifests, status, says):
    result = explain("-f", "-", dump(tmp_path, cluster), input=as_yaml(manifests))

    assert [phrase for phrase in says if phrase not in words(result)] == [], result.output
    assert result.exit_code == status


def test_among_many_nodes_replicas_go_past_the_first_ones_when_those_are_full(tmp_path):
    room = {f"n{i:03}": "15Gi" if i in (7, 8, 140) else "1Gi" for i in range(150)}
    cluster = c.FAST, map(m.node, room), [m.capacity(*report) for report in room.items()]
    result = explain("-f", "-", "-ojson", dump(tmp_path, cluster), input=as_yaml(stateful_set(4)))
    pods = json.loads(result.stdout)["pods"]

    assert [pod["openNode"] for pod in pods] == [None, "n007", "n008", "n140"]  # the stuck first
    assert "allows at least n007, n008" in str(pods[1])


def test_a_folder_goes_into_the_namespace_that_is_given(tmp_path):
    (folder := tmp_path / "chart").mkdir()
    (folder / "db.yaml").write_text(as_yaml(stateful_set(1, "60Gi") | {"metadata": {"name": "db"}}))
    (folder / "template.yaml").write_text("{{- if .Values.x }}\na: b")
    result = explain("-f", folder, "-n", "shop", "-o", "json", dump(tmp_path, ROOM))
    preview = json.loads(result.stdout)["preview"]

    assert preview["manifests"][0]["pods"] == ["shop/db-0"]
    assert [(room["pool"], room["freeBytes"]) for room in preview["room"]] == [("n1", 40 * m.GI)]
    assert "template.yaml" in result.stderr


@pytest.mark.parametrize(
    ("arguments", "text", "message"),
    [
        ("--demo", "", "no Kubernetes objects"),  # as when the command before it has failed
        ("--demo db-0", "", "cannot be combined"),
        ("--state=-", "", "only one of"),
        ("--demo", as_yaml(stateful_set(10**9)), "at most 1,000 replicas"),
    ],
)
def test_bad_input(arguments, text, message):
    result = explain("-f", "-", *arguments.split(), input=text)
    assert (result.exit_code, message in words(result)) == (2, True), result.output
