"""Prioritize: the most room for new volumes, and the closest fit for existing ones."""

from tests.harness import manifests as m
from tests.harness.memory import Scenario

POD = m.pod("db", "data")


def disks(sizes, *objects, zones="", **settings):
    nodes = [m.node(name, zone=zones[i : i + 1]) for i, name in enumerate(sizes)]
    reports = [m.capacity(name, size) for name, size in sizes.items()]
    return Scenario(nodes, m.tracked_class(), reports, m.claim("data"), objects, **settings)


def test_a_small_claim_tells_large_disks_apart():
    scores = disks({"a": "1Ti", "b": "2Ti", "c": "4Ti"}).scores(POD)

    assert scores == {"a": 2, "b": 5, "c": 10}


def test_only_the_roomiest_gets_ten():
    assert disks({"a": "4000Gi", "b": "3999Gi"}).scores(POD) == {"a": 10, "b": 9}


def test_pack_prefers_the_fullest_disk_that_fits():
    scores = disks({"a": "1Gi", "b": "1Ti", "c": "4Ti"}, scoring="pack").scores(POD)

    assert scores == {"b": 10, "c": 2}


def test_claims_in_flight_count():
    scenario = disks({"a": "100Gi", "b": "100Gi"}, m.claim("other", "50Gi", selected="a"))

    assert scenario.scores(POD) == {"a": 5, "b": 10}


def test_the_smallest_static_volume_that_fits_wins():
    scenario = Scenario(
        map(m.node, "abc"),
        m.static_class(),
        m.claim("data", "90Gi", "local"),
        m.volume("a1", m.on("a"), "50Gi"),
        m.volume("a2", m.on("a"), "1000Gi"),
        m.volume("b1", m.on("b"), "100Gi"),
        m.volume("b2", m.on("b"), "2000Gi"),
        m.volume("c1", m.on("c"), "500Gi"),
    )

    assert scenario.scores(POD) == {"a": 1, "b": 10, "c": 6}


def test_a_pod_that_spreads_over_zones_finds_a_ten_in_each():
    spread = m.pod("db", "data", topologySpreadConstraints=[{"topologyKey": m.ZONE}])
    scenario = disks({"a": "100Gi", "b": "50Gi", "c": "8Ti"}, zones="xxy")

    assert scenario.scores(spread) == {"a": 10, "b": 5, "c": 10}


def test_a_clone_prefers_the_zone_of_its_source_to_more_room():
    scenario = disks(
        {"a": "20Gi", "b": "8Ti"},
        m.bound("source", [m.term(m.ZONE, "x")]),
        m.claim("copy", **m.clone_of("source")),
        zones="xy",
    )

    assert scenario.scores(m.pod("db", "copy")) == {"a": 6, "b": 4}


def test_bound_volumes_and_nodes_that_do_not_fit_score_nothing():
    scenario = disks({"a": "1Gi", "b": "1Ti"}, m.bound("old"))

    assert scenario.scores(m.pod("db", "old")) == {"a": 0, "b": 0}
    assert scenario.scores(POD, ["a", "b", "unknown"]) == {"a": 0, "b": 10, "unknown": 0}
