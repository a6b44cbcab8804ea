"""How large a request may be, and how its body is read. docs/http-api.md states the figures."""

import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from flask import Request
from marshmallow import ValidationError
from msgspec import Raw
from werkzeug.exceptions import RequestEntityTooLarge, ServiceUnavailable

from extender.objects.nesting import MAX_DEPTH, is_too_deep

_MIB = 1 << 20

MAX_BODY_BYTES = 256 * _MIB
MAX_BIND_BYTES = 16_384
MAX_OBJECT_BYTES = 4 * _MIB  # the API server accepts none above 3 MiB
MAX_NODES = 50_000
MAX_NAME_LENGTH = 253
MAX_VALUES = 10_000_000
MAX_ENTRIES = 1_000_000  # the labels, or the victims, of all nodes together

TOO_DEEP = f"Nested more than {MAX_DEPTH} levels deep."

LARGE_BODY_BYTES = _MIB
TURN_WAIT_SECONDS = 5
UPLOAD_SECONDS = 30

# Large requests take turns, which caps the memory that they can claim together.
_turn = threading.Lock()


def check_count(count: int, limit: int, things: str) -> None:
    if count > limit:
        raise ValidationError(f"More than {limit} {things}.")


def has_too_many_values(body: bytes) -> bool:
    """Time and memory grow with values more than with bytes. Each follows one of three marks."""
    return len(body) > MAX_VALUES and sum(map(body.count, b",[{")) > MAX_VALUES


def check_object(raw: Raw) -> None:
    """For a pod, a node, or the victims on one node."""
    check_count(len(raw), MAX_OBJECT_BYTES, "bytes")
    if is_too_deep(bytes(raw)):
        raise ValidationError(TOO_DEEP)


@contextmanager
def body_of(request: Request, limit: int) -> Iterator[bytes]:
    """Work on the body inside the block, which a large request has to itself."""
    length = request.content_length
    if length is not None and length > limit:
        raise _too_large(limit)
    if (limit if length is None else length) <= LARGE_BODY_BYTES:
        yield _read(request, limit)
        return
    if not _turn.acquire(timeout=TURN_WAIT_SECONDS):
        raise ServiceUnavailable("busy with another large request")
    try:
        with _cut_off_after(UPLOAD_SECONDS, request.environ.get("gunicorn.socket")):
            body = _read(request, limit)
        yield body
    finally:
        _turn.release()


def _read(request: Request, limit: int) -> bytes:
    request.max_content_length = limit + 1  # a chunked body is cut off there, not refused
    body = request.get_data(cache=False)
    if len(body) > limit:
        raise _too_large(limit)
    return body


def _too_large(limit: int) -> RequestEntityTooLarge:
    return RequestEntityTooLarge(f"body: More than {limit} bytes.")


@contextmanager
def _cut_off_after(seconds: float, connection: socket.socket | None) -> Iterator[None]:
    """Or a client that stalls would keep its turn for ever."""

    def cut_off() -> None:
        with suppress(OSError):
            if connection:
                connection.shutdown(socket.SHUT_RD)

    timer = threading.Timer(seconds, cut_off)
    timer.start()
    try:
        yield
    finally:
        timer.cancel()
