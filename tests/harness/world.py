"""A model of the API server, a driver and the PV controller, whose steps a test takes itself."""

import copy
import itertools
import threading
from collections import deque
from types import SimpleNamespace

from extender.client.api import ApiError
from extender.scheduling.bind.binder import Binder, BindRequest
from extender.settings import Settings
from tests.harness import manifests as m
from tests.harness.memory import KINDS, ManualClock, Scenario, decode
from tests.harness.stand_ins import bind_holds

CLAIM, VOLUME, REPORT = "PersistentVolumeClaim", "PersistentVolume", "CSIStorageCapacity"


def request_of(claim):
    return int(claim["spec"]["resources"]["requests"]["storage"])


def selected_node(claim):
    return claim["metadata"].get("annotations", {}).get(m.SELECTED_NODE)


def node_of(pod):
    return pod["spec"].get("nodeName")


def _merged(document, patch):
    if not isinstance(patch, dict):
        return patch
    merged = {**(document or {})}
    merged |= {key: _merged(merged.get(key), value) for key, value in patch.items()}
    return {key: value for key, value in merged.items() if value is not None}


class WorldApi:
    """What bind needs of `Api`."""

    def __init__(self, world):
        self._world = world
        self.fault = None  # "refused" or "lost": what becomes of the next patch, or of its answer
        self.written = []  # objects as they were before each patch

    def get(self, kind, namespace, name):
        found = self._world.objects[kind.name].get(name)
        return found and decode(found)

    def list(self, kind, namespace="", fieldSelector="", **query):
        pods = self._world.objects["Pod"].values() if kind.name == "Pod" else ()
        return [decode(p) for p in pods if fieldSelector == f"spec.nodeName={node_of(p)}"]

    def patch(self, path, patch, **options):
        plural, name = path.removesuffix("/status").split("/")[-2:]
        kind = next(kind.name for kind in KINDS.values() if kind.plural == plural)
        before = self._world.objects[kind].get(name)
        fault, self.fault = self.fault, None
        if fault == "refused" or not self._world.patch(kind, name, patch):
            raise ApiError(409, "conflict")
        self.written.append(before)
        if fault == "lost":
            raise ApiError(None, "timed out")

    def create(self, path, binding, **options):
        placed = {"spec": {"nodeName": binding["target"]["name"]}}
        if not self._world.patch("Pod", binding["metadata"]["name"], placed):
            raise ApiError(404, "not found")


class World:
    """`objects` is the truth. `view` learns of it only as each kind's events are delivered."""

    def __init__(self, disks, *objects):
        self.clock = ManualClock()
        self.disks = disks
        self.allocated = {}  # claim name: (node, size)
        self.never_made = set()  # names of claims on which the driver fails for ever
        self.measurements = {node: deque() for node in disks}  # not yet published
        self.objects = {kind: {} for kind in KINDS}
        self.events = {kind: deque() for kind in KINDS}
        self._versions = itertools.count(1)
        reports = [m.capacity(node, size) for node, size in disks.items()]
        for obj in m.flatten([map(m.node, disks), m.tracked_class(), reports, objects]):
            self.put(obj)
        self.api = WorldApi(self)
        self.restart()

    def fresh_view(self):
        return Scenario([held.values() for held in self.objects.values()], clock=self.clock)

    def start_bind(self, pod, node):
        """The steps of the real bind code."""
        return self._binder.steps(BindRequest("default", pod, pod, node))

    def wait(self, seconds):
        self.view.wait(seconds)
        self._binder.unconfirmed.roll_back_overdue(True)

    def restart(self):
        self.view = self.fresh_view()
        watches = SimpleNamespace(is_current=True)
        holds, stopping = bind_holds(self.view, self.api), threading.Event()
        self._binder = Binder(self.view.cluster, self.api, watches, holds, Settings(), stopping)
        for queue in self.events.values():
            queue.clear()

    def put(self, obj):
        obj = copy.deepcopy(obj)
        meta = obj["metadata"]
        meta["resourceVersion"] = str(next(self._versions))
        meta.setdefault("uid", meta["name"])
        meta.setdefault("creationTimestamp", self.clock.timestamp())
        if obj["kind"] == REPORT:
            meta |= m.written_at(self.clock.timestamp())
        self.objects[obj["kind"]][meta["name"]] = obj
        self.events[obj["kind"]].append((Scenario.put, obj))

    def patch(self, kind, name, patch):
        """False for a conflict, or if the object is gone."""
        obj = self.objects[kind].get(name)
        planned_on = patch.get("metadata", {}).get("resourceVersion")
        if obj is None or planned_on not in (None, obj["metadata"]["resourceVersion"]):
            return False
        if kind == CLAIM and selected_node({"metadata": {}} | patch):
            patch = _merged(patch, {"metadata": m.selected_at(self.clock.timestamp())})
        self.put(_merged(obj, patch))
        return True

    def delete(self, kind, name):
        if obj := self.objects[kind].pop(name, None):
            self.events[kind].append((Scenario.delete, obj))

    def make_again(self, kind, name):
        obj = self.objects[kind][name]
        self.delete(kind, name)
        self.put(obj | {"metadata": obj["metadata"] | {"uid": f"again-{next(self._versions)}"}})

    def deliver(self, kind, count=None):
        queue = self.events[kind]
        for _ in range(min(count or len(queue), len(queue))):
            apply, obj = queue.popleft()
            apply(self.view, obj)

    def free(self, node):
        return self.disks[node] - sum(size for at, size in self.allocated.values() if at == node)

    def unprovisioned(self):
        claims = self.objects[CLAIM].items()
        done = self.allocated.keys() | self.never_made
        return {name: c for name, c in claims if selected_node(c) and name not in done}

    def unpromised(self, node):
        waiting = self.unprovisioned().values()
        return self.free(node) - sum(request_of(c) for c in waiting if selected_node(c) == node)

    def allocate(self, name):
        """Take the claim's space, or more of it after an expansion."""
        claim = self.objects[CLAIM][name]
        self.allocated[name] = selected_node(claim), request_of(claim)
        self._measure(selected_node(claim))

    def turn_down(self, name):
        self.patch(CLAIM, name, {"metadata": {"annotations": {m.SELECTED_NODE: None}}})

    def write_volume(self, name):
        self.put(m.provisioned(self.objects[CLAIM][name], *self.allocated[name]))

    def expand(self, name):
        size = {"storage": str(request_of(self.objects[CLAIM][name]) + 1)}
        self.patch(CLAIM, name, {"spec": {"resources": {"requests": size}}})
        self.allocate(name)
        resized = m.resized_at(self.clock.timestamp())
        self.patch(VOLUME, f"pvc-{name}", {"metadata": resized, "spec": {"capacity": size}})

    def unwritten(self):
        return [name for name in self.allocated if f"pvc-{name}" not in self.objects[VOLUME]]

    def bind_claims(self):
        for name, volume in self.objects[VOLUME].items():
            claim = self.objects[CLAIM].get(volume["spec"].get("claimRef", {}).get("name"))
            if claim and "volumeName" not in claim["spec"]:
                completed = {"annotations": {"pv.kubernetes.io/bind-completed": "yes"}}
                patch = {"metadata": completed, "spec": {"volumeName": name}}
                self.patch(CLAIM, claim["metadata"]["name"], patch)

    def delete_claim(self, name):
        if name in self.unwritten():  # a provisioner finishes what it has begun
            self.write_volume(name)
        self.delete(CLAIM, name)
        released = {"phase": "Released", "lastPhaseTransitionTime": self.clock.timestamp()}
        self.patch(VOLUME, f"pvc-{name}", {"status": released})
        self.delete(VOLUME, f"pvc-{name}")
        if name in self.allocated:
            self._measure(self.allocated.pop(name)[0])

    def publish(self, node, count=None):
        """Report the `count`th oldest measurement and skip those before it, or the newest."""
        queue = self.measurements[node]
        figures = [queue.popleft() for _ in range(min(count or len(queue), len(queue)))]
        if figures and str(figures[-1]) != self.objects[REPORT][f"fast-{node}"]["capacity"]:
            self.patch(REPORT, f"fast-{node}", {"capacity": str(figures[-1])})

    def _measure(self, node):
        self.measurements[node].append(self.free(node))
