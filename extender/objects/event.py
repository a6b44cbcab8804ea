"""Event."""

from datetime import UTC, datetime

from extender.objects.meta import Object, Time, Value
from extender.objects.volumes import ObjectReference


class EventSeries(Value, frozen=True):
    last_observed_time: Time | None = None


class Reporter(Value, frozen=True):
    component: str = ""


class Event(Object):
    involved_object: ObjectReference = ObjectReference()
    type: str = ""
    reason: str = ""
    message: str = ""
    source: Reporter = Reporter()
    last_timestamp: Time | None = None
    event_time: Time | None = None
    series: EventSeries | None = None

    @property
    def last_seen(self) -> datetime:
        """The two generations of the events API each fill in different fields."""
        return (
            (self.series.last_observed_time if self.series else None)
            or self.last_timestamp
            or self.event_time
            or self.metadata.creation_timestamp
            or datetime.min.replace(tzinfo=UTC)
        )
