"""One test's cluster: what it starts, and how it reads the outcome."""

from contextlib import ExitStack
from functools import cache

import yaml

from tests.harness import custom
from tests.harness import manifests as m
from tests.harness.driver import Driver
from tests.harness.plane import NAMESPACE, ROOT
from tests.harness.process import wait_for
from tests.harness.proxy import FaultProxy
from tests.harness.servers import (
    SHIPPED_URL,
    ExtenderProcess,
    SchedulerProcess,
    shipped_config,
    stock_config,
)


@cache
def shipped_pod_spec():
    objects = yaml.safe_load_all((ROOT / "deploy/deployment.yaml").read_text())
    (deployment,) = (obj for obj in objects if obj["kind"] == "Deployment")
    return deployment["spec"]["template"]["spec"]


def shipped_flags():
    return scheduler_flags(shipped_pod_spec(), NAMESPACE)


def scheduler_flags(pod_spec, namespace):
    """As the kubelet would expand them, less --config."""
    flags = [f for f in pod_spec["containers"][0]["command"][1:] if not f.startswith("--config")]
    return [flag.replace("$(POD_NAMESPACE)", namespace) for flag in flags]


def _check_log(extender):
    log = extender.log.read_text()
    assert "Traceback" not in log and "unreadable object" not in log, extender.tail()


class Stage(ExitStack):
    def __init__(self, plane):
        super().__init__()
        self.plane = plane
        self.api = plane.api

    def create(self, *objects):
        return custom.create(self.api, *objects)

    def start(self, config="scheduler.yaml", *, flags=None, **options):
        """The extender, and a scheduler on a shipped configuration."""
        extender = self.start_extender(**options)
        self.start_scheduler(extender, config, flags=flags)
        return extender

    def start_extender(self, *, proxy=None, kubeconfig=None, wait=True, command=None, **settings):
        kubeconfig = kubeconfig or self.plane.kubeconfig(
            self.plane.scheduler_token, server=proxy and proxy.url, namespace=NAMESPACE
        )
        source = f"--kubeconfig={kubeconfig}"
        extender = ExtenderProcess(self.plane.directory, source, settings=settings, command=command)
        self.extender = self.enter_context(extender)
        self.callback(_check_log, extender)
        return extender.wait_ready() if wait else extender

    def start_scheduler(self, extender, config="scheduler.yaml", *, flags=None, **options):
        flags = shipped_flags() if flags is None else flags
        return self.run_scheduler(shipped_config(config, extender.url), *flags, **options)

    def start_installed(self, namespace):
        """One replica of the Deployment that is installed there, on its rights and ConfigMap."""
        pod = self.api.get("Deployment", "volume-scheduler", namespace)["spec"]["template"]["spec"]
        files = self.api.get("ConfigMap", pod["volumes"][0]["configMap"]["name"], namespace)["data"]
        token = self.plane.token_of(pod["serviceAccountName"], namespace)
        settings = yaml.safe_load(files["settings.yaml"])
        kubeconfig = self.plane.kubeconfig(token, namespace=namespace)
        extender = self.start_extender(kubeconfig=kubeconfig, **settings)
        config = yaml.safe_load(files["scheduler.yaml"].replace(SHIPPED_URL, extender.url))
        self.run_scheduler(config, *scheduler_flags(pod, namespace), token=token, elect=True)
        return extender

    def start_stock(self, **config):
        return self.run_scheduler(stock_config(**config))

    def start_either(self, scheduler, **options):
        """For a test that runs with "stock" and with "extender"."""
        return self.start_stock() if scheduler == "stock" else self.start(**options)

    def run_scheduler(self, config, *flags, **options):
        self.scheduler = self.enter_context(SchedulerProcess(self.plane, config, *flags, **options))
        return self.scheduler.wait_ready()

    def start_proxy(self):
        return self.enter_context(FaultProxy(self.plane))

    def start_driver(self, disks, **options):
        """Nodes with disks of these sizes in GiB, the class `fast`, and its driver."""
        self.api.create_many(m.tracked_class(allowVolumeExpansion=True), map(m.node, disks))
        sizes = {node: size * m.GI for node, size in disks.items()}
        return self.enter_context(Driver(self.api, sizes, **options))

    def node_of(self, name):
        return self.api.get("Pod", name)["spec"].get("nodeName")

    def message_of(self, name):
        conditions = self.api.get("Pod", name)["status"].get("conditions", [])
        return next((c.get("message", "") for c in conditions if c["type"] == "PodScheduled"), "")

    def annotation(self, kind, name, key):
        return self.api.get(kind, name)["metadata"].get("annotations", {}).get(key)

    def placements(self):
        nodes = self.api.column("Pod", "Node")
        return {pod: node for pod, node in nodes.items() if node != "<none>"}

    def placed(self, name, timeout=30):
        """The pod's node, once it has one."""
        return wait_for(lambda: self.node_of(name), lambda: self.message_of(name), timeout)

    def all_placed(self, count, timeout=90):
        def enough():
            return len(placements := self.placements()) >= count and placements

        return wait_for(enough, lambda: f"{count} pods, not {len(self.placements())}", timeout, 0.1)

    def refused(self, name, words, timeout=30):
        """The pod's PodScheduled message, once it holds the words."""

        def told():
            assert not self.node_of(name), f"{name} was placed"
            return words in (message := self.message_of(name)) and message

        return wait_for(told, lambda: f"{words!r} in {self.message_of(name)!r}", timeout)

    def selected(self, claim):
        def selected():
            return self.annotation("PersistentVolumeClaim", claim, m.SELECTED_NODE)

        return wait_for(selected, f"a node to be selected for {claim}")

    def settle(self):
        """Wait until each volume has its phase, and each claim that names a volume is bound."""

        def settled():
            claims = [
                c for c in self.api.list("PersistentVolumeClaim") if "volumeName" in c["spec"]
            ]
            objects = self.api.list("PersistentVolume") + claims
            return all(obj["status"]["phase"] != "Pending" for obj in objects)

        wait_for(settled, "the volumes to settle")
