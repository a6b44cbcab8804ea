"""Obstacles that show on the node itself: readiness, a cordon, taints and labels."""

from functools import partial

from extender.explain.evidence.evidence import Evidence, remembered_of_nodes
from extender.explain.evidence.reader import Read
from extender.explain.findings import Diagnosis, Notes, Step
from extender.explain.nodes.obstacles import Obstacle
from extender.explain.nodes.taints import untolerated
from extender.fit.nodes import CORDON, tolerates
from extender.objects import kinds
from extender.objects.meta import key_of
from extender.objects.node import Taint
from extender.objects.pod import Pod, Toleration
from extender.objects.selectors import EVERYTHING, Requirement, Selector, describe, node_selector

_NOT_READY = Taint("node.kubernetes.io/not-ready", effect="NoSchedule")
_UNREACHABLE = Taint("node.kubernetes.io/unreachable", effect="NoSchedule")


@remembered_of_nodes
def taint_obstacles(
    evidence: Evidence, tolerations: tuple[Toleration, ...], names: frozenset[str] | None
) -> list[Obstacle]:
    """Among the named nodes, or else among all."""
    down: set[str] = set()
    cordoned: set[str] = set()
    tainted: dict[Taint, set[str]] = {}
    for node in evidence.nodes(evidence.select_nodes(EVERYTHING) if names is None else names):
        taints = [taint for taint in node.spec.taints if not tolerates(tolerations, taint)]
        if node.is_down and not tolerates(tolerations, _NOT_READY):
            down.add(node.name)
        if node.spec.unschedulable and not tolerates(tolerations, CORDON):
            cordoned.add(node.name)
        for taint in taints:
            if taint.key in (_NOT_READY.key, _UNREACHABLE.key):
                down.add(node.name)
            elif taint.key == CORDON.key:
                cordoned.add(node.name)
            else:
                tainted.setdefault(taint, set()).add(node.name)
    return [
        Obstacle(Diagnosis.NODE_NOT_READY, down, "is not ready", _bring_back),
        Obstacle(Diagnosis.NODE_CORDONED, cordoned, "is cordoned", _uncordon),
        *(untolerated(evidence, taint, nodes) for taint, nodes in tainted.items()),
    ]


def selector_obstacles(evidence: Evidence, pod: Pod) -> list[Obstacle]:
    obstacles = [
        _unselected(evidence, ((Requirement(key, "In", (value,)),),), f"nodeSelector {key}={value}")
        for key, value in (pod.spec.node_selector or {}).items()
    ]
    affinity = node_selector(pod.spec.affinity.node_affinity.required)
    if affinity != EVERYTHING:
        obstacles.append(_unselected(evidence, affinity, f"node affinity {describe(affinity)}"))
    return [obstacle._replace(advice=partial(_reselect, evidence, pod)) for obstacle in obstacles]


@remembered_of_nodes
def _unselected(evidence: Evidence, selector: Selector, words: str) -> Obstacle:
    nodes = evidence.select_nodes(EVERYTHING) - evidence.select_nodes(selector)
    text = f"fails the pod's {words}"
    return Obstacle(Diagnosis.NODE_NOT_SELECTED, nodes, text, lambda node: (), is_intended=True)


def _bring_back(node: str) -> Notes:
    text = "Bring the node back. Its conditions say what is wrong:"
    yield Step(text, ("describe", f"node/{node}"))


def _uncordon(node: str) -> Notes:
    yield Step("Once the node's maintenance is over:", ("uncordon", f"node/{node}"))


def _reselect(evidence: Evidence, pod: Pod, node: str) -> Notes:
    """A pod's own selectors cannot be edited, and some owners write them for a reason."""
    owner = pod.controller
    if owner and owner.kind == "Pod":
        evidence.reader.prefetch(Read(kinds.PODS, pod.namespace, owner.name))
        served = evidence.held(kinds.PODS, key_of(pod.namespace, owner.name))
        where = f" on {served.spec.node_name}" if served and served.spec.node_name else ""
        yield f'The pod is a helper of pod "{owner.name}"{where}, and has to be beside it.'
        yield Step(f'Move pod "{owner.name}" to {node}, or give it a volume that its node reaches.')
    elif owner and owner.kind == "DaemonSet":
        yield "Each pod of a DaemonSet is meant for one node, so they cannot share a local volume."
        yield Step("Give the DaemonSet an ephemeral volume or a hostPath in place of the claim.")
    else:
        how = f"in the template that its {owner.kind} has" if owner else "and recreate it"
        text = f"Change what the pod asks for, {how}. To see the node's labels:"
        yield Step(text, ("get", f"node/{node}", "--show-labels"))
