"""A burst of 100 pods onto disks that hold exactly 100 volumes, with capacity reported late."""

import statistics
import time

from tests.bench.followers import Arrivals
from tests.bench.report import Table, wait_until_idle
from tests.bench.scheduling import running
from tests.harness import manifests as m
from tests.harness.filled import filled_plane

REPORT_SECONDS = 5
# In GiB, for volumes of 10. They differ, as real ones do once they have been in use.
DISKS = {f"n{i}": size for i, size in enumerate([20, 40, 60, 80, 100, 100, 120, 140, 160, 180])}


def measure(system):
    names = [f"p{i}" for i in range(100)]
    with filled_plane(m.claim(name) for name in names) as plane, running(plane, system) as stage:
        driver = stage.start_driver(DISKS, report_delay=lambda: REPORT_SECONDS)
        arrivals = Arrivals(plane.api)
        wait_until_idle(2)
        started = time.monotonic()
        plane.etcd.put(m.pod(name, name) for name in names)
        return arrivals.wait_for(names, 600) - started, driver.attempts_on_full_nodes


def run(options):
    header = ["Scheduler", "Seconds until all are placed", "Attempts on a full node"]
    table = Table("100 pods onto disks that hold 100 volumes", header)
    for system in ("stock", "extender"):
        runs = [measure(system) for _ in range(options.runs)]
        table.add(system, *map(statistics.median, zip(*runs, strict=True)))
    return [table]
