"""What controllers have said about an object."""

from extender.client.api import Api
from extender.objects import kinds
from extender.objects.event import Event
from extender.objects.meta import Object


def latest_warning(api: Api, about: Object) -> Event | None:
    selector = f"involvedObject.uid={about.uid},type=Warning"
    warnings = api.list(kinds.EVENTS, about.namespace, fieldSelector=selector)
    return max(warnings, key=lambda event: event.last_seen, default=None)
