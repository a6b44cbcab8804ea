"""The containers that the view's indexes are made of."""

from collections.abc import Callable, Iterable, Sequence
from typing import Generic, TypeVar

K = TypeVar("K")
V = TypeVar("V")


class Index(Generic[K, V]):
    """Values by key. Buckets are tuples, since most hold one value and there are many."""

    def __init__(self, keys_of: Callable[[V], Iterable[K]]) -> None:
        self._keys_of = keys_of
        self._buckets: dict[K, tuple[V, ...]] = {}

    def __getitem__(self, key: K) -> Sequence[V]:
        return self._buckets.get(key, ())

    def replace(self, old: V | None, new: V | None) -> None:
        if old is not None:
            for key in self._keys_of(old):
                at = (bucket := self._buckets.pop(key)).index(old)
                if len(bucket) > 1:
                    self._buckets[key] = bucket[:at] + bucket[at + 1 :]
        if new is not None:
            for key in self._keys_of(new):
                self._buckets[key] = (*self._buckets.get(key, ()), new)


class SetIndex(dict[K, set[V]]):
    """Sets by key, for buckets that are large or take part in set algebra."""

    def add(self, key: K, value: V) -> None:
        self.setdefault(key, set()).add(value)

    def discard(self, key: K, value: V) -> None:
        if (bucket := self.get(key)) is not None:
            bucket.discard(value)
            if not bucket:
                del self[key]

    def of(self, key: K) -> set[V]:
        return self.get(key) or set()


class Table(dict[K, V]):
    """Derived values, computed on first use and kept until invalidated.

    A hit is a plain dict lookup, so a table can be read once for each node.
    With a `limit`, the oldest entry makes room for a new one.
    """

    def __init__(self, compute: Callable[[K], V], limit: int | None = None) -> None:
        self._compute = compute
        self._limit = limit

    def __missing__(self, key: K) -> V:
        self.put(key, value := self._compute(key))
        return value

    def put(self, key: K, value: V) -> None:
        if len(self) == self._limit and key not in self:
            del self[next(iter(self))]
        self[key] = value

    def invalidate(self, keys: Iterable[K]) -> None:
        for key in keys:
            self.pop(key, None)
