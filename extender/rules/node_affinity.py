"""A bound volume's node affinity. For a local volume this narrows the field to one node."""

from collections.abc import Set

from msgspec.structs import replace

from extender.objects.selectors import BETA_REGION, BETA_ZONE, REGION, ZONE, Requirement, Selector
from extender.objects.volumes import PersistentVolume
from extender.rules import reasons
from extender.rules.driver import csi_node_changed
from extender.rules.model import PodContext, Refusal, Refusals, Rule


def check_node_affinity(context: PodContext, nodes: Set[str]) -> Refusals:
    for claim, volume in context.bound:
        for topology, subject in topologies_of(context, volume, nodes):
            if refused := subject - context.topology.nodes.select(topology):
                yield Refusal(reasons.volume_node_affinity(claim, volume, topology), refused)


def topologies_of(
    context: PodContext, volume: PersistentVolume, nodes: Set[str]
) -> list[tuple[Selector, Set[str]]]:
    """The affinity that each node has to meet: a node that has migrated to CSI has its own."""
    plugin, _ = volume.spec.in_tree_disk or (None, None)
    if plugin is None or plugin.zone_key is None:
        return [(volume.topology, nodes)]
    migrated = nodes & context.cluster.nodes_by_migrated_plugin.of(plugin.name)
    return [(volume.topology, nodes - migrated), (_translate(volume, plugin.zone_key), migrated)]


def _translate(volume: PersistentVolume, csi_zone_key: str) -> Selector:
    """An in-tree volume's affinity in terms of its CSI driver's zone key."""
    topology, labels = volume.topology, volume.metadata.labels
    required = volume.spec.node_affinity.required
    written = (
        [r for t in required.node_selector_terms for r in t.match_expressions] if required else []
    )
    keys = {r.key for r in written}
    zone_key = next((k for where in (keys, labels) for k in (ZONE, BETA_ZONE) if k in where), ZONE)

    renames = {BETA_REGION: REGION} if zone_key == BETA_ZONE else {}
    if any(r.key == zone_key and r.values for r in written):
        renames[zone_key] = csi_zone_key
    elif zones := sorted({zone.strip() for zone in labels.get(zone_key, "").split("__")} - {""}):
        in_zones = Requirement(csi_zone_key, "In", tuple(zones))
        # A term that was empty, and so matched nothing, now has something to match.
        terms = required.node_selector_terms if required else ()
        emptied = [() for t in terms if not t.match_expressions and not t.match_fields]
        topology = tuple((*term, in_zones) for term in (*topology, *emptied))
    return tuple(
        tuple(replace(r, key=renames.get(r.key, r.key)) for r in term) for term in topology
    )


NODE_AFFINITY = Rule(check_node_affinity, (csi_node_changed,))
