"""Whether pods can share a node, by their anti-affinity and their host ports."""

from collections.abc import Iterable, Iterator
from itertools import chain, islice

from extender.fit.pod_affinity import keys_apart
from extender.fit.ports import share_a_port
from extender.objects.node import Node
from extender.objects.pod import Pod
from extender.objects.selectors import LabelSelector, Requirement

# A Helm chart's pod has about 30. The API server admits one with many thousands.
MOST_PARTS = 128


def clashes(pod: Pod, neighbours: Iterable[Pod], node: Node) -> bool:
    """Whether one of the pods on a node keeps this pod off it. Intricate pods are not compared."""
    has_demands = repels(pod)
    return not is_intricate(pod) and any(
        share_a_port(pod, other)
        or not node.metadata.labels.keys().isdisjoint(keys_apart(pod, other))
        for other in neighbours
        if has_demands or other.spec.affinity.pod_anti_affinity.required
        if other.key != pod.key and not is_intricate(other)
    )


def repels(pod: Pod) -> bool:
    return bool(pod.spec.affinity.pod_anti_affinity.required or pod.host_ports())


def is_intricate(pod: Pod) -> bool:
    """Whether comparing the pod with others could take so long as to keep every pod waiting."""
    return any(True for _ in islice(_parts(pod), MOST_PARTS, None))


def _parts(pod: Pod) -> Iterator[object]:
    """All that a comparison would have to visit."""
    spec = pod.spec
    yield from pod.metadata.labels
    for container in chain(spec.init_containers, spec.containers):
        yield container
        yield from container.ports
    for term in spec.affinity.pod_anti_affinity.required:
        yield term
        yield from term.namespaces
        yield from _parts_of_selector(term.label_selector)
        yield from _parts_of_selector(term.namespace_selector)
    for constraint in spec.topology_spread_constraints:
        yield constraint
        yield from constraint.match_label_keys
        yield from _parts_of_selector(constraint.label_selector)
    yield from chain(spec.volumes, spec.tolerations, spec.node_selector or ())
    required = spec.affinity.node_affinity.required
    for node_term in required.node_selector_terms if required else ():
        yield node_term
        yield from _parts_of_requirements(node_term.match_expressions)
        yield from _parts_of_requirements(node_term.match_fields)


def _parts_of_selector(selector: LabelSelector | None) -> Iterator[object]:
    if selector:
        yield from selector.match_labels
        yield from _parts_of_requirements(selector.match_expressions)


def _parts_of_requirements(requirements: Iterable[Requirement]) -> Iterator[object]:
    for requirement in requirements:
        yield from requirement.values or [requirement]
