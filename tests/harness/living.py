"""A cluster that lives: workload controllers, the default scheduler beside ours, and kubelets."""

import json
import time
from contextlib import suppress

from tests.harness import manifests as m
from tests.harness.api import Refused, path_of
from tests.harness.plane import NAMESPACE
from tests.harness.process import Background, wait_for
from tests.harness.servers import stock_config
from tests.harness.stage import Stage
from tests.harness.watch import Recorder

DEFAULT = "default-scheduler"
OURS = "volume-scheduler"
PLACEHOLDER = "volume-extender/placeholder"


def workload(kind, name, replicas, *claims, **pod):
    pod = m.pod(name, *claims, **{"terminationGracePeriodSeconds": 30} | pod)
    labels = {"app": name}
    spec = {
        "replicas": replicas,
        "selector": {"matchLabels": labels},
        "template": {"metadata": {"labels": labels}, "spec": pod["spec"]},
    }
    metadata = {"name": name, "namespace": "default"}
    return {"apiVersion": "apps/v1", "kind": kind, "metadata": metadata, "spec": spec}


def database(name="db", replicas=1, class_name="local", **pod):
    """A StatefulSet whose replica N has the claim data-NAME-N."""
    made = workload("StatefulSet", name, replicas, **pod)
    template = {
        "metadata": {"name": "data"},
        "spec": m.claim("data", class_name=class_name)["spec"],
    }
    made["spec"] |= {"podManagementPolicy": "Parallel", "volumeClaimTemplates": [template]}
    return made


def web(replicas, name="web", *, cpu="1", scheduler=DEFAULT, **pod):
    return workload("Deployment", name, replicas, cpu=cpu, scheduler=scheduler, **pod)


def repelling(app, key=m.HOST):
    term = {"topologyKey": key, "labelSelector": {"matchLabels": {"app": app}}}
    required = {"requiredDuringSchedulingIgnoredDuringExecution": [term]}
    return {"affinity": {"podAntiAffinity": required}}


def cpus_of(pod):
    cpu = pod["spec"]["containers"][0]["resources"].get("requests", {}).get("cpu", "0")
    return int(cpu[:-1]) / 1000 if cpu.endswith("m") else int(cpu)


class Kubelets(Background):
    """A pod is ready at once, or fails if its node lacks the CPU, and stops in `stop_seconds`."""

    def __init__(self, api, pods):
        super().__init__()
        self.stop_seconds = 1.5
        self.rejected = []
        self._api = api
        self._pods = pods
        self._running = {}  # UID: (node, CPUs)

    def run(self):
        read, terminating = 0, {}
        while not self.stopping.wait(0.05):
            events = self._pods.events[read:]
            read += len(events)
            for at, type_, pod in events:
                meta = pod["metadata"]
                if type_ == "DELETED":
                    self._running.pop(meta["uid"], None)
                elif meta.get("deletionGracePeriodSeconds"):
                    terminating.setdefault((meta["name"], meta["uid"]), at)
                elif pod["spec"].get("nodeName") and pod["status"]["phase"] == "Pending":
                    self._admit(pod)
            for (name, uid), since in list(terminating.items()):
                if time.time() - since > self.stop_seconds:
                    del terminating[name, uid]
                    options = {"gracePeriodSeconds": 0, "preconditions": {"uid": uid}}
                    self._call("DELETE", name, options)

    def _admit(self, pod):
        name, uid, node = pod["metadata"]["name"], pod["metadata"]["uid"], pod["spec"]["nodeName"]
        cpus = cpus_of(pod)
        used = sum(n for other, (at, n) in self._running.items() if at == node and other != uid)
        status = {"phase": "Failed", "reason": "OutOfcpu"}
        allocatable = (self._api.get("Node", node) or m.node(node))["status"]["allocatable"]
        if used + cpus <= int(allocatable["cpu"]):
            self._running[uid] = node, cpus
            status = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}
        else:
            self.rejected.append(name)
        self._call("PATCH", f"{name}/status", {"metadata": {"uid": uid}, "status": status})

    def _call(self, method, name, body):
        with suppress(Refused):
            self._api.call(method, path_of("Pod", name), body)


class LivingStage(Stage):
    def __enter__(self):
        super().__enter__()
        self.callback(self.plane.wipe)
        self.pods = self.enter_context(Recorder(self.api, "Pod"))
        self.nodes = self.enter_context(Recorder(self.api, "Node"))
        self.own_pods = self.enter_context(Recorder(self.api, "Pod", NAMESPACE))
        self.kubelets = self.enter_context(Kubelets(self.api, self.pods))
        return self

    def start_default_scheduler(self, elect=False, **config):
        config = stock_config(profiles=[{"schedulerName": DEFAULT}], **config)
        return self.run_scheduler(config, token=self.plane.stock_scheduler_token, elect=elect)

    def start_both(self, scheduler="extender", **settings):
        """The default scheduler and ours, or with "stock" one stock scheduler for all pods."""
        if scheduler == "stock":
            return self.start_one_stock_scheduler()
        self.start_default_scheduler()
        return self.start(**settings)

    def fill_node(self, web_scheduler=DEFAULT, web_options=None, **db):
        """On four CPUs: a database of two, and two web pods. Three more web pods are Pending."""
        self.create(m.node("n1", cpu="4"), m.static_class(), m.volume("v", m.on("n1")))
        self.create(database(cpu="2", **db))
        self.settled("db", 1)
        self.create(web(5, scheduler=web_scheduler, **web_options or {}))
        self.settled("web", 2, waiting=3)

    def start_one_stock_scheduler(self):
        """For the pods of both names."""
        names = (DEFAULT, "volume-scheduler")
        return self.start_stock(profiles=[{"schedulerName": name} for name in names])

    def account_without_the_right(self, name):
        """A kubeconfig with all that is shipped, but for the right to create placeholders."""
        self.plane.kubectl("create", "serviceaccount", name, f"--namespace={NAMESPACE}")
        for role in ("system:kube-scheduler", "system:volume-scheduler", "volume-extender"):
            flags = f"--clusterrole={role}", f"--serviceaccount={NAMESPACE}:{name}"
            self.plane.kubectl("create", "clusterrolebinding", f"{name}:{role}", *flags)
        return self.plane.kubeconfig(self.plane.token_of(name, NAMESPACE), namespace=NAMESPACE)

    def of_app(self, app):
        """Its pods that are neither terminating nor rejected."""
        selectors = {"labelSelector": f"app={app}", "fieldSelector": "status.phase!=Failed"}
        pods = self.api.list("Pod", **selectors)
        return [pod for pod in pods if "deletionTimestamp" not in pod["metadata"]]

    def settled(self, app, placed, waiting=0, timeout=60):
        """Wait until so many of the app's pods have a node, and so many were refused one."""

        def counts():
            pods = self.of_app(app)
            refused = [p for p in pods if "Unschedulable" in json.dumps(p["status"])]
            return sum("nodeName" in pod["spec"] for pod in pods), len(refused)

        wait_for(lambda: counts() == (placed, waiting), lambda: f"{app}: {counts()}", timeout, 0.1)

    def restart(self, name):
        """Delete a StatefulSet's pod, and wait until there is a successor."""
        uid = self.api.call("DELETE", path_of("Pod", name))["metadata"]["uid"]

        def is_replaced():
            return (pod := self.api.get("Pod", name)) and pod["metadata"]["uid"] != uid

        wait_for(is_replaced, f"a new {name}")

    def scale(self, kind, name, replicas):
        self.api.patch(kind, name, {"spec": {"replicas": replicas}})

    def victims(self):
        """The names of the pods that have been preempted or evicted."""
        return {
            pod["metadata"]["name"]
            for _, _, pod in list(self.pods.events)
            if any(c["type"] == "DisruptionTarget" for c in pod["status"].get("conditions", []))
        }

    def placeholders(self, purpose="hold"):
        return self.api.list("Pod", NAMESPACE, labelSelector=f"{PLACEHOLDER}={purpose}")

    def held(self, count=1):
        """Wait until so many placeholders are nominated, and return them."""

        def enough():
            up = [pod for pod in self.placeholders() if "nominatedNodeName" in pod["status"]]
            return len(up) == count and up

        return wait_for(enough, lambda: f"{count} placeholders: {self.placeholders()}")

    def released(self, timeout=30):
        wait_for(lambda: not self.placeholders(), "the placeholders to go", timeout)

    def event(self, reason, timeout=30):
        """The message of the first event with this reason, once there is one."""
        found = wait_for(
            lambda: self.api.list("Event", fieldSelector=f"reason={reason}"), reason, timeout
        )
        return found[0]["message"]

    def gone(self, name):
        wait_for(lambda: not self.api.get("Pod", name), f"{name} to go")

    def nodes_written(self):
        return {
            obj["metadata"]["name"] for _, type_, obj in self.nodes.events if type_ == "MODIFIED"
        }
