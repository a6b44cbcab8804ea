"""In any order of filter, bind, events and restarts: nothing is promised twice, or for ever."""

import random
from collections import Counter

import pytest

from extender.scheduling.reservation import BindError, Reservation
from tests.harness import manifests as m
from tests.harness.memory import KINDS, decode
from tests.harness.world import CLAIM, VOLUME, World, selected_node

DISKS = {"n1": 10, "n2": 7}
SLOTS = 5
EXPIRY = 120


class Run:
    """Each public method is one step, and does nothing if its time has not come."""

    def __init__(self, seed):
        self.rng = random.Random(seed)
        self.world = World(
            DISKS,
            m.static_class(),
            [m.csi_node(node, limit=SLOTS) for node in DISKS],
            [m.volume(f"{node}-{size}", m.on(node), size) for node in DISKS for size in (2, 4)],
        )
        self.binds = {}  # pod name: its reservation
        self.names = (f"o{i}" for i in range(10**6))
        self.lag = 0  # how old an unpublished figure or an undelivered event can be
        self.seen = Counter()

    def create_pod(self):
        world, rng = self.world, self.rng
        claims = []
        for _ in range(rng.choice([1, 1, 1, 2])):
            if rng.random() < 0.15 and world.objects[CLAIM]:
                claims.append(rng.choice([*world.objects[CLAIM]]))
            else:
                claims.append(next(self.names))
                class_name = rng.choice(["fast"] * 5 + ["local"])
                world.put(m.claim(claims[-1], rng.randint(1, 4), class_name))
        world.put(m.pod(next(self.names), *claims))

    def filter_and_reserve(self):
        pods = self.world.objects["Pod"]
        waiting = [
            n for n, p in pods.items() if "nodeName" not in p["spec"] and n not in self.binds
        ]
        if name := self._any(waiting):
            fits = self.world.view.fits(pods[name])
            node = self.rng.choice([*DISKS])  # filter's answer may be out of date by bind
            try:
                reservation = Reservation(self.world.view.cluster, decode(pods[name]), node)
            except BindError:
                assert node not in fits
                self.seen["refused"] += 1
            else:
                assert node in fits
                reservation.take()
                self.binds[name] = reservation

    def write(self):
        if name := self._any(name for name, bind in self.binds.items() if bind.writes):
            write = self.binds[name].writes[0]
            kind, target = type(write.original).__name__, write.original.name
            before = self.world.objects[kind].get(target)
            if self.rng.random() < 0.05 or not self.world.patch(kind, target, write.patch):
                self._release(name)
                return
            assert "claimRef" not in before["spec"] and not selected_node(before)
            self.binds[name].writes.pop(0)
            self.seen[kind] += 1

    def finish_bind(self):
        if name := self._any(name for name, bind in self.binds.items() if not bind.writes):
            try:
                if not self.binds[name].pending_claims():
                    self.world.patch("Pod", name, {"spec": {"nodeName": self.binds.pop(name).node}})
                    self.seen["placed"] += 1
                elif self.rng.random() < 0.05:  # it times out, and the pod is tried again
                    self._release(name)
            except BindError:
                self._release(name)

    def place_by_another_scheduler(self):
        node, size = self.rng.choice([*DISKS]), self.rng.randint(1, 3)
        if self._is_spare(node, size):
            self.world.put(m.claim(next(self.names), size, selected=node))
            self.world.deliver(CLAIM)  # what the view cannot know of, it cannot count

    def expand(self):
        world = self.world
        bound = [n for n in world.allocated if "volumeName" in world.objects[CLAIM][n]["spec"]]
        if (name := self._any(bound)) and self._is_spare(world.allocated[name][0], 1):
            world.expand(name)
            world.deliver(CLAIM)
            world.deliver(VOLUME)

    def provision(self):
        if name := self._any(self.world.unprovisioned()):
            if self.rng.random() < 0.1:
                taken_off = {"metadata": {"annotations": {m.SELECTED_NODE: None}}}
                self.world.patch(CLAIM, name, taken_off)
            else:
                self.world.allocate(name)

    def write_volume(self):
        if name := self._any(self.world.unwritten()):
            self.world.write_volume(name)

    def bind_claims(self):
        self.world.bind_claims()

    def publish(self):
        self.world.publish(self.rng.choice([*DISKS]), self.rng.choice([1, 1, 2, None]))

    def deliver(self):
        if kind := self._any(kind for kind, queue in self.world.events.items() if queue):
            self.world.deliver(kind, self.rng.choice([1, 2, None]))

    def delete_claim_and_its_pods(self):
        if claim := self._any(self.world.objects[CLAIM]):
            for name, pod in list(self.world.objects["Pod"].items()):
                if claim in decode(pod).claim_names():
                    self.world.delete("Pod", name)
                    self._release(name)
            self.world.delete_claim(claim)

    def restart(self):
        self.binds.clear()
        self.world.restart()

    def wait(self):
        """The ledger's promise holds while a driver reports within the expiry."""
        seconds = self.rng.choice([1, 6, 40])
        if self.lag + seconds >= EXPIRY:
            self._catch_up()
        self.lag += seconds
        self.world.view.wait(seconds)

    def check(self):
        world = self.world
        assert all(world.unpromised(node) >= 0 for node in DISKS)
        attached = {
            (pod["spec"].get("nodeName"), claim)
            for pod in world.objects["Pod"].values()
            for claim in decode(pod).claim_names()
            if claim in world.allocated
        }
        assert all(sum(at == node for at, _ in attached) <= SLOTS for node in DISKS)

    def come_to_rest(self):
        for name in list(self.binds):
            self._release(name)
        for name in self.world.unprovisioned():
            self.world.allocate(name)
        self._catch_up()
        self.world.view.wait(EXPIRY)

    def _catch_up(self):
        for name in self.world.unwritten():
            self.world.write_volume(name)
        self.world.bind_claims()
        for node in DISKS:
            self.world.publish(node)
        for kind in KINDS:
            self.world.deliver(kind)
        self.lag = 0

    def _is_spare(self, node, size):
        is_writing = any(bind.writes for bind in self.binds.values())
        return not is_writing and self.world.unpromised(node) >= size

    def _release(self, name):
        if reservation := self.binds.pop(name, None):
            reservation.give_back()

    def _any(self, choices):
        return self.rng.choice([*choices] or [None])


STEPS = {
    Run.create_pod: 5,
    Run.filter_and_reserve: 20,
    Run.write: 10,
    Run.finish_bind: 6,
    Run.place_by_another_scheduler: 1,
    Run.expand: 1,
    Run.provision: 8,
    Run.write_volume: 8,
    Run.bind_claims: 4,
    Run.publish: 6,
    Run.deliver: 25,
    Run.delete_claim_and_its_pods: 4,
    Run.wait: 4,
    Run.restart: 0.7,
}


@pytest.mark.parametrize(
    "seeds", [range(first, first + 40) for first in range(0, 160, 40)], ids=str
)
def test_nothing_is_promised_twice_and_nothing_stays_charged(seeds):
    seen = Counter()
    for seed in seeds:
        run = Run(seed)
        for step in run.rng.choices([*STEPS], [*STEPS.values()], k=500):
            step(run)
            run.check()
        run.come_to_rest()

        cluster = run.world.view.cluster
        assert not cluster.charges.by_id, seed
        assert not any(placement.is_assumed for placement in cluster.placements.by_pod.values())
        seen += run.seen

    assert min(seen[what] for what in ("refused", "placed", CLAIM, VOLUME)) > 40
