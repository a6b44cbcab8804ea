"""The Flask app. Each verb reads as: decode, decide, encode."""

import socket
import time
from collections.abc import Callable
from functools import partial, wraps
from itertools import repeat

import msgspec
from flask import Blueprint, Flask, Response, request
from marshmallow import ValidationError
from werkzeug.exceptions import (
    BadRequest,
    Forbidden,
    HTTPException,
    ServiceUnavailable,
    UnsupportedMediaType,
)

from extender import metrics
from extender.rules.model import Undecided
from extender.scheduling.bind.binder import BindRequest
from extender.scheduling.extender import Extender
from extender.server import limits, wire
from extender.server.probes import probes
from extender.server.settings_file import name_faults


def create_app(extender: Extender, *, is_loopback: bool) -> Flask:
    app = create_probe_app(extender)
    app.register_blueprint(_verbs(extender, is_loopback))
    return app


def create_probe_app(extender: Extender) -> Flask:
    app = Flask("extender", static_folder=None)
    app.register_blueprint(probes(extender))
    app.register_error_handler(HTTPException, _as_json_error)
    return app


def _verbs(extender: Extender, is_loopback: bool) -> Blueprint:
    routes = Blueprint("verbs", __name__)
    verb = partial(_verb, routes)

    @verb("filter")
    def filter_(body: bytes) -> object:
        pod, candidates = wire.EXTENDER_ARGS.read_pod_and_candidates(body)
        try:
            return wire.filter_result(candidates, *extender.filter(pod, candidates, _shortlist()))
        except Undecided as error:  # with any status but 200 the scheduler would drop the text
            metrics.REQUEST_ERRORS.labels("filter").inc()
            return wire.filter_result(None, [], {}, str(error))

    @verb("prioritize")
    def prioritize(body: bytes) -> object:
        pod, candidates = wire.EXTENDER_ARGS.read_pod_and_candidates(body)
        scores = extender.prioritize(pod, candidates)
        names = list(filter(scores.get, candidates.names)) if _shortlist() else candidates.names
        return list(map(wire.HostPriority, names, map(scores.get, names, repeat(0))))

    @verb("preempt")
    def preempt(body: bytes) -> object:
        pod, victims = wire.PREEMPTION_ARGS.read_pod_and_candidates(body)
        kept = extender.preempt(pod, set(victims), lambda n: [p.uid for p in victims[n].pods])
        return {"NodeNameToMetaVictims": {n: v for n, v in victims.items() if n in kept}}

    # Bind bodies are small, so a waiting bind never blocks the queue of large requests.
    @verb("bind", limits.MAX_BIND_BYTES)
    def bind(body: bytes) -> object:
        # Bind acts with the scheduler's rights, and the scheduler has no credential to show.
        if not is_loopback:
            raise Forbidden("bind is served only on a loopback --listen address")
        if not extender.settings.serve_bind:
            raise Forbidden("bind is switched off by the setting serveBind")
        # A web page can post a form to localhost without asking, but not JSON.
        if request.mimetype != "application/json":
            raise UnsupportedMediaType("Content-Type: bind accepts only application/json")
        has_hung_up = partial(_has_hung_up, request.environ.get("gunicorn.socket"))
        args = wire.BINDING_ARGS.read(body)
        return {"Error": extender.bind(BindRequest(**args, has_hung_up=has_hung_up))}

    return routes


Handler = Callable[[bytes], object]


def _verb(
    routes: Blueprint, name: str, max_bytes: int = limits.MAX_BODY_BYTES
) -> Callable[[Handler], None]:
    """Route a POST to a handler, with what all verbs share: limits, errors and metrics."""
    seconds, errors = metrics.REQUEST_SECONDS.labels(name), metrics.REQUEST_ERRORS.labels(name)

    def register(handler: Handler) -> None:
        @routes.post(f"/{name}")
        @wraps(handler)
        def view() -> Response:
            started = time.perf_counter()
            metrics.LAST_CALL.set_to_current_time()
            try:
                with errors.count_exceptions(), limits.body_of(request, max_bytes) as body:
                    return _json(handler(body))
            except ValidationError as error:
                raise BadRequest(name_faults(error)) from error
            except Undecided as error:
                raise ServiceUnavailable(str(error)) from error
            finally:
                seconds.observe(time.perf_counter() - started)

    return register


def _shortlist() -> bool:
    """Whether the answer may leave out what the scheduler would throw away."""
    return b"shortlist=true" in request.query_string.split(b"&")


def _has_hung_up(connection: socket.socket | None) -> bool:
    try:
        return bool(connection and not connection.recv(1, socket.MSG_PEEK | socket.MSG_DONTWAIT))
    except OSError as error:
        return not isinstance(error, BlockingIOError)


def _json(value: object, status: int = 200) -> Response:
    return Response(msgspec.json.encode(value), status, content_type="application/json")


def _as_json_error(error: HTTPException) -> Response:
    response = _json({"Error": error.description}, error.code or 500)
    response.headers.extend(pair for pair in error.get_headers() if pair[0] != "Content-Type")
    return response
