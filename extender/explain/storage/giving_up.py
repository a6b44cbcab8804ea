"""The only steps that give up data: replacing a pod's claims with empty ones.

For one replica of several that is `rebuild`, which checks the live cluster and keeps the volumes.
A plain deletion is offered only for data that is out of reach, and only if new claims would fit.
"""

from collections.abc import Sequence, Set
from contextlib import suppress

from msgspec.structs import replace

from extender.cluster.indexes.locality import host_of
from extender.explain.evidence.evidence import Evidence
from extender.explain.evidence.mounts import context_of, judge, mounts_of, reach_of
from extender.explain.evidence.reader import Read
from extender.explain.findings import Notes, Step
from extender.explain.nodes.scheduler_filters import SchedulerFilters
from extender.explain.words import claims_named, deletion, deletion_by_name
from extender.objects import kinds
from extender.objects.meta import Annotations, key_of
from extender.objects.pod import Pod
from extender.objects.volumes import PersistentVolumeClaim, Phase
from extender.rules.model import DelayedClaim, Unread

Claim = PersistentVolumeClaim

_ADD_ROOM = "No node is known to have a place for the pod with new claims, so add a node or room."


def start_afresh(evidence: Evidence, pod: Pod, claims: Sequence[Claim]) -> Notes:
    """For claims that are Lost, or whose node is gone."""
    volumes = [evidence.held(kinds.VOLUMES, claim.spec.volume_name) for claim in claims]
    hosts = [host_of(volume) if volume else None for volume in volumes]
    if all(hosts) and _has_other_replicas(evidence, pod):
        yield from _rebuild(evidence, pod, claims, "", f"If {hosts[0]} will not come back")
    elif any(hosts) and evidence.signs_of_more_nodes:
        yield Step("Before anything is given up, ask the live cluster, or a dump of all nodes.")
    elif _destination(evidence, pod, claims, "") is None:
        yield Step(f"If the data is gone for good, the pod has to start empty. {_ADD_ROOM}")
    else:
        names = [claim.name for claim in claims]
        yield Step(
            "Only if the data is gone for good, start again empty. Delete "
            f"{'the claim' if len(names) == 1 else 'these claims together'}:",
            deletion_by_name(pod.namespace, "pvc", *names),
            warning=f"The data of {claims_named(names)} will be lost.",
        )
        yield recreate_pod(pod, "Then", len(names))


def rebuild_replica(evidence: Evidence, pod: Pod, node: str, opening: str = "") -> Notes:
    """Yields nothing unless the pod has data on the node, and another replica runs."""
    if not _has_other_replicas(evidence, pod):
        return
    local = [
        mount.claim
        for mount in mounts_of(evidence, pod)
        if mount.claim and mount.volume and host_of(mount.volume)
        if reach_of(evidence, mount) == {node}
    ]
    if local:
        yield from _rebuild(evidence, pod, local, node, opening or f"If {node} will not come back")


def _rebuild(evidence: Evidence, pod: Pod, claims: Sequence[Claim], node: str, if_: str) -> Notes:
    destination = _destination(evidence, pod, claims, node)
    if destination is None:
        yield _ADD_ROOM
    old = evidence.held(kinds.NODES, node)
    is_open = old is not None and not old.spec.unschedulable
    if is_open:
        yield Step(f"{if_}, close the node:", ("cordon", f"node/{node}"))
    yield Step(
        f"{'Then' if is_open else if_ + ','} rebuild this replica on "
        f"{destination or 'another node'}. The command checks first, shows its plan, and asks:",
        extender=("rebuild", "-n", pod.namespace, f"pod/{pod.name}"),
        warning="It starts empty, and has to copy its data from the others. Its volumes are kept.",
    )
    if is_open and old and not old.is_down:
        yield Step("Then open the node again:", ("uncordon", f"node/{node}"))


def _destination(evidence: Evidence, pod: Pod, claims: Sequence[Claim], old: str) -> str | None:
    """A node for the pod with these claims made again. Empty if their class chooses it."""
    with suppress(Unread):
        classes = {c.name: c for c in evidence.every(kinds.CLASSES, "where new claims would fit")}
        if any(claim.class_name not in classes for claim in claims):
            return None
        names = {claim.name for claim in claims}
        successor = replace(pod, spec=replace(pod.spec, node_name=""))
        others = [mount for mount in mounts_of(evidence, successor) if mount.name not in names]
        context = context_of(evidence, successor, others)
        new = [DelayedClaim(emptied(claim), classes[claim.class_name]) for claim in claims]
        for claim, _ in new:  # the old volumes still name the old claims
            claim.metadata.name += " (new)"
        if not all(c.delays_binding or c.can_provision for _, c in new):
            return None
        context.delayed += (delayed for delayed in new if delayed.storage_class.delays_binding)
        fits: Set[str] = judge(evidence, context, evidence.node_names() - {old}, set()).fits
        if node := SchedulerFilters(evidence, successor).first_open(fits):
            return node if context.delayed else ""
    return None


def emptied(claim: Claim) -> Claim:
    """A new claim of the same name, class and size."""
    metadata = replace(
        claim.metadata,
        uid=f"after {claim.uid or claim.key}",
        creation_timestamp=None,
        deletion_timestamp=None,
        annotations=Annotations(storage_class=claim.metadata.annotations.storage_class),
    )
    spec = replace(claim.spec, volume_name="", data_source=None, data_source_ref=None)
    return replace(claim, metadata=metadata, spec=spec, status=Phase("Pending"))


def recreate_pod(pod: Pod, opening: str, claims: int = 1) -> Step:
    noun = "claim" if claims == 1 else "claims"
    if pod.controller and pod.controller.kind == "StatefulSet":
        text = f"delete the pod, so that its StatefulSet makes pod and {noun} again:"
        return Step(f"{opening} {text}", deletion(pod))
    if all(pod.claim_names().values()):  # ephemeral claims come and go with their pod
        return Step(f"{opening} recreate the pod.")
    manifest = f"{'its' if claims == 1 else 'their'} manifest"
    stop = "stop the pod, and " if pod.spec.node_name else ""
    return Step(f"{opening} {stop}create the {noun} again from {manifest}.")


def _has_other_replicas(evidence: Evidence, pod: Pod) -> bool:
    owner = pod.controller
    if owner is None or owner.kind in ("ReplicaSet", "DaemonSet", "Job", "Pod"):
        return False  # the pods of these do not each keep a copy of the data
    evidence.reader.fetch(Read(kinds.PODS, pod.namespace))
    if others := [other for other in evidence.siblings_of(pod) if other.key != pod.key]:
        homes = {other.spec.node_name for other in others if other.status.phase == "Running"}
        evidence.reader.prefetch(*(Read(kinds.NODES, name=name) for name in homes))
        return any(not home.is_down for home in evidence.nodes(homes))
    # A dump may leave the other pods out.
    evidence.reader.prefetch(Read(kinds.STATEFUL_SETS, pod.namespace, owner.name))
    stateful_set = evidence.held(kinds.STATEFUL_SETS, key_of(pod.namespace, owner.name))
    return (
        owner.kind == "StatefulSet" and stateful_set is not None and stateful_set.spec.replicas > 1
    )
