"""Start-up, memory, churn, a relist and the commands, with ten pods and volumes a node."""

import json
import statistics
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from extender.objects.kinds import ATTACHMENTS, PODS, VIEW_KINDS
from tests.bench import realistic, works
from tests.bench.report import Table, figure, progress, wait_until_idle
from tests.bench.verbs import SHORTLIST, Caller, percentiles
from tests.harness import manifests as m
from tests.harness.filled import filled_stage
from tests.harness.living import database, repelling
from tests.harness.plane import ROOT
from tests.harness.process import wait_for
from tests.unit.explain_cases import controlled, refused
from tests.unit.test_rebuild import READY

SIMULATED_KINDS = [kind for kind in VIEW_KINDS if kind not in (PODS, ATTACHMENTS)]
# name: (its claims, words of the explanation)
STUCK = {
    "local": (m.bound("local", m.on(works.host(0))), "cpu"),
    "capacity": (m.claim("capacity", "9Ti"), "9Ti"),
    "static": ([m.static_class(), m.claim("static", class_name="local")], "local"),
}


def retired_node(size, count):
    """A cordoned node with one replica each of so many StatefulSets."""
    retired = f"retired-{count}"
    yield m.node(retired) | {"spec": {"unschedulable": True}}
    for n in range(count):
        owner, at = f"old-{count}-{n}", n % size
        yield database(owner, 2, "fast")
        for i, (node, host) in enumerate([(retired,) * 2, (works.node_name(at), works.host(at))]):
            name = f"{owner}-{i}"
            yield m.bound(f"data-{name}", m.on(host), "10Gi", "fast", driver=m.DRIVER)
            pod = m.pod(name, f"data-{name}", nodeName=node) | {"status": READY}
            yield controlled(pod, "StatefulSet", owner)


def simulations(stage, size, count):
    """The title, arguments, exit status and words of each command that places many pods."""
    manifest, node = stage.plane.directory / "manifest.json", f"node/retired-{count}"
    replicas = min(2 * count, size)
    manifest.write_text(json.dumps(database("new", replicas, "fast", **repelling("new"))))
    yield f"`explain -f`, {replicas:,} replicas", ["explain", "-f", manifest], 0, "all would fit"
    yield f"`explain` a drain, {count} pods", ["explain", node], 1, f"{count} pods"
    yield f"`rebuild --dry-run`, {count} replicas", ["rebuild", node, "--dry-run"], 0, f"{count} "


def mebibytes(extender):
    """Proportional set size of gunicorn's arbiter and worker together."""
    pid = extender.child.pid
    pids = [pid, *Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]
    rollups = (Path(f"/proc/{p}/smaps_rollup").read_text().split() for p in pids)
    return sum(int(words[words.index("Pss:") + 1]) for words in rollups) / 1024


def turn_over(stage, size, generation):
    """Replace every pod, claim and volume by one of another name."""
    count = 10 * size
    for first in range(generation * count, (generation + 1) * count, 100):
        numbers = range(first, first + 100)
        stage.plane.etcd.delete(realistic.database(i, size) for i in numbers)
        stage.plane.etcd.put(realistic.database(i + count, size) for i in numbers)
    wait_until_idle()


def filter_during_relist(stage, size):
    proxy = stage.start_proxy()
    patient = {"staleAfterSeconds": 600, "watchTimeoutSeconds": 300}
    extender = stage.start_extender(proxy=proxy, wait=False, **patient).wait_ready(600)
    caller, lists, times = Caller(extender), extender.metric("lists_total"), []
    args = {"Pod": m.pod("db", "fits"), "NodeNames": [*map(works.node_name, range(size))]}
    wait_for(lambda: len(proxy.watches) == lists, "every watch")
    wait_until_idle()
    proxy.end_watches("expire")
    while extender.metric("lists_total") < 2 * lists:
        for _ in range(20):
            times.append(caller.milliseconds(SHORTLIST, args))
            time.sleep(0.02)
    extender.stop()
    return *percentiles(times), max(times)


def seconds_to_send(stage, kinds):
    """The floor of whatever reads these kinds: their lists side by side, with nothing decoded."""

    def receive(kind):
        url, compressed = stage.api.url + kind.path(), {"Accept-Encoding": "gzip"}
        with stage.api.session.get(
            url, params={"resourceVersion": 0}, headers=compressed, stream=True
        ) as response:
            assert response.ok and response.raw.read()

    started = time.monotonic()
    with ThreadPoolExecutor(len(kinds)) as pool:
        list(pool.map(receive, kinds))
    return time.monotonic() - started


def command_seconds(stage, arguments, status, words, runs):
    command = [sys.executable, "-m", "extender", *arguments]
    command.append(f"--kubeconfig={stage.plane.kubeconfig()}")
    times = []
    for _ in range(runs):
        started = time.monotonic()
        done = subprocess.run(command, capture_output=True, text=True, cwd=ROOT)
        times.append(time.monotonic() - started)
        assert done.returncode == status and words in done.stdout, done
    return statistics.median(times)


def measure(size, options):
    """Each row's title and figure."""
    stuck = [[claims, refused(m.pod(name, name, cpu="100"))] for name, (claims, _) in STUCK.items()]
    counts = [50, 500] if size >= 1000 else [50]
    retired = [retired_node(size, count) for count in counts]
    objects = realistic.cluster(size), stuck, m.claim("fits"), retired
    with filled_stage(objects, controllers=None) as stage:
        assert stage.plane.scheduler_token
        wait_until_idle(300)
        progress(f"{size} nodes are loaded")
        for title, kinds in ("the start", VIEW_KINDS), ("a simulation", SIMULATED_KINDS):
            times = [seconds_to_send(stage, kinds) for _ in range(options.runs)]
            yield f"Floor: the API server sends the lists of {title}, s", statistics.median(times)
        wait_until_idle()
        started = time.monotonic()
        extender = stage.start_extender(wait=False).wait_ready(600)
        yield "Start to ready, s", time.monotonic() - started
        yield "Memory when ready, MiB", mebibytes(extender)
        wait_until_idle()
        for name, (_, words) in STUCK.items():
            seconds = command_seconds(stage, ["explain", f"pod/{name}"], 1, words, options.runs)
            yield f"`explain` a pod, {name}, s", seconds
        yield "`capacity`, s", command_seconds(stage, ["capacity"], 0, "fast", options.runs)
        for count in counts:
            for title, *command in simulations(stage, size, count):
                yield f"{title}, s", command_seconds(stage, *command, options.runs)
        yield "`dump`, s", command_seconds(stage, ["dump"], 0, "PodList", options.runs)
        for generation in range(options.turnovers):
            turn_over(stage, size, generation)
            yield f"Memory after turnover {generation + 1}, MiB", mebibytes(extender)
        extender.stop()
        if options.relist:
            during = filter_during_relist(stage, size)
            for name, value in zip(("median", "p99", "worst"), during, strict=True):
                yield f"Filter during a relist, {name}, ms", value


def run(options):
    table = Table("Scale", ["", *(f"{size:,} nodes" for size in options.nodes)])
    rows = {}
    for column, size in enumerate(options.nodes, start=1):
        for title, value in measure(size, options):
            progress(f"{size} nodes: {title}:", figure(value))
            rows.setdefault(title, [title, *("" for _ in options.nodes)])[column] = value
    table.rows += rows.values()
    return [table]
