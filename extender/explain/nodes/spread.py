"""Nodes where the pod would break one of its hard topology spread constraints."""

from collections.abc import Iterator

from extender.explain.evidence import placed_pods
from extender.explain.evidence.evidence import Evidence, remembered
from extender.explain.findings import Diagnosis, Notes, Step
from extender.explain.nodes.obstacles import Obstacle
from extender.explain.words import count
from extender.fit.spread import Domains, Scope, Spread, hard_spreads
from extender.objects import kinds
from extender.objects.pod import Pod
from extender.rules.model import Unread


def spread_obstacles(evidence: Evidence, pod: Pod) -> Iterator[Obstacle]:
    """Raises `Unread` if the pods or the nodes that count are unknown."""
    spreads = hard_spreads(pod)
    if spreads:
        evidence.node_names()  # fetches them all
    for key in dict.fromkeys(spread.scope.key for spread in spreads):
        unlabelled = placed_pods.nodes_without(evidence, key)
        text = f"lacks the label {key}, by which the pod is spread"
        yield Obstacle(Diagnosis.TOPOLOGY_SPREAD, unlabelled, text, _relax, is_intended=True)

    for spread in spreads:
        if not placed_pods.fetch_matching(evidence, [pod.namespace], spread.selector):
            raise Unread(kinds.PODS, "where the pod's topology spread lets it go")
        yield _too_many(evidence, spread, spread.selects(pod))


@remembered
def _domains(evidence: Evidence, scope: Scope) -> Domains:
    return scope.domains(evidence.select_nodes, evidence.cluster.nodes)


@remembered
def _too_many(evidence: Evidence, spread: Spread, adds_one: bool) -> Obstacle:
    key = spread.scope.key
    domains = placed_pods.domain_of_node(evidence, key)
    pods = placed_pods.matching(evidence, spread.namespace, spread.selector)
    occupied = (pod.spec.node_name for pod in pods if spread.counts(pod))
    tally, fewest, full = spread.skew(_domains(evidence, spread.scope), occupied, adds_one)

    def advice(node: str) -> Notes:
        yield (
            f"{key}={domains[node]} has {count(tally[domains[node]], 'matching pod')}, "
            f"the emptiest has {fewest}, and maxSkew is {spread.constraint.max_skew}"
        )
        yield from _relax(node)

    text = f"would break the pod's topology spread over {key}"
    nodes = placed_pods.nodes_in(evidence, key, full)
    return Obstacle(Diagnosis.TOPOLOGY_SPREAD, nodes, text, advice, is_intended=True)


def _relax(node: str) -> Notes:
    yield Step("Even out the other replicas, or set whenUnsatisfiable: ScheduleAnyway in the pod.")
