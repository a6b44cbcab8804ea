"""Required pod affinity and anti-affinity: the InterPodAffinity plugin."""

from collections.abc import Callable, Iterator, Sequence

from extender.objects.affinity import PodAffinityTerm
from extender.objects.meta import Labels
from extender.objects.node import Node
from extender.objects.pod import Pod
from extender.objects.selectors import matches

NamespaceLabels = Callable[[str], Labels]

NAMESPACE_NAME = "kubernetes.io/metadata.name"


def name_only(namespace: str) -> Labels:
    """The one label that every namespace has."""
    return {NAMESPACE_NAME: namespace}


def needs_namespace_labels(term: PodAffinityTerm) -> bool:
    """Whether `name_only` is too little to tell which pods the term is about."""
    selector = term.namespace_selector.selector if term.namespace_selector else ()
    return any(r.key != NAMESPACE_NAME for requirements in selector for r in requirements)


def is_about(
    term: PodAffinityTerm, home: str, other: Pod, labels_of: NamespaceLabels = name_only
) -> bool:
    """Whether a term of a pod in namespace `home` selects the other pod."""
    if not matches(term.selector, other.metadata.labels):
        return False
    if term.namespace_selector is None:
        return other.namespace in (term.namespaces or (home,))
    return other.namespace in term.namespaces or matches(
        term.namespace_selector.selector, labels_of(other.namespace)
    )


def keys_apart(one: Pod, other: Pod) -> Iterator[str]:
    """The topology keys in which two pods must differ, by the anti-affinity of either.

    A term that needs the labels of namespaces is left out.
    """
    for pod, avoided in ((one, other), (other, one)):
        for term in pod.spec.affinity.pod_anti_affinity.required:
            if is_about(term, pod.namespace, avoided) and not needs_namespace_labels(term):
                yield term.topology_key


def domains_with_company(
    terms: Sequence[PodAffinityTerm], matches_itself: bool, company: Sequence[Node]
) -> dict[str, set[str] | None]:
    """For each topology key of a pod's affinity, the domains that it may go to; None for any.

    `company` has the nodes of the placed pods that match all the terms.
    """
    domains = {
        key: {node.metadata.labels[key] for node in company if key in node.metadata.labels}
        for key in (term.topology_key for term in terms)
    }
    # The first of a group of pods that attract each other may go to any node with the labels.
    is_first = matches_itself and not any(domains.values())
    return {key: None if is_first else occupied for key, occupied in domains.items()}
