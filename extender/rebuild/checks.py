"""All that has to hold before a replica's data is given up. Each raises `Refused` or `Unread`."""

from typing import NamedTuple

from extender.cluster.indexes.locality import host_of
from extender.explain.evidence.evidence import Evidence
from extender.explain.evidence.mounts import Mount, mounts_of, reach_of
from extender.explain.evidence.reader import Read
from extender.explain.findings import Diagnosis
from extender.explain.storage.topology import unreachable
from extender.explain.words import some
from extender.fit.nodes import OUT_OF_SERVICE, may_run_on
from extender.objects import kinds
from extender.objects.disruption import is_ready, objection_to_evicting
from extender.objects.pod import Pod
from extender.objects.volumes import PersistentVolumeClaim
from extender.rules.model import Unread

Claim = PersistentVolumeClaim

_MANAGED_BY = "app.kubernetes.io/managed-by"


class Refused(Exception):
    """The message says why, and what would change that."""


class Home(NamedTuple):
    node: str  # as the volumes name it, if it is gone
    is_gone: bool
    local: list[Mount]  # the claims to replace
    kept: list[str]


def home_of(evidence: Evidence, pod: Pod) -> Home:
    mounts = [m for m in mounts_of(evidence, pod) if not pod.claim_names()[m.name]]
    for mount in mounts:
        if isinstance(mount.fault, Unread):
            raise mount.fault
        if mount.fault:
            raise Refused(f"{mount.fault.text}; mend that first")
    places: dict[tuple[str, bool], list[Mount]] = {}
    for mount in mounts:
        if mount.volume and (host := host_of(mount.volume)):
            places.setdefault(_place(evidence, mount, host), []).append(mount)
    if not places:
        raise Refused("none of its volumes is node-local, and a network disk is never replaced")
    if len(places) > 1:
        raise Refused(f"its volumes are on different nodes: {some([name for name, _ in places])}")
    (((node, is_gone), local),) = places.items()
    local += (m for m in mounts if m.context.delayed and m.claim and m.claim.selected_node == node)
    return Home(node, is_gone, local, [m.name for m in mounts if m not in local])


def _place(evidence: Evidence, mount: Mount, host: str) -> tuple[str, bool]:
    nodes = reach_of(evidence, mount) or set()
    if len(nodes) > 1:
        raise Refused(f'several nodes reach the volume of claim "{mount.name}": {some(nodes)}')
    if nodes:
        return min(nodes), False
    finding = unreachable(evidence, mount)
    if finding.cause is not Diagnosis.VOLUME_NODE_GONE:
        raise Refused(f"its node is not known to be gone: {finding.summary}")
    return host, True


def check_node(evidence: Evidence, pod: Pod, home: Home) -> None:
    node = None if home.is_gone else evidence.get(kinds.NODES, home.node)
    if node is None:
        return
    if not (node.spec.unschedulable or any(t.key == OUT_OF_SERVICE for t in node.spec.taints)):
        state = "only not ready, so the old pod may still run" if node.is_down else "in service"
        raise Refused(
            f"node {node.name} is {state}. Cordon it, or once it is off, delete it or taint it "
            f"{OUT_OF_SERVICE}"
        )
    if may_run_on(pod, node):
        raise Refused(f"the pod tolerates what closes node {node.name}, and could land there again")


def new_claims(evidence: Evidence, pod: Pod, home: Home) -> dict[Claim, Claim]:
    """For each old claim, the one that its controller will make."""
    owner = pod.controller
    if owner is None or owner.kind in ("ReplicaSet", "DaemonSet", "Job", "Node"):
        raise Refused("no controller would make its claims again")
    claims = [mount.claim for mount in home.local if mount.claim]
    for claim in claims:
        if sharing := [
            p.name for p in evidence.pods_mounting(claim) if p.key != pod.key and not p.is_finished
        ]:
            raise Refused(f'claim "{claim.name}" is also used by {some(sharing)}')
    if owner.kind != "StatefulSet":
        for claim in claims:
            manager = claim.metadata.labels.get(_MANAGED_BY, "Helm")
            if not claim.metadata.owner_references and manager.lower() == "helm":
                raise Refused(
                    f'nothing shows that claim "{claim.name}" would be made again: it has no '
                    f"owner, and no operator's {_MANAGED_BY}"
                )
        return {claim: claim for claim in claims}
    stateful_set = evidence.get(kinds.STATEFUL_SETS, owner.name, pod.namespace)
    if stateful_set is None or stateful_set.is_deleting or pod.name not in stateful_set.pod_names:
        raise Refused(f'StatefulSet "{owner.name}" would not make the pod again')
    templates = {f"{t.name}-{pod.name}": t for t in stateful_set.spec.volume_claim_templates}
    if foreign := [claim.name for claim in claims if claim.name not in templates]:
        raise Refused(
            f'claim "{foreign[0]}" is from no volumeClaimTemplate, so nothing makes it again'
        )
    return {claim: templates[claim.name] for claim in claims}


def check_replicas(evidence: Evidence, pod: Pod) -> None:
    reads = Read(kinds.PODS, pod.namespace), Read(kinds.DISRUPTION_BUDGETS, pod.namespace)
    for read in reads:
        if not evidence.reader.fetch(read):
            raise Unread(read.kind, "whether the other replicas can spare this one")
    assert pod.controller
    # An operator's cluster also owns poolers and finished helpers.
    siblings = evidence.siblings_of(pod)
    others = {p.name: p for p in siblings if p.spec.volumes and p.status.phase != "Succeeded"}
    expected = set(others)
    if pod.controller.kind == "StatefulSet" and (
        stateful_set := evidence.get(kinds.STATEFUL_SETS, pod.controller.name, pod.namespace)
    ):
        expected.update(stateful_set.pod_names)
    if not (expected := expected - {pod.name}):
        raise Refused("it is the only replica, so nothing else has its data")
    if unwell := [n for n in expected if n not in others or not _is_well(evidence, others[n])]:
        raise Refused(f"every other replica has to be Ready, and {some(unwell)} is not")
    if objection := objection_to_evicting(pod, evidence.all_held(kinds.DISRUPTION_BUDGETS)):
        raise Refused(objection.reason)


def _is_well(evidence: Evidence, pod: Pod) -> bool:
    """A pod on a dead node goes on saying that it is Ready."""
    node = evidence.get(kinds.NODES, pod.spec.node_name) if is_ready(pod) else None
    return node is not None and not node.is_down
