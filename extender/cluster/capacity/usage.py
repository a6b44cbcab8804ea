"""The bytes that volumes and claims take from a pool, and when they took them.

All times are the API server's, in seconds.
"""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import accumulate
from typing import NamedTuple

import msgspec

from extender import drivers
from extender.objects.storage import StorageClass

LONG_AGO = -math.inf


class PoolKey(NamedTuple):
    """Classes with one key count against each other. Thin and thick volumes do not add up."""

    name: drivers.PoolName
    is_additive: bool

    @classmethod
    def of(cls, storage_class: StorageClass) -> "PoolKey":
        return cls(drivers.pool_name(storage_class), drivers.is_additive(storage_class))


class PoolOnNode(NamedTuple):
    pool: PoolKey
    node: str  # for a volume that many nodes reach, any one of them


class Charge(msgspec.Struct, eq=False, gc=False):
    """One claim, volume or expansion.

    Nothing tells just when a driver takes or frees the space. It may hold it from `requested_at`
    to `deleted_at`, and surely does from `created_at` to `released_at`.
    """

    where: PoolOnNode
    size: int
    claim: str  # namespace/name
    requested_at: float
    created_at: float = math.inf
    released_at: float = math.inf
    deleted_at: float = math.inf
    # Old enough that every report reflects it, so that only its size still matters.
    is_settled: bool = False
    # Its PersistentVolume is gone but its data is not. It is dropped once it has settled.
    is_retained: bool = False

    @property
    def is_in_flight(self) -> bool:
        return self.created_at == self.deleted_at == math.inf

    @property
    def exists(self) -> bool:
        return self.created_at < self.deleted_at == math.inf

    @property
    def changed_at(self) -> float:
        return self.created_at if self.exists else self.deleted_at


@dataclass(eq=False, slots=True)
class DiskUsage:
    """The charges of one node, or of all nodes of a pool."""

    settled: int = 0
    recent: set[Charge] = field(default_factory=set)

    @classmethod
    def total(cls, parts: Iterable["DiskUsage"]) -> "DiskUsage":
        total = cls()
        for part in parts:
            total.settled += part.settled
            total.recent |= part.recent
        return total

    def add(self, charge: Charge) -> None:
        if charge.is_settled:
            self.settled += charge.size
        else:
            self.recent.add(charge)

    def remove(self, charge: Charge) -> None:
        if charge.is_settled:
            self.settled -= charge.size
        else:
            self.recent.remove(charge)

    @property
    def used(self) -> int:
        """Bytes of the volumes that exist."""
        return self.settled + sum(charge.size for charge in self.recent if charge.exists)

    def possible(self, spare: float) -> list[Charge]:
        """The recent charges, less any in flight that needs more than `spare` and must wait."""
        return [c for c in self.recent if c.size <= spare or not c.is_in_flight]

    def in_flight(self, spare: float) -> int:
        """Bytes of the claims and expansions that the driver has yet to fulfil."""
        return sum(charge.size for charge in self.possible(spare) if charge.is_in_flight)


def totals_between(
    start: float, end: float, intervals: Iterable[tuple[float, float, int]]
) -> Iterator[int]:
    """Each value that the sum of these (from, until, size) had between two times."""
    at_start = 0
    steps: list[tuple[float, int]] = []
    for since, until, size in intervals:
        if since < end and max(since, start) < until:
            if since <= start:
                at_start += size
            else:
                steps.append((since, size))
            if until < end:
                steps.append((until, -size))
    return accumulate((size for _, size in sorted(steps)), initial=at_start)
