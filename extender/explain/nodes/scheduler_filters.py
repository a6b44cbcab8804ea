"""The scheduler's own filters for one pod, the cheap ones first."""

import heapq
from collections.abc import Iterator, Set
from contextlib import contextmanager

from extender.explain.evidence.evidence import Evidence
from extender.explain.evidence.reader import Read
from extender.explain.nodes.node_state import selector_obstacles, taint_obstacles
from extender.explain.nodes.obstacles import Obstacle, within, without
from extender.explain.nodes.pod_affinity import affinity_obstacles, repelled_by_others
from extender.explain.nodes.ports import port_obstacles
from extender.explain.nodes.resources import is_counted, shortages
from extender.explain.nodes.spread import spread_obstacles
from extender.fit.resources import is_extended
from extender.objects import kinds
from extender.objects.meta import Condition
from extender.objects.pod import Pod
from extender.rules.model import Unread

# On this many nodes the other pods are read even where that cannot change the verdict.
_FEW_NODES = 32
_FIRST_TRY = 8


def scheduler_verdict(pod: Pod) -> Condition | None:
    scheduled = pod.condition("PodScheduled")
    return scheduled if scheduled and scheduled.status == "False" else None


class SchedulerFilters:
    def __init__(self, evidence: Evidence, pod: Pod) -> None:
        self._evidence = evidence
        self._pod = pod
        self.not_checked: dict[str, None] = {}  # an ordered set

    def candidates(self, nodes: Set[str]) -> set[str]:
        """The nodes that pass every filter that does not need all the pods on a node."""
        return without(nodes, [*self._cheap(nodes), *self._shortages(nodes, when_empty=True)])

    def obstacles(self, nodes: Set[str], *, is_exact: bool = True) -> list[Obstacle]:
        """A node that is in none of them is open, or without `is_exact` might be."""
        cheap = self._cheap(nodes)
        too_small = self._shortages(nodes, when_empty=True)
        left = nodes if len(nodes) <= _FEW_NODES else without(nodes, [*cheap, *too_small])
        if not left or (len(left) > _FEW_NODES and not is_exact):
            return [*cheap, *too_small]
        evidence, pod = self._evidence, self._pod
        if not evidence.fetch_pods_on(left):
            self.not_checked["what other pods take of CPU, memory and host ports"] = None
        counted = set(left).union(*(obstacle.nodes for obstacle in too_small))
        found = [*cheap, *self._shortages(counted, when_empty=False)]
        found += within(port_obstacles(evidence, pod), left)
        if without(left, found):
            with self._unless_unread("other pods' anti-affinity"):
                self._fetch_repelling_pods()
                found += within(repelled_by_others(evidence, pod), left)
        return found

    def first_open(self, nodes: Set[str]) -> str | None:
        for batch in self.in_batches(nodes):
            if free := without(batch, self.obstacles(batch)):
                return min(free)
        return None

    def in_batches(self, nodes: Set[str]) -> Iterator[set[str]]:
        """A few candidates, and then the rest: pods take long to read, and one node is enough."""
        candidates = self.candidates(nodes) if nodes else set()
        used = candidates & self._evidence.given_pods.keys()
        best = used.union(heapq.nsmallest(_FIRST_TRY, candidates - used))
        first = set(heapq.nsmallest(_FIRST_TRY, best, key=self._evidence.preference))
        return filter(None, (first, candidates - first))

    def on_node_itself(self, nodes: Set[str]) -> list[Obstacle]:
        evidence, pod = self._evidence, self._pod
        few = frozenset(nodes) if len(nodes) <= _FEW_NODES else None
        taints = taint_obstacles(evidence, pod.spec.tolerations, few)
        return within([*taints, *selector_obstacles(evidence, pod)], nodes)

    def _cheap(self, nodes: Set[str]) -> list[Obstacle]:
        evidence, pod = self._evidence, self._pod
        found: list[Obstacle] = []
        with self._unless_unread("pod affinity"):
            found += affinity_obstacles(evidence, pod)
        with self._unless_unread("topology spread"):
            found += spread_obstacles(evidence, pod)
        return [*self.on_node_itself(nodes), *within(found, nodes)]

    def _shortages(self, nodes: Set[str], when_empty: bool) -> list[Obstacle]:
        for resource in filter(is_extended, self._pod.requests()):
            self._evidence.reader.fetch(Read(kinds.NODES))
            if not is_counted(self._evidence, resource):
                self.not_checked[f"{resource}, which no node offers"] = None
        return list(shortages(self._evidence, self._pod, nodes, when_empty))

    def _fetch_repelling_pods(self) -> None:
        """Any pod could repel this one from a whole zone, but nearly all are in its namespace."""
        reader, said = self._evidence.reader, scheduler_verdict(self._pod)
        if reader.fetch_if_few(kinds.PODS):
            return
        if (
            said
            and "existing pods anti-affinity" in said.message
            and reader.fetch(Read(kinds.PODS))
        ):
            return
        if reader.fetch(Read(kinds.PODS, self._pod.namespace)):
            self.not_checked["the anti-affinity of other namespaces' pods on other nodes"] = None
        else:
            self.not_checked["other pods' anti-affinity"] = None

    @contextmanager
    def _unless_unread(self, check: str) -> Iterator[None]:
        try:
            yield
        except Unread:
            self.not_checked[check] = None
