"""Calls to the API server. Every failure is an `ApiError`, whose text is one line."""

import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import replace
from email.utils import parsedate_to_datetime
from typing import Any, Generic, NamedTuple, TypeVar
from urllib.parse import urlencode

import msgspec
import requests
from msgspec import Raw

from extender import log
from extender.client.credentials import Credentials, CredentialsError
from extender.client.transport import new_session, send
from extender.cluster.clock import Clock
from extender.objects.decoding import json_decoder
from extender.objects.kinds import Kind
from extender.objects.meta import Object, ObjectMeta, Struct
from extender.objects.nesting import prune

T = TypeVar("T", bound=Object)
Item = TypeVar("Item")
Body = Mapping[str, Any]

PAGE_SIZE = 500
_CONNECT_TIMEOUT = 5
_READ_TIMEOUT = 10
# These two are just above the API server's own. Hanging up would cancel a write that a slow
# webhook is about to admit, each time that it is tried.
_LIST_TIMEOUT = 65
_WRITE_TIMEOUT = 35
# Writes take turns, or a burst would open a connection each. But none waits long for slow ones.
_CONCURRENT_WRITES = 16
_TURN_SECONDS = 0.1
MOST_CONNECTIONS = 600
_MAX_ATTEMPTS = 6
_PIECE_BYTES = 1 << 16  # a larger buffer would be mapped afresh each time
_BETWEEN_ITEMS = b'},{"metadata":{'


class ApiError(Exception):
    def __init__(self, status: int | None, message: str) -> None:
        super().__init__(" ".join(message.split())[:500])
        self.status = status  # None if no answer came

    @property
    def is_refusal(self) -> bool:
        """Whether the request is known to have had no effect."""
        return self.status is not None and self.status < 500

    @property
    def is_version_gone(self) -> bool:
        """Whether the resourceVersion is too old, or is ahead of an etcd that was restored."""
        return self.status == 410 or "Too large resource version" in str(self)


class _Status(Struct):
    code: int | None = None
    message: str = ""


class _ListMeta(Struct):
    resource_version: str = ""
    remaining_item_count: int = 0
    continue_: str = msgspec.field(default="", name="continue")


class _List(Struct, Generic[Item]):
    metadata: _ListMeta
    items: list[Item] | None = None


class _WatchEvent(Struct):
    type: str
    object: Raw


class _Identity(Struct):
    name: str = ""
    namespace: str = ""
    resource_version: str = ""


class _Identified(Struct):
    metadata: _Identity = msgspec.field(default_factory=_Identity)


class _GroupVersion(Struct):
    group_version: str


class _Group(Struct):
    versions: list[_GroupVersion]


class _Resource(Struct):
    name: str


class _Resources(Struct):
    resources: list[_Resource]


class Page(NamedTuple):
    items: list[Any]
    resource_version: str


class Api:
    """Safe to share between threads. `load` is called again whenever the server answers 401."""

    def __init__(self, load: Callable[[], Credentials]) -> None:
        self._load = load
        self.credentials = load()
        self.clock = Clock()  # follows the API server's
        self._reloading = threading.Lock()
        self._writes = threading.Semaphore(_CONCURRENT_WRITES)
        self._session = new_session(lambda: self.credentials, MOST_CONNECTIONS)

    def close(self) -> None:
        self._session.close()

    def get(self, kind: Kind[T], namespace: str, name: str) -> T | None:
        try:
            answer = self._call("GET", kind.path(namespace, name))
        except ApiError as error:
            if error.status == 404:
                return None
            raise
        with self._translating_errors():
            found: T = _read(kind.type, answer)
        return found

    def pages(self, kind: Kind[Any], namespace: str = "", **query: str | int) -> Iterator[Page]:
        """One consistent snapshot, page by page. A long answer is split into more pages."""
        query = {"limit": PAGE_SIZE, **query}
        while True:
            response = self._open("GET", kind.path(namespace), query, read_timeout=_LIST_TIMEOUT)
            with response, self._translating_errors():
                metadata = None
                for piece in _read_pieces(kind, response.iter_content(_PIECE_BYTES)):
                    metadata = metadata or piece.metadata
                    yield Page(piece.items or [], metadata.resource_version)
            if not (metadata and metadata.continue_):
                return
            query = {key: query[key] for key in query if not key.startswith("resourceVersion")}
            query["continue"] = metadata.continue_

    def list(self, kind: Kind[T], namespace: str = "", **query: str | int) -> list[T]:
        return [obj for page in self.pages(kind, namespace, **query) for obj in page.items]

    def discover(self, kind: Kind[T]) -> Kind[T]:
        """A custom resource's kind in a version that is served. Raises a 404 if there is none."""
        with self._translating_errors():
            group: _Group = _read(_Group, self._call("GET", f"/apis/{kind.group}"))
            served = [version.group_version for version in group.versions]
            # The version that the type was written for, or else the one that the server prefers.
            for version in sorted(served, key=kind.api_version.__ne__):
                listed = _read(_Resources, self._call("GET", f"/apis/{version}"))
                if any(resource.name == kind.plural for resource in listed.resources):
                    return replace(kind, api_version=version)
        raise ApiError(404, f"the cluster has no {kind.plural}.{kind.group}")

    def has_reached(self, kind: Kind[Any], version: str) -> bool:
        """Whether the API server has reached this resourceVersion.

        A watch from a version that it has not reached opens as usual, and then stays silent.
        This is a consistent read, since the cache of a quiet kind can lag behind etcd for minutes.
        """
        return int(self._first_of(kind).metadata.resource_version) >= int(version)

    def count(self, kind: Kind[Any]) -> int:
        first = self._first_of(kind)
        return len(first.items or ()) + first.metadata.remaining_item_count

    @contextmanager
    def watch(
        self, kind: Kind[Any], version: str, seconds: int, **query: str
    ) -> Iterator[Iterator[tuple[str, Object]]]:
        """Open a stream of (type, object), which the server ends after `seconds`.

        A connection that died silently is noticed only when that end fails to come. An object
        that cannot be decoded comes as DELETED, since a list would leave it out too.
        """
        options = {
            "watch": "true",
            "resourceVersion": version,
            "allowWatchBookmarks": "true",
            "timeoutSeconds": seconds,
            **query,
        }
        with self._open("GET", kind.path(), options, read_timeout=seconds + 3) as response:
            yield self._events(kind, response)

    def patch(self, path: str, patch: Body) -> bytes:
        """A merge patch. Returns the answer's JSON."""
        return self._call("PATCH", path, body=patch, content_type="application/merge-patch+json")

    def create(self, path: str, body: Body) -> bytes:
        return self._call("POST", path, body=body)

    def delete(self, path: str, options: Body | None = None) -> bytes:
        """`options` are DeleteOptions, such as `preconditions`. Raises a 404 if it is gone."""
        return self._call("DELETE", path, body=options)

    def _first_of(self, kind: Kind[Any]) -> _List[Raw]:
        answer = self._call("GET", kind.path(), {"limit": 1})
        with self._translating_errors():
            first: _List[Raw] = _read(_List[Raw], answer)
        return first

    def _events(self, kind: Kind[Any], response: requests.Response) -> Iterator[tuple[str, Object]]:
        with self._translating_errors():
            for line in filter(None, response.iter_lines(chunk_size=1 << 16)):
                event: _WatchEvent = _read(_WatchEvent, line)
                if event.type == "ERROR":
                    status: _Status = json_decoder(_Status)(event.object)
                    raise ApiError(status.code, status.message)
                if event.type == "BOOKMARK":  # its spec is all nulls
                    yield event.type, json_decoder(Object)(event.object)
                elif obj := decode(kind, event.object):
                    yield event.type, obj
                else:
                    yield "DELETED", _identify(event.object)

    @contextmanager
    def _turn_to_write(self) -> Iterator[None]:
        has_turn = self._writes.acquire(timeout=_TURN_SECONDS)
        try:
            yield
        finally:
            if has_turn:
                self._writes.release()

    def _call(self, *args: Any, **options: Any) -> bytes:
        with self._open(*args, **options) as response, self._translating_errors():
            return response.content

    def _open(
        self,
        method: str,
        path: str,
        query: Mapping[str, Any] | None = None,
        *,
        body: Body | None = None,
        content_type: str = "application/json",
        read_timeout: float = _READ_TIMEOUT,
    ) -> requests.Response:
        is_write = method != "GET"
        timeouts = _CONNECT_TIMEOUT, _WRITE_TIMEOUT if is_write else read_timeout
        for attempt in range(1, _MAX_ATTEMPTS + 1):
            credentials = self.credentials
            with self._translating_errors():
                sent = time.monotonic()
                url = credentials.server + path + (f"?{urlencode(query)}" if query else "")
                headers = {
                    "Authorization": credentials.authorization(),
                    "Content-Type": content_type,
                }
                data = None if body is None else msgspec.json.encode(body)
                with self._turn_to_write() if is_write else nullcontext():
                    response = send(self._session, method, url, headers, data, timeouts)
                self._follow_date(response, sent)
                if response.status_code < 300:
                    return response
                error = _error_of(response)
                if error.status == 401 and attempt == 1:
                    self._reload(credentials)
                elif error.status == 429 and attempt < _MAX_ATTEMPTS:
                    delay = response.headers.get("Retry-After", "")
                    time.sleep(min(int(delay), 10) if delay.isdecimal() else 1)
                else:
                    break
        raise error

    def _follow_date(self, response: requests.Response, sent: float) -> None:
        with suppress(ValueError):  # a proxy may answer without the header
            date = parsedate_to_datetime(response.headers.get("Date", ""))
            self.clock.synchronize(date.timestamp(), sent, time.monotonic())

    def _reload(self, rejected: Credentials) -> None:
        with self._reloading:
            if self.credentials is not rejected:  # another thread was first
                return
            renewed = self._load()
            if renewed.server != rejected.server:  # as after `kubectl config use-context`
                raise CredentialsError(f"the kubeconfig no longer points to {rejected.server}")
            self.credentials = renewed

    @contextmanager
    def _translating_errors(self) -> Iterator[None]:
        try:
            yield
        except CredentialsError as error:
            raise ApiError(401, str(error)) from None
        except msgspec.DecodeError as error:
            raise ApiError(None, f"unreadable answer from the API server: {error}") from None
        except OSError as error:
            cause: BaseException = error
            while deeper := cause.__cause__ or cause.__context__:
                cause = deeper
            if isinstance(cause, TimeoutError):
                self._session.close()  # the idle connections are probably dead too
            raise ApiError(None, f"cannot reach {self.credentials.server}: {cause}") from None


def _error_of(response: requests.Response) -> ApiError:
    message = response.text  # a 429 comes as plain text
    with suppress(msgspec.DecodeError):
        message = json_decoder(_Status)(response.content).message
    return ApiError(response.status_code, message or f"HTTP {response.status_code}")


def _read(type_: type, document: bytes | Raw) -> Any:
    try:
        return json_decoder(type_)(document)
    except RecursionError:  # any tenant may store `managedFields` that nest 10,000 levels deep
        return json_decoder(type_)(prune(bytes(document)))


def _read_pieces(kind: Kind[Any], chunks: Iterable[bytes]) -> Iterator[_List[Any]]:
    """A list as several, decoded while the rest arrives. Only the first has the list's metadata.

    The API server's cache sends a whole kind at once, which for pods can be gigabytes.
    """
    unread, enough = bytearray(), _PIECE_BYTES
    for chunk in chunks:
        unread += chunk
        if len(unread) >= enough:
            cut = unread.rfind(_BETWEEN_ITEMS) + 1
            try:
                piece = _read_page(kind, b"%s]}" % unread[:cut])
            except msgspec.DecodeError:  # the cut was inside an item, so brackets are left open
                enough = 2 * len(unread)
            else:
                unread[: cut + 1], enough = b'{"metadata":{},"items":[', _PIECE_BYTES
                yield piece
    yield _read_page(kind, bytes(unread))


def _read_page(kind: Kind[Any], document: bytes) -> _List[Any]:
    """In one pass, unless an object is at fault and has to be left out."""
    try:
        page: _List[Any] = _read(_List[kind.type], document)  # type: ignore[name-defined]
    except msgspec.ValidationError:
        page = _read(_List[Raw], document)
        page.items = [obj for raw in page.items or () if (obj := decode(kind, raw))]
    return page


def decode(kind: Kind[T], raw: Raw) -> T | None:
    """None if it cannot be decoded: one tenant's object must not fail a whole list or watch."""
    try:
        obj: T = _read(kind.type, raw)
    except msgspec.ValidationError as error:
        name = _identify(raw).key
        log.warning("skipped an unreadable object", kind=kind.name, name=name, error=str(error))
        return None
    return obj


def _identify(raw: Raw) -> Object:
    """The name and version of an object whose other fields cannot be decoded."""
    identity = _read(_Identified, raw).metadata
    return Object(metadata=ObjectMeta(**msgspec.structs.asdict(identity)))
