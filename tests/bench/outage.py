"""How long the rest of a burst takes once the API server is back."""

import statistics
import time

from tests.bench import works
from tests.bench.report import Table, progress
from tests.bench.scheduling import running
from tests.harness.filled import filled_plane
from tests.harness.process import wait_for

NODES, PODS, DOWN_SECONDS = 50, 400, 40


def measure(system):
    work = works.Local(NODES)
    claims, pods = zip(*(work.pod() for _ in range(PODS)), strict=True)
    with filled_plane(work.nodes(), claims) as plane, running(plane, system):
        plane.etcd.put(pods)
        with plane.outage():
            time.sleep(DOWN_SECONDS)
        returned = time.monotonic()

        def waiting():
            return plane.api.list("Pod", fieldSelector="spec.nodeName=")

        progress(f"{system}: {len(waiting())} pods are left")
        wait_for(lambda: not waiting(), "the last pod", 300, interval=0.5)
        return time.monotonic() - returned


def run(options):
    table = Table("From an API server's return to the last pod", ["Scheduler", "Seconds", "Worst"])
    for system in filter(options.systems.__contains__, ("stock", "extender")):
        seconds = [measure(system) for _ in range(options.runs)]
        table.add(system, statistics.median(seconds), max(seconds))
    return [table]
