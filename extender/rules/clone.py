"""A node-local driver makes a clone beside its source, whichever node was selected."""

from extender.cluster.indexes.locality import is_one_node
from extender.drivers import driver_of
from extender.objects.volumes import PersistentVolume, PersistentVolumeClaim
from extender.rules import reasons
from extender.rules.model import PodContext, Provisioning, Refusal, Refusals, Rule


def check_clone_source(context: PodContext, group: Provisioning) -> Refusals:
    for claim, storage_class in group.claims:
        is_remote = driver_of(storage_class.provisioner).clones_anywhere
        source = None if is_remote else source_volume(context, claim)
        if source and is_one_node(source.topology, context.topology, context.cluster.topology):
            refused = group.nodes - context.topology.nodes.select(source.topology)
            yield Refusal(reasons.clone_source_elsewhere(claim, source), refused)


def source_volume(context: PodContext, claim: PersistentVolumeClaim) -> PersistentVolume | None:
    source = context.cluster.claims.get(claim.clone_source or "")
    return context.cluster.volumes.get(source.spec.volume_name) if source else None


CLONE_SOURCE = Rule(check_clone_source)
