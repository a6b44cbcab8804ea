"""Bytes that are promised to claims but not yet reflected in a capacity report."""

from collections.abc import Iterable
from dataclasses import dataclass

from extender.cluster.index import Index, Table
from extender.objects.selectors import Selector

PoolKey = tuple[str, Selector]  # class and topology, which outlive a report's name


@dataclass(eq=False, slots=True)
class Charge:
    claim: str  # namespace/name
    class_name: str
    node: str
    topology: Selector  # of the pool that was roomiest at the node
    size: int
    opened_at: float
    made_at: float | None = None  # when the volume was first known to exist
    credited: int = 0
    is_deleted: bool = False  # its space is free again, yet a late report may still show it

    @property
    def pool(self) -> PoolKey:
        return self.class_name, self.topology

    @property
    def unreported(self) -> int:
        return self.size - self.credited

    @property
    def outstanding(self) -> int:
        return 0 if self.is_deleted else self.unreported


class Charges:
    """Sums over the open charges. When to open, credit and close one is up to the `Ledger`."""

    def __init__(self) -> None:
        self.by_id: dict[str, Charge] = {}
        self.by_pool: Index[PoolKey, Charge] = Index(lambda c: [c.pool])
        self.by_node: Index[tuple[str, str], Charge] = Index(lambda c: [(c.class_name, c.node)])
        self.pool_totals: Table[PoolKey, int] = Table(
            lambda pool: sum(charge.outstanding for charge in self.by_pool[pool])
        )

    def put(self, id_: str, charge: Charge | None) -> None:
        old = self.by_id.pop(id_, None)
        if charge is not None:
            self.by_id[id_] = charge
        self.by_pool.replace(old, charge)
        self.by_node.replace(old, charge)

    def against(self, pool: PoolKey, node: str, own: Iterable[Charge] = ()) -> int:
        """Bytes in flight that count against one of a node's pools, leaving out `own`.

        All that is bound for the node counts, whichever pool it was charged to. Otherwise two
        reports of one disk would be added up.
        """
        total = self.pool_totals[pool] if self.by_pool[pool] else 0
        for charge in self.by_node[pool[0], node]:
            if charge.pool != pool:
                total += charge.outstanding
        for charge in own:
            if charge.pool == pool or charge.node == node:
                total -= charge.outstanding
        return total

    @property
    def total(self) -> int:
        return sum(charge.outstanding for charge in self.by_id.values())
