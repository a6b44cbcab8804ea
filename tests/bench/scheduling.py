"""Stock, the product and the floor, each placing the same kinds of pods on one control plane."""

import statistics
import sys
import time
from contextlib import contextmanager

from tests.bench import works
from tests.bench.followers import Arrivals, Provisioner
from tests.bench.plane import filled_plane
from tests.bench.report import Table, figure, progress, wait_until_idle
from tests.harness.process import metric
from tests.harness.stage import Stage

ALGORITHM = "scheduler_scheduling_algorithm_duration_seconds"
PODS = 100
RUN_SECONDS = 8  # a slow system gets fewer pods


@contextmanager
def running(plane, system, *floor_flags):
    with Stage(plane) as stage:
        if system == "stock":
            stage.start_stock()
        elif system == "floor":
            command = [sys.executable, "-m", "tests.bench.floor", *floor_flags]
            extender = stage.start_extender(command=command)
            stage.callback(extender.terminate)  # its worker would outlive a killed arbiter
            stage.start_scheduler(extender)
        else:
            stage.start()
        yield stage


def place(stage, work, arrivals, count, at_once):
    """Milliseconds of the algorithm for each pod, and pods a second from creation to Binding."""
    claims, pods = zip(*(work.pod() for _ in range(count)), strict=True)
    stage.plane.etcd.put(claims)
    wait_until_idle()
    before, started = stage.scheduler.metrics(), time.monotonic()
    for batch in [pods] if at_once else [[pod] for pod in pods]:
        stage.plane.etcd.put(batch)
        ended = arrivals.wait_for([pod["metadata"]["name"] for pod in batch], timeout=900)
    after = stage.scheduler.metrics()
    seconds, attempts = (
        metric(after, f"{ALGORITHM}_{part}") - metric(before, f"{ALGORITHM}_{part}")
        for part in ("sum", "count")
    )
    assert attempts >= count
    return 1000 * seconds / count, count / (ended - started)


def one_run(stage, work, arrivals):
    """Milliseconds a pod when they come one by one, the same in a burst, and the burst's rate."""
    warm, rate = place(stage, work, arrivals, 1, at_once=True)
    most = work.size // 10  # so that the static volumes last
    singly = max(1, min(most, PODS // 2, int(RUN_SECONDS * rate)))
    together = max(2, min(most, PODS, int(1000 * RUN_SECONDS / warm)))
    return (
        place(stage, work, arrivals, singly, at_once=False)[0],
        *place(stage, work, arrivals, together, at_once=True),
    )


def measure(work, runs):
    """For each system, the medians of `one_run`. They take turns, in case the machine drifts."""
    results = {"stock": [], "extender": [], "floor": []}
    with filled_plane(work.nodes(), work.storage()) as plane:
        arrivals, floor_flags = Arrivals(plane.api), []
        if isinstance(work, works.Capacity):
            Provisioner(plane.api, work.free)
            floor_flags.append("--select-node=yes")
        for system in [*results] * runs:
            with running(plane, system, *floor_flags) as stage:
                results[system].append(figures := one_run(stage, work, arrivals))
            progress(work.title, work.size, system, *map(figure, figures))
    return [[*map(statistics.median, zip(*rows, strict=True))] for rows in results.values()]


def run(options):
    header = ["Work", "Nodes", "Stock", "Extender", "Floor", "Stock / extender", "Extender / floor"]
    singly = Table("One pod at a time: milliseconds a pod", header)
    burst = Table("In a burst: milliseconds a pod", header)
    rates = Table("In a burst: pods a second from creation to Binding", header[:5])
    for name in options.works:
        for size in options.nodes:
            work = works.WORKS[name](size)
            *times, rate = zip(*measure(work, options.runs), strict=True)
            for table, (stock, ours, floor) in zip((singly, burst), times, strict=True):
                table.add(work.title, size, stock, ours, floor, stock / ours, ours / floor)
            rates.add(work.title, size, *rate)
    return [singly, burst, rates]
