"""A node-local driver makes a clone beside its source, whichever node was selected."""

from extender.objects.selectors import Selector
from extender.objects.volumes import PersistentVolume, PersistentVolumeClaim
from extender.rules import reasons
from extender.rules.model import PodVolumes, Provisioning, Refusal, Refusals


def check_clone_source(volumes: PodVolumes, group: Provisioning) -> Refusals:
    for claim, _ in group.claims:
        source = source_volume(volumes, claim)
        if source and _is_confined_to_one_node(volumes, source.topology):
            refused = group.nodes - volumes.topology.nodes.select(source.topology)
            yield Refusal(reasons.clone_source_elsewhere(claim, source), refused)


def source_volume(volumes: PodVolumes, claim: PersistentVolumeClaim) -> PersistentVolume | None:
    source = volumes.cluster.claims.get(claim.clone_source or "")
    return volumes.cluster.volumes.get(source.spec.volume_name) if source else None


def _is_confined_to_one_node(volumes: PodVolumes, topology: Selector) -> bool:
    """A zone that happens to hold a single node does not make a volume node-local."""
    if any(all(r.key.endswith(("/zone", "/region")) for r in term) for term in topology):
        return False
    in_request = volumes.topology.nodes.select(topology)
    return len(in_request | volumes.cluster.topology.nodes.select(topology)) <= 1
