"""Event."""

from datetime import UTC, datetime

from extender.objects.meta import Object, Time
from extender.objects.volumes import ObjectReference


class Event(Object):
    involved_object: ObjectReference = ObjectReference()
    type: str = ""
    reason: str = ""
    message: str = ""
    last_timestamp: Time | None = None
    event_time: Time | None = None

    @property
    def last_seen(self) -> datetime:
        """The two generations of the events API each fill in a different field."""
        return (
            self.last_timestamp
            or self.event_time
            or self.metadata.creation_timestamp
            or datetime.min.replace(tzinfo=UTC)
        )
