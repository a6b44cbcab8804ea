"""What has happened to an object: its age, and the events about it."""

from collections.abc import Callable, Collection, Iterable, Sequence
from datetime import datetime, timedelta

from extender.client.api import Api, ApiError
from extender.client.events import events_about
from extender.cluster.clock import Clock
from extender.explain.evidence.reader import Reader
from extender.objects import kinds
from extender.objects.event import Event
from extender.objects.meta import Object, key_of

EventSource = Callable[[Object], Sequence[Event]]

SILENCE = timedelta(minutes=15)  # what keeps failing warns at least every five minutes
OLD_DUMP = timedelta(hours=3)  # events expire sooner, so with older ones the clock is no guide
_FEW_LISTS = 5  # each list of events scans the namespace's events in etcd, whatever it selects


class History:
    def __init__(self, clock: Clock, source: EventSource) -> None:
        self._clock = clock
        self._source = source
        self._events: dict[Object, list[Event]] = {}

    def seconds_since(self, time: datetime) -> float:
        return self._clock.wall() - time.timestamp()

    def age(self, obj: Object) -> float | None:
        """In seconds. A hand-written manifest has none."""
        created = obj.metadata.creation_timestamp
        return self.seconds_since(created) if created else None

    def is_older(self, obj: Object, seconds: float) -> bool:
        return (self.age(obj) or 0) > seconds

    def events(self, about: Object) -> list[Event]:
        """The latest first."""
        if about not in self._events:
            self._events[about] = sorted(self._source(about), key=_recency, reverse=True)
        return self._events[about]

    def live_warnings(self, about: Object) -> list[Event]:
        """Those that are still being repeated, as far as can be told. The latest first."""
        events = self.events(about)
        now = self._clock.wall()
        if events and self.seconds_since(events[0].last_seen) > OLD_DUMP.total_seconds():
            now = events[0].last_seen.timestamp()
        oldest = now - SILENCE.total_seconds()
        return [e for e in events if e.type == "Warning" and e.last_seen.timestamp() >= oldest]

    def latest(self, about: Object, reasons: Collection[str]) -> Event | None:
        return next((event for event in self.events(about) if event.reason in reasons), None)


def _recency(event: Event) -> tuple[datetime, bool]:
    """Times are in whole seconds, and an attempt comes before its failure."""
    return event.last_seen, event.type == "Warning"


def events_in_dump(reader: Reader) -> EventSource:
    indexed = _index(reader.objects(kinds.EVENTS).values())

    def about(obj: Object) -> Sequence[Event]:
        if kinds.EVENTS not in reader.cluster.known:
            reader.unread.setdefault(kinds.EVENTS, "not in the dump")
        return indexed(obj)

    return about


def events_from_api(api: Api, reader: Reader) -> EventSource:
    """Asks about the first few objects one by one, and then for whole namespaces."""
    asked: list[Object] = []
    by_namespace: dict[str, EventSource] = {}

    def about(obj: Object) -> Sequence[Event]:
        if kinds.EVENTS in reader.unread and len(asked) >= _FEW_LISTS:
            return []
        try:
            if len(asked) < _FEW_LISTS:
                asked.append(obj)
                return events_about(api, obj)
            if obj.namespace not in by_namespace:
                by_namespace[obj.namespace] = _index(api.list(kinds.EVENTS, obj.namespace))
        except ApiError as error:
            if error.status == 401:
                raise
            reader.unread[kinds.EVENTS] = "forbidden" if error.status == 403 else str(error)
            return []
        return by_namespace[obj.namespace](obj)

    return about


def _index(events: Iterable[Event]) -> EventSource:
    by_object: dict[tuple[str, str], list[Event]] = {}
    for event in events:
        about = event.involved_object
        is_global = about.kind in ("PersistentVolume", "Node")
        key = key_of("" if is_global else about.namespace or event.namespace, about.name)
        by_object.setdefault((about.kind, key), []).append(event)

    def about_object(obj: Object) -> list[Event]:
        named = by_object.get((type(obj).__name__, obj.key), [])
        return [event for event in named if event.involved_object.uid in ("", obj.uid)]

    return about_object
