"""An unmodified kube-scheduler places pods through the extender."""

import pytest

from tests.harness import manifests as m
from tests.harness.process import wait_for

CONFIGURATIONS = {
    "scheduler.yaml": "volume-scheduler",
    "scheduler-alongside.yaml": "default-scheduler",
}


@pytest.mark.parametrize(("config", "scheduler"), CONFIGURATIONS.items())
def test_pods_find_their_volumes_among_300_nodes(stage, config, scheduler):
    stage.start_driver({"small": 5, "large": 100})
    stage.plane.store(
        m.node(f"n{i}.example.internal", host=f"n{i}", zone=f"z{i % 3}") for i in range(298)
    )
    stage.create(
        m.static_class(),
        m.bound("local", m.on("n271")),
        m.bound("zonal", [m.term(m.ZONE, "z2")]),
        m.volume("too-small", m.on("n5"), "1Gi"),
        m.volume("static", m.on("n190"), "20Gi"),
    )
    stage.settle()
    stage.create(m.claim("static", class_name="local"), m.claim("fresh"))
    stage.start(config)

    stage.create(
        m.pod(name, name, scheduler=scheduler) for name in ("local", "zonal", "static", "fresh")
    )
    stage.create(m.pod("scratch", volumes=[m.ephemeral("tmp")], scheduler=scheduler))
    stage.create(m.pod("plain", scheduler=scheduler))

    placed = stage.all_placed(6)
    assert placed["local"] == "n271.example.internal"
    assert stage.api.get("Node", placed["zonal"])["metadata"]["labels"][m.ZONE] == "z2"
    assert placed["static"] == "n190.example.internal"
    assert placed["fresh"] == placed["scratch"] == "large"
    claims = {c["metadata"]["name"]: c["spec"] for c in stage.api.list("PersistentVolumeClaim")}
    assert claims["static"]["volumeName"] == "static"
    assert claims["fresh"]["volumeName"] and claims["scratch-tmp"]["volumeName"]
    assert stage.extender.metric("request_duration_seconds_count") >= 6


def test_a_pending_pod_says_which_volume_is_at_fault(stage):
    stage.plane.store(m.node(f"n{i}", zone="z1") for i in range(300))
    stage.create(
        m.bound("foo", m.on("n1")),
        m.bound("far", [m.term(m.ZONE, "z9")]),
        m.claim("now", class_name="typo"),
        m.claim("foreign-tmp"),
    )
    stage.settle()
    stage.api.delete("PersistentVolume", "pv-foo")
    wait_for(
        lambda: stage.api.get("PersistentVolumeClaim", "foo")["status"]["phase"] == "Lost", "Lost"
    )
    stage.start()
    stage.create(
        m.pod("lost", "foo"), m.pod("far", "far"), m.pod("now", "now"), m.pod("gone", "nope")
    )
    stage.create(m.pod("foreign", volumes=[m.ephemeral("tmp")]))

    lost = '300 persistentvolumeclaim "foo" bound to non-existent persistentvolume "pv-foo".'
    assert stage.refused("lost", lost).startswith("0/300 nodes are available")
    stage.refused(
        "far",
        "300 node(s) didn't match PersistentVolume's node affinity: claim \"far\" is on volume "
        '"pv-far", which needs topology.kubernetes.io/zone in (z9).',
    )
    stage.refused("now", 'unbound immediate PersistentVolumeClaims: claim "now" names class "typo"')
    stage.refused("gone", 'persistentvolumeclaim "nope" not found')
    stage.refused("foreign", "PVC default/foreign-tmp was not created for pod default/foreign")
