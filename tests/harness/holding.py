"""Pods that terminate, return and are nominated, for tests in this process."""

from extender.client.events import Outbox
from extender.holds.keeper import Keeper
from extender.holds.placeholders import Placeholders
from extender.holds.trail import Trail
from tests.harness import manifests as m
from tests.harness.memory import Scenario
from tests.harness.stand_ins import Inline, RecordingApi

GRACE = 30
UNSCHEDULABLE = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}


def owned(pod, kind="StatefulSet"):
    owner = {"kind": kind, "name": "db", "uid": "owner", "controller": True}
    return pod | {"metadata": pod["metadata"] | {"ownerReferences": [owner]}}


def db(uid="old", **spec):
    return owned(m.pod("db-0", "data", uid=uid, **{"cpu": "2", "labels": {"app": "db"}} | spec))


def web(name="web", **spec):
    return m.pod(name, uid=name, **{"cpu": "1"} | spec)


def waiting(pod, message="", **status):
    return pod | {"status": {"conditions": [UNSCHEDULABLE | {"message": message}], **status}}


class FullNode(Scenario):
    """Of n1's four CPUs, two are used by `db-0`, whose data is there, and two by `other`."""

    def __init__(self, *objects, **settings):
        placed = db(nodeName="n1"), web("other", cpu="2", nodeName="n1")
        node = m.node("n1", cpu="4", zone="a")
        super().__init__(node, m.bound("data", m.on("n1")), placed, objects, **settings)

    def terminate(self, pod, is_victim=False):
        metadata = pod["metadata"] | {"deletionTimestamp": self.cluster.clock.timestamp(-GRACE)}
        conditions = [{"type": "DisruptionTarget", "status": "True"}] * is_victim
        self.put(pod | {"metadata": metadata, "status": {"conditions": conditions}})

    def remove(self, pod):
        self.terminate(pod)
        self.delete(pod)

    def admits(self, pod=None):
        return "n1" in self.filter(pod or web(), ["n1"])[0]


def closed(condition):
    taint = {"key": f"node.kubernetes.io/{condition}", "effect": "NoSchedule"}
    return m.node("n1", cpu="4", zone="a", taints=[taint])


def rival(name="rival", **spec):
    return waiting(web(name, scheduler="default-scheduler", **spec))


class PlaceholderApi(RecordingApi):
    """Keeps placeholders as manifests. `Guarded.step` shows the changes to the view."""

    def __init__(self, cluster=None):
        super().__init__(cluster)
        self.pods = {}

    def create(self, path, body):
        if "selfsubjectreviews" in path:
            return b'{"status": {"userInfo": {"username": "someone"}}}'
        super().create(path, body)
        if path.endswith("/pods"):
            metadata = body["metadata"] | {"namespace": "ours", "uid": str(len(self.calls))}
            metadata["creationTimestamp"] = self._cluster and self._cluster.clock.timestamp()
            self.pods.setdefault(metadata["name"], body | {"kind": "Pod", "metadata": metadata})
        return b""

    def patch(self, path, body):
        super().patch(path, body)
        if pod := self.pods.get(name := path.split("/")[-2]):
            metadata = pod["metadata"] | {"annotations": body["metadata"]["annotations"]}
            self.pods[name] = pod | {"metadata": metadata, "status": body["status"]}

    def delete(self, path, options):
        super().patch(path, options)
        self.pods.pop(path.split("/")[-1], None)


class Replica:
    """The keeping of placeholders, for one view."""

    def __init__(self, scenario, api):
        self.scenario, self.api, self._shown = scenario, api, {}
        cluster = scenario.cluster
        self.placeholders = Placeholders(cluster, api, Inline)
        trail = Trail(cluster, Outbox())
        self.keeper = Keeper(cluster, self.placeholders, scenario.extender.rivals, trail)

    def converge(self):
        """Says whether anything was written."""
        self.scenario.delete(pod for name, pod in self._shown.items() if name not in self.api.pods)
        self.scenario.put(p for n, p in self.api.pods.items() if self._shown.get(n) is not p)
        self._shown = dict(self.api.pods)
        self.keeper.converge()
        return self._shown != self.api.pods


class Guarded(FullNode):
    def __init__(self, *objects, **settings):
        super().__init__(**settings)
        self.api = PlaceholderApi(self.cluster)
        self.replica = Replica(self, self.api)
        self.put(objects)

    def step(self, seconds=1):
        """The placeholders that are nominated once all is written."""
        self.wait(seconds)
        while self.replica.converge():
            pass
        pods = self.api.pods.values()
        return [pod for pod in pods if pod.get("status", {}).get("nominatedNodeName")]
