"""A restore goes to its snapshot's node, and waits until that is known."""

import json

import pytest

from extender.cluster.custom_resources import OPTIONAL_KINDS
from extender.cluster.view import Cluster
from extender.objects import kinds
from extender.rules.evaluate import evaluate
from extender.state.files import load_state
from tests.harness import custom as c
from tests.harness import manifests as m
from tests.harness.memory import Scenario, decode
from tests.restore_cases import ANYWHERE, NODES, RESTORES, SOURCE, restoring

EVERY_KIND = (*kinds.VIEW_KINDS, *OPTIONAL_KINDS)
POD = m.pod("db", "data")
PLAIN = RESTORES["by the source volume"]


@pytest.mark.parametrize("case", RESTORES.values(), ids=RESTORES)
def test_where_a_restore_may_go(case, tmp_path):
    objects = [NODES, case.objects, restoring(case)]
    assert Scenario(objects, known=EVERY_KIND).fits(POD) == case.fits

    (tmp_path / "dump.json").write_text(json.dumps([*m.flatten(objects)]))
    state = load_state(tmp_path)
    cluster = Cluster.of(state.objects, state.known)
    assert sorted(evaluate(cluster, decode(POD), set(cluster.nodes)).fits) == case.fits


def test_the_reason_names_the_snapshot_and_its_node():
    _, reasons = Scenario(NODES, PLAIN.objects, restoring(PLAIN), known=EVERY_KIND).filter(POD)

    assert reasons["n1"].endswith(
        'claim "data" is restored from snapshot "snap", '
        "which is on the node with kubernetes.io/hostname in (n2)"
    )


# name: (the cluster, words of the reason, what mends it)
WAITS = {
    "missing": ([], "was not found", c.snapshot()),
    "not ready": (c.snapshot(ready=False), "is not ready", c.snapshot()),
    "its content is yet to be seen": (c.snapshot()[1], "is not ready", c.snapshot()[0]),
}


@pytest.mark.parametrize(("objects", "words", "mend"), WAITS.values(), ids=WAITS)
def test_the_pod_waits_and_is_woken(objects, words, mend):
    scenario = Scenario(NODES, SOURCE, objects, restoring(PLAIN), known=EVERY_KIND)
    passed, reasons = scenario.filter(POD)
    assert not passed and words in reasons["n2"]

    scenario.put(mend)

    refused = scenario.extender.refused
    assert all(refused.reconsider(*hint) for hint in refused.take_hints().items())
    assert scenario.fits(POD) == ["n2"]


def test_a_restore_waits_for_a_list_that_is_under_way_but_not_for_one_that_failed():
    scenario = Scenario(NODES, restoring(PLAIN))
    scenario.cluster.custom.loading.add(kinds.SNAPSHOTS)
    assert "has yet to read" in scenario.filter(POD)[1]["n1"]

    scenario.cluster.custom.loading.clear()

    assert scenario.fits(POD) == ANYWHERE


def test_a_snapshot_that_goes_while_its_volume_is_made_does_not_stop_the_pod():
    claim = m.claim("data", selected="n2", **c.restored_from())

    assert Scenario(NODES, m.storage_class("fast"), claim, known=EVERY_KIND).fits(POD) == ["n2"]
