"""Storage that only one pod may use: ReadWriteOncePod claims and inline disks."""

from collections.abc import Set

from extender.cluster.changes import Change
from extender.cluster.pods.placements import Placement, departure
from extender.cluster.view import Cluster
from extender.rules import reasons
from extender.rules.events import ANY_POD, Hint, Hints, on, with_claim
from extender.rules.model import PodContext, Refusal, Refusals, Rule


def check_read_write_once_pod(context: PodContext, nodes: Set[str]) -> Refusals:
    for claim, _ in (*context.bound, *context.delayed):
        if "ReadWriteOncePod" not in claim.spec.access_modes:
            continue
        for holder in sorted(context.cluster.placements.by_claim[claim.key], key=_pod_key):
            if holder.pod.key != context.pod.key:
                # Evicting the holder helps only the node on which it is a victim.
                refused = nodes - {holder.node} if _is_victim(context, holder) else nodes
                yield Refusal(reasons.claim_in_use(claim, holder.pod), refused)


def check_disk_conflicts(context: PodContext, nodes: Set[str]) -> Refusals:
    for disk, read_only in context.pod.exclusive_disks():
        taken = {
            user.node
            for user in context.cluster.placements.by_disk[disk]
            if user.pod.key != context.pod.key
            and not _is_victim(context, user)
            and (not read_only or (disk, False) in user.pod.exclusive_disks())
        }
        if refused := taken & nodes:
            yield Refusal(reasons.disk_conflict(disk), refused)


def _is_victim(context: PodContext, placement: Placement) -> bool:
    return placement.pod.uid in context.victims(placement.node)


def _pod_key(placement: Placement) -> str:
    return placement.pod.key


@on(Placement)
def claim_user_left(cluster: Cluster, change: Change[Placement]) -> Hints:
    if left := departure(change):
        yield from (Hint(with_claim(key)) for key in left.pod.claim_keys())


@on(Placement)
def pod_with_volumes_left(cluster: Cluster, change: Change[Placement]) -> Hints:
    if (left := departure(change)) and left.pod.spec.volumes:
        yield Hint(ANY_POD, {left.node})


READ_WRITE_ONCE_POD = Rule(check_read_write_once_pod, (claim_user_left,))
DISK_CONFLICTS = Rule(check_disk_conflicts, (pod_with_volumes_left,))
