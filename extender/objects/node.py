"""Node."""

from msgspec import field

from extender.objects.meta import Condition, Labels, Object, Struct, Value, shared_labels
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
        self.conditions = tuple(c for c in self.conditions if c.type == "Ready")


class Node(Object):
    spec: NodeSpec = field(default_factory=NodeSpec)
    status: NodeStatus = field(default_factory=NodeStatus)

    def __post_init__(self) -> None:
        self.metadata.labels = shared_labels(self.metadata.labels)


def selectable(name: str, labels: Labels) -> Labels:
    """What a selector sees of a node: its labels, and its name for `matchFields`."""
    return {**labels, NODE_NAME: name}
