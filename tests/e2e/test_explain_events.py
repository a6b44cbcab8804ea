"""`serve` posts the verdict that the scheduler's own event lacks."""

from tests.harness import manifests as m
from tests.harness.process import wait_for
from tests.unit.explain_cases import HUNDRED_TAINTED
from tests.unit.explaining import report


def verdicts(stage, pod):
    events = stage.api.list(
        "Event", fieldSelector=f"reason=VolumeVerdict,involvedObject.name={pod}"
    )
    return sorted(event["message"] for event in events)


def test_two_replicas_post_each_verdict_once(stage):
    stage.api.create_many(HUNDRED_TAINTED, m.storage_class("fast"))
    stage.create(m.bound("data", m.on("node-0")), m.bound("foo", m.on("node-1")))
    stage.settle()
    stage.api.delete("PersistentVolume", "pv-foo")
    replicas = [stage.start_extender(), stage.start()]
    # The first two are there the longest, so an event for either would be the first to come.
    roomy = {"nodeSelector": {m.HOST: "node-2"}, "tolerations": [{"operator": "Exists"}]}
    stage.create(m.claim("slow"), m.pod("slow", "slow", **roomy))
    stage.selected("slow")
    stage.create(
        m.pod("foreign", "foo", scheduler="other"), m.pod("lost", "foo"), m.pod("db", "data")
    )

    lost = 'claim "foo" is Lost: its volume "pv-foo" no longer exists'
    tainted = 'claim "data" allows only node-0, which has untolerated taint team-0=yes:NoSchedule'
    wait_for(lambda: lost in verdicts(stage, "lost") and verdicts(stage, "db"), "both verdicts")
    assert "foo" not in stage.refused("lost", "untolerated taint")
    assert "node-0" not in stage.refused("db", "untolerated taint")
    assert lost in stage.plane.kubectl("describe", "pod/lost").stdout
    assert report("db", f"--kubeconfig={stage.plane.kubeconfig()}")["verdict"] == tainted

    stage.api.patch("Node", "node-0", {"spec": {"taints": None, "unschedulable": True}})
    cordoned = 'claim "data" allows only node-0, which is cordoned'
    wait_for(lambda: cordoned in verdicts(stage, "db"), "the new verdict")
    assert verdicts(stage, "db") == [tainted, cordoned]
    assert verdicts(stage, "foreign") == verdicts(stage, "slow") == []
    posted = [entry["pod"] for replica in replicas for entry in replica.logged("posted a verdict")]
    assert posted.count("default/lost") == 1
    assert not [replica for replica in replicas if replica.logged("could not post a verdict")]
