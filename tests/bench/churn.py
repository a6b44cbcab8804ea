"""A full disk on which one pod after another is replaced, each with a new volume."""

import itertools
import statistics
import time
from concurrent.futures import ThreadPoolExecutor

from tests.bench.report import Table
from tests.bench.scheduling import running
from tests.harness import manifests as m
from tests.harness.driver import Driver
from tests.harness.filled import filled_plane

REPORT_SECONDS = [0.1, 1, 5, 60]
DISK, PODS = 100 * m.GI, 10
SECONDS = 125  # two rounds of the slowest reports
REPLACE_SECONDS = 2
SAMPLES = 8  # between two replacements


def churn(api, number, report_seconds):
    """The mean share of the disk that is in use, and the attempts on it while it was full."""
    node = class_name = f"disk{number}"
    provisioner = f"{node}.example.com"
    api.create(m.node(node), m.tracked_class(class_name, provisioner=provisioner))
    names = (f"{node}-{i}" for i in itertools.count())
    pods, use = [], []

    def create():
        pods.append(name := next(names))
        api.create(m.claim(name, DISK // PODS, class_name), m.pod(name, name))

    options = {"provisioner": provisioner, "poll_seconds": report_seconds}
    with Driver(api, {node: DISK}, [class_name], **options) as driver:
        for _ in range(PODS):
            create()
        while driver.free(node):
            time.sleep(0.1)
        end = time.monotonic() + SECONDS
        while time.monotonic() < end:
            placed = (name for name in pods if api.get("Pod", name)["spec"].get("nodeName"))
            if oldest := next(placed, None):
                pods.remove(oldest)
                api.delete("Pod", oldest)
                api.delete("PersistentVolumeClaim", oldest)
                create()
            for _ in range(SAMPLES):
                time.sleep(REPLACE_SECONDS / SAMPLES)
                use.append(1 - driver.free(node) / DISK)
    return 100 * statistics.mean(use), driver.attempts_on_full_nodes


def measure(system):
    """Each interval has a disk and a driver of its own, and all run at once."""
    with filled_plane() as plane, running(plane, system), ThreadPoolExecutor(4) as pool:
        return list(pool.map(churn, itertools.repeat(plane.api), itertools.count(), REPORT_SECONDS))


def run(options):
    header = ["Seconds between reports", "Stock: % used", "Attempts on a full disk"]
    table = Table("Churn on a full disk", [*header, "Extender: % used", header[-1]])
    results = zip(REPORT_SECONDS, measure("stock"), measure("extender"), strict=True)
    for seconds, stock, extender in results:
        table.add(f"{seconds:g}", *stock, *extender)
    return [table]
