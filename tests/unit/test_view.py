"""The indexes follow events: however a view came about, it answers as one built afresh."""

import copy
import random

import pytest

from extender.cluster.indexes.labels import LabelIndex
from extender.objects.selectors import Requirement
from extender.rules.evaluate import evaluate
from extender.rules.static_volumes import StaticMatcher
from tests.harness import manifests as m
from tests.harness.generator import Generator
from tests.harness.memory import Scenario, decode


def answers(scenario, pods, nodes):
    return [(scenario.filter(pod, nodes), scenario.scores(pod, nodes)) for pod in pods]


def by_identity(objects):
    """Without `selected-node`: what the ledger holds depends on the order of events."""
    objects = copy.deepcopy(objects)
    for obj in objects:
        obj["metadata"].get("annotations", {}).pop(m.SELECTED_NODE, None)
        if obj["kind"] == "Pod":  # a placed pod cannot change, but another can take its name
            obj["metadata"]["uid"] = str(hash(repr(obj)))
    return {(obj["kind"], obj["metadata"]["name"]): obj for obj in objects}


@pytest.mark.parametrize("seed", range(8))
def test_a_view_that_followed_events_equals_a_rebuilt_one(seed):
    before, after = Generator(seed), Generator(seed + 1000)
    current, wanted = by_identity(before.objects), by_identity(after.objects)
    followed = Scenario(current.values())
    changes = sorted(current.keys() | wanted.keys())
    random.Random(seed).shuffle(changes)

    for step, key in enumerate(changes):
        if step % 60 == 0:
            pods = before.pods[:20] + after.pods[:20]
            rebuilt = Scenario(current.values())
            assert answers(followed, pods, after.nodes) == answers(rebuilt, pods, after.nodes)
        if key in wanted:
            followed.put(current.setdefault(key, wanted[key]), wanted[key])
            current[key] = wanted[key]
        else:
            followed.delete(current.pop(key))

    expected = answers(Scenario(wanted.values()), after.pods, after.nodes)
    assert answers(followed, after.pods, after.nodes) == expected


@pytest.mark.parametrize("seed", range(20))
def test_nodes_judged_together_get_the_verdicts_that_they_get_alone(seed):
    generated = Generator(seed)
    cluster = Scenario(generated.objects).cluster

    def reasons(pod, nodes):
        asked = set(nodes)
        verdict = evaluate(cluster, pod, asked)
        assert asked == set(nodes)  # wake-ups pass the view's own set of names
        refused = [(node, reason.text) for reason, nodes, _ in verdict.refusals for node in nodes]
        return sorted([(node, "") for node in verdict.fits] + refused)

    for pod in map(decode, generated.pods):
        alone = [pair for node in generated.nodes for pair in reasons(pod, [node])]
        assert reasons(pod, generated.nodes) == sorted(alone)


@pytest.mark.parametrize("seed", range(20))
def test_matching_by_sets_agrees_with_matching_node_by_node(seed):
    generated = Generator(seed, nodes=6)
    cluster, nodes = Scenario(generated.objects).cluster, set(generated.nodes)
    matched = 0

    for pod in generated.pods:
        volumes = evaluate(cluster, decode(pod), nodes).context
        matcher = StaticMatcher(volumes)
        for left, members in matcher.left_to_provision(nodes):
            served = {claim for claim, _ in set(volumes.delayed) - set(left)}
            matches = {claim: at.keys() for claim, at in matcher.match(members).items() if at}
            assert matches == dict.fromkeys(served, members)
            matched += len(served)

    assert matched > 10


def test_a_label_that_is_indexed_late_follows_every_change():
    rng, index = random.Random(0), LabelIndex()
    for step in range(400):
        labels = {key: rng.choice("xy") for key in rng.sample("abcdef"[: 1 + step // 70], 1)}
        index.put(f"n{rng.randrange(30)}", rng.choice([labels, labels, None]))
        asked = Requirement(rng.choice("abcdefg"), rng.choice(["In", "NotIn"]), ("x",))
        expected = {name for name, has in index.labels.items() if asked.accepts(has.get(asked.key))}
        assert index.select(((asked,),)) == expected
