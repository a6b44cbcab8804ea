"""Ask the autoscaler for a node when pods lack only disk space.

No simulated node has a capacity report, so autoscalers add none for such a pod. They do for a
placeholder that has no volumes, is marked Unschedulable, and fits only an empty node.
"""

import threading
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable
from contextlib import suppress

import msgspec

from extender import log, metrics
from extender.client.api import Api, ApiError
from extender.client.events import Outbox
from extender.cluster.capacity.usage import PoolKey
from extender.cluster.view import Cluster
from extender.fit.pod_affinity import keys_apart
from extender.fit.ports import share_a_port
from extender.holds.disk_needs import Need, NoNode, lacks_disk_space, need_of
from extender.holds.placeholders import Json, Placeholders, harmless_spec, placeholder_name
from extender.objects import kinds
from extender.objects.meta import NEW_NODE, PLACEHOLDER
from extender.objects.node import Node
from extender.objects.pod import Pod
from extender.objects.selectors import HOSTNAME
from extender.settings import Settings

FOR_A_NODE = "new-node"  # the value of the label
MOST_NODES = 50  # that are asked for at a time
# How long a node has to get its driver and report. cluster-autoscaler removes it after 10 minutes.
PATIENCE_SECONDS = 300

_MOST_PODS = 1000
_SWEEP_SECONDS = 1
_UNSERVED_SCHEDULER = "volume-extender-placeholder"
_UNSCHEDULABLE = {
    "type": "PodScheduled",
    "status": "False",
    "reason": "Unschedulable",
    "message": "asks the autoscaler for an empty node, for pods that lack disk space",
}
# A DaemonSet's pods have the first label, and GKE's static pods the second.
_OTHER_PODS = [
    {"key": "pod-template-generation", "operator": "DoesNotExist"},
    {"key": "tier", "operator": "NotIn", "values": ["node"]},
]
_ONLY_AN_EMPTY_NODE = {
    "topologyKey": HOSTNAME,
    "labelSelector": {"matchExpressions": _OTHER_PODS},
    "namespaceSelector": {},
}

Load = list[Need]  # the pods for one new node


class NewNodes:
    def __init__(
        self,
        cluster: Cluster,
        api: Api,
        placeholders: Placeholders,
        outbox: Outbox,
        settings: Settings,
    ) -> None:
        self._cluster = cluster
        self._api = api
        self._placeholders = placeholders
        self._outbox = outbox
        self._scheduler_names = settings.scheduler_names

    def run(self, is_current: Callable[[], bool], stopping: threading.Event) -> None:
        rest: float = _SWEEP_SECONDS
        while not stopping.wait(rest):
            started = self._cluster.clock.monotonic()
            if is_current():
                with log.skip_on_error("new nodes", "the pods that lack disk space"):
                    self.converge()
            rest = max(_SWEEP_SECONDS, 9 * (self._cluster.clock.monotonic() - started))

    def converge(self) -> None:
        by_shape: dict[Hashable, list[Need]] = defaultdict(list)
        for pod in self._candidates():
            with self._cluster.lock, log.skip_on_error("new nodes", pod.key), suppress(NoNode):
                need = need_of(self._cluster, pod)
                spec = pod.spec
                by_shape[need.nodes, spec.tolerations, spec.priority_class_name].append(need)
        wanted: dict[str, Load] = {}
        marks: list[tuple[Pod, str]] = []
        with self._cluster.lock:
            for shape, needs in by_shape.items():
                loads = self._loads_to_ask_for(needs, marks)
                for number, load in enumerate(loads[: MOST_NODES - len(wanted)]):
                    identity = shape, sorted(_requests(load).items()), number
                    wanted[placeholder_name("new-node", *identity)] = load
            self._write(wanted)
        for pod, node in marks:
            self._mark(pod, node)

    def _candidates(self) -> list[Pod]:
        with self._cluster.lock:
            classes = self._cluster.classes.values()
            if not any(c.metadata.annotations.new_node_capacity for c in classes):
                return []
            waiting = filter(lacks_disk_space, self._cluster.pending.by_key.values())
            ours = [pod for pod in waiting if pod.spec.scheduler_name in self._scheduler_names]
        return sorted(ours, key=lambda pod: (_created(pod), pod.key))[:_MOST_PODS]

    def _loads_to_ask_for(self, needs: list[Need], marks: list[tuple[Pod, str]]) -> list[Load]:
        """A pod is marked with the node that came for it, and gets no other unless that helped."""
        cluster, pools = self._cluster, {key for need in needs for key in need.sizes}
        by_node: dict[str, Load] = defaultdict(list)
        unserved: Load = []
        for need in needs:
            came = need.pod.metadata.annotations.new_node
            is_served = came and not (came in cluster.nodes and self._has_helped(came, pools))
            (by_node[came] if is_served else unserved).append(need)
        loads = _pack(unserved)
        asked_at = min(map(_created, self._existing().values()), default=None)
        for name in sorted(cluster.topology.nodes.select(needs[0].nodes)) if asked_at else ():
            is_new = asked_at and _created(cluster.nodes[name]) >= asked_at
            if loads and is_new and name not in by_node and not self._has_helped(name, pools):
                by_node[name] = loads.pop()
                marks += ((need.pod, name) for need in by_node[name])
        for name, load in by_node.items():
            node = cluster.nodes.get(name)
            if node is None or cluster.clock.wall() - _created(node) > PATIENCE_SECONDS:
                message = f"node {name} came and had no room for it, so no other is asked for"
                for need in load:
                    self._outbox.post(need.pod, "NewNodeDidNotHelp", message)
            elif self._is_empty(name):  # the placeholder fits there, and keeps the node wanted
                loads.append(load)
        return loads

    def _has_helped(self, node: str, pools: Iterable[PoolKey]) -> bool:
        return any(self._cluster.ledger.has_charges(pool, node) for pool in pools)

    def _is_empty(self, node: str) -> bool:
        labels = (p.pod.metadata.labels for p in self._cluster.placements.by_node[node])
        return all(
            "pod-template-generation" in each or each.get("tier") == "node" for each in labels
        )

    def _existing(self) -> dict[str, Pod]:
        pods = self._placeholders.by_name.items()
        return {name: pod for name, pod in pods if pod.metadata.labels[PLACEHOLDER] == FOR_A_NODE}

    def _write(self, wanted: dict[str, Load]) -> None:
        existing = self._existing()
        for name in existing.keys() - wanted.keys():
            self._placeholders.delete(existing[name])
        for name, load in wanted.items():
            record, pod = " ".join(need.pod.key for need in load), existing.get(name)
            if pod is None:
                self._placeholders.create(name, FOR_A_NODE, record, _spec(load))
            elif not pod.is_unschedulable or pod.metadata.annotations.placeholder != record:
                self._placeholders.update(pod, record, {"conditions": [_UNSCHEDULABLE]})
            for need in load if pod else ():
                message = "only disk space is lacking, so the autoscaler has been asked for a node"
                self._outbox.post(need.pod, "NewNodeRequested", message, "Normal")

    def _mark(self, pod: Pod, node: str) -> None:
        """On the pod, so that it outlasts both this process and the node."""
        with suppress(ApiError):  # the next sweep tries again
            patch = {"metadata": {"uid": pod.uid, "annotations": {NEW_NODE: node}}}
            self._api.patch(f"{kinds.PODS.path(pod.namespace, pod.name)}/status", patch)
            metrics.NEW_NODE_PODS.inc()


def _pack(needs: list[Need]) -> list[Load]:
    """First fit, in order of age."""
    loads: list[tuple[Load, Counter[PoolKey]]] = []
    for need in needs:
        for load, sizes in loads:
            has_room = all(sizes[k] + size <= need.capacity[k] for k, size in need.sizes.items())
            if has_room and not any(_are_apart(need.pod, other.pod) for other in load):
                load.append(need)
                sizes += need.sizes
                break
        else:
            if len(loads) < MOST_NODES:
                loads.append(([need], need.sizes.copy()))
    return [load for load, _ in loads]


def _are_apart(one: Pod, other: Pod) -> bool:
    return share_a_port(one, other) or any(keys_apart(one, other))


def _requests(load: Load) -> Counter[str]:
    """Enough for any one of them. Their sum could be more than any node has."""
    largest: Counter[str] = Counter()
    for need in load:
        largest |= Counter(need.pod.requests())
    return Counter({name: n for name, n in largest.items() if not name.startswith("topolvm.")})


def _spec(load: Load) -> Json:
    pod, nodes = load[0].pod, load[0].nodes
    required = "requiredDuringSchedulingIgnoredDuringExecution"
    affinity: Json = {"podAntiAffinity": {required: [_ONLY_AN_EMPTY_NODE]}}
    if all(nodes):
        terms = [{"matchExpressions": msgspec.to_builtins(term)} for term in nodes]
        affinity["nodeAffinity"] = {required: {"nodeSelectorTerms": terms}}
    return harmless_spec(_requests(load), pod.spec.priority_class_name) | {
        "schedulerName": _UNSERVED_SCHEDULER,
        "tolerations": msgspec.to_builtins(pod.spec.tolerations),
        "affinity": affinity,
    }


def _created(obj: Pod | Node) -> float:
    created = obj.metadata.creation_timestamp
    return created.timestamp() if created else 0
