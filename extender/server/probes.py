"""The probes and /metrics."""

import time

from flask import Blueprint, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from extender import metrics
from extender.scheduling.extender import Extender
from extender.scheduling.gauges import update_gauges

# Above podMaxBackoffSeconds, so that the retries of a single pod keep the probe failing.
_RECENT_CALL_SECONDS = 40
# After an outage the scheduler is back before the view is, which is no reason to restart it.
_CATCH_UP_SECONDS = 20
_LOCK_SECONDS = 1.5


class SchedulerLiveness:
    """Whether to restart the scheduler beside this extender, which makes it give up its lease.

    A stale view alone is no reason: in an API outage every replica has one. But a scheduler that
    still calls has kept its lease, so it can reach the API server and its extender cannot.
    """

    def __init__(self, extender: Extender) -> None:
        self._extender = extender
        self._last_ready = 0.0
        self._calling_since: float | None = None

    def why_restart(self) -> str | None:
        now = time.time()
        if not (problem := self._extender.why_unready()):
            self._last_ready, self._calling_since = now, None
            return self._why_blocked()
        (gauge,) = metrics.LAST_CALL.collect()
        is_calling = gauge.samples[0].value > max(self._last_ready, now - _RECENT_CALL_SECONDS)
        self._calling_since = (self._calling_since or now) if is_calling else None
        is_behind = now - (self._calling_since or now) > _CATCH_UP_SECONDS
        return problem if is_behind else self._extender.why_unhealthy()

    def _why_blocked(self) -> str | None:
        lock = self._extender.cluster.lock
        if not lock.acquire(timeout=_LOCK_SECONDS):
            return "the view is locked, so filter cannot answer"
        lock.release()
        return None


def probes(extender: Extender) -> Blueprint:
    routes = Blueprint("probes", __name__)
    scheduler = SchedulerLiveness(extender)

    @routes.get("/healthz")
    def healthz() -> Response:
        return _verdict(extender.why_unhealthy())

    @routes.get("/healthz/scheduler")
    def scheduler_healthz() -> Response:
        return _verdict(scheduler.why_restart())

    @routes.get("/readyz")
    def readyz() -> Response:
        return _verdict(extender.why_unready())

    @routes.get("/metrics")
    def scrape() -> Response:
        update_gauges(extender)
        return Response(generate_latest(), content_type=CONTENT_TYPE_LATEST)

    return routes


def _verdict(problem: str | None) -> Response:
    return Response(f"{problem or 'ok'}\n", 503 if problem else 200, mimetype="text/plain")
