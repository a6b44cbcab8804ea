"""Look a pod's claims up, and find the faults that rule out every node at once."""

from collections.abc import Iterator

from extender.objects import kinds
from extender.objects.meta import key_of
from extender.objects.volumes import PersistentVolumeClaim
from extender.rules import reasons
from extender.rules.model import BoundClaim, DelayedClaim, PodVolumes, require_read
from extender.rules.reasons import Reason


def resolve_claims(volumes: PodVolumes) -> Iterator[Reason]:
    """Fill `bound` and `delayed`, and yield a reason for each claim that is neither.

    The order is the stock scheduler's, so the first reason is the one that it would give.
    """
    pod, cluster = volumes.pod, volumes.cluster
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
            volumes.delayed.append(DelayedClaim(claim, storage_class))
            continue
        if claim.class_name and not claim.spec.volume_name:
            require_read(cluster, kinds.CLASSES, f'how claim "{claim.name}" is bound')
        yield reasons.claim_unbound_immediate(claim, class_exists=storage_class is not None)

    for claim in (claim for claim in usable if claim.is_bound):
        if volume := cluster.volumes.get(claim.spec.volume_name):
            volumes.bound.append(BoundClaim(claim, volume))
        else:
            require_read(cluster, kinds.VOLUMES, f'where the volume of claim "{claim.name}" is')
            yield reasons.volume_not_found(claim)
