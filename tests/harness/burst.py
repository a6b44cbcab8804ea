"""More pods than can be placed at once, whose claims fill every disk and volume exactly."""

from collections import Counter

from tests.harness import manifests as m
from tests.harness.process import wait_for

NODES = [f"n{i}" for i in range(4)]
PROVISIONED, STATIC = 5, 2  # pods a node
SETTINGS = {"watchTimeoutSeconds": 3}


class Burst:
    def __init__(self, stage):
        self._stage = stage
        disks = dict.fromkeys(NODES, 10 * PROVISIONED)
        self._driver = stage.start_driver(disks, report_delay=lambda: 0.3)
        provisioned = [f"new-{i}" for i in range(PROVISIONED * len(NODES))]
        static = [f"static-{i}" for i in range(STATIC * len(NODES))]
        stage.api.create_many(
            m.static_class(),
            (m.volume(f"{node}-{i}", m.on(node)) for node in NODES for i in range(STATIC)),
            map(m.claim, provisioned),
            (m.claim(name, class_name="local") for name in static),
        )
        stage.settle()
        self._names = provisioned + static
        self._driver.held.update(provisioned[:12:2])

    def begin(self):
        """Returns with some pods placed, some held in bind, and half still to come."""
        self._create(self._names[::2])
        for name in self._driver.held:
            self._stage.selected(name)
        wait_for(self._stage.placements, "the first pod to be placed")

    def resume(self):
        self._driver.held.clear()
        self._create(self._names[1::2])

    def check(self):
        """Every pod is placed beside a volume of its own, and no disk was asked for too much."""
        placed = self._stage.all_placed(len(self._names), timeout=120)
        api = self._stage.api
        volumes = {v["metadata"]["name"]: v["spec"] for v in api.list("PersistentVolume")}
        for claim in api.list("PersistentVolumeClaim"):
            name, volume = claim["metadata"]["name"], volumes.pop(claim["spec"]["volumeName"])
            assert volume["claimRef"]["uid"] == claim["metadata"]["uid"]
            assert volume["nodeAffinity"]["required"]["nodeSelectorTerms"] == m.on(placed[name])
        assert not volumes
        assert Counter(placed.values()) == dict.fromkeys(NODES, PROVISIONED + STATIC)
        assert self._driver.attempts_on_full_nodes == 0

    def _create(self, names):
        self._stage.api.create_many(m.pod(name, name, cpu="9") for name in names)  # 7 fit a node
