"""Stock, the product and the floor, each placing the same kinds of pods on one control plane."""

import math
import statistics
import sys
import time
from contextlib import contextmanager

from tests.bench import works
from tests.bench.followers import Arrivals, Provisioner
from tests.bench.report import Table, figure, progress, wait_until_idle
from tests.harness.filled import filled_plane
from tests.harness.process import metric
from tests.harness.stage import Stage

ALGORITHM = "scheduler_scheduling_algorithm_duration_seconds"
SYSTEMS = ["stock", "extender", "floor"]
PODS = 100


def start_floor(stage, nodes, writes=""):
    command = [sys.executable, "-m", "tests.bench.floor", f"--nodes={nodes}", f"--writes={writes}"]
    floor = stage.start_extender(command=command)
    stage.callback(floor.terminate)  # its worker would outlive a killed arbiter
    return floor


@contextmanager
def running(plane, system, work=works.Work):
    with Stage(plane) as stage:
        if system == "stock":
            stage.start_stock(profiles=[{"schedulerName": work.scheduler}])
        elif system == "floor":
            stage.start_scheduler(start_floor(stage, work.size, work.bind_writes), work.config)
        else:
            stage.start(work.config, schedulerNames=[work.scheduler])
        yield stage


def place(stage, work, arrivals, count, at_once):
    """Milliseconds of the algorithm for each pod, and pods a second from creation to Binding."""
    claims, pods = zip(*(work.pod() for _ in range(count)), strict=True)
    stage.plane.etcd.put(claims)
    wait_until_idle()
    before, started = stage.scheduler.metrics(), time.monotonic()
    for batch in [pods] if at_once else [[pod] for pod in pods]:
        stage.plane.etcd.put(batch)
        ended = arrivals.wait_for([pod["metadata"]["name"] for pod in batch], timeout=120)
    after = stage.scheduler.metrics()
    seconds, attempts = (
        metric(after, f"{ALGORITHM}_{part}") - metric(before, f"{ALGORITHM}_{part}")
        for part in ("sum", "count")
    )
    assert attempts >= count
    if attempts > count:
        progress(f"{count} pods took {attempts:.0f} attempts")
    return 1000 * seconds / count, count / (ended - started)


def one_run(stage, work, arrivals, seconds):
    """Milliseconds a pod when they come one by one, the same in a burst, and the burst's rate."""
    warm, rate = place(stage, work, arrivals, 1, at_once=True)
    if work.burst:
        return math.nan, *place(stage, work, arrivals, work.burst, at_once=True)
    most = work.size // 2  # so that the static volumes last
    singly = max(1, min(most, PODS // 2, int(seconds * rate)))
    alone, _ = place(stage, work, arrivals, singly, at_once=False)
    together = max(2, min(most, PODS, int(1000 * seconds / min(warm, alone))))
    return alone, *place(stage, work, arrivals, together, at_once=True)


def measure(plane, arrivals, work, options):
    """For each system, the medians of `one_run`. They alternate, in case the machine drifts."""
    results = {system: [] for system in SYSTEMS}
    for system in options.systems * options.runs:
        with running(plane, system, work) as stage:
            results[system].append(figures := one_run(stage, work, arrivals, options.seconds))
        progress(f"{work.title}, {work.size} nodes, {system}:", *map(figure, figures))
        work.clean_up(plane)
    unmeasured = [[math.nan] * 3]
    return [
        [*map(statistics.median, zip(*rows or unmeasured, strict=True))]
        for rows in results.values()
    ]


def compare(kinds, options):
    """The three tables for these kinds of work."""
    times = ["Work", "Nodes", "Stock", "Extender", "Floor", "Stock / extender", "Extender / floor"]
    singly = Table("One pod at a time: milliseconds a pod", times)
    burst = Table("In a burst: milliseconds a pod", times)
    rates = Table(
        "In a burst: pods a second from creation to Binding", [*times[:5], "Extender / stock"]
    )

    def add_rows(work, figures):
        *milliseconds, rate = zip(*figures, strict=True)
        for table, (stock, ours, floor) in zip((singly, burst), milliseconds, strict=True):
            if table is burst or not work.burst:
                table.add(work.title, work.size, stock, ours, floor, stock / ours, ours / floor)
        rates.add(work.title, work.size, *rate, rate[1] / rate[0])

    # Works that need nothing but nodes share a control plane.
    bare = [kind for kind in kinds if kind.storage is works.Work.storage]
    clusters = [[kind] for kind in kinds if kind not in bare] + [bare] * bool(bare)
    for size in options.nodes:
        for cluster in clusters:
            first, *_ = each = [kind(size) for kind in cluster]
            with filled_plane(first.nodes(), first.storage()) as plane:
                arrivals = Arrivals(plane.api)
                if isinstance(first, works.Capacity):
                    Provisioner(plane.api, first.free)
                for work in each:
                    add_rows(work, measure(plane, arrivals, work, options))
    return [singly, burst, rates]


def run(options):
    return compare([works.WORKS[name] for name in options.works], options)
