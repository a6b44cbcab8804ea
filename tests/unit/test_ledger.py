"""What counts against a disk of 100Gi, and for how long."""

import itertools

import pytest

from extender import metrics
from extender.rules.evaluate import evaluate
from tests.harness import manifests as m
from tests.harness.memory import ManualClock, Scenario, decode

EXPIRY = 120
_versions = itertools.count(1)


def ago(seconds):
    return ManualClock().timestamp(ago=seconds)


def claim(name, size, class_name="fast", *, selected="n1", created=None, **more):
    meta = {"uid": name, "resourceVersion": str(next(_versions)), "creationTimestamp": created}
    return m.claim(name, f"{size}Gi", class_name, selected=selected, meta=meta, **more)


def volume(name, size, created=None, class_name="fast", node="n1", **spec):
    made = m.provisioned(claim(name, size, class_name), node, f"{size}Gi")
    made["metadata"]["creationTimestamp"] = created
    made["spec"] |= spec
    return made


def made(name, size, created=None, class_name="fast", **spec):
    bound = claim(name, size, class_name, volumeName=f"pvc-{name}")
    return [volume(name, size, created, class_name, **spec), bound]


def old(name, size, **spec):
    return made(name, size, ago(3600), **spec)


def report(size, written=None, class_name="fast", node="n1"):
    made = m.capacity(node, f"{size}Gi", class_name)
    made["metadata"] |= m.written_at(written) if written else {}
    return made


class Disk(Scenario):
    def __init__(self, *objects, free=100, written=None, **class_options):
        classes = m.tracked_class(**class_options)
        super().__init__(m.node("n1"), classes, report(free, written or ago(3000)), objects)

    @property
    def unreported(self):
        return self.cluster.ledger.unreported_bytes() // m.GI

    def takes(self, *sizes, class_name="fast", waited=0):
        names = [f"probe-{i}" for i in range(len(sizes))]
        self.put(m.claim(n, f"{s}Gi", class_name) for n, s in zip(names, sizes, strict=True))
        pod = m.pod("probe", *names)
        pod["metadata"]["creationTimestamp"] = self.cluster.clock.timestamp(ago=waited)
        return "n1" in self.fits(pod)

    @property
    def room(self):
        """The largest claim, in Gi, that a new pod is given."""
        return next((size for size in range(200, 0, -1) if self.takes(size)), 0)

    def provision(self, name, size, **more):
        self.put(claim(name, size, more.get("class_name", "fast")))
        self.put(made(name, size, self.cluster.clock.timestamp(), **more))


@pytest.fixture
def disk():
    return Disk()


def test_a_claim_counts_from_selected_node_whoever_set_it(disk):
    disk.put(claim("a", 40))

    assert disk.room == 60


def test_a_claim_counts_once_and_never_against_itself(disk):
    disk.put(claim("a", 100), claim("a", 100))

    assert disk.unreported == 100
    assert disk.fits(m.pod("first", "a")) == disk.fits(m.pod("second", "a")) == ["n1"]


@pytest.mark.parametrize("order", [*itertools.permutations(range(3))], ids=str)
def test_the_volume_the_binding_and_the_report_may_come_in_any_order(disk, order):
    disk.put(claim("a", 40))
    events = [*made("a", 40), report(60)]

    for index in order:
        disk.put(events[index])
        assert disk.room == 60
        disk.wait(1)
    assert disk.unreported == 0


def test_a_pending_claim_still_counts_while_a_newer_one_is_made_and_reported(disk):
    disk.put(claim("older", 40), claim("newer", 40), made("newer", 40), report(60))

    assert disk.room == 20


@pytest.mark.parametrize("new_volume", [[], made("new", 40)], ids=["pending", "made"])
def test_an_expansion_counts_beside_a_new_claim(new_volume):
    disk = Disk(old("old", 10))
    disk.put(claim("new", 40), new_volume, old("old", 50)[::-1], report(60))

    assert disk.room == 20


def test_an_expansion_counts_from_the_larger_request():
    disk = Disk(old("a", 10), free=90)
    disk.put(old("a", 50)[1])

    assert disk.room == 50


def test_an_expansion_counts_only_while_the_pool_has_room_for_it():
    disk = Disk(old("a", 10), old("b", 50), free=40)

    disk.put(old("a", 20 * 1024)[1])
    assert disk.room == 40
    disk.put(old("a", 80)[1])
    assert disk.room == 40
    disk.delete(old("b", 50))
    disk.put(report(90))
    assert disk.room == 20


def test_a_volume_that_is_larger_than_its_request_counts_in_full(disk):
    disk.put(claim("a", 1), volume("a", 4))

    assert disk.room == 96


def test_a_volume_that_no_report_shows_stops_counting_and_that_is_counted(disk):
    before = metrics.EXPIRED_CHARGES._value.get()
    disk.provision("a", 40)

    disk.wait(EXPIRY - 1)
    assert (disk.room, disk.unreported) == (60, 40)
    disk.wait(2)
    assert (disk.room, disk.unreported) == (100, 0)
    disk.wait(3 * EXPIRY)
    assert metrics.EXPIRED_CHARGES._value.get() == before + 1


NEVER_COMPLETE = {
    "a claim": [claim("a", 85)],
    "a claim with a pod": [claim("a", 85), m.pod("db", "a")],
    "an expansion": [old("old", 95)[1]],
}


@pytest.mark.parametrize("objects", NEVER_COMPLETE.values(), ids=NEVER_COMPLETE)
def test_nothing_is_in_flight_for_longer_than_the_expiry(objects):
    disk = Disk(old("old", 10), free=90)
    disk.put(objects)

    disk.wait(EXPIRY - 1)
    assert disk.room == 5
    disk.wait(2)
    disk.put(objects)
    assert disk.room == 90 and disk.takes(45, 45)


def test_an_outage_starts_the_time_in_flight_again():
    disk = Disk(claim("a", 95), free=100)
    disk.wait(EXPIRY - 1)
    disk.cluster.ledger.pause()

    disk.wait(EXPIRY - 1)
    assert disk.room == 5
    disk.wait(2)
    assert disk.room == 100


@pytest.mark.parametrize("seconds", [EXPIRY + 5, 10 * EXPIRY])
def test_a_report_that_an_outage_held_up_is_not_taken_to_have_come(disk, seconds):
    disk.provision("a", 30)
    disk.wait(1)
    disk.cluster.clock.now += seconds
    disk.cluster.ledger.pause()

    for _ in range(3):
        disk.wait(1)
        assert disk.room == 70
    disk.wait(EXPIRY)  # with no new report even now, the old one is the truth
    assert disk.room == 100


def test_being_turned_down_and_selected_again_is_no_progress(disk):
    for _ in range(2 * EXPIRY // 10 + 1):
        disk.put(claim("a", 95, selected=None), claim("a", 95))
        disk.wait(10)

    assert disk.takes(50, 50)


def test_a_claim_that_cannot_fit_does_not_count(disk):
    disk.put(claim("a", 10 * 1024), m.pod("db", "a"))

    assert disk.takes(50, 50)


def test_a_claim_that_names_anothers_volume_is_not_its_expansion():
    disk = Disk(old("a", 50), free=50)
    disk.put(claim("other", 95, selected=None, volumeName="pvc-a"))

    assert disk.takes(25, 25)


@pytest.mark.parametrize(("selected", "room"), [(3600, 100), (10, 5)])
def test_a_start_dates_a_selection_by_its_write(selected, room):
    stuck = claim("a", 95, created=ago(7200))
    stuck["metadata"] |= m.selected_at(ago(selected))

    assert Disk(stuck, m.pod("db", "a")).room == room


@pytest.mark.parametrize(
    "again", [report(60), m.tracked_class()[0], m.node("n1")], ids=lambda o: o["kind"]
)
def test_what_was_learnt_outlives_an_object_that_is_made_again(disk, again):
    disk.provision("a", 40)
    disk.put(report(60))
    disk.wait(1)

    disk.delete(again)
    disk.wait(1)
    disk.put(again)

    assert disk.takes(30, 30) and not disk.takes(30, 31)


@pytest.mark.parametrize(("size", "after"), [(1, 0), (95, 60)])
def test_a_small_claim_or_a_persons_edit_says_nothing_of_the_pool(disk, size, after):
    disk.put(claim("a", size))
    disk.wait(after)
    disk.put(claim("a", size, selected=None))

    assert disk.takes(50, 50)


def test_doubt_of_a_driver_that_refreshes_its_report_ends_in_seconds():
    options = {"provisioner": "hostpath.csi.k8s.io", "parameters": {"kind": "ssd"}}
    disk = Disk(made("a", 40, ago(1)), free=60, written=ago(0), **options)
    assert not disk.takes(30, 30)

    disk.wait(6)
    assert disk.takes(30, 30)


def test_a_write_that_is_taken_back_and_a_deleted_claim_free_their_room(disk):
    original = claim("a", 40, selected=None)
    assumed = claim("a", 40)
    assumed["metadata"]["resourceVersion"] = original["metadata"]["resourceVersion"]
    disk.put(original, assumed, claim("b", 20), original)
    assert disk.room == 80

    disk.delete(claim("b", 20))
    assert disk.room == 100


def test_a_late_report_of_a_deleted_volume_frees_nothing_twice(disk):
    disk.provision("a", 40)
    disk.delete(made("a", 40))
    assert disk.room == 100

    disk.wait(1)
    disk.provision("b", 40)
    disk.put(report(60), report(100))
    assert disk.room == 60


def test_reports_that_show_a_deletion_before_the_watch_does_free_nothing_twice():
    disk = Disk(old("a", 40), old("b", 10), free=50)
    disk.put(report(90), report(100))
    disk.delete(old("a", 40), old("b", 10))
    disk.put(claim("c", 70))

    assert disk.room == 30


def test_a_delete_and_a_create_cancel_out_in_one_report():
    disk = Disk(old("old", 10), free=15)
    disk.delete(old("old", 10))
    disk.provision("new", 10)

    assert disk.room == 15


def test_steady_churn_leaves_the_free_room_usable():
    disk = Disk((old(f"v{i}", 10) for i in range(4)), free=60)

    for i in range(200):
        disk.delete(old(f"v{i}", 10))
        disk.put(report(70) if i % 7 == 0 else [])
        disk.provision(f"v{i + 4}", 10)
        disk.put(report(60))
        disk.wait(2)
        assert disk.takes(30, 30)
        assert not disk.takes(30, 31)


@pytest.mark.parametrize("age", [0, 3600])
def test_deleting_a_retained_volume_frees_nothing(age):
    retained = made("a", 40, ago(age), persistentVolumeReclaimPolicy="Retain")
    disk = Disk(retained, free=60) if age else Disk()
    disk.put([] if age else retained)
    disk.delete(retained)
    disk.put(claim("b", 10))
    assert disk.room == 50

    disk.put(report(60))
    for _ in range(4):
        disk.wait(EXPIRY + 1)
        assert disk.room == 60


def test_a_volume_that_was_not_provisioned_is_never_too_young_for_the_report(disk):
    imported = m.volume("imported", m.on("n1"), "40Gi", "fast", phase="Bound")
    imported["metadata"]["creationTimestamp"] = ago(0)
    disk.put(imported)

    assert disk.room == Disk(imported).room == 100


def test_a_disk_that_grows_is_usable_at_once(disk):
    disk.provision("a", 90)
    disk.put(report(10))
    disk.wait(2)
    disk.put(report(60))

    assert disk.takes(30, 30)


def test_other_use_of_the_disk_shrinks_the_pool(disk):
    disk.put(report(30))
    disk.put(claim("a", 10))

    assert disk.room == 20


def test_a_start_counts_pending_claims_and_young_volumes():
    disk = Disk(
        claim("pending", 1), m.pod("db", "pending"), made("young", 2, ago(100)), old("x", 4)
    )
    assert disk.room == 97

    disk.wait(25)
    assert disk.room == 99


def test_a_start_counts_a_volume_that_was_just_expanded():
    grown, bound = old("old", 50)
    grown["metadata"] |= m.resized_at(ago(10))

    assert Disk(grown, bound).room == 50


def test_after_a_start_only_a_lone_claim_with_no_other_node_gambles_on_the_report():
    disk = Disk(made("a", 40, ago(2)), free=60, written=ago(1))
    disk.wait(10)
    assert not disk.takes(60, waited=20)

    disk.wait(5)
    assert disk.takes(60, waited=15)
    assert not disk.takes(61, waited=15)
    assert not disk.takes(60, waited=13)
    assert not disk.takes(30, 30, waited=15)
    disk.put(m.node("n2"), report(60, node="n2"))
    assert not disk.takes(60, waited=15)


def test_a_gamble_never_takes_the_room_of_a_pod_with_several_claims():
    disk = Disk(made("a", 40, ago(30)), free=60, written=ago(29))
    disk.put(claim("data", 10), claim("wal", 10))
    assert disk.takes(40, waited=60)

    disk.put(m.pod("db", "data", "wal"))
    assert not disk.takes(40, waited=60)


def test_a_volume_that_the_report_may_have_counted_is_not_blamed_for_too_little_room():
    disk = Disk(made("a", 40, ago(30)), m.claim("big", "70Gi"), free=60, written=ago(29))

    (refusal,) = evaluate(disk.cluster, decode(m.pod("db", "big")), {"n1"}).refusals

    assert refusal.figures("n1")[:5] == (60 * m.GI, 60 * m.GI, 0, [], 70 * m.GI)


def test_a_gamble_that_succeeds_raises_the_estimate():
    disk = Disk(made("a", 40, ago(2)), free=60, written=ago(1))
    disk.wait(20)
    disk.provision("b", 60)
    disk.wait(1)
    assert not disk.takes(1, waited=60)

    disk.wait(40)
    disk.delete(made("b", 60))
    assert disk.takes(30, 30)


def test_nothing_gambles_on_a_pool_whose_size_is_known(disk):
    disk.provision("a", 100)
    disk.wait(60)

    assert not disk.takes(1, waited=60)


def test_a_report_of_a_prompt_driver_needs_no_gamble_after_a_start():
    options = {"provisioner": "hostpath.csi.k8s.io", "parameters": {"kind": "ssd"}}

    assert Disk(made("a", 40, ago(20)), free=60, written=ago(10), **options).takes(30, 30)


def test_a_claim_that_is_turned_down_lowers_the_estimate_until_the_report_is_due(disk):
    disk.put(claim("a", 60), claim("a", 60, selected=None))
    assert disk.room == 59
    assert not disk.takes(60, waited=60)

    disk.wait(16)
    assert disk.takes(60, waited=60)  # a gamble
    assert not disk.takes(30, 30, waited=60)
    disk.wait(EXPIRY)
    assert disk.takes(50, 50)


def test_a_claim_that_is_always_turned_down_does_not_keep_others_out(disk):
    for _ in range(EXPIRY // 10 + 1):
        disk.put(claim("a", 1), claim("a", 1, selected=None))
        disk.wait(10)

    assert disk.takes(50, 50)


def test_reports_that_trickle_in_are_waited_for_beyond_the_expiry():
    nodes = [f"n{i}" for i in range(300, 0, -1)]
    disk = Disk(map(m.node, nodes), (report(100, ago(3000), node=node) for node in nodes))
    disk.put(volume(node, 60, ago(0), node=node) for node in nodes)
    disk.put(m.claim("next", "60Gi"))

    for node in nodes:
        disk.wait(1)
        assert disk.fits(m.pod("db", "next")) == []
        disk.put(report(40, disk.cluster.clock.timestamp(), node=node))
    assert disk.takes(20, 20)


def test_a_driver_that_never_stops_writing_delays_the_expiry_by_one_round_of_reports():
    nodes = [f"n{i}" for i in range(2, 30)]
    disk = Disk(map(m.node, nodes), (report(100, ago(3000), node=node) for node in nodes))
    disk.provision("thin", 60)

    for second in range(EXPIRY + 40):
        disk.wait(1)
        disk.put(report(second, disk.cluster.clock.timestamp(), node="n2"))
    assert disk.room == 100


def test_a_volume_that_is_made_after_its_claim_was_deleted_counts(disk):
    disk.put(claim("a", 40))
    disk.delete(claim("a", 40))
    disk.put(volume("a", 40))

    assert disk.room == 60


def test_a_populator_and_its_second_claim_count_once(disk):
    disk.put(claim("a", 40), claim("prime-a", 40))
    assert disk.room == 60

    disk.put(made("prime-a", 40))
    assert disk.room == 60
    assert disk.fits(m.pod("db", "a")) == ["n1"]

    rebound = volume("prime-a", 40, claimRef={"namespace": "default", "name": "a", "uid": "a"})
    disk.put(rebound, claim("a", 40, volumeName="pvc-prime-a"))
    disk.delete(claim("prime-a", 40))
    assert disk.room == 60


def test_a_class_that_is_not_additive_is_not_counted_until_it_says_it_is():
    disk = Disk(claim("a", 90), annotations={"volume-extender/additive": "false"})
    assert disk.room == 100

    disk.put(m.tracked_class())
    assert disk.room == 10


def test_classes_on_one_pool_count_against_each_other():
    shared = {"annotations": {"volume-extender/pool": "nvme"}}
    others = m.storage_class("wal", **shared), m.storage_class("apart")
    disk = Disk(others, report(100, class_name="wal"), report(100, class_name="apart"), **shared)

    disk.provision("a", 30, class_name="wal")
    assert disk.room == 70
    assert disk.takes(100, class_name="apart")
    assert disk.unreported == 30
    disk.put(report(70))
    assert disk.room == 70
    assert not disk.takes(71, class_name="wal")


def test_a_volume_counts_once_its_node_is_known():
    disk = Disk(report(100, node="n2"), volume("a", 40, ago(0), node="n2"))
    disk.put(m.node("n2"), m.claim("next", "61Gi"))

    assert disk.fits(m.pod("db", "next")) == ["n1"]


@pytest.mark.parametrize("nodes_in_zone", [2, 40])
def test_a_report_that_nodes_share_counts_the_claims_of_all_of_them(nodes_in_zone):
    scenario = Scenario(
        [m.node("n1", zone="a"), m.node("b1", zone="b")],
        m.tracked_class(),
        [m.capacity(zone, "100Gi", topology={"matchLabels": {m.ZONE: zone}}) for zone in "ab"],
        m.claim("next", "60Gi"),
    )
    pod = m.pod("db", "next")
    for i in range(1, nodes_in_zone):
        scenario.put(m.node(f"a{i}", zone="a"))
        assert len(scenario.fits(pod)) == i + 2

    scenario.put(claim("a", 60))
    assert scenario.fits(pod) == ["b1"]
    scenario.delete(claim("a", 60))
    assert len(scenario.fits(pod)) == nodes_in_zone + 1
    scenario.delete(m.capacity("a", 0))
    assert scenario.fits(pod) == ["b1"]
