"""A node's CSINode limits how many volumes of each driver can be attached to it."""

from collections.abc import Set

from extender.cluster.slots import Slot, Usage
from extender.objects.sources import PORTWORX
from extender.rules import reasons
from extender.rules.model import PodVolumes, Refusal, Refusals


def check_attach_limits(volumes: PodVolumes, nodes: Set[str]) -> Refusals:
    cluster = volumes.cluster
    groups = {False: nodes}
    if migrated := cluster.nodes_by_migrated_plugin.of(PORTWORX.name):
        groups = {False: nodes - migrated, True: nodes & migrated}
    for portworx_migrated, members in groups.items():
        slots = cluster.slots.of_pod(volumes.pod, portworx_migrated)
        for driver in sorted({slot.driver for slot in slots} & cluster.nodes_by_driver.keys()):
            needed = {slot for slot in slots if slot.driver == driver}
            running = members & cluster.nodes_by_driver[driver]
            if refused := _without_headroom(volumes, driver, needed, running):
                yield Refusal(reasons.attach_limit(driver), refused)


def _without_headroom(
    volumes: PodVolumes, driver: str, needed: set[Slot], nodes: Set[str]
) -> set[str]:
    slots = volumes.cluster.slots

    def is_short(usage: Usage) -> bool:
        new = len(needed.difference(usage.mounted))
        return new > 0 and new > usage.headroom[driver]

    return {
        node
        for node in slots.headroom[driver].below(len(needed), nodes)
        if is_short(slots.usage[node])
        and (not (gone := volumes.victims(node)) or is_short(slots.usage_without(node, gone)))
    }
