"""Pods land beside a sound replica, against the real scheduler's own scores."""

import random

import pytest

from tests.harness import custom as c
from tests.harness import manifests as m
from tests.harness.process import wait_for


@pytest.fixture
def filled(filled):
    def with_replicas(*objects):
        stage = filled(objects)
        c.install(stage.api, "Replica")
        return stage

    return with_replicas


def start(stage, replicas):
    extender = stage.start()
    wait_for(lambda: extender.metric('cache_objects{kind="Replica"}') == replicas, "the replicas")
    return extender


def test_among_1000_unevenly_loaded_nodes(filled):
    rng, names = random.Random(11), [f"n{i}" for i in range(1000)]
    nodes = (m.node(name, zone=f"z{i % 5}") for i, name in enumerate(names))
    load = {
        name: {"cpu": str(rng.randint(0, 48)), "memory": f"{rng.randint(0, 192)}Gi"}
        for name in names
    }
    pods = (
        m.pod(
            f"load-{name}",
            nodeName=name,
            containers=[{"name": "c", "image": "c", "resources": {"requests": requests}}],
        )
        for name, requests in load.items()
    )
    homes = {f"db-{i}": rng.sample(names, rng.choice([2, 3])) for i in range(100)}
    stage = filled(nodes, pods, (m.bound(name, driver=c.LONGHORN) for name in homes))
    replicas = [c.longhorn_replica(f"pv-{name}", node) for name in homes for node in homes[name]]
    c.create(stage.api, replicas)
    extender = start(stage, len(replicas))

    stage.api.create_many(m.pod(name, name, cpu="2") for name in homes)

    placed = stage.all_placed(1100, timeout=180)
    beside = sum(placed[name] in nodes for name, nodes in homes.items())
    assert beside >= 95
    wait_for(lambda: extender.metric("replica_placements_total") == 100, "the count")
    assert extender.metric('replica_placements_total{beside="true"}') == beside


def test_two_sound_replicas_and_a_failed_one_among_5000_nodes(filled):
    stage = filled((m.node(f"n{i}") for i in range(5000)), m.bound("data", driver=c.LONGHORN))
    sound = ["n1234", "n4321"]
    c.create(stage.api, (c.longhorn_replica("pv-data", node) for node in sound))
    c.create(stage.api, c.longhorn_replica("pv-data", "n77", failedAt="2026-01-02T00:00:00Z"))
    start(stage, 2)

    for name in ("first", "second", "third"):  # each fills its node
        stage.create(m.pod(name, "data", cpu="64"))
        stage.placed(name)

    placed = stage.placements()
    assert sorted([placed["first"], placed["second"]]) == sound
    assert placed["third"] not in sound
