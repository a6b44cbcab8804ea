"""Prefer the nodes with a sound replica of a pod's volumes, and insist where the driver does."""

from collections import Counter
from collections.abc import Iterator, Set

from extender.cluster.containers import SetIndex
from extender.cluster.view import Cluster
from extender.drivers import driver_of
from extender.objects.pod import Pod
from extender.objects.selectors import (
    HOSTNAME,
    ZONE,
    LabelSelector,
    Requirement,
    matches,
    node_named,
)
from extender.objects.volumes import PersistentVolume
from extender.rules import reasons
from extender.rules.model import PodContext, Refusal, Refusals, Rule

_BEST = 10
# The scheduler's own scores for load differ by up to ten of ours, so the others stay far behind.
_SOME_BYTES = 3
_SAME_ZONE = 1


def replica_nodes(cluster: Cluster, volume: PersistentVolume) -> Set[str]:
    csi, spec = volume.spec.csi, volume.spec
    if csi is None or (kind := (driver := driver_of(csi.driver)).replica_kind) is None:
        return set()
    if "ReadWriteMany" in spec.access_modes and spec.volume_mode != "Block":
        return set()  # it is served through an NFS pod, wherever that runs
    return set(cluster.custom.locations[kind].nodes_of(driver.replica_id(csi.volume_handle)))


def is_tied_to_replica(volume: PersistentVolume) -> bool:
    csi = volume.spec.csi
    return bool(
        csi and driver_of(csi.driver).is_tied_to_replica(csi.volume_attributes.data_locality)
    )


def check_replica_node(context: PodContext, nodes: Set[str]) -> Refusals:
    """Such a volume gets its node affinity late, or not at all."""
    for claim, volume in context.bound:
        if is_tied_to_replica(volume) and len(home := replica_nodes(context.cluster, volume)) == 1:
            reason = reasons.volume_node_affinity(claim, volume, node_named(min(home)))
            yield Refusal(reason, nodes - home)


REPLICA_NODE = Rule(check_replica_node)


def replicated_bytes(context: PodContext) -> Counter[str]:
    """For each node, how much of the pod's data is on it."""
    local: Counter[str] = Counter()
    for _, volume in context.bound:
        nodes = replica_nodes(context.cluster, volume)
        local.update(dict.fromkeys(nodes, max(volume.spec.capacity.bytes, 1)))
    return local


def score_replicas(context: PodContext, nodes: Set[str]) -> dict[str, int]:
    """Empty if no node is better than another."""
    local = replicated_bytes(context)
    if not local:
        return {}
    spreads = list(_soft_spreads(context.pod))
    by_host = [selector for key, selector in spreads if key == HOSTNAME]
    crowded = {node for node in local if _has_pod_like(context, node, by_host)}
    zones = {context.topology.nodes.labels.get(node, {}).get(ZONE) for node in local}
    in_zone = Requirement(ZONE, "In", tuple(sorted(filter(None, zones))))
    near = context.topology.nodes.select(((in_zone,),))

    # Each domain that the pod spreads over is ranked apart, so that none is favoured.
    scores: dict[str, int] = {}
    for domain in _domains(context, nodes, sorted({key for key, _ in spreads} - {HOSTNAME})):
        here = {node: local[node] for node in (local.keys() & domain) - crowded}
        most = max(here.values(), default=0)
        if not here and len(domain) < len(nodes):
            scores |= dict.fromkeys(domain - crowded, _BEST)
        elif not domain <= near:
            scores |= dict.fromkeys((domain & near) - crowded, _SAME_ZONE if here else _BEST // 2)
        for node, size in here.items():
            scores[node] = _BEST if size == most else _SAME_ZONE + 1 + _SOME_BYTES * size // most
    return scores


def _soft_spreads(pod: Pod) -> Iterator[tuple[str, LabelSelector | None]]:
    """Topology keys over which the pod would rather spread, and the pods to keep away from."""
    for constraint in pod.spec.topology_spread_constraints:
        if constraint.when_unsatisfiable == "ScheduleAnyway":
            yield constraint.topology_key, constraint.label_selector
    for preferred in pod.spec.affinity.pod_anti_affinity.preferred:
        yield preferred.pod_affinity_term.topology_key, preferred.pod_affinity_term.label_selector


def _has_pod_like(context: PodContext, node: str, selectors: list[LabelSelector | None]) -> bool:
    return any(
        matches(selector.selector, placement.pod.metadata.labels)
        for selector in filter(None, selectors)
        for placement in context.cluster.placements.by_node[node]
        if not placement.pod.is_deleting
    )


def _domains(context: PodContext, nodes: Set[str], keys: list[str]) -> list[Set[str]]:
    if not keys:
        return [nodes]
    labels = context.topology.nodes.labels
    domains: SetIndex[tuple[str | None, ...], str] = SetIndex()
    for node in nodes:
        domains.add(tuple(map(labels[node].get, keys)), node)
    return list(domains.values())
