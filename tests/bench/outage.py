"""How long the rest of a burst takes once the API server is back.

Both schedulers run as they are deployed: they lose their leases, exit, and are started again.
"""

import statistics
import time

from tests.bench import works
from tests.bench.report import Table, progress
from tests.harness.filled import filled_stage
from tests.harness.process import wait_for
from tests.harness.servers import stock_config

NODES, PODS, DOWN_SECONDS = 50, 400, 40


def measure(system):
    work = works.Local(NODES)
    claims, pods = zip(*(work.pod() for _ in range(PODS)), strict=True)
    with filled_stage(work.nodes(), claims) as stage:
        plane = stage.plane
        if system == "stock":
            scheduler = stage.run_scheduler(stock_config(), elect=True)
        else:
            scheduler = stage.start_scheduler(stage.start_extender(), elect=True)
        plane.etcd.put(pods[:1])
        stage.all_placed(1)
        plane.etcd.put(pods[1:])
        with plane.outage():
            time.sleep(DOWN_SECONDS)
        returned = time.monotonic()
        assert not scheduler.is_running
        scheduler.start()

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
