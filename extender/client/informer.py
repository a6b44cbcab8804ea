"""Keep one kind of the view current: for ever, list and then watch."""

import random
import threading
import time
from collections.abc import Callable
from typing import Any

from extender import log, metrics
from extender.client.api import Api, ApiError
from extender.cluster.view import Cluster
from extender.objects import kinds
from extender.objects.kinds import Kind
from extender.objects.meta import Object

UNFINISHED_PODS = "status.phase!=Succeeded,status.phase!=Failed"

_FIRST_DELAY = 0.1
_LONGEST_DELAY = 4


class Informer:
    def __init__(
        self, api: Api, cluster: Cluster, kind: Kind[Any], seconds: int, on_up: Callable[[], None]
    ) -> None:
        self._api = api
        self._cluster = cluster
        self._seconds = seconds
        self._on_up = on_up
        self._query = {"fieldSelector": UNFINISHED_PODS} if kind is kinds.PODS else {}
        self._version: str | None = None
        self.kind = kind
        self.down_since: float | None = time.monotonic()  # None while a watch is open
        self.problem = "still being listed"

    @property
    def downtime(self) -> float:
        since = self.down_since
        return 0 if since is None else time.monotonic() - since

    def run(self, stopping: threading.Event) -> None:
        delay = _FIRST_DELAY
        while not stopping.is_set():
            started = time.monotonic()
            try:
                self._watch(self._version or self._list())
            except ApiError as error:
                self._fail(error)
            # Only a watch that lasted proves the server well.
            if time.monotonic() - started >= 1 and self.down_since is None:
                delay = _FIRST_DELAY
            else:
                stopping.wait(delay * random.uniform(1, 1.5))
                delay = min(2 * delay, _LONGEST_DELAY)

    def _list(self) -> str:
        """Read the kind aside, then apply the differences one by one as a watch would.

        Filter runs on meanwhile, and the ledger and the wake-ups see what was missed.
        """
        held = self._cluster.by_kind[self.kind]
        changed: list[Object] = []
        with self._cluster.lock:
            gone = set(held)
        for page in self._api.pages(self.kind, **self._query):
            for obj in page.items:
                gone.discard(obj.key)
                old = held.get(obj.key)
                if old is None or old.metadata.resource_version != obj.metadata.resource_version:
                    changed.append(obj)
        for key in gone:
            with self._cluster.lock:
                self._cluster.delete(self.kind, key)
        while changed:
            with self._cluster.lock:
                self._cluster.put(changed.pop())
        self._cluster.known.add(self.kind)
        metrics.RELISTS.labels(self.kind.name).inc()
        self._version = page.resource_version
        return self._version

    def _watch(self, version: str) -> None:
        with self._api.watch(self.kind, version, self._seconds, **self._query) as events:
            if self.down_since is not None:
                self.down_since = None
                self._on_up()
            for change, obj in events:
                with self._cluster.lock:
                    if change == "DELETED":
                        self._cluster.delete(self.kind, obj.key)
                    elif change != "BOOKMARK":
                        self._cluster.put(obj)
                self._version = obj.metadata.resource_version

    def _fail(self, error: ApiError) -> None:
        # The second is what an API server says whose etcd was restored to an earlier state.
        if error.status == 410 or "Too large resource version" in str(error):
            self._version = None
        self.down_since = self.down_since or time.monotonic()
        self.problem = str(error)
        log.warning("watch is down", kind=self.kind.name, status=error.status, error=str(error))
