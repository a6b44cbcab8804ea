"""No guess about Longhorn or LINSTOR refuses a pod."""

import pytest

from tests.harness import custom as c
from tests.harness import manifests as m
from tests.harness.memory import KINDS, OPTIONAL, Scenario
from tests.replicated_cases import NODES, ON_BOTH, REPLICATED, claims, disks

POD = m.pod("db", "data", "wal")
EVERYTHING = [*KINDS.values(), *OPTIONAL.values()]


@pytest.mark.parametrize("case", REPLICATED.values(), ids=REPLICATED)
def test_the_nodes_that_fit(case):
    assert Scenario(NODES, case.objects, known=EVERYTHING).fits(POD) == case.fits


def test_disks_refuse_nothing_while_the_setting_cannot_be_read():
    known = [kind for kind in EVERYTHING if kind.name != "LonghornSetting"]

    assert (
        Scenario(NODES, c.longhorn_class(), disks([0], [0]), claims(1), known=known).fits(POD)
        == ON_BOTH
    )


def test_otherwise_the_disks_score():
    scenario = Scenario(
        NODES, c.longhorn_class("disabled"), disks([100], [900]), claims(1), known=EVERYTHING
    )

    assert scenario.scores(POD) == {"n1": 1, "n2": 10}


@pytest.mark.parametrize("end", ["its replica has a disk", "the expiry"])
def test_a_new_volume_is_in_flight_until(end):
    scenario = Scenario(NODES, c.longhorn_class(), disks([100], []), claims(20), known=EVERYTHING)
    other = m.claim("other", "70Gi", selected="n1", meta={"uid": "1"})
    scenario.put(other)
    scenario.put(m.provisioned(other, "n1", "70Gi", c.LONGHORN))
    assert not scenario.fits(POD)

    if end == "the expiry":
        scenario.wait(121)
    else:
        scenario.put(c.longhorn_node("n1", 40, volumes=["pvc-1"]))

    assert scenario.fits(POD) == ["n1"]
