"""A node-local driver restores a snapshot only on the node that holds it."""

from extender.cluster.changes import Change
from extender.cluster.custom_resources import SnapshotChanged, SnapshotContent
from extender.cluster.indexes.locality import is_one_node
from extender.cluster.view import Cluster
from extender.drivers import driver_of
from extender.objects import kinds
from extender.objects.selectors import Selector, node_named
from extender.objects.volumes import PersistentVolumeClaim
from extender.rules import reasons
from extender.rules.events import ANY_POD, Hint, Hints, on, with_snapshot
from extender.rules.model import PodContext, Provisioning, Refusal, Refusals, Rule
from extender.rules.reasons import Reason


def check_snapshots(context: PodContext, group: Provisioning) -> Refusals:
    cluster = context.cluster
    for claim, _ in group.claims:
        if claim.snapshot_source is None:
            continue
        content = content_of(cluster, claim.snapshot_source)
        place = snapshot_place(cluster, content) if content else None
        # Once a node is selected, the volume may be there already, and the snapshot gone.
        if claim.selected_node is None and (reason := _why_wait(cluster, claim, content, place)):
            yield Refusal(reason, group.nodes)
        elif place is not None:
            refused = group.nodes - context.topology.nodes.select(place)
            yield Refusal(reasons.snapshot_elsewhere(claim, place), refused)


def content_of(cluster: Cluster, snapshot_key: str) -> SnapshotContent | None:
    snapshot = cluster.custom.snapshots.get(snapshot_key)
    return cluster.custom.contents.get(snapshot.content) if snapshot else None


def snapshot_place(cluster: Cluster, content: SnapshotContent) -> Selector | None:
    """Selects the one node that holds the snapshot. None if there is none, or it cannot be told.

    The source claim's name proves nothing, since the claim may have been made again elsewhere.
    """
    if (driver := driver_of(content.driver)).restores_anywhere:
        return None
    volumes = cluster.volumes_by_handle[content.driver]
    if source := volumes.get(content.volume_handle):
        # If the node is gone, a driver that is not known may still have the snapshot off site.
        is_known = driver.is_node_local or cluster.topology.nodes.select(source.topology)
        is_local = is_known and is_one_node(source.topology, cluster.topology)
        return source.topology if is_local else None
    # For a zonal volume the label names an arbitrary node. An unknown driver is judged by a volume.
    sample = next(iter(volumes.values()), None) if not driver.provisioners else None
    if content.managed_by and (
        driver.is_node_local or (sample and is_one_node(sample.topology, cluster.topology))
    ):
        return node_named(content.managed_by)
    if driver.snapshot_kind:
        locations = cluster.custom.locations[driver.snapshot_kind]
        for node in locations.nodes_of(driver.snapshot_id(content.snapshot_handle)):
            return driver.node_selector(node)
    return None


def _why_wait(
    cluster: Cluster,
    claim: PersistentVolumeClaim,
    content: SnapshotContent | None,
    place: Selector | None,
) -> Reason | None:
    """A node that is selected too early may be the wrong one, and is never taken back."""
    needed = {kinds.SNAPSHOTS, kinds.SNAPSHOT_CONTENTS}
    if not cluster.custom.loading.isdisjoint(needed) or (
        content and not place and driver_of(content.driver).snapshot_kind in cluster.custom.loading
    ):
        return reasons.snapshot_unread(claim)
    if kinds.SNAPSHOTS not in cluster.known:
        return None
    snapshot = cluster.custom.snapshots.get(claim.snapshot_source or "")
    if snapshot is None:
        return reasons.snapshot_not_found(claim)
    if not snapshot.is_ready or (content is None and kinds.SNAPSHOT_CONTENTS in cluster.known):
        return reasons.snapshot_not_ready(claim)
    return None


@on(SnapshotChanged)
def _snapshot_changed(cluster: Cluster, change: Change[SnapshotChanged]) -> Hints:
    key = change.latest.key
    yield Hint(with_snapshot(key) if key else ANY_POD)


SNAPSHOT_SOURCE = Rule(check_snapshots, (_snapshot_changed,))
