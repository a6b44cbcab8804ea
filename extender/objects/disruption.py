"""PodDisruptionBudget, and how the Eviction API applies it."""

from collections.abc import Iterable
from dataclasses import dataclass

from msgspec import field

from extender.objects.meta import Object, ObjectMeta, Struct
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


class DisruptionBudgetMeta(ObjectMeta):
    generation: int = 1


class PodDisruptionBudget(Object):
    metadata: DisruptionBudgetMeta = field(default_factory=DisruptionBudgetMeta)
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


@dataclass(frozen=True)
class Objection:
    """Why the API server would refuse an eviction."""

    budgets: tuple[PodDisruptionBudget, ...]  # those that cover the pod
    reason: str  # a clause that names them


def objection_to_evicting(pod: Pod, budgets: Iterable[PodDisruptionBudget]) -> Objection | None:
    """The Eviction API's decision, from the budgets' status. None means that it would evict."""
    if pod.is_finished or pod.is_deleting or pod.status.phase == "Pending":
        return None
    covering = tuple(budget for budget in budgets if budget.covers(pod))
    if not covering:
        return None
    if len(covering) > 1:
        names = " and ".join(sorted(budget.name for budget in covering))
        reason = f"disruption budgets {names} cover the pod, and eviction supports only one"
        return Objection(covering, reason)

    budget, status = covering[0], covering[0].status
    if not is_ready(pod) and (
        budget.spec.unhealthy_pod_eviction_policy == "AlwaysAllow"
        or status.current_healthy >= status.desired_healthy > 0
    ):
        return None
    if status.observed_generation < budget.metadata.generation:
        return Objection(covering, f"disruption budget {budget.name} has no current status yet")
    if status.disruptions_allowed > 0:
        return None
    tally = f"{status.current_healthy} healthy, {status.desired_healthy} needed"
    return Objection(covering, f"disruption budget {budget.name} allows no disruption ({tally})")


def is_ready(pod: Pod) -> bool:
    """Whether a budget counts the pod as healthy."""
    ready = pod.condition("Ready")
    return ready is not None and ready.status == "True" and not pod.is_deleting
