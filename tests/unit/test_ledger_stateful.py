"""The real filter and bind, in any order with events, faults and restarts.

Safety: no byte, volume or attach slot is promised twice, except to a lone claim that gambles on a
pool of uncertain size. Liveness: however long the churn goes on, a claim that fits is placed.
"""

import itertools
import random
from collections import Counter

import pytest

from extender.client.api import ApiError
from extender.cluster.capacity.summary import pools_of
from extender.rules.evaluate import evaluate
from extender.rules.reasons import Cause
from extender.scheduling.bind.reservation import BindError
from tests.harness import manifests as m
from tests.harness.memory import KINDS, decode
from tests.harness.world import CLAIM, REPORT, VOLUME, World, node_of, request_of, selected_node

DISKS = {"n1": 10, "n2": 7}
SLOTS = 5
EXPIRY = 120
WATCH_DELAY = 25  # beyond `staleAfterSeconds`, no verdict is given


class Run:
    """Each public method is one step, and does nothing if its time has not come."""

    def __init__(self, seed, disks=DISKS, slots=SLOTS):
        self.rng = random.Random(seed)
        self.world = World(
            disks,
            m.static_class(),
            [m.csi_node(node, limit=slots) for node in disks],
            [m.volume(f"{node}-{size}", m.on(node), size) for node in disks for size in (2, 4)],
        )
        self.binds = {}  # pod name: the steps that are left of its bind
        self.names = (f"o{i}" for i in itertools.count())
        self.gambled = set()  # nodes on which a gamble may have promised too much
        self.report_lag = self.watch_lag = 0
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

    def start_bind(self, name=None):
        pods, cluster = self.world.objects["Pod"], self.world.view.cluster
        waiting = [n for n, pod in pods.items() if not node_of(pod) and n not in self.binds]
        if not (name := name or self._any(waiting)):
            return
        node = self.rng.choice([*self.world.disks])  # filter's answer may be out of date by bind
        verdict = evaluate(cluster, decode(pods[name]), {node})
        self.binds[name] = self.world.start_bind(name, node)
        self.continue_bind(name)
        if name not in self.binds:
            self.seen["refused"] += 1
            return
        assert verdict.fits
        if any(r.reason.cause is Cause.STORAGE_IN_FLIGHT for r in verdict.avoided):
            assert len(verdict.context.delayed) == 1
            self.gambled.add(node)
            self.seen["gambled"] += 1

    def continue_bind(self, name=None):
        if name := name or self._any(self.binds):
            try:
                next(self.binds[name])
            except (StopIteration, BindError, ApiError) as end:
                del self.binds[name]
                self.seen["placed"] += isinstance(end, StopIteration)

    def fail_next_write(self):
        self.world.api.fault = self.rng.choice(["refused", "lost"])

    def abandon_bind(self):
        self._abandon(self._any(self.binds))

    def place_by_another_scheduler(self):
        node, size = self.rng.choice([*DISKS]), self.rng.randint(1, 3)
        if self._is_spare(node, size):
            self.world.put(m.claim(next(self.names), size, selected=node))
            self.world.deliver(CLAIM)  # what the view cannot know of, it cannot count

    def select_a_claim_that_never_completes(self):
        self.world.never_made.add(name := next(self.names))
        self.world.put(m.claim(name, self.rng.randint(1, 20), selected=self.rng.choice([*DISKS])))

    def make_an_object_again(self):
        node = self.rng.choice([*DISKS])
        kind, name = self.rng.choice(
            [("StorageClass", "fast"), ("Node", node), (REPORT, f"fast-{node}")]
        )
        self.world.publish(node)  # a new report has a new figure
        self.world.make_again(kind, name)
        self.world.deliver(kind)

    def expand(self):
        world = self.world
        bound = [n for n in world.allocated if "volumeName" in world.objects[CLAIM][n]["spec"]]
        if (name := self._any(bound)) and self._is_spare(world.allocated[name][0], 1):
            world.expand(name)
            world.deliver(CLAIM)
            world.deliver(VOLUME)

    def provision(self, name=None):
        world = self.world
        if name := name or self._any(world.unprovisioned()):
            claim = world.objects[CLAIM][name]
            if request_of(claim) <= world.free(selected_node(claim)):
                world.allocate(name)
            else:
                assert selected_node(claim) in self.gambled
                world.turn_down(name)

    def turn_down_for_no_reason(self):
        if name := self._any(self.world.unprovisioned()):
            self.world.turn_down(name)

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

    def delete_claim_and_its_pods(self, claim=None):
        if claim := claim or self._any(self.world.objects[CLAIM]):
            for name, pod in list(self.world.objects["Pod"].items()):
                if claim in decode(pod).claim_names():
                    self.world.delete("Pod", name)
                    self._abandon(name)
            self.world.delete_claim(claim)

    def restart(self):
        for name in list(self.binds):
            self._abandon(name)
        self.world.restart()

    def wait(self):
        """The ledger's promise holds while a driver provisions and reports within the expiry."""
        seconds = self.rng.choice([1, 1, 6, 20])
        if self.report_lag + seconds >= EXPIRY - WATCH_DELAY:
            self.catch_up()
        if self.watch_lag + seconds >= WATCH_DELAY:
            self.deliver_all()
        self.report_lag += seconds
        self.watch_lag += seconds
        self.world.wait(seconds)

    def check(self):
        world = self.world
        for node in world.disks:
            assert world.unpromised(node) >= 0 or node in self.gambled
            if world.unpromised(node) >= 0 and not self.binds:
                self.gambled.discard(node)
        while world.api.written:
            before = world.api.written.pop()
            assert "claimRef" not in before["spec"] and not selected_node(before)
            self.seen[before["kind"]] += 1
        attached = {
            (node_of(pod), volume["persistentVolumeClaim"]["claimName"])
            for pod in world.objects["Pod"].values()
            for volume in pod["spec"]["volumes"]
        }
        per_node = Counter(node for node, claim in attached if node and claim in world.allocated)
        assert max(per_node.values(), default=0) <= SLOTS

    def assert_takes_all_that_is_free(self, node):
        view, free = self.world.view, self.world.free(node)
        claims = [m.claim("half", free // 2), m.claim("rest", free - free // 2)]
        view.put(claims)
        refusals = evaluate(view.cluster, decode(m.pod("last", "half", "rest")), {node}).refusals
        assert {refusal.reason.cause for refusal in refusals} <= {Cause.ATTACH_LIMIT}
        view.delete(claims)

    def provision_all(self):
        for name in self.world.unprovisioned():
            self.provision(name)
        for name in self.world.unwritten():
            self.world.write_volume(name)
        self.world.bind_claims()

    def deliver_all(self):
        for kind in KINDS:
            self.world.deliver(kind)
        self.watch_lag = 0

    def catch_up(self):
        self.provision_all()
        for node in self.world.disks:
            self.world.publish(node)
        self.deliver_all()
        self.report_lag = 0

    def _is_spare(self, node, size):
        return not self.binds and self.world.unpromised(node) >= size

    def _abandon(self, name):
        if steps := self.binds.pop(name, None):
            steps.close()

    def _any(self, choices):
        return self.rng.choice([*choices] or [None])


STEPS = {
    Run.create_pod: 5,
    Run.start_bind: 20,
    Run.continue_bind: 25,
    Run.fail_next_write: 0.5,
    Run.abandon_bind: 0.5,
    Run.place_by_another_scheduler: 2,
    Run.expand: 2,
    Run.select_a_claim_that_never_completes: 0.3,
    Run.make_an_object_again: 1,
    Run.provision: 8,
    Run.turn_down_for_no_reason: 0.5,
    Run.write_volume: 8,
    Run.bind_claims: 4,
    Run.publish: 6,
    Run.deliver: 25,
    Run.delete_claim_and_its_pods: 4,
    Run.wait: 5,
    Run.restart: 0.7,
}


def free_space(view):
    pools = pools_of(view.cluster.ledger, view.cluster.classes["fast"])
    return {min(pool.nodes): (pool.size, pool.free, pool.is_estimate) for pool in pools}


@pytest.mark.parametrize(
    "seeds", [range(first, first + 30) for first in range(0, 120, 30)], ids=str
)
def test_nothing_is_promised_twice_and_the_figures_settle_on_the_truth(seeds):
    seen = Counter()
    for seed in seeds:
        run = Run(seed)
        world = run.world
        for step in run.rng.choices([*STEPS], [*STEPS.values()], k=600):
            step(run)
            run.check()
        while run.binds:
            run.abandon_bind()
        run.catch_up()
        for _ in range(EXPIRY + 15):
            world.wait(1)
        for node in DISKS:  # a pod that fits is placed within the expiry and 15 s
            run.assert_takes_all_that_is_free(node)
        for _ in range(2):
            world.wait(EXPIRY)

        truth = {node: (size, world.free(node), False) for node, size in DISKS.items()}
        assert free_space(world.view) == free_space(world.fresh_view()) == truth, seed
        cluster = world.view.cluster
        pools = cluster.ledger.pools(cluster.classes["fast"], cluster.topology).pools
        assert not any(pool.usage.recent for pool in pools.values())
        assert not any(placement.is_assumed for placement in cluster.placements.by_pod.values())
        seen += run.seen

    assert min(seen[what] for what in ("refused", "placed", CLAIM, VOLUME)) > 40
    assert seen["gambled"]


@pytest.mark.parametrize("report_seconds", [1, 5, 60])
@pytest.mark.parametrize(
    ("sizes", "restarts", "within"),
    [
        ([45], False, 3),
        ([25, 20], False, 3),
        ([45], True, 20),  # by a gamble
        ([25, 20], True, EXPIRY + 5),  # several claims never gamble, and wait for the bounds
    ],
)
def test_under_endless_churn_a_pod_that_always_fits_is_placed_in_time(
    sizes, restarts, within, report_seconds
):
    """On a disk of 100, four volumes of 10 are replaced in turn, one every two seconds."""
    run = Run(report_seconds, {"n1": 100}, slots=None)
    world, running = run.world, []

    def create(*sizes):
        claims = [next(run.names) for _ in sizes]
        for obj in (*map(m.claim, claims, sizes), m.pod(name := next(run.names), *claims)):
            world.put(obj)
        return name, claims[0]

    def pass_a_second():
        if world.clock.now % 2 == 0:
            if len(running) == 4:
                run.delete_claim_and_its_pods(running.pop(0))
            running.append(create(10)[1])
        run.deliver_all()
        for name, pod in list(world.objects["Pod"].items()):
            if not node_of(pod) and name not in run.binds:
                run.start_bind(name)
        for name in list(run.binds) * 3:
            if name in run.binds:
                run.continue_bind(name)
        run.provision_all()
        if world.clock.now % report_seconds == 0:
            world.publish("n1")
        run.deliver_all()
        world.wait(1)

    for _ in range(150):
        pass_a_second()
    if restarts:
        run.restart()
    pod, _ = create(*sizes)
    for _ in range(within):
        pass_a_second()

    assert node_of(world.objects["Pod"][pod]) == "n1"
