"""Many pods at once: no byte, volume or attach slot is promised twice."""

import random
from collections import Counter

import pytest

from tests.harness import manifests as m
from tests.harness.process import wait_for

TEN_DISKS = {f"n{i}": 100 for i in range(10)}
# No claim may expire before the driver has served its burst, even on a busy machine.
EXPIRY = 25


def burst(stage, numbers, size="10Gi", class_name="fast"):
    stage.api.create_many(m.claim(f"c{i}", size, class_name) for i in numbers)
    stage.api.create_many(m.pod(f"p{i}", f"c{i}") for i in numbers)


def test_five_pods_and_room_for_three(stage):
    driver = stage.start_driver({"n1": 10}, report_delay=lambda: 1)
    stage.start()

    burst(stage, range(5), "3Gi")

    first = stage.all_placed(3)
    for name in {f"p{i}" for i in range(5)} - first.keys():
        stage.refused(name, "did not have enough free storage")
    # Well within the expiry, so this passes only if the report shows that the disk has grown.
    driver.disks["n1"] += 5 * m.GI
    stage.all_placed(5, timeout=20)
    assert driver.attempts_on_full_nodes == 0


def test_three_pods_share_one_unbound_claim(stage):
    driver = stage.start_driver({"n1": 10, "n2": 10}, volume_delay=lambda: 1)
    stage.create(m.claim("shared", "6Gi"))
    stage.start()

    stage.api.create_many(m.pod(f"p{i}", "shared") for i in range(3))

    assert len(set(stage.all_placed(3).values())) == 1
    assert driver.free("n1") + driver.free("n2") == 14 * m.GI


def test_a_burst_outlives_the_extender(stage):
    """After a restart a lone claim may gamble, but only after 15 s. By then the reports are in."""
    driver = stage.start_driver(TEN_DISKS, report_delay=lambda: 2, volume_delay=lambda: 0.5)
    extender = stage.start(chargeExpirySeconds=EXPIRY)
    burst(stage, range(50))
    wait_for(lambda: len(stage.placements()) >= 10, "the first pods")

    burst(stage, range(50, 100))
    extender.stop()
    extender.start()

    assert len(stage.placements()) < 100
    stage.all_placed(100)
    assert driver.attempts_on_full_nodes == 0


def test_a_driver_that_reports_late_or_early_while_volumes_go_and_grow(stage):
    rng = random.Random(1)
    driver = stage.start_driver(
        TEN_DISKS,
        report_delay=lambda: rng.choice([0, 0, 1, 3]),
        volume_delay=lambda: rng.choice([0, 0.5, 1.5]),
    )
    stage.start(chargeExpirySeconds=EXPIRY)
    burst(stage, range(60))
    first = stage.all_placed(60)

    roomy = {node: name for name, node in first.items() if driver.free(node) >= 10 * m.GI}
    grown = sorted(roomy.values())[:5]
    for name in grown:
        larger = {"spec": {"resources": {"requests": {"storage": "20Gi"}}}}
        stage.api.patch("PersistentVolumeClaim", f"c{name[1:]}", larger)
    wait_for(lambda: sum(map(driver.free, TEN_DISKS)) == 350 * m.GI, "the expansions")
    burst(stage, range(60, 115))  # 35 fit now, and 20 more once as many have gone
    for name in rng.sample(sorted(first.keys() - grown), 20):
        stage.api.delete("Pod", name)
        stage.api.delete("PersistentVolumeClaim", f"c{name[1:]}")

    stage.all_placed(95)
    assert driver.attempts_on_full_nodes == 0
    assert sum(map(driver.free, TEN_DISKS)) == 0
    wait_for(lambda: stage.extender.metric("charged_bytes") == 0, "the charges to clear")


def test_30_pods_race_for_30_static_volumes(stage):
    stage.api.create_many(m.static_class(), (m.node(f"n{i}") for i in range(10)))
    stage.api.create_many(m.volume(f"v{i}", m.on(f"n{i % 10}"), f"{10 + i}Gi") for i in range(30))
    stage.settle()
    stage.start()

    burst(stage, range(30), class_name="local")

    placed = stage.all_placed(30)
    volumes = {c["metadata"]["name"]: c["spec"] for c in stage.api.list("PersistentVolumeClaim")}
    numbers = [int(volumes[f"c{i}"]["volumeName"][1:]) for i in range(30)]
    assert sorted(numbers) == list(range(30))
    assert [placed[f"p{i}"] for i in range(30)] == [f"n{number % 10}" for number in numbers]


def test_a_burst_stops_at_the_attach_limit(stage):
    stage.api.create_many([m.node(name), m.csi_node(name, limit=4)] for name in ("n1", "n2", "n3"))
    stage.create(m.bound(f"c{i}", driver=m.DRIVER) for i in range(20))
    stage.settle()
    proxy = stage.start_proxy()
    stage.start(proxy=proxy)
    proxy.watch_delay = 0.05  # so that the slots are held by binds, and not by what the watch shows

    stage.api.create_many(m.pod(f"p{i}", f"c{i}") for i in range(20))

    for name in {f"p{i}" for i in range(20)} - stage.all_placed(12).keys():
        stage.refused(name, "exceed max volume count")
    assert Counter(stage.placements().values()) == {"n1": 4, "n2": 4, "n3": 4}


@pytest.mark.parametrize(("scoring", "used"), [("spread", 3), ("pack", 1)])
def test_scoring_sees_what_is_in_flight(stage, scoring, used):
    driver = stage.start_driver({"n1": 100, "n2": 100, "n3": 100})
    driver.is_reporting = False
    stage.start(scoring=scoring)

    for i in range(3):
        burst(stage, [i], "30Gi")
        stage.selected(f"c{i}")

    assert len(set(stage.all_placed(3).values())) == used


def test_free_space_does_not_defeat_a_soft_zone_spread(stage):
    stage.start_driver({"a1": 8000, "a2": 8000, "a3": 8000, "b1": 50, "c1": 50})
    for node in stage.api.list("Node"):
        name = node["metadata"]["name"]
        stage.api.patch("Node", name, {"metadata": {"labels": {m.ZONE: name[0]}}})
    spread = {
        "maxSkew": 1,
        "topologyKey": m.ZONE,
        "whenUnsatisfiable": "ScheduleAnyway",
        "labelSelector": {"matchLabels": {"app": "db"}},
    }
    stage.create(m.claim(f"c{i}") for i in range(3))
    stage.start()

    stage.create(
        m.pod(f"p{i}", f"c{i}", labels={"app": "db"}, topologySpreadConstraints=[spread])
        for i in range(3)
    )

    assert {node[0] for node in stage.all_placed(3).values()} == {"a", "b", "c"}
