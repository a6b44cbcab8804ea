"""Storage that only one pod may use: ReadWriteOncePod claims and inline disks."""

from collections.abc import Set

from extender.cluster.placements import Placement
from extender.rules import reasons
from extender.rules.model import PodVolumes, Refusal, Refusals


def check_read_write_once_pod(volumes: PodVolumes, nodes: Set[str]) -> Refusals:
    for claim, _ in (*volumes.bound, *volumes.delayed):
        if "ReadWriteOncePod" not in claim.spec.access_modes:
            continue
        for holder in sorted(volumes.cluster.placements.by_claim[claim.key], key=_pod_key):
            if holder.pod.key != volumes.pod.key:
                # Evicting the holder helps only the node on which it is a victim.
                refused = nodes - {holder.node} if _is_victim(volumes, holder) else nodes
                yield Refusal(reasons.claim_in_use(claim, holder.pod), refused)


def check_disk_conflicts(volumes: PodVolumes, nodes: Set[str]) -> Refusals:
    for disk, read_only in volumes.pod.exclusive_disks():
        taken = {
            user.node
            for user in volumes.cluster.placements.by_disk[disk]
            if user.pod.key != volumes.pod.key
            and not _is_victim(volumes, user)
            and (not read_only or (disk, False) in user.pod.exclusive_disks())
        }
        if refused := taken & nodes:
            yield Refusal(reasons.disk_conflict(disk), refused)


def _is_victim(volumes: PodVolumes, placement: Placement) -> bool:
    return placement.pod.uid in volumes.victims(placement.node)


def _pod_key(placement: Placement) -> str:
    return placement.pod.key
