"""Targets, lists of pods, workloads and bad input."""

import re
from pathlib import Path

import pytest

from extender.explain.findings import Diagnosis
from extender.rules.reasons import Cause
from tests.harness import manifests as m
from tests.unit import explain_cases as c
from tests.unit.explaining import dump, explain, report, words

DOCS = Path(__file__).parents[2] / "docs"


@pytest.mark.parametrize(
    ("target", "subject"),
    [
        ("db-0", "pod/db-0"),
        ("po/db-0", "pod/db-0"),
        ("pods db-0", "pod/db-0"),
        ("sts/db", "statefulset/db"),
        ("deploy/web", "deployment/web"),
        ("deployment.apps/web", "deployment/web"),
    ],
)
def test_kubectls_spellings(target, subject):
    assert report("--demo", *target.split())["subject"] == subject


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("nope", 'pod "nope" not found in namespace "default"'),
        ("db-0 -n prod", "there is one in default"),
        ("svc/db", "expected one pod/NAME"),
        ("pod/", "expected one pod/NAME"),
        ("pod/a pod/b", "expected one pod/NAME"),
        ("db-0 -A", "cannot be combined"),
        ("-n ..", "not the name of a namespace"),
        ("-l app=a=b", "'app=a=b' is not a label selector"),
        ("-n prod", "could not tell"),
    ],
)
def test_bad_input_gets_a_clear_line_and_status_2(arguments, message):
    result = explain("--demo", *arguments.split())
    assert (result.exit_code, message in words(result)) == (2, True), result.output


def test_the_demo_has_a_stuck_pod_of_each_main_kind():
    assert {pod["name"]: pod["cause"] for pod in report("--demo")["pods"]} == {
        "wiki": "claim_lost",
        "db-0": "node_tainted",
        "db-1": "volume_node_gone",
        "report": "volumes_conflict",
        "archiver": "not_enough_storage",
        "search": "no_matching_volume",
        "gallery": "class_not_found",
        "web-7c4b-new": "volume_in_use_elsewhere",
    }


FLEET = [
    [c.N1, c.N2, c.dead("n3"), c.DISK, m.bound("own", m.on("n1"))],
    c.refused(m.pod("a", "absent", labels={"app": "x", "tier": "db"})),
    c.refused(m.pod("b", "absent", labels={"app": "y"})),
    c.refused(m.pod("c", "absent", namespace="prod")),
    c.refused(m.pod("no-claims")),
    m.pod("just-created", "own"),
    c.running("holder", "n1", "data"),
    m.pod("placed", "data", nodeName="n2"),
    c.deleting(c.running("terminating", "n3", "own")),
]


@pytest.mark.parametrize(
    ("arguments", "names"),
    [
        ([], "a b placed terminating"),
        (["-n", "prod"], "c"),
        (["-A"], "a b c placed terminating"),
        (["-l", "app=x"], "a"),
        (["-l", "app in (x, y),!tier"], "b"),
        (["-l", "app,app!=x"], "b"),
        (["-l", "app==z"], ""),
    ],
)
def test_with_no_name_the_stuck_pods_are_listed(tmp_path, arguments, names):
    state = dump(tmp_path, FLEET)
    assert [pod["name"] for pod in report(state, *arguments)["pods"]] == names.split()
    assert explain(state, *arguments).exit_code == (1 if names else 0)


def test_equal_causes_share_a_line(tmp_path):
    text = words(explain(dump(tmp_path, FLEET)))
    assert 'claim_not_found (2 pods) - a, b: claim "absent" does not exist' in text


def workload(kind, replicas, available, status=None, **spec):
    return {
        "apiVersion": "apps/v1",
        "kind": kind,
        "metadata": {"name": "web"},
        "spec": {"replicas": replicas, "selector": {"matchLabels": {"app": "web"}}, **spec},
        "status": {"availableReplicas": available, **(status or {})},
    }


def rolling(**limits):
    return {"type": "RollingUpdate", "rollingUpdate": limits}


UPDATING = {"currentRevision": "a", "updateRevision": "b"}
WORKLOADS = {
    "a quarter may be down by default": (workload("Deployment", 4, 3), True),
    "but no more": (workload("Deployment", 4, 2), False),
    "a percentage rounds down": (workload("Deployment", 3, 2), False),
    "maxUnavailable 0": (workload("Deployment", 8, 7, strategy=rolling(maxUnavailable=0)), False),
    "without surge, one": (workload("Deployment", 3, 2, strategy=rolling(maxSurge=0)), True),
    "Recreate needs all": (workload("Deployment", 8, 7, strategy={"type": "Recreate"}), False),
    "none is never enough": (
        workload("Deployment", 1, 0, strategy=rolling(maxUnavailable=1)),
        False,
    ),
    "scaled to zero": (workload("Deployment", 0, 0), True),
    "a StatefulSet needs all": (workload("StatefulSet", 3, 2), False),
    "but one while it updates": (workload("StatefulSet", 3, 2, UPDATING), True),
    "or what it declares": (
        workload("StatefulSet", 5, 3, updateStrategy=rolling(maxUnavailable=2)),
        True,
    ),
    "OnDelete needs all": (
        workload("StatefulSet", 3, 2, UPDATING, updateStrategy={"type": "OnDelete"}),
        False,
    ),
}


@pytest.mark.parametrize(("subject", "is_enough"), WORKLOADS.values(), ids=WORKLOADS)
def test_a_stray_pod_is_an_alarm_only_when_too_few_are_available(tmp_path, subject, is_enough):
    state = dump(
        tmp_path, subject, c.N1, c.refused(m.pod("stray", "absent", labels={"app": "web"}))
    )
    target = f"{subject['kind']}/web"
    (condition,) = report(state, target)["conditions"]

    assert (condition["type"], condition["status"]) == ("MinAvailable", str(is_enough))
    assert ("stray" in condition["message"]) is not is_enough
    assert explain(state, target).exit_code == (0 if is_enough else 1)


def test_the_message_groups_the_workloads_own_pods_by_cause(tmp_path):
    pods = [c.replica(c.refused(m.pod(n, claim)), "1") for n, claim in ("ax", "bx", ("c", "data"))]
    foreign = c.replica(c.refused(m.pod("foreign", "x")), "1", deployment="web-canary")
    state = dump(tmp_path, workload("Deployment", 3, 0), c.cordoned("n1"), c.LOCAL, pods, foreign)

    assert report(state, "deploy/web")["conditions"][0]["message"] == (
        "0 of 3 replicas available, and its strategy needs 3; "
        'a, b (claim_not_found): claim "x" does not exist in namespace "default"; '
        'c (node_cordoned): claim "data" allows only n1, which is cordoned'
    )


def test_every_cause_can_be_looked_up():
    documented = re.findall(
        r"^\|[^|]+\| `([a-z_]+)` \|", (DOCS / "troubleshooting.md").read_text(), re.M
    )
    assert set(documented) == {*Cause, *Diagnosis}


@pytest.mark.parametrize(("node", "pod"), [("node-2", "queue-0"), ("node-3", "queue-2")])
def test_the_demos_replicas_are_tied_to_their_nodes(node, pod):
    pods = report("--demo", f"node/{node}")["drain"]["pods"]

    assert {each["name"]: each["outcome"] for each in pods}[pod] == "tied"
