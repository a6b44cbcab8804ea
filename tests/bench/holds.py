"""How soon placeholders are nominated, when many pods begin to wait for closed nodes at once."""

import multiprocessing
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import product
from statistics import median

from tests.bench import works
from tests.bench.report import Table, wait_until_idle
from tests.bench.verbs import percentiles
from tests.harness import manifests as m
from tests.harness.api import Client
from tests.harness.filled import filled_stage
from tests.harness.plane import NAMESPACE
from tests.harness.process import wait_for
from tests.harness.watch import Recorder


def write_unasked(api, placeholder, names):
    """The floor: each placeholder's two writes, by a process that watches and plans nothing."""

    def write(name):
        labels = placeholder["metadata"]["labels"]
        metadata = {"name": f"floor-{name}", "namespace": NAMESPACE, "labels": labels}
        api.create({"kind": "Pod", "metadata": metadata, "spec": placeholder["spec"]})
        nominated = {"nominatedNodeName": works.node_name(0)}
        api.patch_status("Pod", metadata["name"], nominated, NAMESPACE)

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(write, iter(names.get, None)))


def measure(size, count, system):
    """Milliseconds from each pod's creation until a watch shows its placeholder nominated."""
    work = works.Local(size)
    nodes = [node | {"spec": {"unschedulable": True}} for node in work.nodes()]
    claims = [m.bound(f"c{i}", m.on(works.host(i % size))) for i in range(count + 1)]
    first, *pods = (m.pod(f"p{i}", f"c{i}", cpu="100m") for i in range(count + 1))
    with filled_stage(nodes, claims, controllers=None) as stage:
        extender = stage.start_extender()
        seen = stage.enter_context(Recorder(stage.api, "Pod", NAMESPACE))

        def nominated():
            events = reversed([e for e in seen.events if "nominatedNodeName" in e.obj["status"]])
            return {e.obj["metadata"]["name"].split("-")[1]: e.at for e in events}

        stage.plane.etcd.put(first)
        wait_for(nominated, "the first placeholder")
        names = multiprocessing.SimpleQueue()
        if system == "floor":
            extender.stop()
            api = Client(stage.api.url, stage.plane.scheduler_token, stage.plane.ca)
            multiprocessing.Process(
                target=write_unasked, args=(api, seen.events[0].obj, names)
            ).start()
        wait_until_idle()
        created = {}
        for pod in pods:
            created[name := pod["metadata"]["name"]] = time.time()
            stage.plane.etcd.put(pod)
            names.put(name)
        names.put(None)
        wait_for(lambda: len(nominated()) > count, "the placeholders", 120, interval=1)
        return [1000 * (at - created[name]) for name, at in nominated().items() if name in created]


def run(options):
    table = Table(
        "A placeholder's nomination, in milliseconds",
        ["System", "At once", "Nodes", "Median", "p99"],
    )
    for size in options.nodes:
        for count, system in product((2, 100), ("extender", "floor")):
            runs = [percentiles(measure(size, count, system)) for _ in range(options.runs)]
            table.add(system, count, size, *map(median, zip(*runs, strict=True)))
    return [table]
