"""What to do about a taint, which depends on who set it.

Removing one is advised only where a person set it, and it does not mark a system node.
"""

import re
from collections.abc import Set

from extender.explain.evidence.evidence import Evidence
from extender.explain.findings import Diagnosis, Notes, Step
from extender.explain.nodes.obstacles import Obstacle
from extender.fit.nodes import OUT_OF_SERVICE
from extender.objects.node import Taint

# The state of the node that each taint stands for, and what ends it.
_CONDITIONS = {
    "node.kubernetes.io/disk-pressure": (
        "is nearly out of disk space (DiskPressure)",
        "Free disk space on the node, such as old images and logs, or enlarge its disk.",
    ),
    "node.kubernetes.io/memory-pressure": (
        "is nearly out of memory (MemoryPressure)",
        "Free memory on the node, by moving or limiting the pods that use most.",
    ),
    "node.kubernetes.io/pid-pressure": (
        "is nearly out of process IDs (PIDPressure)",
        "Find and stop the pod that starts too many processes.",
    ),
    "node.kubernetes.io/network-unavailable": (
        "has no network yet (NetworkUnavailable)",
        "Repair the node's network plugin or its routes.",
    ),
    "node.cloudprovider.kubernetes.io/uninitialized": (
        "has not been initialised by its cloud provider",
        "Check that the cloud-controller-manager runs.",
    ),
    "node.cloudprovider.kubernetes.io/shutdown": ("is shut down", "Start the machine."),
}
_SYSTEM_NODE = re.compile(
    r"node-role\.kubernetes\.io/.*|CriticalAddonsOnly=.*|components\.gke\.io/.*"
    r"|.*[=/](system|infra|master|control-?plane|etcd)=?(true)?|(system|infra)=.*"
)
_SET_BY_A_CONTROLLER = re.compile(
    r"([^/]*\.)?(kubernetes\.io|k8s\.io|karpenter\.sh|cloud\.google\.com|amazonaws\.com)/.*"
    r"|.*(ClusterAutoscaler|not-ready)"
)


def untolerated(evidence: Evidence, taint: Taint, nodes: Set[str]) -> Obstacle:
    spelling = f"{taint.key}{'=' if taint.value else ''}{taint.value}:{taint.effect}"
    text, is_system = f"has untolerated taint {spelling}", False
    is_removable = False
    if taint.key in _CONDITIONS:
        text, cure = _CONDITIONS[taint.key]
        step = f"{cure} Kubernetes then lifts the taint {taint.key} by itself. For details:"
    elif taint.key == OUT_OF_SERVICE:
        step = "The node was declared out of service. Repair it first:"
    elif _SYSTEM_NODE.fullmatch(f"{taint.key}={taint.value}"):
        step = "This node is kept for system pods. Provide the storage on a worker node instead."
        is_system = True
    elif _SET_BY_A_CONTROLLER.fullmatch(taint.key):
        step = "A controller manages this taint, and lifts it when the node is fit for pods:"
    else:
        step = "Give the pod a toleration, or remove the taint if it has served its purpose:"
        is_removable = True

    def advice(node: str) -> Notes:
        if is_removable:
            yield Step(step, ("taint", "node", node, f"{spelling}-"))
        else:
            yield Step(step, () if is_system else ("describe", f"node/{node}"))

    return Obstacle(Diagnosis.NODE_TAINTED, nodes, text, advice, None, is_system)
