"""What the rules are given, and what they give back."""

from collections.abc import Callable, Collection, Iterator, Set
from dataclasses import dataclass, field, replace
from typing import Any, Generic, NamedTuple, TypeVar

from extender.cluster.indexes.topology import TopologyIndex
from extender.cluster.view import Cluster
from extender.objects.kinds import Kind
from extender.objects.pod import Pod
from extender.objects.storage import StorageClass
from extender.objects.volumes import PersistentVolume, PersistentVolumeClaim
from extender.rules.events import ClusterEvent
from extender.rules.figures import Figures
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
    # Gives the figures for one of the nodes, if it has any. Call it under the cluster's lock.
    figures: Callable[[str], Figures | None] = lambda node: None


Refusals = Iterator[Refusal]


class Provisioning(NamedTuple):
    """Nodes on which the same claims find no volume, and so have to be provisioned."""

    claims: tuple[DelayedClaim, ...]
    nodes: Set[str]


# For preemption: given a node, the UIDs of the pods there to treat as evicted.
Victims = Callable[[str], Collection[str]]


def no_victims(node: str) -> Collection[str]:
    return ()


@dataclass
class PodContext:
    """A pod's claims, looked up once, and the view in which to judge them."""

    pod: Pod
    cluster: Cluster
    topology: TopologyIndex
    bound: list[BoundClaim] = field(default_factory=list)
    delayed: list[DelayedClaim] = field(default_factory=list)
    victims: Victims = no_victims
    # A command starts cold, so it is often in doubt of a pool's size. It then assumes the best.
    is_hopeful: bool = False


Scope = TypeVar("Scope")


@dataclass(frozen=True, eq=False)
class Rule(Generic[Scope]):
    """A check, with what could reverse it.

    A change to the pod's own claims, volumes or classes, or to a node's labels, could reverse any
    rule, and need not be among the `events`.
    """

    check: Callable[[PodContext, Scope], Refusals]
    events: tuple[ClusterEvent[Any], ...] = ()


@dataclass
class Verdict:
    """Each node that was asked about is in `fits` or in exactly one refusal."""

    context: PodContext
    fits: Set[str]
    refusals: list[Refusal] = field(default_factory=list)
    # Nodes that are in `fits`, but that the pod should get only if it has no other.
    avoided: list[Refusal] = field(default_factory=list)
    # The `events` of the rules that refused a node.
    reversed_by: set[ClusterEvent[Any]] = field(default_factory=set)
    # Set when the pod's claims rule out every node, whichever there are.
    pod_reason: Reason | None = None
    # Covers every node that fits, and perhaps some that a later rule refused.
    provisioning: list[Provisioning] = field(default_factory=list)

    def refuse(self, refusal: Refusal) -> None:
        refused = refusal.nodes
        left = self.fits - refused if refused else self.fits
        if count := len(self.fits) - len(left):
            # An earlier refusal may have taken some of them.
            newly = refused if len(refused) == count else refused & self.fits
            self.refusals.append(refusal._replace(nodes=newly))
            self.fits = left

    def without_avoided(self) -> "Verdict":
        strict = replace(self, refusals=[*self.refusals], avoided=[]) if self.avoided else self
        for refusal in self.avoided:
            strict.refuse(refusal)
        return strict
