"""Each verb over HTTP on a live cluster: at rest, and while events arrive and binds wait."""

import http.client
import itertools
import json
import multiprocessing
import random
import resource
import statistics
import time
from contextlib import ExitStack, closing, contextmanager

import msgspec

from tests.bench import realistic, works
from tests.bench.report import Table, figure, progress, wait_until_idle
from tests.bench.scheduling import start_floor
from tests.harness import manifests as m
from tests.harness.etcd import Etcd, uid_of
from tests.harness.filled import filled_stage
from tests.harness.process import wait_for

CALLS = 300
EVENTS_A_SECOND = 500
WAITING_BINDS = 1000
FLOOR = "filter: the floor, which watches nothing"
SHORTLIST = "filter?shortlist=true"


class Caller(http.client.HTTPConnection):
    def __init__(self, extender):
        super().__init__("127.0.0.1", extender.port)

    def send_json(self, verb, body):
        self.request("POST", f"/{verb}", body, {"Content-Type": "application/json"})

    def milliseconds(self, verb, args):
        body = msgspec.json.encode(args)
        started = time.perf_counter()
        self.send_json(verb, body)
        response = self.getresponse()
        answer = response.read()
        elapsed = time.perf_counter() - started
        assert response.status == 200 and (b'"Error":""' in answer or b'"Error"' not in answer)
        return 1000 * elapsed


def percentiles(times):
    return statistics.median(times), statistics.quantiles(times, n=100, method="inclusive")[98]


def calls(size, static, capacity, zonal, local, plain):
    """title: (verb, what makes a pod, the rest of the request)"""
    names = [works.node_name(i) for i in range(size)]
    by_name, scored = {"NodeNames": names}, {"NodeNames": names[:500]}
    victims = {name: {"Pods": [{"UID": uid_of("Pod", name)}]} for name in names}
    whole = msgspec.Raw(msgspec.json.encode({"items": [*map(realistic.node, range(size))]}))
    gold = {"matchLabels": {"tier": "gold"}}
    return {
        FLOOR: (SHORTLIST, plain.pod, by_name),
        "filter: no volumes": (SHORTLIST, plain.pod, by_name),
        "filter: capacity": (SHORTLIST, capacity.pod, by_name),
        "filter: static": (SHORTLIST, static.pod, by_name),
        "filter: static, with a selector": (SHORTLIST, lambda: static.pod(selector=gold), by_name),
        "filter: four static claims": (SHORTLIST, lambda: static.pod(4), by_name),
        "filter: four claims on capacity": (SHORTLIST, lambda: capacity.pod(4), by_name),
        "filter: no node fits": (SHORTLIST, lambda: capacity.pod(size="9Ti"), by_name),
        "filter, all reasons: local": ("filter", local.pod, by_name),
        "filter, all reasons: zonal": ("filter", zonal.pod, by_name),
        "filter, all reasons: static": ("filter", static.pod, by_name),
        "filter, all reasons: capacity": ("filter", capacity.pod, by_name),
        "prioritize 500: capacity": ("prioritize", capacity.pod, scored),
        "prioritize 500: static": ("prioritize", static.pod, scored),
        "prioritize all: capacity": ("prioritize", capacity.pod, by_name),
        "prioritize all: static": ("prioritize", static.pod, by_name),
        "preempt all: zonal": ("preempt", zonal.pod, {"NodeNameToMetaVictims": victims}),
        "filter, whole nodes: capacity": ("filter", capacity.pod, {"Nodes": whole}),
    }


def _churn(url, size):
    """Reports that rise and fall, and pods, claims and volumes that come."""
    etcd, rng, started = Etcd(url), random.Random(0), time.monotonic()
    for tick in itertools.count():
        hosts = map(works.host, rng.sample(range(size), 2))
        reports = [m.capacity(host, f"{rng.randrange(500, 2000)}Gi") for host in hosts]
        etcd.put(reports, realistic.database(tick % (5 * size), size))
        time.sleep(max(0, started + 5 * tick / EVENTS_A_SECOND - time.monotonic()))


@contextmanager
def churning(stage, size):
    process = multiprocessing.Process(target=_churn, args=(stage.plane.etcd.url, size))
    process.start()
    try:
        yield
    finally:
        process.kill()
        process.join()


@contextmanager
def binds_waiting(stage, capacity):
    """No driver runs, so they wait for as long as their connections are open."""
    _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
    batch = [capacity.pod(size="1Gi") for _ in range(WAITING_BINDS)]
    stage.plane.etcd.put(batch)
    wait_until_idle()
    with ExitStack() as stack:
        for i, (_, pod) in enumerate(batch):
            meta = pod["metadata"]
            ids = {"PodName": meta["name"], "PodNamespace": "default", "PodUID": meta["uid"]}
            caller = stack.enter_context(closing(Caller(stage.extender)))
            caller.send_json("bind", json.dumps({**ids, "Node": works.node_name(i)}))
        wait_for(lambda: stage.extender.metric("waiting_binds") == WAITING_BINDS, "the binds", 90)
        wait_until_idle()
        yield
        assert stage.extender.metric("waiting_binds") == WAITING_BINDS


def measure(size, loaded):
    """For each title, the figures at rest and then, if `loaded`, under load."""
    each = [works.WORKS[name](size) for name in ("static", "capacity", "zonal", "local", "plain")]
    requests, objects = {}, []
    for title, (verb, make, rest) in calls(size, *each).items():
        made = [make() for _ in range(20 if "Nodes" in rest else CALLS)]
        objects += [claims for claims, _ in made]
        requests[title] = verb, [{"Pod": pod, **rest} for _, pod in made]
    nodes = map(realistic.node, range(size))
    results = {title: [] for title in requests}
    with filled_stage(nodes, [w.storage() for w in each], objects, controllers=None) as stage:
        floor, extender = start_floor(stage, size), stage.start_extender()

        def time_all():
            for title, (verb, bodies) in requests.items():
                with closing(Caller(floor if title == FLOOR else extender)) as caller:
                    median, p99 = percentiles([caller.milliseconds(verb, args) for args in bodies])
                results[title].append(f"{figure(median)} / {figure(p99)}")
                progress(f"{title}, {size} nodes:", results[title][-1])

        wait_until_idle()
        time_all()
        if loaded:
            with binds_waiting(stage, each[1]), churning(stage, size):
                time_all()
    return results


def run(options):
    header = [f"{size:,} nodes" for size in options.nodes]
    largest = options.nodes[-1]
    is_loaded = largest >= WAITING_BINDS
    table = Table("Verbs over HTTP, median / p99 in milliseconds", ["Call", *header])
    table.header += [f"{largest:,}, under load"] * is_loaded
    by_size = [measure(size, is_loaded and size == largest) for size in options.nodes]
    for title in by_size[0]:
        table.add(title, *(cell for results in by_size for cell in results[title]))
    return [table]
