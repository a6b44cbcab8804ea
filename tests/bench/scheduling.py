"""Stock, the product and the floor, each placing the same kinds of pods on one control plane."""

import statistics
import sys
import time
from contextlib import contextmanager

from tests.bench import works
from tests.bench.followers import Arrivals, Provisioner
from tests.bench.plane import filled_plane
from tests.bench.report import Table, progress, wait_until_idle
from tests.harness.process import metric, wait_for
from tests.harness.stage import Stage

ALGORITHM = "scheduler_scheduling_algorithm_duration_seconds"
PODS = 100
STOCK_SECONDS = 15  # a run on the stock scheduler has as many pods as fit in this, and at least 2


@contextmanager
def running(plane, system):
    with Stage(plane) as stage:
        if system == "stock":
            stage.start_stock()
        elif system == "floor":
            extender = stage.start_extender(command=[sys.executable, "-m", "tests.bench.floor"])
            stage.callback(extender.terminate)  # its worker would outlive a killed arbiter
            stage.start_scheduler(extender)
        else:
            stage.start()
        yield stage


def place(stage, work, arrivals, count):
    """Milliseconds of the algorithm for each pod, and pods a second from creation to Binding."""
    batch = [work.pod() for _ in range(count)]
    stage.plane.etcd.put(objects for objects, _ in batch)
    wait_until_idle()
    names = [pod["metadata"]["name"] for _, pod in batch]
    before, started = stage.scheduler.metrics(), time.monotonic()
    stage.api.create(pod for _, pod in batch)
    wait_for(lambda: arrivals.keys() >= {*names}, "every pod to be placed", 900)
    after = stage.scheduler.metrics()
    seconds, attempts = (
        metric(after, f"{ALGORITHM}_{part}") - metric(before, f"{ALGORITHM}_{part}")
        for part in ("sum", "count")
    )
    assert attempts >= count
    return 1000 * seconds / count, count / (max(map(arrivals.get, names)) - started)


def measure(work, systems, runs):
    """For each system, the medians of `place`."""
    results = {}
    with filled_plane(work.nodes(), work.storage()) as plane:
        arrivals = Arrivals(plane.api)
        if isinstance(work, works.Capacity):
            Provisioner(plane.api, work.free)
        for system in systems:
            with running(plane, system) as stage:
                warm, _ = place(stage, work, arrivals, 1)
                count = min(PODS, work.size // 5)
                if system == "stock":
                    count = max(2, min(count, int(1000 * STOCK_SECONDS / warm)))
                figures = [place(stage, work, arrivals, count) for _ in range(runs)]
            progress(work.title, work.size, system, *(f"{ms:.1f} ms" for ms, _ in figures))
            results[system] = [statistics.median(column) for column in zip(*figures, strict=True)]
    return results


def run(options):
    times = Table(
        "Scheduling algorithm, milliseconds a pod",
        ["Work", "Nodes", "Stock", "Extender", "Floor", "Stock / extender", "Extender / floor"],
    )
    rates = Table("Pods a second, from creation to Binding", ["Work", "Nodes", "Stock", "Extender"])
    for name in options.works:
        for size in options.nodes:
            work = works.WORKS[name](size)
            results = measure(work, ["stock", "extender", "floor"], options.runs)
            (stock, stock_rate), (ours, our_rate), (floor, _) = results.values()
            times.add(work.title, size, stock, ours, floor, stock / ours, ours / floor)
            rates.add(work.title, size, stock_rate, our_rate)
    return [times, rates]
