"""What a placeholder records of its hold: for people, for the other replica, and for a restart."""

import msgspec
from msgspec.structs import replace

from extender.cluster.pods.holds import Hold, HoldKind
from extender.objects.meta import PLACEHOLDER, ObjectMeta, Struct
from extender.objects.pod import Pod, Toleration

FOR_A_HOLD = "hold"  # the value of the label


class Record(Struct):
    holder: str  # namespace/name
    kind: HoldKind
    node: str
    deadline: int  # in Unix seconds, like `renewed`
    renewed: int
    claims: list[str] = msgspec.field(default_factory=list)

    def __str__(self) -> str:
        return msgspec.json.encode(self).decode()


def record_of(pod: Pod) -> Record | None:
    """None unless the pod is the placeholder of a hold."""
    if pod.metadata.labels.get(PLACEHOLDER) != FOR_A_HOLD or not pod.spec.scheduling_gates:
        return None
    try:
        return msgspec.json.decode(pod.metadata.annotations.placeholder, type=Record)
    except msgspec.DecodeError:
        return None


def recorded_hold(placeholder: Pod, record: Record, holder: Pod | None, now: float) -> Hold:
    """A holder that is gone is known only by its name, size and priority."""
    if holder is None:
        namespace, _, name = record.holder.partition("/")
        anywhere = (Toleration(operator="Exists"),)
        spec = replace(placeholder.spec, scheduling_gates=(), tolerations=anywhere)
        holder = Pod(ObjectMeta(name=name, namespace=namespace), spec)
    # The bind is another process's. Here the pod is a nominee like any other.
    kind = HoldKind.NOMINEE if record.kind is HoldKind.BINDING else record.kind
    return Hold(kind, holder, record.node, now, record.deadline, frozenset(record.claims))
