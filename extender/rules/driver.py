"""A node has to run the CSI driver of each volume that it mounts or provisions."""

from collections.abc import Set

from extender.cluster.changes import Change
from extender.cluster.view import Cluster
from extender.objects.sources import PORTWORX, csi_driver_of
from extender.objects.storage import (
    CSIDriver,
    CSINode,
)
from extender.rules import reasons
from extender.rules.events import ANY_POD, Hint, Hints, on
from extender.rules.model import PodContext, Provisioning, Refusal, Refusals, Rule


def check_bound_drivers(context: PodContext, nodes: Set[str]) -> Refusals:
    for claim, volume in context.bound:
        source = volume.spec.csi.driver if volume.spec.csi else volume.spec.migrated_plugin
        if source and (refused := lacking(context.cluster, source, nodes)):
            yield Refusal(reasons.driver_missing(claim, csi_driver_of(source)), refused)
    for inline in context.pod.spec.volumes:
        if (source := inline.migrated_plugin) and (
            refused := lacking(context.cluster, source, nodes)
        ):
            yield Refusal(
                reasons.inline_driver_missing(inline.name, csi_driver_of(source)), refused
            )


def check_provisioning_drivers(context: PodContext, group: Provisioning) -> Refusals:
    for claim, storage_class in group.claims:
        if refused := lacking(context.cluster, storage_class.provisioner, group.nodes):
            driver = csi_driver_of(storage_class.provisioner)
            yield Refusal(reasons.driver_missing(claim, driver), refused)


def lacking(cluster: Cluster, provisioner: str, nodes: Set[str]) -> Set[str]:
    """Nodes whose CSINode lacks the driver, if anything shows that a CSI driver is needed at all.

    A node with no CSINode passes, unless the CSIDriver says otherwise.
    """
    driver = csi_driver_of(provisioner)
    running, declared = cluster.nodes_by_driver.of(driver), cluster.drivers.get(driver)
    if provisioner == PORTWORX.name:  # the one plugin that some supported kubelets still have
        return (nodes - running) & cluster.nodes_by_migrated_plugin.of(provisioner)
    if declared and declared.spec.prevent_pod_scheduling_if_missing:
        return nodes - running
    is_csi = running or declared or driver != provisioner
    if not is_csi or len(running) == len(cluster.nodes_with_csi_node):
        return set()
    return (nodes - running) & cluster.nodes_with_csi_node


@on(CSINode)
def csi_node_changed(cluster: Cluster, change: Change[CSINode]) -> Hints:
    old, new = change
    if not (old and new) or (old.spec, old.migrated_plugins) != (new.spec, new.migrated_plugins):
        yield Hint(ANY_POD, {change.latest.name})


@on(CSIDriver)
def csi_driver_changed(cluster: Cluster, change: Change[CSIDriver]) -> Hints:
    old, new = change
    if not (old and new) or old.spec != new.spec:
        yield Hint(ANY_POD)


BOUND_DRIVERS = Rule(check_bound_drivers, (csi_node_changed, csi_driver_changed))
PROVISIONING_DRIVERS = Rule(check_provisioning_drivers, BOUND_DRIVERS.events)
