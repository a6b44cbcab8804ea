"""A backlog of pods with local volumes, in a cluster that is large enough to nominate them."""

from extender.holds.early_nominations import MIN_NODES
from tests.harness import manifests as m
from tests.harness.living import repelling
from tests.harness.process import wait_for

PODS = 150


def test_the_scheduler_looks_at_one_node_and_no_room_is_kept_in_vain(filled):
    nodes = (m.node(f"n{i}") for i in range(MIN_NODES))
    stage = filled(nodes, (m.bound(f"c{i}", m.on(f"n{i}")) for i in range(PODS + 1)))
    extender = stage.start_extender(logLevel="debug")
    stage.create(m.pod("rival", labels={"app": "db"}, nodeName=f"n{PODS}"))
    stage.create(m.pod(f"p{i:03}", f"c{i}") for i in range(PODS))
    stage.create(m.pod("repelled", f"c{PODS}", **repelling("db")))

    stage.start_scheduler(extender)

    placed = stage.all_placed(PODS + 1)
    assert all(placed[f"p{i:03}"] == f"n{i}" for i in range(PODS))
    # How many the nominations reach before the scheduler does depends on who gets the CPU.
    assert sum(line["nodes"] == 1 for line in extender.logged("filter")) > PODS / 20
    stage.refused("repelled", "anti-affinity")
    wait_for(lambda: extender.metric("holds") == 0, "the nomination to be withdrawn")
