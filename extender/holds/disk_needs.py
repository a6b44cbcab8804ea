"""Whether a new node would help a pod that lacks only disk space. Callers hold the lock."""

from collections import Counter
from dataclasses import dataclass

from extender.cluster.capacity.usage import PoolKey
from extender.cluster.indexes.locality import names_a_node
from extender.cluster.view import Cluster
from extender.drivers import claim_size, driver_of
from extender.fit.neighbours import is_intricate
from extender.fit.nodes import may_run_on, wanted_nodes
from extender.fit.resources import FreeResources
from extender.objects.meta import NEW_NODE_CAPACITY
from extender.objects.pod import Pod
from extender.objects.quantity import format_bytes, parse_quantity
from extender.objects.selectors import NODE_NAME, Requirement, Selector
from extender.objects.storage import StorageClass
from extender.rules import reasons
from extender.rules.claims import resolve_claims
from extender.rules.evaluate import judge
from extender.rules.model import PodContext


class NoNode(Exception):
    """The message says why none is asked for."""


@dataclass(frozen=True)
class Need:
    pod: Pod
    nodes: Selector  # what a node has to be like
    sizes: Counter[PoolKey]
    capacity: dict[PoolKey, int]  # of a new node


def lacks_disk_space(pod: Pod) -> bool:
    """By the scheduler's own word, which names storage only for nodes that pass all else."""
    said = pod.condition("PodScheduled") if pod.is_unschedulable else None
    return said is not None and reasons.NO_STORAGE in said.message


def need_of(cluster: Cluster, pod: Pod) -> Need:
    """Raises NoNode unless a new node would hold the pod."""
    context = PodContext(pod, cluster, cluster.topology, is_hopeful=True)
    if any(resolve_claims(context)) or is_intricate(pod):
        raise NoNode("the pod cannot be judged")
    if pod.spec.affinity.pod_affinity.required:
        raise NoNode("the pod's affinity needs other pods beside it")
    selectors = [wanted_nodes(pod), *(volume.topology for _, volume in context.bound)]
    sizes, capacity = Counter[PoolKey](), dict[PoolKey, int]()
    for claim, storage_class in context.delayed:
        has_source = claim.clone_source or claim.snapshot_source
        is_pinned = has_source and driver_of(storage_class.provisioner).is_node_local
        if claim.selected_node or is_pinned or not storage_class.can_provision:
            raise NoNode(f'claim "{claim.name}" can be served only by a node that exists')
        selectors.append(storage_class.topology)
        if (brought := _brought(cluster, storage_class)) is not None:
            capacity[key := PoolKey.of(storage_class)] = brought
            sizes[key] += claim_size(claim, storage_class)
            if sizes[key] > brought:
                size, name = format_bytes(brought), storage_class.name
                raise NoNode(f'a new node brings only {size} of class "{name}"')
    nodes = _all_of(selectors)
    if not (sizes and nodes):
        raise NoNode("the pod or its volumes are tied to certain nodes")
    if _has_room_somewhere(context):
        raise NoNode("a node that exists may have room")
    return Need(pod, nodes, sizes, capacity)


def _brought(cluster: Cluster, storage_class: StorageClass) -> int | None:
    """None for a class whose space has no limit."""
    name = storage_class.name
    if stated := storage_class.metadata.annotations.new_node_capacity:
        try:
            return parse_quantity(stated).bytes
        except ValueError as error:
            raise NoNode(f'on class "{name}", {NEW_NODE_CAPACITY}: {error}') from None
    if cluster.tracks_capacity(storage_class) or cluster.ledger.budgets[name].is_enforced:
        raise NoNode(f'class "{name}" does not say what one brings, in {NEW_NODE_CAPACITY}')
    return None


def _all_of(selectors: list[Selector]) -> Selector:
    """Less the terms that name nodes, which no new node can meet."""
    terms: Selector = ((),)
    for selector in selectors:
        terms = tuple(a + b for a in terms for b in selector if not any(map(_is_by_name, b)))[:16]
    return terms


def _is_by_name(requirement: Requirement) -> bool:
    return requirement.key == NODE_NAME or names_a_node(requirement)


def _has_room_somewhere(context: PodContext) -> bool:
    """Affinity and spread are not worked out here, so with those the scheduler's word stands."""
    cluster, pod = context.cluster, context.pod
    if pod.spec.affinity.pod_anti_affinity.required or pod.spec.topology_spread_constraints:
        return False
    nodes = map(cluster.nodes.__getitem__, judge(context, cluster.nodes.keys(), holds=False).fits)
    return any(
        may_run_on(pod, node)
        and not FreeResources(node, cluster.placements.load[node.name].staying).shortages(pod)
        for node in nodes
    )
