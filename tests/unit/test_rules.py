"""Which nodes a pod's volumes allow, and the reason for each other one."""

import pytest

from extender.objects import kinds
from extender.rules.model import Unread
from tests.cases import CASES, NODES, rooms
from tests.harness import manifests as m
from tests.harness.memory import Scenario


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_verdict(case):
    passed, reasons = Scenario(case.nodes, case.objects).filter(case.pod)

    assert passed == case.fits
    assert sorted([*passed, *reasons]) == sorted(node["metadata"]["name"] for node in case.nodes)
    assert case.reason in "\n".join(reasons.values())


def test_a_name_that_the_view_lacks_is_refused_only_to_a_pod_with_volumes():
    scenario = Scenario(NODES, m.bound("data"))

    assert scenario.filter(m.pod("db", "data"), ["n1", "new"]) == (
        ["n1"],
        {"new": "node(s) not known to volume-extender"},
    )
    assert scenario.filter(m.pod("web"), ["n1", "new"]) == (["n1", "new"], {})


def test_a_reason_holds_no_figure_of_one_node():
    _, reasons = Scenario(NODES, rooms("1Gi", "2Gi", "3Gi"), m.claim("data")).filter(
        m.pod("db", "data")
    )

    assert len(reasons) == 3
    assert len(set(reasons.values())) == 1


def test_a_reason_survives_the_schedulers_formatting():
    _, reasons = Scenario(NODES).filter(m.pod("db", "100%\n\x1b[31mé" + "x" * 2000))

    assert reasons["n1"].startswith('persistentvolumeclaim "100???[31m?x')
    assert len(reasons["n1"]) <= 600


UNREAD = {
    kinds.CLAIMS: [],
    kinds.VOLUMES: [m.bound_claim("data", "v")],
    kinds.CLASSES: [m.claim("data")],
    kinds.CAPACITIES: [m.tracked_class(), m.claim("data")],
}


@pytest.mark.parametrize("kind", UNREAD, ids=lambda kind: kind.plural)
def test_an_unread_kind_is_not_taken_for_empty(kind):
    scenario = Scenario(NODES, UNREAD[kind], known=set(kinds.VIEW_KINDS) - {kind})

    with pytest.raises(Unread, match=f"{kind.plural} were not read"):
        scenario.filter(m.pod("db", "data"))
