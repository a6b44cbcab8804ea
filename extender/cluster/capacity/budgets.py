"""Pools whose size is stated by an annotation, so that they need no report."""

import math
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

from extender import log
from extender.cluster.capacity.usage import DiskUsage, PoolKey
from extender.cluster.indexes.nodes_by_value import NodesByValue
from extender.objects.meta import BUDGET
from extender.objects.node import Node
from extender.objects.quantity import Amount, parse_quantity
from extender.objects.storage import StorageClass

_NO_USAGE = DiskUsage()


class Budget(NamedTuple):
    amount: Amount
    is_percentage: bool

    def on(self, node: Node) -> int | None:
        if not self.is_percentage:
            return int(self.amount)
        whole = node.ephemeral_storage
        return None if whole is None else int(whole * self.amount // 100)


def parse_budget(text: str) -> Budget:
    """Raises ValueError unless it is a quantity or a percentage."""
    number = text.strip().removesuffix("%")
    is_percentage = number != text.strip()
    try:
        amount = parse_quantity(number).value
    except ValueError:
        amount = -1
    if amount < 0 or (is_percentage and number[-1].isalpha()):
        raise ValueError(f"{text[:40]!r} is not a size such as 100Gi or a share such as 80%")
    return Budget(amount, is_percentage)


@lru_cache(maxsize=1024)
def _budget_or_warning(text: str) -> Budget | None:
    try:
        return parse_budget(text) if text else None
    except ValueError as error:
        log.warning("ignoring an annotation", annotation=BUDGET, error=str(error))
        return None


class NodeBudgets:
    """One class's budget on each node, and what is left of it."""

    def __init__(
        self,
        classes: Sequence[StorageClass],
        nodes: Mapping[str, Node],
        usage: Mapping[str, DiskUsage],
    ) -> None:
        """`classes` share the pool, and this class comes first."""
        self._names = [storage_class.name for storage_class in classes]
        self._defaults = [_budget_or_warning(c.metadata.annotations.budget) for c in classes]
        self.key = PoolKey.of(classes[0])
        self._nodes = nodes
        self._usage = usage
        self.has_default = any(self._defaults)
        self.is_enforced = self.has_default or any(
            name in node.metadata.budgets for node in nodes.values() for name in self._names
        )
        self.by_room = NodesByValue(self.room)
        self.by_free_space = NodesByValue(self._free_space)

    def budget(self, name: str) -> int | None:
        """A class with no budget of its own keeps to the smallest of its pool."""
        if not self.is_enforced or (node := self._nodes.get(name)) is None:
            return None
        budgets = (
            _budget_or_warning(node.metadata.budgets.get(class_name, "")) or default
            for class_name, default in zip(self._names, self._defaults, strict=True)
        )
        own, *others = (budget.on(node) if budget else None for budget in budgets)
        return (
            min((size for size in others if size is not None), default=None) if own is None else own
        )

    def size(self, name: str) -> int:
        """With no budget, the node's own file system stands in."""
        if (budget := self.budget(name)) is not None:
            return budget
        return (node.ephemeral_storage or 0) if (node := self._nodes.get(name)) else 0

    def usage(self, node: str) -> DiskUsage:
        return self._usage.get(node, _NO_USAGE)

    def room(self, node: str) -> float:
        return math.inf if self.budget(node) is None else self._free_space(node)

    def invalidate(self, node: str) -> None:
        self.by_room.invalidate([node])
        self.by_free_space.invalidate([node])

    def _free_space(self, node: str) -> int:
        usage = self.usage(node)
        spare = self.size(node) - usage.used
        return spare - usage.in_flight(spare)
