"""Hard topology spread constraints, as the scheduler's PodTopologySpread plugin has them."""

from collections import Counter
from collections.abc import Iterator, Set

from extender.explain.evidence import placed_pods
from extender.explain.evidence.evidence import Evidence, remembered
from extender.explain.findings import Diagnosis, Notes, Step
from extender.explain.nodes.node_state import selector_obstacles
from extender.explain.nodes.obstacles import Obstacle, without
from extender.explain.words import count
from extender.fit.nodes import tolerates
from extender.objects import kinds
from extender.objects.pod import Pod, SpreadConstraint, Toleration
from extender.objects.selectors import EVERYTHING, NOTHING, Requirement, Selector, matches
from extender.rules.model import Unread


def spread_obstacles(evidence: Evidence, pod: Pod) -> Iterator[Obstacle]:
    """Raises `Unread` if the pods or the nodes that count are unknown."""
    constraints = pod.spec.topology_spread_constraints
    hard = [c for c in constraints if c.when_unsatisfiable == "DoNotSchedule"]
    if not hard:
        return
    labelled = evidence.node_names()
    for key in dict.fromkeys(constraint.topology_key for constraint in hard):
        unlabelled = placed_pods.nodes_without(evidence, key)
        labelled -= unlabelled
        text = f"lacks the label {key}, by which the pod is spread"
        yield Obstacle(Diagnosis.TOPOLOGY_SPREAD, unlabelled, text, _relax, is_intended=True)

    for constraint in hard:
        selector = _selector(constraint, pod)
        if not placed_pods.fetch_matching(evidence, [pod.namespace], selector):
            raise Unread(kinds.PODS, "where the pod's topology spread lets it go")
        counted: Set[str] = labelled
        if constraint.node_affinity_policy == "Honor":
            counted = without(counted, selector_obstacles(evidence, pod))
        if constraint.node_taints_policy == "Honor":
            counted = counted - _tainted(evidence, pod.spec.tolerations)
        own = matches(selector, pod.metadata.labels)
        yield _too_many(evidence, constraint, pod.namespace, selector, frozenset(counted), own)


def _selector(constraint: SpreadConstraint, pod: Pod) -> Selector:
    labels = pod.metadata.labels
    own = [Requirement(k, "In", (labels[k],)) for k in constraint.match_label_keys if k in labels]
    selector = constraint.label_selector.selector if constraint.label_selector else NOTHING
    return tuple((*term, *own) for term in selector)


@remembered
def _tainted(evidence: Evidence, tolerations: tuple[Toleration, ...]) -> set[str]:
    return {
        node.name
        for node in evidence.all_held(kinds.NODES)
        if not all(tolerates(tolerations, taint) for taint in node.spec.taints)
    }


@remembered
def _domain_count(evidence: Evidence, key: str, nodes: frozenset[str]) -> int:
    return len(set(map(placed_pods.domain_of_node(evidence, key).get, nodes)))


@remembered
def _too_many(
    evidence: Evidence,
    constraint: SpreadConstraint,
    namespace: str,
    selector: Selector,
    counted: frozenset[str],
    is_own_match: bool,
) -> Obstacle:
    key = constraint.topology_key
    domains = placed_pods.domain_of_node(evidence, key)
    pods = [] if selector == EVERYTHING else placed_pods.matching(evidence, namespace, selector)
    present = (pod for pod in pods if pod.spec.node_name in counted and not pod.is_deleting)
    tally = Counter(domain for domain, _ in placed_pods.with_domains(evidence, key, present))
    has_empty = len(tally) < max(_domain_count(evidence, key, counted), constraint.min_domains)
    fewest = 0 if has_empty else min(tally.values(), default=0)
    full = (d for d, n in tally.items() if n + is_own_match - fewest > constraint.max_skew)

    def advice(node: str) -> Notes:
        yield (
            f"{key}={domains[node]} has {count(tally[domains[node]], 'matching pod')}, "
            f"the emptiest has {fewest}, and maxSkew is {constraint.max_skew}"
        )
        yield from _relax(node)

    text = f"would break the pod's topology spread over {key}"
    nodes = placed_pods.nodes_in(evidence, key, full)
    return Obstacle(Diagnosis.TOPOLOGY_SPREAD, nodes, text, advice, is_intended=True)


def _relax(node: str) -> Notes:
    yield Step("Even out the other replicas, or set whenUnsatisfiable: ScheduleAnyway in the pod.")
