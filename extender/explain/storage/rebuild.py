"""The only steps that give up data: replacing a pod's claims with empty ones.

They are offered where the data is out of reach for good, and as the last resort for one replica
of several on node-local storage. They are never offered for a network disk that is intact.
"""

from collections.abc import Sequence

from extender.drivers import driver_of
from extender.explain.evidence.evidence import Evidence
from extender.explain.evidence.mounts import mounts_of, reach_of
from extender.explain.evidence.reader import Read
from extender.explain.findings import Notes, Step
from extender.explain.words import claims_named, kubectl
from extender.objects import kinds
from extender.objects.meta import key_of
from extender.objects.pod import Pod
from extender.objects.selectors import NODE_NAME, Requirement
from extender.objects.volumes import PersistentVolume, PersistentVolumeClaim

Claim = PersistentVolumeClaim

# The last part of topology keys whose value is one node, such as topology.topolvm.io/node.
_NODE_KEYS = ("hostname", "host", "node", "nodename", "nodeid", "node-name", "node-id")


def names_a_node(requirement: Requirement) -> bool:
    key = requirement.key
    return requirement.operator == "In" and (
        key == NODE_NAME or key.rpartition("/")[2].lower() in _NODE_KEYS
    )


def is_node_local(volume: PersistentVolume) -> bool:
    """Whether the data is on one node's own disk, as far as the volume object shows."""
    spec, topology = volume.spec, volume.topology
    if spec.is_on_network or len(topology) != 1 or not topology[0]:
        return False
    return any(names_a_node(r) and len(r.values) == 1 for r in topology[0]) or bool(
        spec.csi and driver_of(spec.csi.driver).is_node_local
    )


def start_afresh(pod: Pod, claims: Sequence[Claim]) -> Notes:
    return _replace_claims(pod, claims, "Only if the data is gone for good, start again empty.")


def rebuild_replica(evidence: Evidence, pod: Pod, node: str) -> Notes:
    """For a pod whose node is cordoned or dead. Yields nothing unless another replica runs."""
    if not _has_other_replicas(evidence, pod, node):
        return
    mounts = mounts_of(evidence, pod)
    local = [
        mount.claim
        for mount in mounts
        if mount.claim and mount.volume and is_node_local(mount.volume)
        if reach_of(evidence, mount) == {node}
    ]
    begun = [claim for m in mounts for claim, _ in m.context.delayed if claim.selected_node == node]
    if local:
        opening = (
            f"Only if {node} will not come back, and another replica has all the data, rebuild "
            "this one on another node."
        )
        yield from _replace_claims(pod, [*local, *begun], opening)


def recreate_pod(pod: Pod, opening: str, claims: int = 1) -> Step:
    noun = "claim" if claims == 1 else "claims"
    if pod.controller and pod.controller.kind == "StatefulSet":
        text = f"delete the pod, so that its StatefulSet makes pod and {noun} again:"
        return Step(f"{opening} {text}", kubectl("delete", pod))
    if all(pod.claim_names().values()):  # ephemeral claims come and go with their pod
        return Step(f"{opening} recreate the pod.")
    return Step(
        f"{opening} create the {noun} again from {'its' if claims == 1 else 'their'} manifest."
    )


def _replace_claims(pod: Pod, claims: Sequence[Claim], opening: str) -> Notes:
    names = [claim.name for claim in claims]
    yield Step(
        f"{opening} Delete {'the claim' if len(names) == 1 else 'these claims together'}:",
        ("delete", "-n", pod.namespace, *(f"pvc/{name}" for name in names), "--wait=false"),
        warning=f"The data of {claims_named(names)} will be lost.",
    )
    yield recreate_pod(pod, "Then", len(names))


def _has_other_replicas(evidence: Evidence, pod: Pod, node: str) -> bool:
    owner = pod.controller
    if owner is None or owner.kind in ("ReplicaSet", "DaemonSet", "Job"):
        return False  # the pods of these do not each keep a copy of the data
    evidence.reader.fetch(Read(kinds.PODS, pod.namespace))
    others = [
        p for p in evidence.all_held(kinds.PODS) if p.controller == owner and p.key != pod.key
    ]
    if others := [other for other in others if other.namespace == pod.namespace]:
        homes = {other.spec.node_name for other in others if other.status.phase == "Running"}
        evidence.reader.prefetch(*(Read(kinds.NODES, name=name) for name in homes))
        return any(not home.is_down for home in evidence.nodes(homes - {node}))
    # A dump may leave the other pods out.
    evidence.reader.prefetch(Read(kinds.STATEFUL_SETS, pod.namespace, owner.name))
    stateful_set = evidence.held(kinds.STATEFUL_SETS, key_of(pod.namespace, owner.name))
    return (
        owner.kind == "StatefulSet" and stateful_set is not None and stateful_set.spec.replicas > 1
    )
