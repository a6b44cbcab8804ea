"""How soon placeholders are nominated, when many pods begin to wait for closed nodes at once."""

import time

from tests.bench import works
from tests.bench.report import Table, wait_until_idle
from tests.bench.verbs import percentiles
from tests.harness import manifests as m
from tests.harness.filled import filled_stage
from tests.harness.living import Recorder
from tests.harness.plane import NAMESPACE
from tests.harness.process import wait_for


def measure(size, count):
    """Milliseconds from each pod's creation until a watch shows its placeholder nominated."""
    work = works.Local(size)
    nodes = [node | {"spec": {"unschedulable": True}} for node in work.nodes()]
    claims = [m.bound(f"c{i}", m.on(works.host(i % size))) for i in range(count + 1)]
    first, *pods = (m.pod(f"p{i}", f"c{i}", cpu="100m") for i in range(count + 1))
    with filled_stage(nodes, claims, controllers=None) as stage:
        stage.start_extender()
        seen = stage.enter_context(Recorder(stage.api, "Pod", NAMESPACE))

        def nominated():
            events = reversed([e for e in seen.events if "nominatedNodeName" in e.obj["status"]])
            return {e.obj["metadata"]["name"].split("-")[1]: e.at for e in events}

        stage.plane.etcd.put(first)
        wait_for(nominated, "the first placeholder")
        wait_until_idle()
        created = {}
        for pod in pods:
            created[pod["metadata"]["name"]] = time.time()
            stage.plane.etcd.put(pod)
        wait_for(lambda: len(nominated()) > count, "the placeholders", 120, interval=1)
        return [1000 * (at - created[name]) for name, at in nominated().items() if name in created]


def run(options):
    table = Table(
        "A placeholder's nomination, in milliseconds", ["At once", "Nodes", "Median", "p99"]
    )
    for size in options.nodes:
        for count in (2, 100):
            table.add(count, size, *percentiles(measure(size, count)))
    return [table]
