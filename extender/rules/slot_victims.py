"""Which pods to evict from a node, so that a pod gets its attach slots there."""

from collections.abc import Container
from typing import NamedTuple

from extender.cluster.view import Cluster
from extender.fit.nodes import may_run_on
from extender.fit.pod_affinity import is_about, needs_namespace_labels
from extender.fit.resources import shortages
from extender.objects.pod import Pod
from extender.rules.evaluate import evaluate


class SlotVictims(NamedTuple):
    node: str
    pods: list[Pod]  # empty if pods that are terminating anyway free enough

    @property
    def cost(self) -> tuple[float, int, int]:
        """As the scheduler ranks candidates: the highest priority that is hit counts first."""
        priorities = [pod.spec.priority for pod in self.pods]
        return max(priorities, default=float("-inf")), len(priorities), sum(priorities)


def evictable(cluster: Cluster, pod: Pod, node: str) -> list[Pod]:
    """The pods of lower priority with volumes there, except those that the pod must be beside."""
    needs = pod.spec.affinity.pod_affinity.required
    return [
        other
        for placement in cluster.placements.by_node[node]
        if (other := placement.pod).spec.priority < pod.spec.priority
        and other.spec.volumes
        and not (placement.is_assumed or other.is_deleting)
        and not any(needs_namespace_labels(t) or is_about(t, pod.namespace, other) for t in needs)
    ]


def choose_victims(
    cluster: Cluster, pod: Pod, name: str, spared: Container[str] = ()
) -> SlotVictims | None:
    """The fewest pods of the lowest priority. None unless that alone lets the pod in."""
    node = cluster.nodes.get(name)
    neighbours = [placement.pod for placement in cluster.placements.by_node[name]]
    if node is None or not may_run_on(pod, node) or shortages(pod, node, neighbours):
        return None
    terminating = {other.uid for other in neighbours if other.is_deleting}

    def fits_without(victims: list[Pod]) -> bool:
        gone = terminating | {victim.uid for victim in victims}
        return bool(evaluate(cluster, pod, {name}, victims=lambda _: gone).fits)

    def importance(other: Pod) -> tuple[int, int, str]:
        return -other.spec.priority, len(cluster.slots.of_pod(other, True)), other.key

    # Start from all, and reprieve each that is not needed: the important first, then the small.
    victims = [other for other in evictable(cluster, pod, name) if other.uid not in spared]
    if not fits_without(victims):
        return None
    for other in sorted(victims, key=importance):
        if fits_without(rest := [victim for victim in victims if victim is not other]):
            victims = rest
    return SlotVictims(name, victims)
