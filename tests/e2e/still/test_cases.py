"""Each situation from the field, stored by the real API server and judged by the real scheduler."""

import pytest

from tests.cases import CASES
from tests.harness import manifests as m
from tests.harness.process import wait_for

CREATABLE = {name: case for name, case in CASES.items() if case.can_be_created}


@pytest.fixture(scope="module")
def stage(frozen):
    frozen.start_scheduler(frozen.extender)
    return frozen


@pytest.mark.parametrize("case", CREATABLE.values(), ids=CREATABLE)
def test_the_scheduler_follows_the_verdict(stage, case):
    stage.plane.wipe()
    if "in flight" in case.reason:  # what was learnt of a pool outlives the earlier cases
        stage.extender.stop()
        stage.extender.start()
        stage.extender.wait_ready()
    for obj in m.flatten([case.nodes, case.objects]):
        stage.api.create_with_status(obj)
    names = [node["metadata"]["name"] for node in case.nodes]
    wait_for(lambda: stage.extender.filter(case.pod, names)["NodeNames"] == case.fits, "filter")
    # The pod would rather have any node that it must not get.
    wrong = {"matchFields": [m.expression("metadata.name", n, operator="NotIn") for n in case.fits]}
    decided = len(stage.extender.logged("bind"))

    stage.create(m.pod("db", *case.claims, volumes=case.volumes, **m.preferring(wrong)))

    if case.fits:
        wait_for(lambda: stage.node_of("db") or is_binding(stage), "a bind")
        stage.api.delete("Pod", "db")  # no controller runs, so a bind that waits ends only now
        binds = wait_for(lambda: binds_of_db(stage, decided), "the bind to end")
        assert binds[0]["node"] in case.fits
    elif "already in-use" in case.reason:  # the scheduler's own plugin, in its version's words
        stage.refused("db", "ReadWriteOncePod access mode")
    else:
        stage.refused("db", case.reason.partition(": claim")[0] or "nodes are available")


def is_binding(stage):
    return stage.extender.metric("waiting_binds")


def binds_of_db(stage, skip):
    return [line for line in stage.extender.logged("bind")[skip:] if line["pod"] == "default/db"]
