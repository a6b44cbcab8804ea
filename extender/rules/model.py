"""What the rules are given, and what they give back."""

from collections.abc import Callable, Collection, Iterator, Set
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from extender.cluster.topology import Topology
from extender.cluster.view import Cluster
from extender.objects.kinds import Kind
from extender.objects.pod import Pod
from extender.objects.storage import StorageClass
from extender.objects.volumes import PersistentVolume, PersistentVolumeClaim
from extender.rules.reasons import Reason


class Undecided(Exception):
    """No verdict can be given. The scheduler is told `Error`, and tries again."""


class Unread(Undecided):
    """A refusal would rest on a kind that the view has not read."""

    def __init__(self, kind: Kind[Any], question: str) -> None:
        super().__init__(f"could not tell {question}: {kind.plural} were not read")
        self.kind = kind


def require_read(cluster: Cluster, kind: Kind[Any], question: str) -> None:
    if kind not in cluster.known:
        raise Unread(kind, question)


class BoundClaim(NamedTuple):
    claim: PersistentVolumeClaim
    volume: PersistentVolume


class DelayedClaim(NamedTuple):
    """An unbound claim of a WaitForFirstConsumer class."""

    claim: PersistentVolumeClaim
    storage_class: StorageClass


class Refusal(NamedTuple):
    reason: Reason
    nodes: Set[str]


Refusals = Iterator[Refusal]


class Provisioning(NamedTuple):
    """Nodes on which the same claims find no volume, and so have to be provisioned."""

    claims: tuple[DelayedClaim, ...]
    nodes: Set[str]


# For preemption: given a node, the UIDs of the pods there to think of as gone.
Victims = Callable[[str], Collection[str]]


def no_victims(node: str) -> Collection[str]:
    return ()


@dataclass
class PodVolumes:
    """A pod's claims, looked up once, and the view in which to judge them."""

    pod: Pod
    cluster: Cluster
    topology: Topology
    bound: list[BoundClaim] = field(default_factory=list)
    delayed: list[DelayedClaim] = field(default_factory=list)
    victims: Victims = no_victims


@dataclass
class Verdict:
    """Each node that was asked about is in `fits` or in exactly one refusal."""

    volumes: PodVolumes
    fits: Set[str]
    refusals: list[Refusal] = field(default_factory=list)
    # Set when the pod's claims rule out every node, whichever there are.
    pod_reason: Reason | None = None
    # Covers every node that fits, and perhaps some that a later rule refused.
    provisioning: list[Provisioning] = field(default_factory=list)
