"""Rivals: the waiting pods of other schedulers. Callers hold the cluster's lock."""

import math
from collections.abc import Collection, Hashable, Iterable, Iterator
from itertools import islice

from extender.cluster.changes import Change
from extender.cluster.pods.placements import Placement, departure
from extender.cluster.view import Cluster
from extender.fit.neighbours import clashes, is_intricate
from extender.fit.nodes import may_run_on
from extender.fit.resources import EVERY_RESOURCE, FreeResources, shortages
from extender.holds.room import has_volumes_on
from extender.objects.node import Node
from extender.objects.pod import Pod
from extender.settings import Settings

# Only the newest groups are looked at, so that no tenant's pods can keep the lock.
_MOST_GROUPS = 256
# A scheduler gets to a pod this soon after room has come free. Its longest back-off is 10 s.
_CONTEST_SECONDS = 15

Group = Collection[Pod]  # rivals that ask the same of a node


class Rivals:
    def __init__(self, cluster: Cluster, settings: Settings) -> None:
        self._cluster = cluster
        self._scheduler_names = settings.scheduler_names
        self._groups: dict[Hashable, dict[str, Pod]] = {}
        self._shape_of: dict[str, Hashable] = {}
        self._freed_at: dict[str, float] = {}  # by node
        # By node: when another scheduler last placed a pod there, and that scheduler's name.
        self.last_placed: dict[str, tuple[float, str]] = {}
        cluster.changes.subscribe(Pod, self._pod_changed)
        cluster.changes.subscribe(Placement, self._placement_changed)
        cluster.changes.subscribe(Node, self._node_changed)

    def __contains__(self, pod: Pod) -> bool:
        return pod.key in self._shape_of

    def for_node(self, node: Node, holders: Collection[Pod]) -> list[Group]:
        """Those that could run there if neither the holders nor terminating pods were there."""
        keys = {holder.key for holder in holders}
        placed = (p.pod for p in self._cluster.placements.by_node[node.name])
        staying = [p for p in placed if not p.is_deleting and p.key not in keys]
        free = room_beside(node, staying)

        def could_run(pod: Pod) -> bool:
            if free.shortages(pod):
                return False
            return is_intricate(pod) or (
                may_run_on(pod, node)
                and has_volumes_on(self._cluster, pod, node)
                and not clashes(pod, staying, node)
            )

        newest = islice(reversed(self._groups.values()), _MOST_GROUPS)
        return [group.values() for group in newest if could_run(first_of(group.values()))]

    def room_left(self, node: Node, holders: Iterable[Pod], is_now: bool = False) -> FreeResources:
        """Beside the holders: now, or once the terminating pods are gone."""
        placed = (p.pod for p in self._cluster.placements.by_node[node.name])
        pods = {pod.key: pod for pod in placed if is_now or not pod.is_deleting}
        return room_beside(node, (pods | {pod.key: pod for pod in holders}).values())

    def contest(self, pod: Pod, name: str) -> bool:
        """Whether one may be given the room that this pod is about to be bound into.

        A rival that has had room there for long is kept off by something else. If the node looks
        full, the schedulers have seen room come free that our watch has yet to show.
        """
        node = self._cluster.nodes.get(name)
        if not (node and self._groups):
            return False
        if shortages(pod, node, (p.pod for p in self._cluster.placements.by_node[name])):
            return True
        if not self._is_recent(self._freed_at.get(name, -math.inf)):
            return False
        holders = [pod, *(hold.pod for hold in self._cluster.holds.by_node.of(name))]
        spare = self.room_left(node, holders, is_now=True)
        return any(intruders(self.for_node(node, [pod]), spare))

    def has_just_placed(self, node: str) -> bool:
        return node in self.last_placed and self._is_recent(self.last_placed[node][0])

    def _is_recent(self, time: float) -> bool:
        return self._cluster.clock.monotonic() - time < _CONTEST_SECONDS

    def _pod_changed(self, change: Change[Pod]) -> None:
        old, new = change
        key, scheduler = change.latest.key, change.latest.spec.scheduler_name
        if (shape := self._shape_of.pop(key, None)) is not None:
            del self._groups[shape][key]
            if not self._groups[shape]:
                del self._groups[shape]
        if new is None:
            self._freed(change.latest.status.nominated_node_name)  # as by a placeholder
        elif scheduler in self._scheduler_names:
            return
        elif new.is_unschedulable:
            shape = self._shape_of[key] = _shape(new)
            self._groups.setdefault(shape, {})[key] = new
        elif new.spec.node_name in self._cluster.nodes and not (old and old.spec.node_name):
            self.last_placed[new.spec.node_name] = self._cluster.clock.monotonic(), scheduler

    def _placement_changed(self, change: Change[Placement]) -> None:
        if left := departure(change):
            self._freed(left.node)

    def _node_changed(self, change: Change[Node]) -> None:
        old, new = change
        if new is None:
            self._freed_at.pop(change.latest.name, None)
            self.last_placed.pop(change.latest.name, None)
        elif old is None or _offer(old) != _offer(new):
            self._freed(new.name)

    def _freed(self, node: str) -> None:
        if node in self._cluster.nodes:
            self._freed_at[node] = self._cluster.clock.monotonic()


def intruders(groups: Iterable[Group], spare: FreeResources) -> Iterator[Group]:
    """The groups that need more than the spare room. Each pod may fit in it, and yet not all."""
    for group in groups:
        for pod in group:
            if spare.shortages(pod):
                yield group
                break
            spare.take(pod)


def room_beside(node: Node, pods: Iterable[Pod]) -> FreeResources:
    """A rival that needs a GPU cannot run on a node that lists none."""
    free = FreeResources(node, offered=EVERY_RESOURCE)
    for pod in pods:
        free.take(pod)
    return free


def first_of(group: Group) -> Pod:
    return next(iter(group))


def _shape(pod: Pod) -> Hashable:
    spec = pod.spec
    if spec.volumes or is_intricate(pod):
        return pod.key
    sets = (pod.requests(), spec.node_selector or {}, pod.metadata.labels)
    frozen = (frozenset(pairs.items()) for pairs in sets)
    return pod.namespace, spec.priority, spec.tolerations, spec.affinity, *frozen


def _offer(node: Node) -> object:
    return node.spec, node.status.allocatable, node.metadata.labels
