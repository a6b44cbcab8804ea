"""Indexes of the pods that have a node, for pod affinity and topology spread."""

from collections.abc import Callable, Collection, Iterable, Mapping, Set
from itertools import repeat
from typing import TypeVar

from extender.explain.evidence.evidence import Evidence, remembered_of_nodes, remembered_of_pods
from extender.explain.evidence.reader import Read
from extender.objects import kinds
from extender.objects.label_query import format_query
from extender.objects.pod import Pod
from extender.objects.selectors import Selector, matches

K = TypeVar("K")

EVERY_NAMESPACE = ""


def fetch_matching(evidence: Evidence, namespaces: Iterable[str], selector: Selector) -> bool:
    """The pods that `matching` will be asked for, and the nodes that they are on."""
    reader, scopes = evidence.reader, list(namespaces)
    labels = [format_query(term) for term in selector]
    if not reader.fetch(*(Read(kinds.PODS, scope, labels=q) for scope in scopes for q in labels)):
        return False
    return fetch_nodes_of(evidence, (p for ns in scopes for p in matching(evidence, ns, selector)))


def fetch_nodes_of(evidence: Evidence, pods: Iterable[Pod]) -> bool:
    if evidence.reader.has_all(kinds.NODES):
        return True
    absent = {pod.spec.node_name for pod in pods} - evidence.cluster.nodes.keys()
    return evidence.reader.fetch(*(Read(kinds.NODES, name=name) for name in absent))


def placed_by(
    evidence: Evidence, keys_of: Callable[[Pod], Iterable[K]]
) -> Mapping[K, Collection[Pod]]:
    """An index that follows the reader, since a simulation asks again after each pod."""
    kept: tuple[dict[K, dict[Pod, None]], int | None] = evidence.memory.get(keys_of, ({}, None))
    (index, seen), log = kept, evidence.reader.pod_changes
    changes = zip(repeat(None), evidence.all_held(kinds.PODS)) if seen is None else log[seen:]
    for old, new in changes:
        if old:
            for key in keys_of(old):
                index.get(key, {}).pop(old, None)
        if new and new.spec.node_name and not new.is_finished:
            for key in keys_of(new):
                index.setdefault(key, {})[new] = None
    evidence.memory[keys_of] = index, len(log)
    return index


@remembered_of_pods
def matching(evidence: Evidence, namespace: str, selector: Selector) -> list[Pod]:
    found: list[Pod] = []
    for term in selector:
        pods: Iterable[Pod] = placed_by(evidence, _scopes).get(namespace, ())
        if narrow := next((r for r in term if r.operator == "In"), None):
            index = _by_label(evidence, namespace, narrow.key)
            pods = (pod for value in set(narrow.values) for pod in index.get(value, ()))
        rest = tuple(r for r in term if r is not narrow)
        found += (pod for pod in pods if matches((rest,), pod.metadata.labels)) if rest else pods
    return found


def _scopes(pod: Pod) -> tuple[str, str]:
    return EVERY_NAMESPACE, pod.metadata.namespace


@remembered_of_pods
def _by_label(evidence: Evidence, namespace: str, key: str) -> dict[str | None, list[Pod]]:
    index: dict[str | None, list[Pod]] = {}
    for pod in placed_by(evidence, _scopes).get(namespace, ()):
        index.setdefault(pod.metadata.labels.get(key), []).append(pod)
    return index


@remembered_of_nodes
def domain_of_node(evidence: Evidence, key: str) -> dict[str, str]:
    """Each node's value for a topology key. Nodes without that label are left out."""
    nodes = evidence.all_held(kinds.NODES)
    return {node.name: node.metadata.labels[key] for node in nodes if key in node.metadata.labels}


@remembered_of_nodes
def _nodes_by_domain(evidence: Evidence, key: str) -> dict[str, set[str]]:
    nodes: dict[str, set[str]] = {}
    for node, domain in domain_of_node(evidence, key).items():
        nodes.setdefault(domain, set()).add(node)
    return nodes


def nodes_in(evidence: Evidence, key: str, domains: Iterable[str]) -> set[str]:
    by_domain = _nodes_by_domain(evidence, key)
    return set().union(*(by_domain.get(domain, ()) for domain in domains))


@remembered_of_nodes
def nodes_without(evidence: Evidence, key: str) -> Set[str]:
    return {node.name for node in evidence.all_held(kinds.NODES) if key not in node.metadata.labels}
