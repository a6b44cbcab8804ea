"""What counts against a disk of 100Gi, and for how long."""

import pytest

from extender import metrics
from tests.harness import manifests as m
from tests.harness.memory import ManualClock, Scenario


def claim(name, size, **more):
    return m.claim(name, f"{size}Gi", **{"selected": "n1", "meta": {"uid": name}} | more)


def volume(name, size, age=0):
    made = m.provisioned(claim(name, size), "n1", f"{size}Gi")
    made["metadata"]["creationTimestamp"] = ManualClock().timestamp(ago=age)
    return made


def made(name, size, age=0):
    return [claim(name, size, volumeName=f"pvc-{name}"), volume(name, size, age)]


def report(size):
    return m.capacity("n1", f"{size}Gi")


class Disk(Scenario):
    def __init__(self, *objects, **class_options):
        super().__init__(m.node("n1"), m.tracked_class(**class_options), report(100), objects)

    @property
    def charged(self):
        return self.cluster.charges.total // m.GI

    def takes(self, size):
        self.put(m.claim("probe", f"{size}Gi"))
        return bool(self.fits(m.pod("probe", "probe")))


@pytest.fixture
def disk():
    return Disk()


def test_a_claim_counts_from_selected_node_whoever_set_it(disk):
    disk.put(claim("a", 40))

    assert disk.takes(60)
    assert not disk.takes(61)


def test_a_claim_is_charged_once_and_never_against_itself(disk):
    disk.put(claim("a", 100), claim("a", 100))

    assert disk.charged == 100
    assert disk.fits(m.pod("first", "a")) == disk.fits(m.pod("second", "a")) == ["n1"]


def test_a_bound_claim_counts_until_the_report_falls(disk):
    disk.put(claim("a", 40), made("a", 40))
    assert disk.charged == 40

    disk.put(report(60))
    assert disk.charged == 0
    assert disk.takes(60)


def test_a_report_may_come_just_before_the_volume(disk):
    disk.put(claim("a", 40), report(60))
    assert disk.charged == 40

    disk.wait(2)
    disk.put(volume("a", 40))
    assert disk.charged == 0


def test_an_old_fall_pays_for_nothing(disk):
    disk.put(claim("a", 40), report(60))
    disk.wait(30)
    disk.put(volume("a", 40))

    assert disk.charged == 40


def test_a_pending_claim_stays_charged_while_a_newer_one_is_made_and_reported(disk):
    disk.put(claim("older", 40), claim("newer", 40), made("newer", 40), report(60))

    assert disk.takes(20)
    assert not disk.takes(21)


@pytest.mark.parametrize("new_volume", [[], made("new", 40)], ids=["pending", "made"])
def test_the_fall_from_an_expansion_does_not_pay_for_a_new_claim(new_volume):
    disk = Disk(made("old", 10, age=3600))
    disk.put(claim("new", 40), new_volume, made("old", 50, age=3600), report(60))

    assert disk.takes(20)
    assert not disk.takes(21)


def test_a_volume_that_the_driver_rounds_up_is_charged_in_full(disk):
    disk.put(claim("a", 1), volume("a", 4))

    assert disk.charged == 4


def test_a_charge_that_no_report_shows_expires_and_is_counted(disk):
    before = metrics.EXPIRED_CHARGES._value.get()
    disk.put(claim("a", 40), made("a", 40))

    disk.wait(119)
    assert disk.charged == 40
    disk.wait(1)
    assert disk.charged == 0
    assert metrics.EXPIRED_CHARGES._value.get() == before + 1


def test_a_claim_with_no_volume_does_not_expire(disk):
    disk.put(claim("a", 40))
    disk.wait(86400)

    assert disk.charged == 40


def test_the_charge_goes_with_selected_node_or_with_the_claim(disk):
    disk.put(claim("a", 40), claim("b", 20), claim("a", 40, selected=None))
    assert disk.charged == 20

    disk.delete(claim("b", 20))
    assert disk.charged == 0


def test_a_late_fall_for_a_deleted_volume_does_not_pay_for_another(disk):
    disk.put(claim("a", 40), made("a", 40))
    disk.delete(made("a", 40))
    assert disk.charged == 0

    disk.wait(1)
    disk.put(claim("b", 40), made("b", 40), report(60), report(100))
    assert disk.charged == 40


def test_a_start_charges_pending_claims_and_young_volumes():
    disk = Disk(claim("pending", 1), made("young", 2, age=100), made("old", 4, age=200))
    assert disk.charged == 3

    disk.wait(25)
    assert disk.charged == 1


def test_a_start_charges_a_volume_that_was_just_expanded():
    old_claim, old_volume = made("old", 50, age=3600)
    old_volume["metadata"] |= m.resized_at(ManualClock().timestamp(ago=10))

    assert Disk(old_claim, old_volume).charged == 50


def test_a_volume_that_is_made_after_its_claim_was_deleted_is_charged(disk):
    disk.put(claim("a", 40))
    disk.delete(claim("a", 40))
    disk.put(volume("a", 40))

    assert disk.charged == 40


def test_a_class_that_is_not_additive_is_not_charged():
    disk = Disk(claim("a", 90), annotations={"volume-extender/additive": "false"})

    assert disk.takes(100)


def test_a_report_that_nodes_share_is_charged_for_all_of_them():
    scenario = Scenario(
        [m.node("n1", zone="a"), m.node("n2", zone="a"), m.node("n3", zone="b")],
        m.tracked_class(),
        [m.capacity(zone, "100Gi", topology={"matchLabels": {m.ZONE: zone}}) for zone in "ab"],
        claim("a", 60),
        m.claim("next", "60Gi"),
    )

    assert scenario.fits(m.pod("db", "next")) == ["n3"]
