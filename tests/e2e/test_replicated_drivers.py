"""Longhorn's and LINSTOR's objects, on the real API server and beside the stock scheduler."""

import pytest

from tests.harness import custom as c
from tests.harness import manifests as m
from tests.harness.process import wait_for
from tests.replicated_cases import NODES, REPLICATED

KINDS = "LonghornNode", "LonghornSetting", "Replica"


@pytest.fixture(scope="module")
def with_longhorn(plane):
    with c.installed(plane.api, *KINDS):
        yield


@pytest.mark.parametrize("scheduler", ["stock", "extender"])
@pytest.mark.parametrize("case", REPLICATED.values(), ids=REPLICATED)
def test_a_node_is_chosen(stage, with_longhorn, scheduler, case):
    for kind in KINDS:
        stage.callback(stage.api.call, "DELETE", c.path_of(kind))
    c.create(stage.api, NODES, case.objects)
    stage.settle()
    if scheduler == "stock":
        stage.start_stock()
    else:
        extender = stage.start()
        wait_for(lambda: str(extender.logged("custom resource")).count("watched") >= 3, "the kinds")

    stage.create(m.pod("db", "data", "wal"))

    def chosen():
        selected = stage.annotation("PersistentVolumeClaim", "data", m.SELECTED_NODE)
        return stage.node_of("db") or selected

    assert wait_for(chosen, lambda: stage.message_of("db")) in case.fits or scheduler == "stock"
