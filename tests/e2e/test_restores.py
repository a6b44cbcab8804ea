"""Restores under the real scheduler, and CRDs that come and go while the extender runs."""

import pytest

from tests.harness import custom as c
from tests.harness import manifests as m
from tests.harness.process import wait_for
from tests.restore_cases import ANYWHERE, NODES, RESTORES, SOURCE, restoring

CLAIM = "PersistentVolumeClaim"
SNAPSHOT_KINDS = ("VolumeSnapshot", "VolumeSnapshotContent")
ELSEWHERE = m.preferring(m.term(m.HOST, "n1"))


@pytest.fixture(scope="class")
def crds(plane):
    with c.installed(plane.api, *c.CUSTOM_KINDS):
        yield


@pytest.mark.usefixtures("crds")
class TestWithTheKindsInstalled:
    @pytest.fixture(autouse=True)
    def wiped(self, stage):
        for kind in c.CUSTOM_KINDS:
            stage.api.call("DELETE", c.path_of(kind))

    def test_each_restore_goes_where_it_can_be_made(self, stage):
        stage.start()
        for name, case in RESTORES.items():
            c.create(stage.api, NODES, case.objects, restoring(case))
            custom = sum(obj["kind"] in c.CUSTOM_KINDS for obj in m.flatten(case.objects))
            wait_for(lambda custom=custom: custom_objects(stage.extender) == custom, "the watches")
            stage.settle()

            stage.create(m.pod("db", "data", **ELSEWHERE))

            assert stage.selected("data") == case.fits[0], name
            stage.plane.wipe()
            for kind in c.CUSTOM_KINDS:
                stage.api.call("DELETE", c.path_of(kind))
            wait_for(lambda: custom_objects(stage.extender) == 0, "the watches")

    def disks(self, stage, n2=50):
        driver = stage.start_driver({"n1": 900, "n2": n2})
        c.create(stage.api, SOURCE)
        stage.settle()
        return driver

    @pytest.mark.parametrize(("scheduler", "node"), [("stock", "n1"), ("extender", "n2")])
    def test_a_restore_and_a_fresh_ephemeral_claim(self, stage, scheduler, node):
        self.disks(stage)
        c.create(stage.api, c.snapshot(), m.claim("fresh"))
        stage.start_either(scheduler)
        restored = m.ephemeral("restored")
        restored["ephemeral"]["volumeClaimTemplate"]["spec"] |= c.restored_from()

        stage.create(m.pod("db", "fresh", volumes=[restored], **ELSEWHERE))

        assert stage.placed("db") == node
        assert stage.selected("fresh") == stage.selected("db-restored") == node

    def test_each_obstacle_is_named_and_its_end_wakes_the_pod(self, stage):
        driver = self.disks(stage, n2=15)
        stage.start(flags=[])
        stage.create(m.claim("data", **c.restored_from()), m.claim("fresh"))
        stage.create(m.pod("db", "data", "fresh"))
        stage.refused("db", 'snapshot "snap", which was not found')

        c.create(stage.api, c.snapshot(ready=False))
        stage.refused("db", 'snapshot "snap", which is not ready')

        stage.api.call(
            "PATCH", f"{c.path_of('VolumeSnapshot')}/snap", {"status": {"readyToUse": True}}
        )
        message = stage.refused("db", "together need 20Gi")
        assert "which is on the node with kubernetes.io/hostname in (n2)" in message
        assert not any(stage.annotation(CLAIM, name, m.SELECTED_NODE) for name in ("data", "fresh"))

        driver.disks["n2"] += 5 * m.GI
        assert stage.placed("db") == "n2"


def custom_objects(extender):
    return sum(extender.metric(f'cache_objects{{kind="{kind}"}}') for kind in c.CUSTOM_KINDS)


def wait_for_state(extender, kind, state):
    def latest():
        lines = [line for line in extender.logged("custom resource") if line["kind"] == kind]
        return lines and lines[-1]["state"]

    wait_for(lambda: latest() == state, lambda: f"{kind} to be {state}, not {latest()}", 60)


def test_a_restore_right_after_the_crds_were_installed(stage):
    extender = stage.start()
    wait_for_state(extender, "VolumeSnapshot", "absent")
    stage.enter_context(c.installed(stage.api, *SNAPSHOT_KINDS))
    case = RESTORES["csi-hostpath, with the source gone"]

    c.create(stage.api, NODES, case.objects, restoring(case), m.pod("db", "data", **ELSEWHERE))

    assert stage.selected("data") == "n2"


@pytest.mark.parametrize("fault", [403, 500])
def test_a_restore_is_not_refused_for_kinds_that_cannot_be_read(stage, fault):
    stage.enter_context(c.installed(stage.api, *SNAPSHOT_KINDS))
    proxy = stage.start_proxy()
    proxy.answer = lambda method, path: "volumesnapshot" in path and fault
    stage.start(proxy=proxy)

    c.create(stage.api, NODES, restoring(RESTORES["a cloud disk"]), m.pod("db", "data"))

    assert stage.selected("data") in ANYWHERE


def test_a_crd_is_installed_upgraded_forbidden_and_removed(stage):
    stage.create(m.node("n1"), m.node("n2"), m.bound("data", driver=c.LINSTOR))
    stage.settle()
    extender = stage.start(watchTimeoutSeconds=2)
    stage.callback(c.uninstall, stage.api, "Resources")
    names = (f"web-{i}" for i in range(1000))

    def becomes(state, best):
        def prefers():
            assert extender.is_ready()
            answer = extender.post(
                "prioritize", {"Pod": m.pod("db", "data"), "NodeNames": ["n1", "n2"]}
            )
            return [host["Host"] for host in answer.json() if host["Score"]] == best

        wait_for(prefers, f"the best nodes to be {best}", 60, interval=0.2)
        wait_for_state(extender, "Resources", state)
        assert stage.placed(stage.create(m.pod(next(names)))["metadata"]["name"])

    becomes("absent", [])
    c.install(stage.api, "Resources")
    c.create(stage.api, c.linstor_resource("pv-data", "n1"))
    becomes("watched", ["n1"])

    versions = [c.crd_version("v1-27-1", served=False), c.crd_version("v1-40-0")]
    stage.api.call("PATCH", f"{c.CRDS}/{c.crd_name('Resources')}", {"spec": {"versions": versions}})
    wait_for(lambda: c.is_served(stage.api, "Resources", "v1-40-0"), "the new version")
    upgraded = c.linstor_resource("pv-data", "n2") | {
        "apiVersion": "internal.linstor.linbit.com/v1-40-0"
    }
    c.create(stage.api, upgraded)
    becomes("watched", ["n1", "n2"])

    rules = stage.api.get("ClusterRole", "volume-extender")["rules"]
    stage.callback(stage.api.patch, "ClusterRole", "volume-extender", {"rules": rules})
    without = [rule for rule in rules if rule["resources"] != ["resources"]]
    stage.api.patch("ClusterRole", "volume-extender", {"rules": without})
    becomes("forbidden", [])

    stage.api.patch("ClusterRole", "volume-extender", {"rules": rules})
    becomes("watched", ["n1", "n2"])
    c.uninstall(stage.api, "Resources")
    becomes("absent", [])
    assert {line["outcome"] for line in extender.logged("bind")} == {"bound"}
