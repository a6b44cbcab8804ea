"""PodDisruptionBudget."""

from msgspec import field

from extender.objects.meta import Object, Struct
from extender.objects.pod import Pod
from extender.objects.selectors import LabelSelector, matches


class DisruptionBudgetSpec(Struct):
    selector: LabelSelector | None = None
    min_available: int | str | None = None
    max_unavailable: int | str | None = None
    unhealthy_pod_eviction_policy: str = "IfHealthyBudget"


class DisruptionBudgetStatus(Struct):
    observed_generation: int = 0  # 0 until the disruption controller has seen the budget
    disruptions_allowed: int = 0
    current_healthy: int = 0
    desired_healthy: int = 0
    expected_pods: int = 0


class PodDisruptionBudget(Object):
    spec: DisruptionBudgetSpec = field(default_factory=DisruptionBudgetSpec)
    status: DisruptionBudgetStatus = field(default_factory=DisruptionBudgetStatus)

    def covers(self, pod: Pod) -> bool:
        """An absent selector covers no pod, and an empty one covers the whole namespace."""
        selector = self.spec.selector
        return (
            selector is not None
            and pod.namespace == self.namespace
            and matches(selector.selector, pod.metadata.labels)
        )
