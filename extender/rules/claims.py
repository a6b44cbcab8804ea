"""Look a pod's claims up, and find the faults that rule out every node at once."""

from collections.abc import Iterator
from typing import Any

from extender.cluster.changes import Change
from extender.cluster.view import Cluster
from extender.objects import kinds
from extender.objects.meta import key_of
from extender.objects.node import Node
from extender.objects.storage import (
    StorageClass,
)
from extender.objects.volumes import PersistentVolume, PersistentVolumeClaim
from extender.rules import reasons
from extender.rules.events import (
    ANY_POD,
    ClusterEvent,
    Hint,
    Hints,
    on,
    with_claim,
    with_class,
    with_volume,
)
from extender.rules.model import (
    BoundClaim,
    DelayedClaim,
    PodContext,
    require_read,
)
from extender.rules.reasons import Reason


def resolve_claims(context: PodContext) -> Iterator[Reason]:
    """Fill `bound` and `delayed`, and yield a reason for each claim that is neither.

    The order is the stock scheduler's, so the first reason is the one that it would give.
    """
    pod, cluster = context.pod, context.cluster
    usable: list[PersistentVolumeClaim] = []
    for name, is_ephemeral in pod.claim_names().items():
        claim = cluster.claims.get(key_of(pod.namespace, name))
        if claim is None:
            require_read(cluster, kinds.CLAIMS, f'whether claim "{name}" exists')
            absent = reasons.ephemeral_claim_pending if is_ephemeral else reasons.claim_not_found
            yield absent(name)
        elif claim.status.phase == "Lost":
            yield reasons.claim_lost(claim)
        elif claim.is_deleting:
            yield reasons.claim_deleting(claim)
        elif is_ephemeral and not (claim.controller and claim.controller.uid == pod.uid):
            yield reasons.claim_not_owned(claim, pod)
        else:
            usable.append(claim)

    for claim in (claim for claim in usable if not claim.is_bound):
        storage_class = cluster.classes.get(claim.class_name)
        if storage_class and storage_class.delays_binding and not claim.spec.volume_name:
            context.delayed.append(DelayedClaim(claim, storage_class))
            continue
        if claim.class_name and not claim.spec.volume_name:
            require_read(cluster, kinds.CLASSES, f'how claim "{claim.name}" is bound')
        yield reasons.claim_unbound_immediate(claim, class_exists=storage_class is not None)

    for claim in (claim for claim in usable if claim.is_bound):
        if volume := cluster.volumes.get(claim.spec.volume_name):
            context.bound.append(BoundClaim(claim, volume))
        else:
            require_read(cluster, kinds.VOLUMES, f'where the volume of claim "{claim.name}" is')
            yield reasons.volume_not_found(claim)


@on(PersistentVolumeClaim)
def _claim_changed(cluster: Cluster, change: Change[PersistentVolumeClaim]) -> Hints:
    old, new = change
    if not (old and new) or _fields_read(old) != _fields_read(new):
        yield Hint(with_claim(change.latest.key))


def _fields_read(claim: PersistentVolumeClaim) -> tuple[object, ...]:
    meta = claim.metadata
    return claim.spec, claim.status, meta.uid, meta.annotations, claim.controller, claim.is_deleting


@on(PersistentVolume)
def _volume_changed(cluster: Cluster, change: Change[PersistentVolume]) -> Hints:
    yield Hint(with_volume(change.latest.name))
    for volume in change.versions:
        if volume.spec.claim_ref:
            yield Hint(with_claim(volume.spec.claim_ref.key))


@on(StorageClass)
def _class_changed(cluster: Cluster, change: Change[StorageClass]) -> Hints:
    if change.new:
        yield Hint(with_class(change.new.name))


@on(Node)
def _node_relabelled(cluster: Cluster, change: Change[Node]) -> Hints:
    old, new = change
    if new and (not old or old.metadata.labels != new.metadata.labels):
        yield Hint(ANY_POD, {new.name})


# Every rule depends on these objects, so a change to one could reverse any of them.
COMMON_EVENTS: tuple[ClusterEvent[Any], ...] = (
    _claim_changed,
    _volume_changed,
    _class_changed,
    _node_relabelled,
)
