"""Hard topology spread constraints: the PodTopologySpread plugin."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

from extender.fit.nodes import tolerates, wanted_nodes
from extender.objects.node import Node
from extender.objects.pod import Pod, SpreadConstraint, Toleration
from extender.objects.selectors import (
    EVERYTHING,
    NOTHING,
    Requirement,
    Selector,
    matches,
    with_all,
)


class Domains(NamedTuple):
    of_node: dict[str, str]
    total: int


class Scope(NamedTuple):
    """The nodes over which a pod is spread."""

    key: str
    selector: Selector
    tolerations: tuple[Toleration, ...] | None  # None if taints make no difference

    def domains(
        self, select: Callable[[Selector], Iterable[str]], nodes: Mapping[str, Node]
    ) -> Domains:
        key, selector, tolerations = self
        of_node = {
            node.metadata.name: domain
            for node in filter(None, map(nodes.get, select(selector)))
            if (domain := node.metadata.labels.get(key)) is not None
            and (tolerations is None or all(tolerates(tolerations, t) for t in node.spec.taints))
        }
        return Domains(of_node, len(set(of_node.values())))


class Skew(NamedTuple):
    pods: Counter[str]  # by domain
    fewest: int
    full: set[str]  # the domains that cannot take the pod


class Spread(NamedTuple):
    """One constraint, as it applies to one pod. Replicas have equal ones."""

    constraint: SpreadConstraint
    namespace: str
    selector: Selector
    scope: Scope

    def selects(self, pod: Pod) -> bool:
        return pod.namespace == self.namespace and matches(self.selector, pod.metadata.labels)

    def counts(self, pod: Pod) -> bool:
        """Whether a placed pod counts towards its domain. An empty selector counts none."""
        return self.selects(pod) and not pod.is_deleting and self.selector != EVERYTHING

    def skew(self, domains: Domains, occupied: Iterable[str], adds_one: bool) -> Skew:
        """`occupied` has the node of each pod that counts. `adds_one` if the new pod will count."""
        pods = Counter(domains.of_node[node] for node in occupied if node in domains.of_node)
        has_empty = len(pods) < max(domains.total, self.constraint.min_domains)
        fewest = 0 if has_empty else min(pods.values(), default=0)
        most = fewest + self.constraint.max_skew - adds_one
        return Skew(pods, fewest, {domain for domain, count in pods.items() if count > most})


def hard_spreads(pod: Pod) -> list[Spread]:
    constraints = pod.spec.topology_spread_constraints
    hard = [c for c in constraints if c.when_unsatisfiable == "DoNotSchedule"]
    labelled = [Requirement(constraint.topology_key, "Exists") for constraint in hard]
    return [Spread(c, pod.namespace, _selector(c, pod), _scope(c, pod, labelled)) for c in hard]


def _selector(constraint: SpreadConstraint, pod: Pod) -> Selector:
    labels = pod.metadata.labels
    own = [Requirement(k, "In", (labels[k],)) for k in constraint.match_label_keys if k in labels]
    selector = constraint.label_selector.selector if constraint.label_selector else NOTHING
    return with_all(selector, own)


def _scope(constraint: SpreadConstraint, pod: Pod, labelled: list[Requirement]) -> Scope:
    wanted = wanted_nodes(pod) if constraint.node_affinity_policy == "Honor" else EVERYTHING
    tolerations = pod.spec.tolerations if constraint.node_taints_policy == "Honor" else None
    return Scope(constraint.topology_key, with_all(wanted, labelled), tolerations)
