"""Keep one kind of the view current: list it, then watch it, and list again when needed."""

import math
import random
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

from extender import log, metrics
from extender.client.api import PAGE_SIZE, Api, ApiError, Page
from extender.cluster.view import Cluster
from extender.objects import kinds
from extender.objects.kinds import Kind
from extender.objects.meta import Labels, Object

UNFINISHED_PODS = "status.phase!=Succeeded,status.phase!=Failed"

_NO_LABELS: Labels = {}
_FIRST_BACKOFF = 0.1
_MAX_BACKOFF = 4
# A watch that ends on time is no outage, if the next one opens this soon.
_RENEWAL_SECONDS = 2
# A watch that ends sooner than this does not count as having been up.
_MIN_WATCH_SECONDS = 0.5


class Informer:
    def __init__(
        self, api: Api, cluster: Cluster, kind: Kind[Any], seconds: int, on_up: Callable[[], None]
    ) -> None:
        self._api = api
        self._cluster = cluster
        self._now = cluster.clock.monotonic
        self._seconds = seconds
        self._on_up = on_up
        self._query = {"fieldSelector": UNFINISHED_PODS} if kind is kinds.PODS else {}
        self._watch_from: str | None = None  # a resourceVersion; None means that a list is due
        self._list_not_before: str | None = "1"  # likewise; None asks for the very latest
        self._is_ahead = threading.Event()  # of the API server, whose etcd has been restored
        self._was_open = False  # in this round
        self.backoff = 0.0
        self.kind = self._served = kind
        self.up_until = self._now()  # infinite while a watch is open
        self.problem = "still being listed"

    @property
    def downtime(self) -> float:
        return max(0, self._now() - self.up_until)

    def run(self, stopping: threading.Event) -> None:
        while not stopping.wait(self.backoff * random.uniform(1, 1.5)):
            self.list_and_watch()

    def list_and_watch(self) -> None:
        """List if that is due, then follow one watch to its end."""
        self.backoff = min(2 * self.backoff or _FIRST_BACKOFF, _MAX_BACKOFF)
        self._was_open = False
        try:
            self._watch(self._resume() or self._list())
        except ApiError as error:
            self._fail(error)

    def _resume(self) -> str | None:
        """The version from which the last watch can be continued, if it can."""
        if self._is_ahead.is_set():
            self._is_ahead.clear()
            raise ApiError(504, f"Too large resource version: {self._watch_from}")
        if self._watch_from and self.up_until > self._now():
            # The check can block for seconds, and a watch that ended on time needs no wait for it.
            self._check_soon(self._watch_from)
        elif self._watch_from and not self._api.has_reached(self._served, self._watch_from):
            self._is_ahead.set()
            return self._resume()
        return self._watch_from

    def _check_soon(self, version: str) -> None:
        def check() -> None:
            with suppress(ApiError):
                if not self._api.has_reached(self._served, version):
                    self._is_ahead.set()

        self._in_background(check)

    def _in_background(self, call: Callable[[], None]) -> None:
        threading.Thread(target=call, daemon=True).start()

    def _list(self) -> str:
        """Read the whole kind first, then apply the differences one by one as a watch would.

        Filter keeps running meanwhile, and the view's listeners see what was missed.
        """
        held = self._cluster.by_kind[self.kind]
        changed: list[Object] = []
        with self._cluster.lock:
            gone = set(held)
        for page in self._pages():
            for obj in page.items:
                gone.discard(obj.key)
                old = held.get(obj.key)
                if old is None or old.metadata.resource_version != obj.metadata.resource_version:
                    changed.append(self._drop_unused_labels(obj))
        for key in gone:
            with self._cluster.lock:
                self._cluster.delete(self.kind, key)
        while changed:
            with self._cluster.lock:
                self._cluster.put(changed.pop())
        self._cluster.known.add(self.kind)
        metrics.RELISTS.labels(self.kind.name).inc()
        self._watch_from = self._list_not_before = page.resource_version
        return page.resource_version

    def _pages(self) -> Iterator[Page]:
        # This lets the API server page through its cache. If that fails, the next try reads etcd.
        oldest, self._list_not_before = self._list_not_before, None
        cached = {"resourceVersion": oldest, "resourceVersionMatch": "NotOlderThan"}
        query: dict[str, Any] = self._query | cached if oldest else self._query
        # Later pages may still be read from etcd, so the start asks for no pages.
        is_whole = oldest and self.kind in kinds.VIEW_KINDS and self.kind not in self._cluster.known
        return self._api.pages(self._served, **query, limit=0 if is_whole else PAGE_SIZE)

    def _watch(self, version: str) -> None:
        with self._api.watch(self._served, version, self._seconds, **self._query) as events:
            opened, before = self._now(), self.up_until
            self.up_until, self._was_open = math.inf, True
            self._on_up()
            try:
                for change, obj in events:
                    self._apply(change, obj)
            finally:
                self.problem = "no new watch has stayed open"
                if self._now() - opened > _MIN_WATCH_SECONDS:
                    self.backoff, self.up_until = 0, self._now() + _RENEWAL_SECONDS
                else:
                    self.up_until = before

    def _apply(self, change: str, obj: Object) -> None:
        if change != "BOOKMARK":
            with self._cluster.lock:
                self._store(obj, is_deleted=change == "DELETED")
        self._watch_from = self._list_not_before = obj.metadata.resource_version

    def _store(self, obj: Object, is_deleted: bool) -> None:
        if is_deleted:
            self._cluster.delete(self.kind, obj.key)
        else:
            self._cluster.put(self._drop_unused_labels(obj))

    def _drop_unused_labels(self, obj: Object) -> Object:
        """No rule reads the labels of claims, which would take a twelfth of all memory."""
        if self.kind is kinds.CLAIMS or not obj.metadata.labels:
            obj.metadata.labels = _NO_LABELS
        return obj

    def _fail(self, error: ApiError) -> None:
        self.up_until = min(self.up_until, self._now())
        self.problem = str(error)
        # While the API server is down, etcd may be restored, and may then pass our version before
        # we next ask. Only a list would show that.
        if error.is_version_gone or not (error.is_refusal or self._was_open):
            self._watch_from = None
        if error.status == 410:  # routine: the API server keeps only a few minutes of history
            log.debug("watch expired", kind=self.kind.name)
        elif error.is_version_gone:
            self._list_not_before = None
            log.warning("the API server is behind the view", kind=self.kind.name, error=str(error))
        else:
            log.warning("watch is down", kind=self.kind.name, status=error.status, error=str(error))
