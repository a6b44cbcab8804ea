"""Static matching agrees with the stock scheduler's loop, for few claims and for many."""

import random

import pytest

from extender.cluster.indexes.available import Criteria, size_and_name
from extender.objects.selectors import matches
from extender.rules.evaluate import evaluate
from extender.rules.static_volumes import StaticMatcher
from tests.harness import manifests as m
from tests.harness.memory import Scenario, decode

NODES = [f"n{i}" for i in range(12)]
CLASSES = ["local", "local", "local", "other"]
MODES = [["ReadWriteOnce"], ["ReadWriteOnce"], ["ReadWriteOnce", "ReadWriteMany"]]
SELECTORS = [
    None,
    {"matchLabels": {"tier": "gold"}},
    {"matchLabels": {"tier": "iron", "disk": "1"}},
    {"matchExpressions": [m.expression("disk", "0", "1"), m.expression("disk", "1", "2")]},
    {"matchExpressions": [m.expression("tier", "gold", operator="NotIn")]},
    {"matchExpressions": [m.expression("disk", operator="Exists")]},
    {"matchExpressions": [m.expression("tier", operator="DoesNotExist")]},
    {"matchExpressions": [m.expression("disk", "1", operator="Gt")]},  # invalid: matches nothing
]


def random_volume(rng, name):
    terms = rng.choice([*8 * [m.on(rng.choice(NODES))], [m.term(m.ZONE, rng.choice("ab"))]])
    labels = {"tier": rng.choice(["gold", "iron", None]), "disk": rng.choice([*"012", None])}
    return m.volume(
        name,
        terms,
        f"{rng.randint(1, 9)}Gi",
        rng.choice(CLASSES),
        labels={key: value for key, value in labels.items() if value},
        accessModes=rng.choice(MODES),
        volumeMode=rng.choice([*5 * ["Filesystem"], "Block"]),
    )


def stock_choice(cluster, claims, node):
    """Each claim, from the smallest up, takes the smallest volume that is left."""
    labels = cluster.topology.nodes.labels[node]
    left = [v for v in cluster.volumes.values() if matches(v.topology, labels)]
    chosen = {}
    for claim in sorted(claims, key=lambda claim: claim.request.value):
        for volume in sorted(left, key=size_and_name):
            if (
                volume.class_name == claim.class_name
                and volume.spec.capacity.value >= claim.request.value
                and Criteria.of(claim).accepts(volume)
            ):
                chosen[claim] = size_and_name(volume)
                left.remove(volume)
                break
    return chosen


@pytest.mark.parametrize("is_mixed", [False, True], ids=["alike", "mixed"])
@pytest.mark.parametrize("count", [1, 2, 4, 8, 9, 40])
@pytest.mark.parametrize("seed", range(4))
def test_claims_get_what_stock_gives_them_as_volumes_come_and_go(seed, count, is_mixed):
    rng = random.Random(seed * 100 + count)
    claims = [m.claim(f"c{i}", f"{rng.randint(1, 8)}Gi", "local") for i in range(count)]
    for claim in claims if is_mixed else ():
        claim["spec"] |= {
            "selector": rng.choice(SELECTORS),
            "accessModes": rng.choice(MODES),
            "storageClassName": rng.choice(CLASSES),
        }
    volumes = [random_volume(rng, f"v{i}") for i in range(rng.choice([20, 90]))]
    nodes = [m.node(name, zone="abc"[i % 3]) for i, name in enumerate(NODES)]
    scenario = Scenario(nodes, map(m.static_class, {*CLASSES}), claims, volumes)
    pod = decode(m.pod("db", *(claim["metadata"]["name"] for claim in claims)))

    for step in range(12):
        context = evaluate(scenario.cluster, pod, {*NODES}).context
        wanting = [claim for claim, _ in context.delayed]
        expected = {node: stock_choice(scenario.cluster, wanting, node) for node in NODES}
        matcher = StaticMatcher(context)

        matched = matcher.match({*NODES}).items()
        assert {n: {c: at[n] for c, at in matched if n in at} for n in NODES} == expected
        groups = matcher.left_to_provision({*NODES})
        assert sorted(node for group in groups for node in group.nodes) == sorted(NODES)
        for left, members in groups:
            assert all({c for c, _ in left} == {*wanting} - expected[n].keys() for n in members)

        scenario.delete(volumes.pop(rng.randrange(len(volumes))))
        volumes.append(random_volume(rng, f"new{step}"))
        scenario.put(volumes[-1])
