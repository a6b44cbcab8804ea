"""What ten snapshots and thirty replicas a node add to the extender's memory and to its calls."""

import hashlib
import random
import statistics

from tests.bench import works
from tests.bench.report import Table, progress, wait_until_idle
from tests.bench.scale import mebibytes
from tests.bench.verbs import CALLS, SHORTLIST, Caller
from tests.harness import custom as c
from tests.harness import manifests as m
from tests.harness.filled import filled_stage
from tests.harness.process import wait_for

KINDS = ("VolumeSnapshot", "VolumeSnapshotContent", "Replica")
HOSTPATH = "hostpath.csi.k8s.io"


def long_id(prefix, i):
    """As long as a name with a UID in it."""
    return f"{prefix}-{hashlib.sha256(f'{prefix}{i}'.encode()).hexdigest()[:36]}"


def custom_resources(size):
    rng = random.Random(size)
    for i in range(10 * size):
        names = {"of": long_id("volume", i), "handle": long_id("handle", i)}
        yield c.snapshot(
            long_id("snap", i), HOSTPATH, managed_by=works.node_name(i % size), **names
        )
        for node in rng.sample(range(size), 3):
            yield c.longhorn_replica(f"pv-{long_id('pvc', i)}", works.node_name(node))


def claims(count):
    """For each row, the claims of different pods."""
    snapshots = (c.restored_from(long_id("snap", i)) for i in range(count))
    return {
        "a replicated volume": [
            m.bound(long_id("pvc", i), driver=c.LONGHORN) for i in range(count)
        ],
        "a restore": [[m.claim(f"restore-{i}", **source)] for i, source in enumerate(snapshots)],
    }


def measure(extender, size, rows):
    wait_until_idle(300)
    caller, names = Caller(extender), [*map(works.node_name, range(size))]
    figures = {}
    for title, each in rows.items():
        pods = [m.pod("db", objects[-1]["metadata"]["name"]) for objects in each]
        for verb, nodes in ((SHORTLIST, names), ("prioritize?shortlist=true", names[:500])):
            times = [caller.milliseconds(verb, {"Pod": pod, "NodeNames": nodes}) for pod in pods]
            figures[f"{verb.partition('?')[0]}, {title}, ms"] = statistics.median(times)
    return figures | {"Memory, MiB": mebibytes(extender)}


def run(options):
    size = options.nodes[-1]
    title = f"{10 * size:,} snapshots and {30 * size:,} replicas among {size:,} nodes"
    table = Table(title, ["", "Without", "With", "Added"])
    rows = claims(min(CALLS, 10 * size))
    cluster = works.Work(size).nodes(), m.storage_class("fast", HOSTPATH), rows.values()
    with filled_stage(cluster, custom_resources(size), controllers=None) as stage:
        extender = stage.start_extender()
        before = measure(extender, size, rows)
        c.install(stage.api, *KINDS, timeout=600)
        progress("the CRDs are served")

        def records():
            return sum(extender.metric(f'cache_objects{{kind="{kind}"}}') for kind in KINDS)

        wait_for(lambda: records() == 50 * size, "the custom resources", 900, interval=2)
        for name, value in measure(extender, size, rows).items():
            table.add(name, before[name], value, value - before[name])
    return [table]
