"""/healthz, /readyz and /metrics."""

from flask import Blueprint, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from extender import metrics
from extender.scheduling.extender import Extender


def probes(extender: Extender) -> Blueprint:
    routes = Blueprint("probes", __name__)

    @routes.get("/healthz")
    def healthz() -> Response:
        return _verdict(extender.why_unhealthy())

    @routes.get("/readyz")
    def readyz() -> Response:
        return _verdict(extender.why_unready())

    @routes.get("/metrics")
    def scrape() -> Response:
        _measure(extender)
        return Response(generate_latest(), content_type=CONTENT_TYPE_LATEST)

    return routes


def _verdict(problem: str | None) -> Response:
    return Response(f"{problem or 'ok'}\n", 503 if problem else 200, mimetype="text/plain")


def _measure(extender: Extender) -> None:
    cluster = extender.cluster
    metrics.READY.set(extender.why_unready() is None)
    metrics.REFUSED_PODS.set(len(extender.refused))
    with cluster.lock:
        metrics.CHARGED_BYTES.set(cluster.charges.total)
    for kind, objects in cluster.by_kind.items():
        metrics.CACHE_OBJECTS.labels(kind.name).set(len(objects))
    if live := extender.live:
        metrics.WAITING_BINDS.set(len(live.binder.waiting))
        metrics.OLDEST_BIND.set(live.binder.waiting.oldest_age())
        for informer in live.watches.informers:
            metrics.CACHE_AGE.labels(informer.kind.name).set(informer.downtime)
