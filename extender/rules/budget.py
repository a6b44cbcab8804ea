"""A pod's new volumes, with all others on the node, must stay within the class's budget."""

from functools import partial

from extender.cluster.capacity.budgets import NodeBudgets
from extender.cluster.changes import Change
from extender.cluster.view import Cluster
from extender.objects.node import Node
from extender.objects.storage import StorageClass
from extender.rules import reasons
from extender.rules.capacity import space_freed
from extender.rules.demand import Demand, demands
from extender.rules.events import ANY_POD, Hint, Hints, on
from extender.rules.figures import CapacityFigures
from extender.rules.model import PodContext, Provisioning, Refusal, Refusals, Rule


def check_budget(context: PodContext, group: Provisioning) -> Refusals:
    by_class = context.cluster.ledger.budgets
    if not any(by_class[storage_class.name].is_enforced for _, storage_class in group.claims):
        return
    for demand in demands(context, group):
        budgets = by_class[demand.storage_class.name]
        if budgets.is_enforced:
            # Claims that are being provisioned on a node have been admitted there already.
            admitted = {c.where.node for c in demand.charged}
            over = budgets.by_room.below(demand.total, group.nodes) - {
                node
                for node in admitted
                if demand.charged_on({node}) + max(0, budgets.room(node)) >= demand.total
            }
            yield Refusal(
                reasons.over_budget(demand.claims), over, partial(_figures, demand, budgets)
            )


def _figures(demand: Demand, budgets: NodeBudgets, node: str) -> CapacityFigures:
    usage = budgets.usage(node)
    spare = max(0, budgets.size(node) - usage.used)
    others = [c for c in usage.possible(spare) if c.is_in_flight and c not in demand.charged]
    return CapacityFigures(
        reported=spare,
        largest_volume=spare,
        in_flight=sum(charge.size for charge in others),
        in_flight_claims=sorted({charge.claim for charge in others}),
        needed=demand.total,
        claims=[claim.name for claim in demand.claims],
        is_budget=True,
    )


@on(Node)
def _node_budget_changed(cluster: Cluster, change: Change[Node]) -> Hints:
    old, new = change
    if old and new and _budget_inputs(old) != _budget_inputs(new):
        yield Hint(ANY_POD, {new.name})


def _budget_inputs(node: Node) -> tuple[object, ...]:
    return node.metadata.budgets, node.ephemeral_storage


@on(StorageClass)
def _class_changed(cluster: Cluster, change: Change[StorageClass]) -> Hints:
    """The budget, or the volumes that count against it, may be those of another class."""
    yield Hint(ANY_POD)


BUDGET = Rule(check_budget, (space_freed, _node_budget_changed, _class_changed))
