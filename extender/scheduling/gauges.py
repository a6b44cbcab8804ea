"""The metrics that are read off the view when Prometheus asks."""

import heapq
from collections import Counter

from extender import metrics
from extender.cluster.capacity.summary import Totals, pools_of
from extender.cluster.pods.holds import HoldKind
from extender.cluster.view import Cluster
from extender.holds.new_nodes import FOR_A_NODE
from extender.holds.record import FOR_A_HOLD
from extender.objects.meta import PLACEHOLDER
from extender.scheduling.extender import Extender

_POOLS_NAMED = 5  # of each class


def update_gauges(extender: Extender) -> None:
    cluster = extender.cluster
    metrics.READY.set(extender.why_unready() is None)
    metrics.REFUSED_PODS.set(len(extender.refused))
    with cluster.lock:
        metrics.CHARGED_BYTES.set(cluster.ledger.unreported_bytes())
        holds = Counter(hold.kind for hold in cluster.holds)
    _update_class_gauges(cluster)
    for hold_kind in HoldKind:
        metrics.HOLDS.labels(hold_kind).set(holds[hold_kind])
    for kind, objects in cluster.by_kind.items():
        metrics.CACHE_OBJECTS.labels(kind.name).set(len(objects))
    for kind, records in cluster.custom.by_kind.items():
        metrics.CACHE_OBJECTS.labels(kind.name).set(len(records))
    if live := extender.live:
        with cluster.lock:
            placeholders = live.placeholders.by_name.values()
            purposes = Counter(pod.metadata.labels[PLACEHOLDER] for pod in placeholders)
        for purpose in (FOR_A_HOLD, FOR_A_NODE):
            metrics.PLACEHOLDERS.labels(purpose).set(purposes[purpose])
        metrics.WAITING_BINDS.set(len(live.binder.waiting))
        metrics.OLDEST_BIND.set(live.binder.waiting.oldest_age())
        for informer in live.watches.informers:
            metrics.CACHE_AGE.labels(informer.kind.name).set(informer.downtime)


def _update_class_gauges(cluster: Cluster) -> None:
    with cluster.lock:
        classes = dict(cluster.classes)
    by_class = {
        name: [pool for pool in cluster.in_turns(pools_of(cluster.ledger, its_class)) if pool.nodes]
        for name, its_class in classes.items()
    }
    totals = metrics.CLASS_SIZE, metrics.CLASS_USED, metrics.CLASS_IN_FLIGHT, metrics.CLASS_FREE
    for gauge in (*totals, metrics.CLASS_FULLEST, metrics.POOL_FULLNESS):
        gauge.clear()  # of classes and pools that are gone
    for name, pools in by_class.items():
        if fullest := heapq.nlargest(_POOLS_NAMED, pools, key=lambda pool: pool.fullness):
            for gauge, value in zip(totals, Totals.of(pools), strict=True):
                gauge.labels(name).set(value)
            metrics.CLASS_FULLEST.labels(name).set(fullest[0].fullness)
        for pool in fullest:
            metrics.POOL_FULLNESS.labels(name, pool.name).set(pool.fullness)
