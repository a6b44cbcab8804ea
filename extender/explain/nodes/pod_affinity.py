"""Nodes that required pod affinity or anti-affinity rules out, and because of which pods."""

from collections.abc import Iterator, Sequence, Set
from functools import cache, lru_cache

from extender.explain.evidence import placed_pods
from extender.explain.evidence.evidence import Evidence, remembered
from extender.explain.evidence.placed_pods import EVERY_NAMESPACE, nodes_in
from extender.explain.evidence.reader import Read
from extender.explain.findings import Diagnosis, Notes, Step
from extender.explain.nodes.obstacles import Obstacle
from extender.fit.pod_affinity import (
    domains_with_company,
    is_about,
    name_only,
    needs_namespace_labels,
)
from extender.objects import kinds
from extender.objects.affinity import Affinity, PodAffinityTerm
from extender.objects.meta import Labels
from extender.objects.pod import Pod
from extender.objects.selectors import (
    EVERYTHING,
    HOSTNAME,
    Label,
    describe,
    labels_needed,
    labels_offered,
    matches,
)
from extender.rules.model import Unread

Term = PodAffinityTerm
# A term, the namespace that it is relative to, and the pods that have it.
_Holders = tuple[Term, str, list[Pod]]


def affinity_obstacles(evidence: Evidence, pod: Pod) -> list[Obstacle]:
    """From the pod's own terms. Raises `Unread` if the pods that they are about are unknown."""
    attracting = pod.spec.affinity.pod_affinity.required
    repelling = pod.spec.affinity.pod_anti_affinity.required
    for term in (*attracting, *repelling):
        _fetch_namespaces_for(evidence, term)
        if not placed_pods.fetch_matching(evidence, _scopes(term, pod.namespace), term.selector):
            raise Unread(kinds.PODS, "where the pod's affinity lets it go")
    obstacles = [_avoided(evidence, term, pod.namespace) for term in repelling]
    if attracting:
        is_own_match = all(_selects(evidence, term, pod.namespace, pod) for term in attracting)
        obstacles += _lacking_company(evidence, attracting, pod.namespace, is_own_match)
    return obstacles


def repelled_by_others(evidence: Evidence, pod: Pod) -> list[Obstacle]:
    """From the anti-affinity of those placed pods that have been fetched. May raise `Unread`."""
    labels = pod.metadata.labels
    repelling: dict[str, list[Pod]] = {}
    for label in labels_offered(labels):
        for term, namespace, holders in _terms_needing(evidence, label):
            if matches(term.selector, labels):
                _fetch_namespaces_for(evidence, term)
                if _selects(evidence, term, namespace, pod):
                    repelling.setdefault(term.topology_key, []).extend(holders)
    placed_pods.fetch_nodes_of(evidence, (p for pods in repelling.values() for p in pods))
    whose = "whose anti-affinity repels this pod"
    return [_apart(evidence, key, tuple(pods), whose) for key, pods in sorted(repelling.items())]


@remembered
def _avoided(evidence: Evidence, term: Term, namespace: str) -> Obstacle:
    pods = tuple(_selected(evidence, term, namespace))
    return _apart(evidence, term.topology_key, pods, "a match for this pod's anti-affinity")


@remembered
def _apart(evidence: Evidence, key: str, pods: tuple[Pod, ...], why: str) -> Obstacle:
    domains = placed_pods.domain_of_node(evidence, key)

    @cache  # a simulation seldom asks
    def first_by_domain() -> dict[str | None, Pod]:
        ordered = sorted(pods, key=lambda pod: pod.key, reverse=True)
        return {domains.get(pod.spec.node_name): pod for pod in ordered}

    def rival_at(node: str) -> Pod:
        return first_by_domain()[domains[node]]

    def text_at(node: str) -> str:
        rival = rival_at(node)
        beside = "runs" if rival.spec.node_name == node else f"shares {key}={domains[node]} with"
        return f'{beside} pod "{rival.name}", {why}'

    def advice(node: str) -> Notes:
        name = rival_at(node).name
        yield Step(
            f'Move pod "{name}" away, or change the anti-affinity from required to preferred.'
        )

    text = f"{'runs' if key == HOSTNAME else f'shares its {key} with'} another pod, {why}"
    occupied = domains.keys() & {pod.spec.node_name for pod in pods}
    nodes = nodes_in(evidence, key, {domains[node] for node in occupied})
    return Obstacle(
        Diagnosis.POD_ANTI_AFFINITY,
        nodes,
        text,
        advice,
        text_at,
        is_intended=True,
        rival_at=rival_at,
    )


@remembered
def _lacking_company(
    evidence: Evidence, terms: tuple[Term, ...], namespace: str, is_own_match: bool
) -> list[Obstacle]:
    """Only a pod that matches every term counts, for any of them."""
    wanted = [
        other
        for other in _selected(evidence, terms[0], namespace)
        if all(_selects(evidence, term, namespace, other) for term in terms[1:])
    ]
    company = evidence.nodes({other.spec.node_name for other in wanted})
    domains = domains_with_company(terms, is_own_match, company)
    labels = " and ".join(describe(term.selector) or "any labels" for term in terms)
    step = Step(f"Run a pod with {labels} there, or relax this pod's affinity.")
    everywhere = evidence.select_nodes(EVERYTHING)
    return [
        Obstacle(
            Diagnosis.POD_AFFINITY,
            placed_pods.nodes_without(evidence, key)
            if occupied is None
            else everywhere - nodes_in(evidence, key, occupied),
            f"fails the pod's affinity for a pod with {labels} in the same {key}",
            lambda node: [step],
            is_intended=True,
        )
        for key, occupied in domains.items()
    ]


@remembered
def _terms_needing(evidence: Evidence, label: Label | None) -> list[_Holders]:
    """The anti-affinity terms that match only pods with this label; with None, the others."""
    alike: dict[tuple[int, str], list[Pod]] = {}
    for pod in placed_pods.placed_by(evidence, _labels_repelled).get(label, ()):
        # Replicas share one affinity object.
        alike.setdefault((id(pod.spec.affinity), pod.metadata.namespace), []).append(pod)
    return [
        (term, namespace, pods)
        for (_, namespace), pods in alike.items()
        for term in pods[0].spec.affinity.pod_anti_affinity.required
        if label in labels_needed(term.selector)
    ]


def _labels_repelled(pod: Pod) -> Set[Label | None]:
    return _labels_needed(pod.spec.affinity)


@lru_cache(maxsize=1024)
def _labels_needed(affinity: Affinity) -> Set[Label | None]:
    terms = affinity.pod_anti_affinity.required
    return {label for term in terms for label in labels_needed(term.selector)}


def _scopes(term: Term, namespace: str) -> Sequence[str]:
    return [EVERY_NAMESPACE] if term.namespace_selector else term.namespaces or [namespace]


def _selected(evidence: Evidence, term: Term, namespace: str) -> Iterator[Pod]:
    for scope in _scopes(term, namespace):
        for pod in placed_pods.matching(evidence, scope, term.selector):
            if scope != EVERY_NAMESPACE or _selects(evidence, term, namespace, pod):
                yield pod


def _fetch_namespaces_for(evidence: Evidence, term: Term) -> None:
    if needs_namespace_labels(term) and not evidence.reader.fetch(Read(kinds.NAMESPACES)):
        raise Unread(kinds.NAMESPACES, "which pods an affinity term is about")


def _selects(evidence: Evidence, term: Term, namespace: str, other: Pod) -> bool:
    def labels_of(name: str) -> Labels:
        found = evidence.held(kinds.NAMESPACES, name)
        return name_only(name) | (found.metadata.labels if found else {})

    return is_about(term, namespace, other, labels_of)
