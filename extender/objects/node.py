"""Node."""

from typing import Any

from msgspec import field

from extender.objects.meta import (
    BUDGET,
    Annotations,
    Condition,
    Labels,
    Object,
    ObjectMeta,
    Struct,
    Value,
    shared_labels,
)
from extender.objects.quantity import Quantity
from extender.objects.selectors import NODE_NAME


class Taint(Value, frozen=True):
    key: str = ""
    value: str = ""
    effect: str = ""


class NodeSpec(Struct):
    unschedulable: bool = False
    taints: tuple[Taint, ...] = ()


class NodeStatus(Struct):
    allocatable: dict[str, Quantity] = field(default_factory=dict)
    conditions: tuple[Condition, ...] = ()

    def __post_init__(self) -> None:
        """Every condition but Ready stands for a fault, and so matters only while it is true."""
        kept = (c for c in self.conditions if c.type == "Ready" or c.status == "True")
        self.conditions = tuple(kept)


class NodeMeta(ObjectMeta):
    """The annotations that are read of a node have a class's name in their key."""

    annotations: Annotations = field(default=Annotations(), name="(unused)")
    budgets: dict[str, Any] = field(default_factory=dict, name="annotations")  # by class

    def __post_init__(self) -> None:
        super().__post_init__()
        prefix = f"{BUDGET}."
        given = self.budgets.items()
        self.budgets = {k.removeprefix(prefix): str(v) for k, v in given if k.startswith(prefix)}


class Node(Object):
    metadata: NodeMeta = field(default_factory=NodeMeta)
    spec: NodeSpec = field(default_factory=NodeSpec)
    status: NodeStatus = field(default_factory=NodeStatus)

    def __post_init__(self) -> None:
        self.metadata.labels = shared_labels(self.metadata.labels)

    @property
    def is_down(self) -> bool:
        return any(c.type == "Ready" and c.status != "True" for c in self.status.conditions)

    @property
    def ephemeral_storage(self) -> int | None:
        """The allocatable bytes of the kubelet's file system."""
        quantity = self.status.allocatable.get("ephemeral-storage")
        return quantity.bytes if quantity else None


def selectable(name: str, labels: Labels) -> Labels:
    """What a selector sees of a node: its labels, and its name for `matchFields`."""
    return {**labels, NODE_NAME: name}
