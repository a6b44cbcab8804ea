"""Pod."""

from collections import Counter
from collections.abc import Iterator, Mapping
from functools import lru_cache

from msgspec import field
from msgspec.structs import force_setattr

from extender.objects.affinity import Affinity
from extender.objects.meta import (
    Condition,
    Labels,
    Object,
    Struct,
    Time,
    Value,
    key_of,
    shared,
    shared_labels,
)
from extender.objects.quantity import Amount, Quantity
from extender.objects.selectors import LabelSelector
from extender.objects.sources import CSISource, InTreeSources, PathSource

DEFAULT_SCHEDULER = "default-scheduler"

_CONDITIONS = ("PodScheduled", "Ready", "DisruptionTarget")


class ClaimSource(Value, frozen=True):
    claim_name: str = ""


class EphemeralSource(Value, frozen=True):
    """Only its presence matters: the controller turns the template into a claim."""


class Volume(InTreeSources, frozen=True):
    name: str = ""
    persistent_volume_claim: ClaimSource | None = None
    ephemeral: EphemeralSource | None = None
    csi: CSISource | None = None
    host_path: PathSource | None = None

    @property
    def is_storage(self) -> bool:
        """False for config maps, secrets, empty dirs and all else that no rule judges."""
        return bool(
            self.persistent_volume_claim
            or self.ephemeral
            or self.iscsi
            or self.rbd
            or self.in_tree_disk
        )

    def exclusive_disks(self) -> Iterator[tuple[str, bool]]:
        """Inline disks that pods on one node can share only read-only: (disk, read-only)."""
        if ebs := self.aws_elastic_block_store:
            yield f"awsElasticBlockStore {ebs.volume_id}", False
        if pd := self.gce_persistent_disk:
            yield f"gcePersistentDisk {pd.pd_name}", pd.read_only
        if iscsi := self.iscsi:
            yield f"iscsi {iscsi.iqn}", iscsi.read_only
        if rbd := self.rbd:
            for monitor in rbd.monitors:
                yield f"rbd {monitor}/{rbd.pool}/{rbd.image}", rbd.read_only


class Resources(Value, frozen=True):
    requests: dict[str, Quantity] = field(default_factory=dict)

    def __hash__(self) -> int:
        return hash(frozenset(self.requests.items()))


class Port(Value, frozen=True):
    host_port: int = 0
    protocol: str = "TCP"
    host_ip: str = field(default="", name="hostIP")


class Container(Value, frozen=True, cache_hash=True):
    name: str = ""
    resources: Resources = Resources()
    ports: tuple[Port, ...] = ()
    restart_policy: str = ""


class StateDetail(Value, frozen=True):
    reason: str = ""
    message: str = ""
    exit_code: int = 0


class ContainerState(Value, frozen=True):
    """With neither, the container runs."""

    waiting: StateDetail | None = None
    terminated: StateDetail | None = None


class ContainerStatus(Value, frozen=True, cache_hash=True):
    name: str = ""
    resources: Resources = Resources()  # they differ from the spec's during a resize
    state: ContainerState = ContainerState()
    last_state: ContainerState = ContainerState()
    restart_count: int = 0


class SecurityContext(Value, frozen=True):
    fs_group: int | None = None
    fs_group_change_policy: str = "Always"


class Toleration(Value, frozen=True):
    key: str = ""
    operator: str = "Equal"
    value: str = ""
    effect: str = ""


class SpreadConstraint(Value, frozen=True):
    topology_key: str = ""
    when_unsatisfiable: str = "DoNotSchedule"
    max_skew: int = 1
    min_domains: int = 1
    label_selector: LabelSelector | None = None
    match_label_keys: tuple[str, ...] = ()
    node_affinity_policy: str = "Honor"
    node_taints_policy: str = "Ignore"


class SchedulingGate(Value, frozen=True):
    name: str = ""


class PodSpec(Struct):
    node_name: str = ""
    scheduler_name: str = DEFAULT_SCHEDULER
    priority: int = 0
    priority_class_name: str = ""
    preemption_policy: str = "PreemptLowerPriority"
    restart_policy: str = "Always"
    scheduling_gates: tuple[SchedulingGate, ...] = ()
    volumes: tuple[Volume, ...] = ()  # only those that a rule judges
    # Inline CSI volumes and network shares. No rule judges them, but they can fail to mount.
    other_volumes: tuple[Volume, ...] = ()
    plugin_folder: str = ""  # where a CSI node plugin keeps its socket, which tells its driver
    containers: tuple[Container, ...] = ()
    init_containers: tuple[Container, ...] = ()
    resources: Resources | None = None
    overhead: dict[str, Quantity] | None = None
    node_selector: Labels | None = None
    affinity: Affinity = Affinity()
    tolerations: tuple[Toleration, ...] = ()
    topology_spread_constraints: tuple[SpreadConstraint, ...] = ()
    security_context: SecurityContext = SecurityContext()

    def __post_init__(self) -> None:
        if others := [volume for volume in self.volumes if not volume.is_storage]:
            self.other_volumes = tuple(v for v in others if v.csi or v.is_on_network)
            paths = (volume.host_path.path for volume in others if volume.host_path)
            self.plugin_folder = max((path.partition("/plugins/")[2] for path in paths), default="")
            self.volumes = tuple(volume for volume in self.volumes if volume.is_storage)
        for volume in self.volumes:  # not the others: a token's volume has a new name in each pod
            force_setattr(volume, "name", shared(volume.name))
        self.node_name = shared(self.node_name)
        self.scheduler_name = shared(self.scheduler_name)
        self.preemption_policy = shared(self.preemption_policy)
        self.affinity = shared(self.affinity)
        self.tolerations = shared(self.tolerations)
        self.plugin_folder = shared(self.plugin_folder)
        self.priority_class_name = shared(self.priority_class_name)
        self.restart_policy = shared(self.restart_policy)
        self.security_context = shared(self.security_context)
        self.containers = shared(self.containers)
        self.init_containers = shared(self.init_containers)
        self.topology_spread_constraints = shared(self.topology_spread_constraints)


class PodStatus(Value, frozen=True):
    phase: str = "Pending"
    reason: str = ""
    message: str = ""
    start_time: Time | None = None
    nominated_node_name: str = ""
    conditions: tuple[Condition, ...] = ()
    container_statuses: tuple[ContainerStatus, ...] = ()
    init_container_statuses: tuple[ContainerStatus, ...] = ()

    def __post_init__(self) -> None:
        """What would only tell why a pod is not Ready is dropped from those that are well."""
        is_ready = any(c.type == "Ready" and c.status == "True" for c in self.conditions)
        if is_ready or self.phase == "Succeeded":
            force_setattr(self, "start_time", None)
            kept = tuple(c for c in self.conditions if c.type in _CONDITIONS)
            force_setattr(self, "conditions", kept)


class Pod(Object):
    spec: PodSpec = field(default_factory=PodSpec)
    status: PodStatus = PodStatus()

    def __post_init__(self) -> None:
        self.metadata.name = shared(self.metadata.name)  # a StatefulSet repeats it in a label
        self.metadata.labels = shared_labels(self.metadata.labels)
        self.status = shared(self.status)

    @property
    def is_finished(self) -> bool:
        return self.status.phase in ("Succeeded", "Failed")

    @property
    def is_unschedulable(self) -> bool:
        """Whether it is waiting for a node, and its scheduler has found none."""
        if self.spec.node_name or self.is_deleting:
            return False
        scheduled = self.condition("PodScheduled")
        return scheduled is not None and scheduled.reason == "Unschedulable"

    @property
    def is_victim(self) -> bool:
        """Whether it is terminating because it was preempted or evicted."""
        target = self.condition("DisruptionTarget") if self.is_deleting else None
        return target is not None and target.status == "True"

    @property
    def is_of_job(self) -> bool:
        return any(ref.controller and ref.kind == "Job" for ref in self.metadata.owner_references)

    def condition(self, type_: str) -> Condition | None:
        return next((c for c in self.status.conditions if c.type == type_), None)

    def claim_names(self) -> dict[str, bool]:
        """Each claim once, in volume order, and whether it is a generic ephemeral one."""
        claims: dict[str, bool] = {}
        for volume in self.spec.volumes:
            if volume.persistent_volume_claim:
                claims.setdefault(volume.persistent_volume_claim.claim_name, False)
            elif volume.ephemeral:
                claims[f"{self.name}-{volume.name}"] = True
        return claims

    def claim_keys(self) -> list[str]:
        return [key_of(self.namespace, name) for name in self.claim_names()]

    def lasting_claim_keys(self) -> list[str]:
        """Those that are not deleted with the pod."""
        names = self.claim_names().items()
        return [key_of(self.namespace, name) for name, is_ephemeral in names if not is_ephemeral]

    def exclusive_disks(self) -> list[tuple[str, bool]]:
        return [disk for volume in self.spec.volumes for disk in volume.exclusive_disks()]

    def host_ports(self) -> list[Port]:
        sidecars = (c for c in self.spec.init_containers if c.restart_policy == "Always")
        return [p for c in (*sidecars, *self.spec.containers) for p in c.ports if p.host_port > 0]

    def requests(self) -> Mapping[str, Amount]:
        """What the pod takes from a node's `allocatable`, counted as the kubelet does."""
        spec, status = self.spec, self.status
        statuses = status.container_statuses + status.init_container_statuses
        overhead = Resources(spec.overhead) if spec.overhead else None
        return _requests(spec.containers, spec.init_containers, statuses, spec.resources, overhead)


@lru_cache(maxsize=4096)
def _requests(
    containers: tuple[Container, ...],
    init_containers: tuple[Container, ...],
    statuses: tuple[ContainerStatus, ...],
    pod_level: Resources | None,
    overhead: Resources | None,
) -> Mapping[str, Amount]:
    given = {status.name: status.resources for status in statuses}

    def of(container: Container) -> Counter[str]:
        """During a resize, the larger of the old and the new."""
        return _amounts(container.resources) | _amounts(given.get(container.name))

    running: Counter[str] = Counter()
    init_peak: Counter[str] = Counter()
    for container in init_containers:
        if container.restart_policy == "Always":  # a sidecar, which keeps running
            running += of(container)
        else:
            init_peak |= running + of(container)
    for container in containers:
        running += of(container)
    total = Counter({**(running | init_peak), **_amounts(pod_level), "pods": 1})
    return dict(total + _amounts(overhead))


def _amounts(resources: Resources | None) -> Counter[str]:
    requests = resources.requests if resources else {}
    return Counter({name: quantity.value for name, quantity in requests.items()})
