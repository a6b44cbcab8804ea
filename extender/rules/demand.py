"""What a pod's new claims ask of each pool, in the sizes that the driver will give them."""

from collections.abc import Container, Iterator
from typing import NamedTuple

from extender.cluster.capacity.usage import Charge, PoolKey
from extender.drivers import claim_size
from extender.objects.storage import StorageClass
from extender.objects.volumes import PersistentVolumeClaim
from extender.rules.model import PodContext, Provisioning


class Demand(NamedTuple):
    """A pod has one for each class, since each has its own reports and budget."""

    storage_class: StorageClass
    largest: PersistentVolumeClaim  # of this class
    largest_size: int
    # Of all classes that share the pool:
    claims: list[PersistentVolumeClaim]
    total: int
    charged: list[Charge]  # those of them that the ledger counts already

    def charged_on(self, nodes: Container[str]) -> int:
        """A claim never counts against itself."""
        return sum(charge.size for charge in self.charged if charge.where.node in nodes)


def demands(context: PodContext, group: Provisioning) -> Iterator[Demand]:
    sizes: dict[StorageClass, dict[PersistentVolumeClaim, int]] = {}
    for claim, storage_class in group.claims:
        if claim.request.storage:
            sizes.setdefault(storage_class, {})[claim] = claim_size(claim, storage_class)
    keys = {storage_class: PoolKey.of(storage_class) for storage_class in sizes}
    charges = context.cluster.ledger.charges
    for storage_class, own in sizes.items():
        sharing = (sizes[other] for other in sizes if keys[other] == keys[storage_class])
        pooled = {claim: size for of_class in sharing for claim, size in of_class.items()}
        largest = max(reversed(own), key=own.__getitem__)
        charged = [
            charge for claim in pooled if claim.selected_node for charge in charges.of(claim)
        ]
        yield Demand(storage_class, largest, own[largest], [*pooled], sum(pooled.values()), charged)
