"""The scheduler's own filters. `test_explain_differential` compares them with the scheduler."""

import pytest

from extender.fit.neighbours import clashes
from extender.fit.nodes import may_run_on
from extender.fit.resources import FreeResources
from tests.harness import manifests as m
from tests.harness.apart import apart, on_port
from tests.harness.memory import decode

GPU = "example.com/gpu"
NODE = decode(m.node("n1", cpu="2"))


@pytest.mark.parametrize(
    ("requests", "offered", "short"),
    [
        ({"cpu": "2"}, [], []),
        ({"cpu": "2001m"}, [], ["cpu"]),
        ({"hugepages-2Mi": "2Mi"}, [], ["hugepages-2Mi"]),
        ({"ephemeral-storage": "1Gi"}, [], []),
        ({GPU: "1"}, [], []),
        ({GPU: "1"}, [GPU], [GPU]),
    ],
)
def test_resources(requests, offered, short):
    pod = decode(m.pod("p", containers=[{"resources": {"requests": requests}}]))

    assert [s.resource for s in FreeResources(NODE, offered=offered).shortages(pod)] == short


def test_a_taint_can_be_ignored():
    node = decode(m.node("n1", taints=[{"key": "pressure", "effect": "NoSchedule"}]))
    pod = decode(m.pod("p"))

    assert (may_run_on(pod, node), may_run_on(pod, node, ["pressure"])) == (False, True)


@pytest.mark.parametrize(
    ("one", "other", "clash"),
    [
        (apart(), {}, True),
        ({}, apart(), True),
        (apart(m.ZONE), {}, False),  # the node has no zone
        (apart(namespaces=["elsewhere"]), {}, False),
        (on_port(80), on_port(80, hostIP="10.0.0.1"), True),
        (on_port(80, hostIP="10.0.0.2"), on_port(80, hostIP="10.0.0.1"), False),
        (on_port(80), on_port(80, protocol="UDP"), False),
    ],
)
def test_neighbours(one, other, clash):
    pod = decode(m.pod("one", labels={"app": "db"}, **one))
    neighbour = decode(m.pod("other", labels={"app": "db"}, **other))

    assert clashes(pod, [pod, neighbour], NODE) == clash
