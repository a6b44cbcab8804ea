"""Deployment, StatefulSet and Job: which pods are theirs, and how many are enough."""

import math
from fractions import Fraction
from typing import Annotated

from msgspec import Meta, field

from extender.objects.meta import Condition, Object, Struct
from extender.objects.pod import Pod, PodSpec
from extender.objects.selectors import LabelSelector, matches
from extender.objects.volumes import PersistentVolumeClaim

IntOrPercent = int | Annotated[str, Meta(pattern=r"^[0-9]{1,9}%$")]


def _scaled(amount: IntOrPercent, replicas: int) -> Fraction:
    return (
        Fraction(amount) if isinstance(amount, int) else Fraction(int(amount[:-1]) * replicas, 100)
    )


class RollingUpdate(Struct):
    max_unavailable: IntOrPercent | None = None
    max_surge: IntOrPercent = "25%"


class Strategy(Struct):
    type: str = "RollingUpdate"
    rolling_update: RollingUpdate = field(default_factory=RollingUpdate)


class Ordinals(Struct):
    start: int = 0


class PodTemplate(Struct):
    spec: PodSpec = field(default_factory=PodSpec)


class WorkloadSpec(Struct):
    replicas: int = 1
    template: PodTemplate = field(default_factory=PodTemplate)
    selector: LabelSelector = field(default_factory=LabelSelector)
    strategy: Strategy = field(default_factory=Strategy)  # a Deployment's
    # The rest are a StatefulSet's.
    update_strategy: Strategy = field(default_factory=Strategy)
    ordinals: Ordinals = field(default_factory=Ordinals)
    volume_claim_templates: tuple[PersistentVolumeClaim, ...] = ()


class WorkloadStatus(Struct):
    available_replicas: int = 0
    current_revision: str = ""
    update_revision: str = ""
    conditions: tuple[Condition, ...] = ()


class Workload(Object):
    spec: WorkloadSpec = field(default_factory=WorkloadSpec)
    status: WorkloadStatus = field(default_factory=WorkloadStatus)

    @property
    def min_available(self) -> int:
        """A strategy may allow every replica to be down, but none is never enough."""
        replicas = self.spec.replicas
        return max(replicas - self._max_unavailable(), min(replicas, 1))

    def owns(self, pod: Pod) -> bool:
        """Selectors can overlap, so a pod that has a controller must have this one."""
        return (
            pod.namespace == self.namespace
            and matches(self.spec.selector.selector, pod.metadata.labels)
            and (pod.controller is None or self._is_controller_of(pod))
        )

    def _max_unavailable(self) -> int:
        raise NotImplementedError

    def _is_controller_of(self, pod: Pod) -> bool:
        raise NotImplementedError


class Deployment(Workload):
    def _max_unavailable(self) -> int:
        """As the deployment controller counts for its own Available condition."""
        if self.spec.strategy.type != "RollingUpdate":
            return 0
        rolling, replicas = self.spec.strategy.rolling_update, self.spec.replicas
        allowed = "25%" if rolling.max_unavailable is None else rolling.max_unavailable
        may_surge = _scaled(rolling.max_surge, replicas) > 0
        return max(math.floor(_scaled(allowed, replicas)), 0 if may_surge else 1)

    def _is_controller_of(self, pod: Pod) -> bool:
        return deployment_of(pod) == self.name


class StatefulSet(Workload):
    @property
    def pod_names(self) -> list[str]:
        first = self.spec.ordinals.start
        return [f"{self.name}-{n}" for n in range(first, first + min(self.spec.replicas, 100_000))]

    def _max_unavailable(self) -> int:
        """Unless it says otherwise, it does without a replica only while it replaces that one."""
        strategy = self.spec.update_strategy
        if strategy.type != "RollingUpdate":
            return 0
        if (allowed := strategy.rolling_update.max_unavailable) is not None:
            return max(math.floor(_scaled(allowed, self.spec.replicas)), 1)
        return int(self.status.current_revision != self.status.update_revision)

    def _is_controller_of(self, pod: Pod) -> bool:
        owner = pod.controller
        return owner is not None and (owner.kind, owner.name) == ("StatefulSet", self.name)


class JobSpec(Struct):
    selector: LabelSelector = field(default_factory=LabelSelector)
    suspend: bool = False


class JobStatus(Struct):
    conditions: tuple[Condition, ...] = ()


class Job(Object):
    spec: JobSpec = field(default_factory=JobSpec)
    status: JobStatus = field(default_factory=JobStatus)

    @property
    def outcome(self) -> Condition | None:
        """The condition `Complete` or `Failed`, once the job has ended."""
        ended = (c for c in self.status.conditions if c.type in ("Complete", "Failed"))
        return next((condition for condition in ended if condition.status == "True"), None)

    def owns(self, pod: Pod) -> bool:
        owner = pod.controller
        return (
            owner is not None
            and (pod.namespace, owner.kind, owner.name) == (self.namespace, "Job", self.name)
            and owner.uid in ("", self.uid or owner.uid)
        )


def deployment_of(pod: Pod) -> str | None:
    """A Deployment names each ReplicaSet after itself and the hash that the pods carry."""
    owner, suffix = pod.controller, f"-{pod.metadata.labels.get('pod-template-hash')}"
    if owner and owner.kind == "ReplicaSet" and owner.name.endswith(suffix):
        return owner.name.removesuffix(suffix)
    return None
