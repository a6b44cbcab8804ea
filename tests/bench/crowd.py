"""How long a new pod takes while 1,000 refused pods wait and capacity reports change."""

import random
import statistics
import time
from contextlib import suppress

from tests.bench import works
from tests.bench.floor import FITS_NOWHERE
from tests.bench.followers import Arrivals, Provisioner
from tests.bench.report import Table
from tests.bench.scheduling import ALGORITHM, running
from tests.harness import manifests as m
from tests.harness.filled import filled_plane
from tests.harness.process import Background, metric, wait_for

REFUSED = 1000
REPORTS_A_SECOND = 10
PATIENCE = 30


class ChangingReports(Background):
    def __init__(self, plane, size):
        super().__init__()
        self._etcd = plane.etcd
        self._size = size

    def run(self):
        rng = random.Random(0)
        while not self.stopping.wait(1 / REPORTS_A_SECOND):
            host = works.host(rng.randrange(self._size))
            self._etcd.put(m.capacity(host, f"{rng.randrange(500, 2000)}Gi"))


def waits(stage, work, arrivals, count):
    """Seconds from creation to Binding of pods that come two seconds apart."""
    batch = [work.pod() for _ in range(count)]
    stage.plane.etcd.put(claims for claims, _ in batch)
    created = {}
    for _, pod in batch:
        time.sleep(2)
        created[pod["metadata"]["name"]] = time.monotonic()
        stage.api.create(pod)
    with suppress(TimeoutError):
        arrivals.wait_for(created, PATIENCE)
    return [arrivals.get(name, float("inf")) - at for name, at in created.items()]


def measure(size, system, count):
    work = works.Capacity(size)
    crowd = [work.pod(size=f"{9000 + i}Gi") for i in range(REFUSED)]
    for _, pod in crowd:
        pod["metadata"]["labels"] = {FITS_NOWHERE: ""}
    with filled_plane(work.nodes(), work.storage(), [claims for claims, _ in crowd]) as plane:
        plane.api.create_many(pod for _, pod in crowd)
        arrivals = Arrivals(plane.api)
        Provisioner(plane.api, work.free)
        with running(plane, system, work) as stage:

            def all_refused():
                return metric(stage.scheduler.metrics(), f"{ALGORITHM}_count") >= REFUSED

            with suppress(TimeoutError):
                wait_for(all_refused, "a first attempt at each pod", PATIENCE, interval=1)
            with ChangingReports(plane, size):
                seconds = waits(stage, work, arrivals, count)
    few = max(1, min(15, count // 2))
    figures = statistics.median(seconds[:few]), statistics.median(seconds[-few:]), max(seconds)
    return [f"over {PATIENCE}" if value > PATIENCE else value for value in figures]


def run(options):
    header = ["Scheduler", "Nodes", "At first", f"After {2 * options.new_pods} s", "Worst"]
    table = Table(f"Seconds to place a new pod behind {REFUSED:,} refused ones", header)
    for size in options.nodes:
        for system in options.systems:
            table.add(system, size, *measure(size, system, options.new_pods))
    return [table]
