"""A ReadWriteOnce disk is attached to one node, and a second pod elsewhere would hang on it.

So a pod that runs to completion, such as a backup, joins the claim's user. One that always restarts
does not, or a rolling update would have two writers.
"""

from collections.abc import Iterator, Set

from extender.cluster.changes import Change
from extender.cluster.view import Cluster
from extender.objects.pod import Pod
from extender.objects.volumes import PersistentVolume
from extender.rules import reasons
from extender.rules.events import Hint, Hints, on, with_claim
from extender.rules.model import BoundClaim, PodContext, Refusal, Refusals, Rule
from extender.rules.restrictions import claim_user_left


def is_attached_to_one_node(cluster: Cluster, volume: PersistentVolume) -> bool:
    spec = volume.spec
    if not spec.access_modes.isdisjoint(("ReadWriteMany", "ReadOnlyMany")):
        return False
    if spec.csi is None:
        return spec.in_tree_disk is not None
    driver = cluster.drivers.get(spec.csi.driver)
    return driver is None or driver.spec.attach_required


def claims_to_join(cluster: Cluster, pod: Pod) -> Iterator[BoundClaim]:
    for claim in filter(None, map(cluster.claims.get, pod.claim_keys())):
        stated = claim.metadata.annotations.share.strip().lower()
        if stated == "true" or (stated != "false" and pod.spec.restart_policy != "Always"):
            volume = cluster.volumes.get(claim.spec.volume_name)
            if volume and is_attached_to_one_node(cluster, volume):
                yield BoundClaim(claim, volume)


def check_shared_claims(context: PodContext, nodes: Set[str]) -> Refusals:
    cluster = context.cluster
    for claim, volume in claims_to_join(cluster, context.pod) if context.bound else ():
        users = [
            user
            for user in cluster.placements.by_claim[claim.key]
            if user.pod.key != context.pod.key and not user.pod.is_deleting
        ]
        if users:  # of several, the others are the ones that hang
            attached = _attached(cluster, volume)
            user = min(
                users,
                key=lambda u: (u.node not in attached, u.pod.status.phase != "Running", u.pod.key),
            )
            yield Refusal(
                reasons.claim_attached_elsewhere(claim, user.pod, user.node), nodes - {user.node}
            )


def still_attached(context: PodContext) -> dict[str, int]:
    """For each node, the bytes of the pod's disks that are attached there and that no pod has."""
    cluster, sizes = context.cluster, dict[str, int]()
    for claim, volume in context.bound:
        nodes = _attached(cluster, volume)
        if nodes and not cluster.placements.by_claim[claim.key]:
            for node in nodes if is_attached_to_one_node(cluster, volume) else ():
                sizes[node] = sizes.get(node, 0) + volume.spec.capacity.bytes
    return sizes


def _attached(cluster: Cluster, volume: PersistentVolume) -> list[str]:
    attachments = cluster.attachments_by_volume[volume.name]
    return [a.spec.node_name for a in attachments if a.status.attached and not a.is_deleting]


@on(Pod)
def _user_stopping(cluster: Cluster, change: Change[Pod]) -> Hints:
    old, new = change
    if old and new and new.is_deleting and not old.is_deleting:
        yield from (Hint(with_claim(key)) for key in new.claim_keys())


SHARED_CLAIMS = Rule(check_shared_claims, (claim_user_left, _user_stopping))
