"""A node has to run the CSI driver of each volume that it mounts or provisions."""

from collections.abc import Set

from extender.cluster.view import Cluster
from extender.rules import reasons
from extender.rules.model import PodVolumes, Provisioning, Refusal, Refusals


def check_bound_drivers(volumes: PodVolumes, nodes: Set[str]) -> Refusals:
    for claim, volume in volumes.bound:
        if (csi := volume.spec.csi) and (refused := lacking(volumes.cluster, csi.driver, nodes)):
            yield Refusal(reasons.driver_missing(claim, csi.driver), refused)


def check_provisioning_drivers(volumes: PodVolumes, group: Provisioning) -> Refusals:
    for claim, storage_class in group.claims:
        if refused := lacking(volumes.cluster, storage_class.provisioner, group.nodes):
            yield Refusal(reasons.driver_missing(claim, storage_class.provisioner), refused)


def lacking(cluster: Cluster, driver: str, nodes: Set[str]) -> Set[str]:
    """Nodes whose CSINode lacks the driver, if anything shows that it is a CSI driver at all."""
    running = cluster.nodes_by_driver.of(driver)
    is_csi = bool(running) or driver in cluster.drivers
    if not is_csi or len(running) == len(cluster.nodes_with_csi_node):
        return set()
    return (nodes - running) & cluster.nodes_with_csi_node
