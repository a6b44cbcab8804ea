"""Events: reading those of controllers, and posting our own."""

import hashlib
import threading
from collections import deque
from contextlib import suppress
from datetime import UTC, datetime

from extender import log
from extender.client.api import Api, ApiError
from extender.cluster.containers import Table
from extender.objects import kinds
from extender.objects.event import Event
from extender.objects.meta import Object

_MOST_QUEUED = 1000
_MOST_REMEMBERED = 10_000
_POLL_SECONDS = 0.5


def events_about(api: Api, about: Object) -> list[Event]:
    return api.list(kinds.EVENTS, about.namespace, fieldSelector=f"involvedObject.uid={about.uid}")


def latest_warning(api: Api, about: Object) -> Event | None:
    warnings = (event for event in events_about(api, about) if event.type == "Warning")
    return max(warnings, key=lambda event: event.last_seen, default=None)


def post_event_once(
    api: Api, about: Object, reason: str, message: str, type_: str = "Warning"
) -> bool:
    """Post an event about a pod, claim, volume or node, and say whether it was new.

    It is named by a hash of its text, so replicas post it only once.
    """
    digest = hashlib.sha256(f"{about.uid} {reason} {message}".encode()).hexdigest()[:16]
    now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
    identity = {"namespace": about.namespace, "name": about.name, "uid": about.uid}
    event = {
        "metadata": {"name": f"{about.name[:200].rstrip('.-')}.{digest}"},
        "involvedObject": {"apiVersion": "v1", "kind": type(about).__name__, **identity},
        "type": type_,
        "reason": reason,
        "message": message[:1024],
        "source": {"component": "volume-extender"},
        "firstTimestamp": now,
        "lastTimestamp": now,
        "count": 1,
    }
    try:
        # The API server keeps the events of cluster-scoped objects in `default`.
        api.create(kinds.EVENTS.path(about.namespace or "default"), event)
    except ApiError as error:
        if error.status != 409:
            raise
        return False
    return True


class Outbox:
    """Posts events in the background, for callers that hold the cluster's lock."""

    def __init__(self) -> None:
        self._queue: deque[tuple[Object, str, str, str]] = deque(maxlen=_MOST_QUEUED)
        self._posted: Table[tuple[str, str, str], bool] = Table(lambda _: False, _MOST_REMEMBERED)

    def post(self, about: Object, reason: str, message: str, type_: str = "Warning") -> None:
        if not self._posted[key := (about.uid, reason, message)]:
            self._posted[key] = True
            self._queue.append((about, reason, message, type_))

    def run(self, api: Api, stopping: threading.Event) -> None:
        while not stopping.wait(_POLL_SECONDS):
            while self._queue:
                event = self._queue.popleft()
                with log.skip_on_error("events", event[0].key), suppress(ApiError):
                    post_event_once(api, *event)
