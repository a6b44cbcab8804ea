"""What `explain` says of holds, restores, replicas and budgets."""

import json
import time

import pytest

from tests.harness import custom
from tests.harness import manifests as m
from tests.harness.holding import Guarded, db, owned, waiting, web
from tests.harness.living import PLACEHOLDER
from tests.unit import explain_cases as c
from tests.unit import explain_field_cases as f
from tests.unit.explaining import dump, explain, report, words

HELD = 'node(s) had room held for another pod: pod "default/db-0" is restarting beside its data'
NODE = [m.node("n1", cpu="2"), c.LOCAL]


def successor():
    return c.aged(db(), 10)


def outcome(state, name):
    result = explain(name, state)
    return report(name, state)["pods"][0]["cause"], result.exit_code, words(result)


def test_a_pod_that_is_kept_out_learns_whose_room_it_is(tmp_path):
    cause, status, text = outcome(dump(tmp_path, NODE, successor(), waiting(web())), "web")

    assert (cause, status) == ("room_held", 0)
    assert "Room on n1 is held for pod default/db-0, for up to" in text


def test_the_holder_learns_of_its_hold(tmp_path):
    assert "Room is held for it on n1" in outcome(dump(tmp_path, NODE, successor()), "db-0")[2]


def test_a_hold_that_only_the_server_knows_is_taken_from_the_schedulers_message(tmp_path):
    state = dump(tmp_path, NODE, waiting(web(scheduler="renamed"), f"0/1 nodes: 1 {HELD}."))
    cause, status, text = outcome(state, "web")

    assert (cause, status) == ("room_held", 0)
    assert 'held for pod "default/db-0"' in text


def test_a_pod_of_the_default_scheduler_learns_it_from_the_placeholder(tmp_path):
    node = Guarded()
    node.remove(db(nodeName="n1"))
    (placeholder,) = node.step()
    record = json.loads(placeholder["metadata"]["annotations"][PLACEHOLDER])
    record["deadline"] = int(time.time()) + 600
    placeholder["metadata"]["annotations"][PLACEHOLDER] = json.dumps(record)
    state = dump(tmp_path, NODE, placeholder, waiting(web(scheduler="default-scheduler")))

    cause, status, text = outcome(state, "web")
    assert (cause, status) == ("room_held", 0)
    assert "held for pod default/db-0, for up to 9 minutes" in text
    assert "held for pod default/db-0" in words(explain("node/n1", state))


def test_a_new_replica_waits_for_a_returning_sibling(tmp_path):
    new = owned(waiting(m.pod("db-1", "new", uid="1", labels=f.DB, affinity=f.apart())))
    objects = [c.N1, c.LOCAL, m.storage_class("fast"), m.claim("new"), successor(), new]

    assert outcome(dump(tmp_path, objects), "db-1")[:2] == ("sibling_waiting", 0)


SOURCE = m.bound("source", m.on("n2"), driver=m.DRIVER)
RESTORE = [c.N1, m.storage_class("fast"), SOURCE, m.claim("data", **custom.restored_from())]
CONTENT, UNREADY = custom.snapshot(ready=False)
# name: (the snapshot and the node n2, cause, exit status, words)
RESTORES = {
    "is missing": ([c.N2, custom.snapshot("other")], "snapshot_not_found", 1, "volumesnapshots"),
    "is being taken": ([c.N2, CONTENT, UNREADY], "snapshot_not_ready", 0, "is not ready"),
    "fails": (
        [c.N2, CONTENT, UNREADY, c.warning(UNREADY, "SnapshotFailed", "pool is full")],
        "snapshot_not_ready",
        1,
        "pool is full",
    ),
    "is on a cordoned node": ([c.cordoned("n2"), custom.snapshot()], "node_cordoned", 1, "only n2"),
    "is on a node that is gone": (
        [custom.snapshot(driver="hostpath.csi.k8s.io", managed_by="n2")],
        "snapshot_elsewhere",
        1,
        "from a backup",
    ),
}


@pytest.mark.parametrize(("objects", "cause", "status", "phrase"), RESTORES.values(), ids=RESTORES)
def test_a_restore_whose_snapshot(tmp_path, objects, cause, status, phrase):
    found = outcome(dump(tmp_path, RESTORE, objects, c.app("data")), "app")
    assert (*found[:2], phrase in found[2]) == (cause, status, True), found[2]


def test_a_restore_in_a_dump_without_snapshots_is_not_cleared(tmp_path):
    _, _, text = outcome(dump(tmp_path, RESTORE, c.app("data")), "app")

    assert "the snapshot that a claim is restored from" in text
    assert "volumesnapshots (not in the dump)" in text


REPLICATED = [
    [c.N1, c.N2, m.bound("one", driver=custom.LONGHORN), m.bound("two", driver=custom.LONGHORN)],
    [
        custom.longhorn_replica("pv-one", "n2"),
        custom.longhorn_replica("pv-one", "n1", failedAt="x"),
    ],
    [custom.longhorn_replica("pv-two", node) for node in ("n1", "n2")],
]


def test_a_drain_names_snapshots_and_last_replicas(tmp_path):
    elsewhere = [m.bound("far", m.on("n1"), driver=m.DRIVER), custom.snapshot("far", of="pv-far")]
    state = dump(tmp_path, REPLICATED, SOURCE, custom.snapshot(), elsewhere)
    drain = report("node/n2", state)["drain"]

    assert drain["snapshots"] == ["default/snap"]
    assert [volume["name"] for volume in drain["volumes"]] == ["pv-source", "pv-one"]
    assert "only sound replica" in words(explain("node/n2", state))


def test_a_claim_shows_its_replicas(tmp_path):
    assert "has replicas on n1, n2" in explain("pvc/two", dump(tmp_path, REPLICATED)).output


def test_a_budget_is_given_with_what_is_left_of_it(tmp_path):
    budgeted = m.storage_class(
        "path", "rancher.io/local-path", annotations={"volume-extender/budget": "100Gi"}
    )
    used = m.bound("used", m.on("n1"), "80Gi", "path")
    state = dump(tmp_path, c.N1, budgeted, used, m.claim("data", "30Gi", "path"), c.app("data"))
    cause, status, text = outcome(state, "app")

    assert (cause, status) == ("over_budget", 1)
    assert "n1: 20Gi left of the budget, 0 in flight, 30Gi needed" in text


def test_a_volume_that_the_report_may_show_already_leaves_the_node_open(tmp_path):
    def stamp(obj, ago):
        return c.aged(obj, ago)["metadata"]["creationTimestamp"]

    volume, claim = m.bound(
        "made",
        m.on("n1"),
        "60Gi",
        "fast",
        driver=m.DRIVER,
        annotations={m.PROVISIONED_BY: m.DRIVER},
    )
    left = m.capacity("n1", "40Gi")
    written = [
        {"manager": "csi-provisioner", "time": stamp(left, 25), "fieldsV1": {"f:capacity": {}}}
    ]
    left = c.changed(c.aged(left, 9000), "metadata", managedFields=written)
    pod = c.aged(c.app("data"), 20)
    state = dump(
        tmp_path,
        c.N1,
        c.FAST,
        left,
        c.aged(volume, 30),
        c.aged(claim, 31),
        m.claim("data", "30Gi"),
        pod,
    )
    found = report("app", state)["pods"][0]

    assert found["openNode"] == "n1"
    assert found["status"] == "waiting" and "0 to 40Gi are free" in str(found)


def test_a_manifest_is_not_stuck_on_a_pool_whose_size_is_in_doubt(tmp_path):
    made = m.provisioned(m.claim("made", meta={"uid": "1"}), "n1", "60Gi")
    disk = c.N1, c.FAST, m.capacity("n1", "40Gi"), c.aged(made, 2)

    _, status, text = outcome(
        dump(tmp_path, disk, m.claim("data", "30Gi"), m.pod("app", "data")), "app"
    )

    assert status == 0 and "0 to 40Gi are free" in text
