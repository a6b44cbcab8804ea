"""A node's CSINode limits how many volumes of each driver can be attached to it."""

from collections.abc import Set
from functools import partial

from extender.cluster.changes import Change
from extender.cluster.pods.slots import Slot, Usage
from extender.cluster.view import Cluster
from extender.objects.sources import PORTWORX
from extender.objects.storage import (
    VolumeAttachment,
)
from extender.objects.volumes import PersistentVolume
from extender.rules import reasons
from extender.rules.driver import csi_node_changed
from extender.rules.events import ANY_POD, Hint, Hints, on
from extender.rules.figures import SlotFigures
from extender.rules.model import PodContext, Refusal, Refusals, Rule
from extender.rules.restrictions import pod_with_volumes_left


def check_attach_limits(context: PodContext, nodes: Set[str]) -> Refusals:
    cluster = context.cluster
    groups = {False: nodes}
    if migrated := cluster.nodes_by_migrated_plugin.of(PORTWORX.name):
        groups = {False: nodes - migrated, True: nodes & migrated}
    for portworx_migrated, members in groups.items():
        slots = cluster.slots.of_pod(context.pod, portworx_migrated)
        for driver in sorted({slot.driver for slot in slots} & cluster.nodes_by_driver.keys()):
            needed = {slot for slot in slots if slot.driver == driver}
            running = members & cluster.nodes_by_driver[driver]
            if refused := _without_headroom(context, driver, needed, running):
                figures = partial(_figures, cluster, driver, needed)
                yield Refusal(reasons.attach_limit(driver), refused, figures)


def _without_headroom(
    context: PodContext, driver: str, needed: set[Slot], nodes: Set[str]
) -> set[str]:
    slots = context.cluster.slots

    def is_short(usage: Usage) -> bool:
        new = len(needed.difference(usage.mounted))
        return new > 0 and new > usage.headroom[driver]

    return {
        node
        for node in slots.headroom[driver].below(len(needed), nodes)
        if is_short(slots.usage[node])
        and (not (gone := context.victims(node)) or is_short(slots.usage_without(node, gone)))
    }


def _figures(cluster: Cluster, driver: str, needed: set[Slot], node: str) -> SlotFigures | None:
    csi_node, usage = cluster.csi_nodes.get(node), cluster.slots.usage[node]
    if csi_node is None or driver not in usage.headroom:
        return None
    limit, new = csi_node.attach_limits[driver], needed.difference(usage.mounted)
    return SlotFigures(driver, limit - usage.headroom[driver], limit, len(new))


@on(VolumeAttachment)
def _detached(cluster: Cluster, change: Change[VolumeAttachment]) -> Hints:
    if change.new is None:
        yield Hint(ANY_POD, {change.latest.spec.node_name})


@on(PersistentVolume)
def _attached_volume_deleted(cluster: Cluster, change: Change[PersistentVolume]) -> Hints:
    if change.new is None:
        attachments = cluster.attachments_by_volume[change.latest.name]
        yield Hint(ANY_POD, {attachment.spec.node_name for attachment in attachments})


ATTACH_LIMITS = Rule(
    check_attach_limits,
    (csi_node_changed, pod_with_volumes_left, _detached, _attached_volume_deleted),
)
