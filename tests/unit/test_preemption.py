"""Victims free attach slots and ReadWriteOncePod claims, but never bytes."""

import pytest

from tests.harness import manifests as m
from tests.harness.memory import Scenario, decode


def victim(*claims):
    return m.pod("victim", *claims, nodeName="n1", uid="victim")


def disks(*names):
    return [m.bound(name, driver=m.DRIVER) for name in names]


ONE_SLOT = [m.csi_node("n1", limit=1), m.csi_node("n2", limit=0), disks("data", "old")]

# name: (the cluster, the candidates that are kept)
CASES = {
    "only the volume's node": ([m.bound("data", m.on("n2"))], {"n2"}),
    "no node for a lost claim": ([m.bound_claim("data", "v", phase="Lost")], set()),
    "a victim frees its slot": ([ONE_SLOT, victim("old"), m.attachment("pv-old", "n1")], {"n1"}),
    "but not one that another pod shares": (
        [ONE_SLOT, victim("old"), m.pod("stays", "old", nodeName="n1", uid="stays")],
        set(),
    ),
    "a victim frees a ReadWriteOncePod claim": (
        [m.bound("data", modes=["ReadWriteOncePod"]), victim("data")],
        {"n1"},
    ),
    "a victim's volume keeps its bytes": (
        [
            m.tracked_class(),
            m.capacity("n1", "1Gi"),
            m.bound("old", m.on("n1"), "1Ti", "fast"),
            victim("old"),
            m.claim("data"),
        ],
        set(),
    ),
}


@pytest.mark.parametrize(("objects", "kept"), CASES.values(), ids=CASES)
def test_candidates(objects, kept):
    extender = Scenario(m.node("n1"), m.node("n2"), objects).extender
    victims = {"n1": ["victim"], "n2": ["another"]}

    assert extender.preempt(decode(m.pod("db", "data")), {"n1", "n2"}, victims.get) == kept
