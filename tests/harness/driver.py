"""A stand-in for a node-local CSI driver and its external-provisioner."""

import time
from collections import deque
from contextlib import suppress

from tests.harness import manifests as m
from tests.harness.api import Refused
from tests.harness.process import Background
from tests.harness.watch import Mirror

_UNITS = {"Ti": 1 << 40, "Gi": 1 << 30, "Mi": 1 << 20, "Ki": 1 << 10, "G": 10**9, "M": 10**6}


def size_of(quantity):
    number = quantity.rstrip("KMGTi")
    return int(number) * _UNITS.get(quantity[len(number) :], 1)


class Driver(Background):
    """Makes a volume for each `selected-node`, or takes the annotation off if the disk is full.

    It also expands volumes, and deletes them once they are Released. All `classes` share one disk
    a node. A figure is written only if it has changed.

    - `report_delay()`: seconds from measuring a figure to writing it
    - `poll_seconds`: measure only this often, and not after each change
    - `write_seconds`: the time that each write waits for its turn, after it has measured
    - `volume_delay()`: seconds from taking the space to creating the PV, so a report can be early
    - `taken(request)`, `shown(request)`: the bytes that a volume takes, and that its PV shows
    """

    def __init__(
        self,
        api,
        disks,
        classes=("fast",),
        *,
        provisioner=m.DRIVER,
        has_reports=True,
        report_delay=lambda: 0,
        poll_seconds=0,
        write_seconds=0,
        volume_delay=lambda: 0,
        taken=lambda request: request,
        shown=None,
    ):
        super().__init__()
        self.api = api
        self.disks = dict(disks)
        self.classes = classes
        self.provisioner = provisioner
        self.report_delay = report_delay
        self.poll_seconds = poll_seconds
        self.write_seconds = write_seconds
        self.volume_delay = volume_delay
        self.taken = taken
        self.shown = shown or taken
        self.is_reporting = True
        self.held = set()  # names of claims to leave alone for now
        self.turned_down = []  # the node of each attempt on a full one
        self._allocated = {}  # claim UID: (node, request)
        self._unwritten = {}  # claim UID: (when, volume)
        # Each (node, class) has a report of its own, and a queue of (when, figure) to write to it.
        self._reports = {(n, c): deque() for n in disks for c in classes if has_reports}
        self._measured = {(node, name): disks[node] for node, name in self._reports}
        self._next_poll = self._next_write = 0
        self._claims = Mirror(
            api, "PersistentVolumeClaim", lambda c: c["spec"].get("storageClassName") in classes
        )
        self._volumes = Mirror(api, "PersistentVolume")

    def __enter__(self):
        self.api.create_many(m.capacity(n, self.disks[n], name) for n, name in self._reports)
        return super().__enter__()

    @property
    def attempts_on_full_nodes(self):
        return len(self.turned_down)

    def free(self, node):
        requests = (request for at, request in list(self._allocated.values()) if at == node)
        return self.disks[node] - sum(map(self.taken, requests))

    def run(self):
        with self._claims, self._volumes:
            while not self.stopping.wait(0.05):
                with suppress(OSError, Refused):  # a lost race, or a restarting API server
                    self._reconcile()

    def _reconcile(self):
        claims = {claim["metadata"]["uid"]: claim for claim in self._claims.all()}
        for uid in self._allocated.keys() - claims.keys() - self._unwritten.keys():
            self._delete(uid)
        for uid, claim in claims.items():
            request = size_of(claim["spec"]["resources"]["requests"]["storage"])
            if claim["metadata"]["name"] in self.held:
                continue
            if uid in self._allocated:
                self._expand(uid, request)
            elif not claim["spec"].get("volumeName"):
                self._provision(uid, claim, request)
        self._report()
        for uid, (when, volume) in list(self._unwritten.items()):
            if when <= time.monotonic():
                if not self._volumes.get(f"pvc-{uid}"):  # or else only the answer was lost
                    self._volumes.put(self.api.create(volume))
                del self._unwritten[uid]

    def _provision(self, uid, claim, request):
        meta = claim["metadata"]
        node = meta.get("annotations", {}).get(m.SELECTED_NODE)
        if node is None:
            return
        if self.taken(request) > self.free(node):
            self.turned_down.append(node)
            patch = {"metadata": {"annotations": {m.SELECTED_NODE: None}}}
            self._claims.put(self.api.patch("PersistentVolumeClaim", meta["name"], patch))
            return
        self._allocated[uid] = node, request
        volume = m.provisioned(claim, node, self.shown(request), self.provisioner)
        self._unwritten[uid] = time.monotonic() + self.volume_delay(), volume

    def _expand(self, uid, request):
        node, before = self._allocated[uid]
        if 0 < self.taken(request) - self.taken(before) <= self.free(node):
            grown = {"spec": {"capacity": {"storage": str(self.shown(request))}}}
            self.api.patch("PersistentVolume", f"pvc-{uid}", grown)
            self._allocated[uid] = node, request

    def _delete(self, uid):
        volume = self._volumes.get(f"pvc-{uid}")
        if volume and volume["spec"]["persistentVolumeReclaimPolicy"] == "Retain":
            return
        if volume is None or volume["status"]["phase"] == "Released":
            self.api.delete("PersistentVolume", f"pvc-{uid}")
            del self._allocated[uid]

    def _report(self):
        now = time.monotonic()
        if is_polling := now >= self._next_poll:
            self._next_poll = now + self.poll_seconds
        for (node, name), queue in self._reports.items():
            free = self.free(node)
            if is_polling and free != self._measured[node, name] and now >= self._next_write:
                self._measured[node, name] = free
                self._next_write = now + self.write_seconds
                queue.append((self._next_write + self.report_delay(), free))
            while self.is_reporting and queue and queue[0][0] <= now:
                figure = {"capacity": str(queue[0][1])}
                self.api.patch("CSIStorageCapacity", f"{name}-{node}", figure)
                queue.popleft()
