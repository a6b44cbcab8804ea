"""A stand-in for a node-local CSI driver and its external-provisioner."""

import threading
import time
from collections import deque
from contextlib import suppress

from tests.harness import manifests as m
from tests.harness.api import Refused

_UNITS = {"Ti": 1 << 40, "Gi": 1 << 30, "Mi": 1 << 20, "Ki": 1 << 10}


def size_of(quantity):
    unit = _UNITS.get(quantity[-2:])
    return int(quantity[:-2]) * unit if unit else int(quantity)


def _request(claim):
    return size_of(claim["spec"]["resources"]["requests"]["storage"])


class Driver:
    """Makes a volume for each `selected-node`, or takes the annotation off if the disk is full.

    Like a real driver, it publishes a figure `report_delay()` seconds after measuring it, and only
    if it changed. With `volume_delay` the PV comes that long after the space was taken, so the
    report can be early. It also deletes and expands volumes.
    """

    def __init__(
        self, api, disks, class_name="fast", *, report_delay=lambda: 0, volume_delay=lambda: 0
    ):
        self.api = api
        self.disks = dict(disks)
        self.class_name = class_name
        self.report_delay = report_delay
        self.volume_delay = volume_delay
        self.is_reporting = True
        self.held = set()  # names of claims to leave alone for now
        self.attempts_on_full_nodes = 0
        self._allocated = {}  # claim UID: (node, size)
        self._unwritten = {}  # claim UID: (when, volume)
        self._measured = dict(disks)
        self._reports = {node: deque() for node in disks}
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run)

    def __enter__(self):
        reports = [m.capacity(node, size, self.class_name) for node, size in self.disks.items()]
        self.api.create_many(reports)
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._stopping.set()
        self._thread.join()

    def free(self, node):
        used = sum(size for at, size in list(self._allocated.values()) if at == node)
        return self.disks[node] - used

    def _run(self):
        while not self._stopping.wait(0.05):
            with suppress(OSError, Refused):  # a lost race or a restarting API server: try again
                self._reconcile()

    def _reconcile(self):
        listed = self.api.list("PersistentVolumeClaim")
        claims = {
            claim["metadata"]["uid"]: claim
            for claim in listed
            if claim["spec"].get("storageClassName") == self.class_name
        }
        for uid in self._allocated.keys() - claims.keys():
            del self._allocated[uid]
            self._unwritten.pop(uid, None)
            self.api.delete("PersistentVolume", f"pvc-{uid}")
        for uid, claim in claims.items():
            if uid in self._allocated:
                self._expand(uid, claim)
            elif not claim["spec"].get("volumeName") and claim["metadata"]["name"] not in self.held:
                self._provision(uid, claim)
        self._report()
        for uid, (when, volume) in list(self._unwritten.items()):
            if when <= time.monotonic():
                if not self.api.get("PersistentVolume", f"pvc-{uid}"):
                    self.api.create(volume)
                del self._unwritten[uid]

    def _provision(self, uid, claim):
        meta, size = claim["metadata"], _request(claim)
        node = meta.get("annotations", {}).get(m.SELECTED_NODE)
        if node is None:
            return
        if size > self.free(node):
            self.attempts_on_full_nodes += 1
            patch = {"metadata": {"annotations": {m.SELECTED_NODE: None}}}
            self.api.patch("PersistentVolumeClaim", meta["name"], patch)
            return
        self._allocated[uid] = node, size
        volume = m.provisioned(claim, node, size)
        self._unwritten[uid] = time.monotonic() + self.volume_delay(), volume

    def _expand(self, uid, claim):
        node, size = self._allocated[uid]
        if 0 < _request(claim) - size <= self.free(node):
            grown = {"spec": {"capacity": {"storage": str(_request(claim))}}}
            self.api.patch("PersistentVolume", f"pvc-{uid}", grown)
            self._allocated[uid] = node, _request(claim)

    def _report(self):
        now = time.monotonic()
        for node, queue in self._reports.items():
            if (free := self.free(node)) != self._measured[node]:
                self._measured[node] = free
                queue.append((now + self.report_delay(), free))
            while self.is_reporting and queue and queue[0][0] <= now:
                name = f"{self.class_name}-{node}"
                self.api.patch("CSIStorageCapacity", name, {"capacity": str(queue[0][1])})
                queue.popleft()
