"""Claims and volumes that are settled stay undecoded until they are asked for.

Nearly all of them are: bound long ago, and as large as was asked. A report has counted such a
volume, so it adds as much to its pool's size as to its use, and the room left is the same without.
"""

import time
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

from msgspec import Raw

from extender.client.api import Api, decode
from extender.explain.evidence.reader import Read
from extender.objects.decoding import json_decoder
from extender.objects.kinds import Kind
from extender.objects.meta import Object, Struct, Value, key_of
from extender.objects.selectors import Selector, node_selector
from extender.objects.volumes import VolumeNodeAffinity

_LONG_AGO_SECONDS = 86400  # far longer than a report can be late


class _Write(Value, frozen=True):
    time: str = ""


class _Metadata(Value, frozen=True):
    name: str
    namespace: str = ""
    creation_timestamp: str = ""
    managed_fields: tuple[_Write, ...] = ()


class _Size(Value, frozen=True):
    storage: str = ""


class _Resources(Value, frozen=True):
    requests: _Size = _Size()


class _Spec(Value, frozen=True):
    resources: _Resources = _Resources()  # only a claim has this, and the status's capacity
    node_affinity: Raw = Raw(b"{}")


class _Status(Value, frozen=True):
    phase: str = ""
    capacity: _Size = _Size()


class _Outline(Struct):
    """Of a claim or a volume. Its times are in UTC, so they compare as text."""

    metadata: _Metadata
    spec: _Spec = _Spec()
    status: _Status = _Status()

    def is_settled(self, long_ago: str) -> bool:
        if self.status.phase != "Bound" or self.status.capacity != self.spec.resources.requests:
            return False
        for write in self.metadata.managed_fields:
            if write.time > long_ago:
                return False
        return self.metadata.creation_timestamp <= long_ago


class Shelf:
    """All the claims, or all the volumes. Each can be taken once."""

    def __init__(self, api: Api, kind: Kind[Any]) -> None:
        """Raises `ApiError`."""
        self._kind = kind
        self._by_key: dict[str, Raw] = {}
        self._by_affinity: dict[bytes, list[str]] = {}
        self.unsettled: list[str] = []
        raws: Kind[Any] = replace(kind, type=Raw)
        outlines: Kind[Any] = replace(kind, type=_Outline)
        for page in api.pages(raws, resourceVersion=0, limit=0):
            since = time.gmtime(api.clock.wall() - _LONG_AGO_SECONDS)
            long_ago = time.strftime("%Y-%m-%dT%H:%M:%SZ", since)
            for raw in page.items:
                if outline := decode(outlines, raw):
                    key = key_of(outline.metadata.namespace, outline.metadata.name)
                    self._by_key[key] = raw
                    self._by_affinity.setdefault(bytes(outline.spec.node_affinity), []).append(key)
                    if not outline.is_settled(long_ago):
                        self.unsettled.append(key)

    def take(self, keys: Iterable[str]) -> list[Object]:
        raws = [self._by_key.pop(key) for key in list(keys) if key in self._by_key]
        return [obj for raw in raws if (obj := decode(self._kind, raw))]

    def keys_for(self, read: Read) -> Iterable[str]:
        """The read must have no selector."""
        key = key_of(read.namespace, read.name)
        return [key] if read.name else (k for k in self._by_key if k.startswith(key))

    def keys_where(self, accepts: Callable[[Selector], bool]) -> Iterable[str]:
        """By the topology of the volumes."""
        for text, keys in self._by_affinity.items():
            if accepts(node_selector(json_decoder(VolumeNodeAffinity)(text).required)):
                yield from keys
