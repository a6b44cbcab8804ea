"""How the view tells its indexes, and anyone else who asks, what has changed."""

from collections import defaultdict
from collections.abc import Callable
from typing import Any, Generic, NamedTuple, TypeVar

from extender import log

T = TypeVar("T")


class Change(NamedTuple, Generic[T]):
    """`old` is None for something that was added, and `new` for something that was deleted."""

    old: T | None
    new: T | None

    @property
    def latest(self) -> T:
        latest = self.old if self.new is None else self.new
        assert latest is not None
        return latest

    @property
    def versions(self) -> list[T]:
        return [version for version in (self.old, self.new) if version is not None]


class Changes:
    """Handlers run under the view's lock, in the order in which they subscribed.

    The view's own indexes subscribe first, so every later handler finds them up to date.
    """

    def __init__(self) -> None:
        self._handlers: dict[type, list[Callable[[Change[Any]], None]]] = defaultdict(list)

    def subscribe(self, type_: type[T], handler: Callable[[Change[T]], None]) -> None:
        self._handlers[type_].append(handler)

    def publish(self, old: T | None, new: T | None) -> None:
        change = Change(old, new)
        for handler in self._handlers[type(old if new is None else new)]:
            try:
                handler(change)
            except Exception:  # one object that shows a bug must not end a watch
                name = getattr(change.latest, "key", type(change.latest).__name__)
                log.exception("skipped an object", task="following changes", name=name)
