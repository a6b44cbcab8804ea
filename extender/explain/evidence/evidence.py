"""Look objects up for an explanation.

Each answer is a copy, taken in one short hold of the view's lock, so that explaining never keeps
filter waiting. Each lookup first tells the reader what it needs.
"""

from collections import Counter
from collections.abc import Callable, Collection, Hashable, Iterable, Set
from functools import lru_cache, partial, wraps
from typing import Any, Concatenate, ParamSpec, TypeVar

from extender.explain.evidence.history import EventSource, History, events_in_dump
from extender.explain.evidence.reader import Read, Reader
from extender.holds.decider import Decider
from extender.objects import kinds
from extender.objects.kinds import Kind
from extender.objects.label_query import format_query
from extender.objects.meta import Object, key_of
from extender.objects.node import Node
from extender.objects.pod import Pod
from extender.objects.selectors import EVERYTHING, NODE_NAME, Selector
from extender.objects.storage import VolumeAttachment
from extender.objects.volumes import PersistentVolume, PersistentVolumeClaim
from extender.rules.model import Unread
from extender.settings import Settings
from extender.state.files import State
from extender.state.gaps import signs_of_more_nodes

T = TypeVar("T", bound=Object)
P = ParamSpec("P")
R = TypeVar("R")

_REMEMBERED = 32  # results of each function; one may hold a set of all nodes


class Evidence:
    def __init__(
        self, reader: Reader, events: EventSource, unapplied: Set[Object] = frozenset()
    ) -> None:
        self.unapplied = unapplied  # pods and workloads that no cluster has seen
        self.scheduler_names: Collection[str] = Settings.scheduler_names  # that ask the extender
        self.reader = reader
        self.cluster = reader.cluster
        self.history = History(self.cluster.clock, events)
        self.signs_of_more_nodes: dict[str, str] = {}  # that files lack; see `state/gaps.py`
        self.given_pods = Counter[str]()  # by node, in a simulation
        self.memory: dict[Hashable, Any] = {}  # see `remembered` and `placed_by`

    @staticmethod
    def of_state(state: State) -> "Evidence":
        cluster = state.as_cluster()
        Decider(cluster, Settings()).read()
        reader = Reader(cluster, state.objects)
        evidence = Evidence(reader, events_in_dump(reader), state.unapplied)
        if state.header:
            reader.not_installed = state.header.not_installed
        else:
            evidence.signs_of_more_nodes = signs_of_more_nodes(state.objects)
        return evidence

    def preference(self, node: str) -> tuple[int, str]:
        """Least is best. A simulation spreads its pods, as a scheduler would."""
        return self.given_pods.get(node, 0), node

    def get(self, kind: Kind[T], name: str, namespace: str = "") -> T | None:
        """None only if the object is known not to exist."""
        if not self.reader.fetch(Read(kind, namespace, name)):
            raise Unread(kind, f'whether {kind.name} "{name}" exists')
        return self.held(kind, key_of(namespace, name))

    def held(self, kind: Kind[T], key: str) -> T | None:
        """An object that has been fetched already."""
        found: T | None = self.reader.objects(kind).get(key)
        return found

    def all_held(self, kind: Kind[T]) -> list[T]:
        with self.cluster.lock:
            return list(self.reader.objects(kind).values())

    def every(self, kind: Kind[T], question: str) -> list[T]:
        if not self.reader.fetch(Read(kind)):
            raise Unread(kind, question)
        return self.all_held(kind)

    def node_names(self, selector: Selector = EVERYTHING) -> set[str]:
        terms = (tuple(r for r in term if r.key != NODE_NAME) for term in selector or EVERYTHING)
        if not self.reader.fetch(*(Read(kinds.NODES, labels=format_query(t)) for t in terms)):
            raise Unread(kinds.NODES, "which nodes could take the pod")
        return self.select_nodes(selector)

    def select_nodes(self, selector: Selector) -> set[str]:
        """Among the nodes that have been fetched."""
        with self.cluster.lock:
            index = self.cluster.topology.nodes
            return set(index.names if selector == EVERYTHING else index.select(selector))

    def nodes(self, names: Iterable[str]) -> list[Node]:
        """Nodes that have been fetched, in order of name."""
        return list(filter(None, map(self.cluster.nodes.get, sorted(names))))

    def fetch_pods_on(self, nodes: Collection[str]) -> bool:
        reader = self.reader
        return reader.has_all(kinds.PODS) or reader.fetch(
            *(Read(kinds.PODS, fields=f"spec.nodeName={node}") for node in nodes)
        )

    def pods_on(self, node: str) -> list[Pod]:
        """After `fetch_pods_on`. Finished pods are left out."""
        with self.cluster.lock:
            return [placement.pod for placement in self.cluster.placements.by_node[node]]

    def users_of(self, claim: PersistentVolumeClaim) -> dict[Pod, str]:
        """The unfinished pods that have a node and mount the claim, each with its node."""
        self.reader.fetch(Read(kinds.PODS, claim.namespace))
        with self.cluster.lock:
            users = {p.pod: p.node for p in self.cluster.placements.by_claim[claim.key]}
        return dict(sorted(users.items(), key=lambda user: user[0].name))

    def pods_mounting(self, claim: PersistentVolumeClaim) -> list[Pod]:
        """Also those that have finished, and those that have no node yet."""
        self.reader.fetch(Read(kinds.PODS, claim.namespace))
        return _pods_by_claim(self).get(claim.key, [])

    def siblings_of(self, pod: Pod) -> list[Pod]:
        """The pods of its controller that have been fetched, itself included."""
        return _pods_by_owner(self).get((pod.namespace, pod.controller), [])

    def attachments_of(self, volume: PersistentVolume) -> list[VolumeAttachment]:
        self.reader.fetch(Read(kinds.ATTACHMENTS))
        with self.cluster.lock:
            return list(self.cluster.attachments_by_volume[volume.name])

    def nodes_running(self, driver: str) -> Set[str] | None:
        """The nodes whose CSINode lists the driver, or None if CSINodes could not be read."""
        if not self.reader.fetch(Read(kinds.CSI_NODES)):
            return None
        with self.cluster.lock:
            return set(self.cluster.nodes_by_driver.of(driver))


def remembered(
    function: Callable[Concatenate[Evidence, P], R], kind: Kind[Any] | None = None
) -> Callable[Concatenate[Evidence, P], R]:
    """Keep a function's latest results with the evidence, since stuck pods are much alike.

    The function must fetch nothing itself. Its results are dropped when the view gains objects, or
    if it reads only one `kind`, objects of that.
    """

    @wraps(function)
    def recall(evidence: Evidence, /, *args: P.args, **kwargs: P.kwargs) -> R:
        changes = evidence.reader.changes
        version = changes[kind.type] if kind else changes.total()
        known, cached = evidence.memory.get(function, (None, None))
        if known != version:
            cached = lru_cache(_REMEMBERED)(partial(function, evidence))
            evidence.memory[function] = version, cached
        result: R = cached(*args, **kwargs)
        return result

    return recall


def remembered_of_pods(
    function: Callable[Concatenate[Evidence, P], R],
) -> Callable[Concatenate[Evidence, P], R]:
    return remembered(function, kinds.PODS)


def remembered_of_nodes(
    function: Callable[Concatenate[Evidence, P], R],
) -> Callable[Concatenate[Evidence, P], R]:
    return remembered(function, kinds.NODES)


@remembered_of_pods
def _pods_by_owner(evidence: Evidence) -> dict[object, list[Pod]]:
    pods: dict[object, list[Pod]] = {}
    for pod in evidence.all_held(kinds.PODS):
        pods.setdefault((pod.namespace, pod.controller), []).append(pod)
    return pods


@remembered_of_pods
def _pods_by_claim(evidence: Evidence) -> dict[str, list[Pod]]:
    pods: dict[str, list[Pod]] = {}
    for pod in evidence.all_held(kinds.PODS):
        for key in pod.claim_keys():
            pods.setdefault(key, []).append(pod)
    return pods
