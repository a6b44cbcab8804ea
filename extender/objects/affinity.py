"""A pod's affinity and anti-affinity, to nodes and to other pods."""

from msgspec import field

from extender.objects.meta import Value
from extender.objects.selectors import NOTHING, LabelSelector, NodeSelector, Selector

_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"


class NodeAffinity(Value, frozen=True):
    required: NodeSelector | None = field(default=None, name=_REQUIRED)


class PodAffinityTerm(Value, frozen=True):
    """The API server has already merged `matchLabelKeys` into a stored pod's selector."""

    topology_key: str = ""
    label_selector: LabelSelector | None = None
    namespaces: tuple[str, ...] = ()
    namespace_selector: LabelSelector | None = None

    @property
    def selector(self) -> Selector:
        return self.label_selector.selector if self.label_selector else NOTHING


class WeightedTerm(Value, frozen=True):
    pod_affinity_term: PodAffinityTerm = PodAffinityTerm()


class PodAffinity(Value, frozen=True):
    required: tuple[PodAffinityTerm, ...] = field(default=(), name=_REQUIRED)
    preferred: tuple[WeightedTerm, ...] = field(
        default=(), name="preferredDuringSchedulingIgnoredDuringExecution"
    )


class Affinity(Value, frozen=True, cache_hash=True):
    node_affinity: NodeAffinity = NodeAffinity()
    pod_affinity: PodAffinity = PodAffinity()
    pod_anti_affinity: PodAffinity = PodAffinity()
