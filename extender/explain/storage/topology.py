"""Bound volumes that no node can reach, alone or together."""

from collections.abc import Iterator, Mapping, Sequence, Set
from itertools import combinations, product

from extender.cluster.indexes.locality import host_of, names_a_node
from extender.explain.evidence.evidence import Evidence, remembered_of_nodes
from extender.explain.evidence.mounts import Mount
from extender.explain.findings import Diagnosis, Finding, Notes, Step
from extender.explain.storage.driver_logs import driver_absent
from extender.explain.words import (
    NO_FINALIZERS,
    RETAIN,
    claims_named,
    deletion,
    kubectl,
    nodes_named,
    some,
)
from extender.objects import kinds
from extender.objects.node import Node, selectable
from extender.objects.selectors import (
    BETA_REGION,
    BETA_ZONE,
    EVERYTHING,
    HOSTNAME,
    NODE_NAME,
    REGION,
    ZONE,
    Requirement,
    Term,
    describe,
)
from extender.objects.sources import csi_driver_of
from extender.objects.volumes import PersistentVolume
from extender.rules.model import PodContext, Unread
from extender.rules.node_affinity import topologies_of
from extender.rules.reasons import Cause
from extender.rules.zone import zone_requirements

_STANDARD_KEYS = (HOSTNAME, NODE_NAME, ZONE, REGION, BETA_ZONE, BETA_REGION)


def needs(volume: PersistentVolume) -> str:
    parts = [describe(volume.topology)] if volume.topology != EVERYTHING else []
    return " and ".join(dict.fromkeys([*parts, *map(str, zone_requirements(volume))]))


def unreachable(evidence: Evidence, mount: Mount) -> Finding:
    """Tells a missing driver or a wrong label from a node that is gone, which costs the data."""
    claim, volume = mount.context.bound[0]
    if not evidence.reader.has_all(kinds.NODES):
        evidence.every(kinds.NODES, f'whether the node of volume "{volume.name}" exists')
    opening = f'claim "{claim.name}" is on volume "{volume.name}", which needs {needs(volume)}'
    driver = _driver_of(volume)
    terms = _terms(evidence, mount.context, volume)
    if blank := next(
        (r for term in terms for r in term if r.values == ("",) and _scope(r.key)), None
    ):
        summary = f'volume "{volume.name}" of claim "{claim.name}" has no {_scope(blank.key)}'
        notes = [
            "Its driver was not told where the disk is, so no new node can help. Keep the claim.",
            *_recreate_volume(volume, f"with the disk's real {blank.key}"),
        ]
        return Finding(Diagnosis.VOLUME_LABEL_MISMATCH, f'{summary}: {blank.key} is ""', notes)
    near_misses = [miss for term in terms for miss in _near_misses(evidence, term)]

    driver_keys = {r.key for term in terms for r in term if driver and r.key not in _STANDARD_KEYS}
    if (
        driver
        and driver_keys
        and (finding := _lacking_driver(evidence, volume, driver, driver_keys, near_misses))
    ):
        finding.summary = f'claim "{claim.name}" is on volume "{volume.name}", {finding.summary}'
        return finding
    if near_misses:
        return _mislabelled(volume, opening, *near_misses[0], driver if driver_keys else None)

    show_labels = ("get", "nodes", "--show-labels")
    summary = f"{opening}, and no such node exists"
    if signs := evidence.signs_of_more_nodes:
        summary = f"{opening}, and the files have no such node, but nodes may be missing from them"
        summary += f": {signs[min(signs)]}"
    if not host_of(volume):
        notes = [
            "The disk is not on a node, so its data should be intact. Keep the claim."
            if driver or volume.spec.is_on_network
            else "Keep the claim.",
            Step(
                "Add a node there, or let the autoscaler do so. The nodes that exist:", show_labels
            ),
        ]
        return Finding(Diagnosis.VOLUME_NODE_GONE, summary, notes)
    notes = [
        "Waiting will not help, unless a node with these labels is on its way.",
        Step(
            "Restore the node, or add one that has these labels and can reach the disk. "
            "To compare with the nodes that exist:",
            show_labels,
        ),
    ]
    return Finding(Diagnosis.VOLUME_NODE_GONE, summary, notes, lost_claims=(claim,))


def _driver_of(volume: PersistentVolume) -> str | None:
    if plugin := volume.spec.migrated_plugin:
        return csi_driver_of(plugin)
    return volume.spec.csi.driver if volume.spec.csi else None


def _terms(evidence: Evidence, context: PodContext, volume: PersistentVolume) -> list[Term]:
    """The affinity as nodes see it: migration to CSI renames an in-tree disk's zone key."""
    selectors = [volume.topology]
    if volume.spec.in_tree_disk:
        everywhere = evidence.select_nodes(EVERYTHING)
        with evidence.cluster.lock:
            selectors = [s for s, nodes in topologies_of(context, volume, everywhere) if nodes]
    return [(*term, *zone_requirements(volume)) for selector in selectors for term in selector]


def _lacking_driver(
    evidence: Evidence,
    volume: PersistentVolume,
    driver: str,
    keys: Set[str],
    near_misses: Sequence[tuple[Node, Requirement]],
) -> Finding | None:
    """A driver labels each node that it runs on, so a node without it matches no such volume."""
    unlabelled = {
        node.name: unmet.key
        for node, unmet in near_misses
        if unmet.key in keys and unmet.key not in node.metadata.labels
    }
    is_unused = not any(_nodes_with_key(evidence, key) for key in keys)
    if not unlabelled and not is_unused:
        return None
    running = evidence.nodes_running(driver)
    if running is None:
        raise Unread(kinds.CSI_NODES, f'whether the driver of volume "{volume.name}" is installed')
    if lacking := unlabelled.keys() - running:
        key, where = unlabelled[min(lacking)], f"it is not installed on {nodes_named(lacking)}"
    elif is_unused and not running:
        key, where = min(keys), "it is not installed on any node"
    else:
        return None
    notes = [
        f"The volume needs the node label {key}, which the driver sets when it starts.",
        "That does not harm its data. Keep the claim.",
        *driver_absent(driver),
    ]
    return Finding(Cause.DRIVER_MISSING, f"which needs CSI driver {driver}, and {where}", notes)


@remembered_of_nodes
def _nodes_with_key(evidence: Evidence, key: str) -> int:
    return sum(key in node.metadata.labels for node in evidence.all_held(kinds.NODES))


def _near_misses(evidence: Evidence, term: Term) -> Iterator[tuple[Node, Requirement]]:
    """Nodes that are evidently the ones meant, each with a requirement that it still fails."""
    # The most specific requirement decides: the right zone is no near miss for a host that is gone.
    placing = [r for r in term if _scope(r.key) and r.operator == "In"]
    if not placing:
        return
    anchor = min(placing, key=lambda r: _SCOPES.index(_scope(r.key)))
    for node in evidence.nodes(_nodes_meant(evidence, anchor)):
        labels = selectable(node.name, node.metadata.labels)
        unmet = [r for r in term if not r.accepts(labels.get(r.key))]
        if unmet and (
            names_a_node(anchor) or all(node.name in _nodes_meant(evidence, r) for r in unmet)
        ):
            yield node, next((r for r in unmet if r.key not in _STANDARD_KEYS), unmet[0])


_SCOPES = ("node", "zone", "region")


def _scope(key: str) -> str:
    """What a topology key tells apart, whoever defined it. Empty if that is not known."""
    if names_a_node(Requirement(key, "In")):
        return "node"
    return next((scope for scope in _SCOPES[1:] if key.endswith(f"/{scope}")), "")


def _nodes_meant(evidence: Evidence, requirement: Requirement) -> set[str]:
    """Nodes that have a wanted value under a key of the same meaning, or as their name."""
    scope = _scope(requirement.key)
    values = [value.lower() for value in requirement.values if requirement.operator == "In"]
    exact, by_short_name = _places(evidence, scope)
    meant = {node for value in values if scope and value for node in exact.get(value, ())}
    for value in values if scope == "node" else ():
        # A host name with and without its domain is the same host. With two domains it is not.
        meant |= by_short_name.get(value, set()) | exact.get(_short_name(value), set())
    return meant


@remembered_of_nodes
def _places(evidence: Evidence, scope: str) -> tuple[dict[str, set[str]], dict[str, set[str]]]:
    exact: dict[str, set[str]] = {}
    by_short_name: dict[str, set[str]] = {}
    nodes = evidence.all_held(kinds.NODES)
    keys = {NODE_NAME}.union(*(node.metadata.labels for node in nodes))
    for key in (key for key in keys if _scope(key) == scope != ""):
        for node in nodes:
            if value := node.name if key == NODE_NAME else node.metadata.labels.get(key):
                exact.setdefault(value.lower(), set()).add(node.name)
                if short := _short_name(value.lower()):
                    by_short_name.setdefault(short, set()).add(node.name)
    return exact, by_short_name


def _short_name(host: str) -> str:
    """Empty for an IP address, and for a name that has no domain."""
    short, dot, _ = host.partition(".")
    return short if dot and not short.isdecimal() else ""


def _mislabelled(
    volume: PersistentVolume, opening: str, node: Node, unmet: Requirement, driver: str | None
) -> Finding:
    labels, key = node.metadata.labels, unmet.key
    alike = (k for k, v in labels.items() if v in unmet.values and _scope(k) == _scope(key) != "")
    fix = None
    if key == NODE_NAME:
        difference = f"the node is named {node.name}"
    elif key in labels:
        difference = f"node {node.name} has {key}={labels[key]}"
    else:
        other = next(alike, None)
        instead = f"has {other}={labels[other]} instead" if other else f"lacks the label {key}"
        difference = f"node {node.name} {instead}"
        if driver and key not in _STANDARD_KEYS:
            fix = Step(f"Restart the node plugin of {driver} there, which sets its own labels.")
        elif unmet.operator == "In" and (other or len(unmet.values) == 1):
            value = labels[other] if other else unmet.values[0]
            text = (
                "Give the node, and any other that reaches the disk, the label that is asked for:"
            )
            fix = Step(text, kubectl("label", node, f"{key}={value}"))
    notes: Notes = [
        "The node is there, so the data need not be lost. Do not delete the claim.",
        *([fix] if fix else _recreate_volume(volume, f"with the labels of {node.name}")),
    ]
    return Finding(Diagnosis.VOLUME_LABEL_MISMATCH, f"{opening}, but {difference}", notes)


def _recreate_volume(volume: PersistentVolume, how: str) -> Notes:
    text = f"Recreate the volume object {how}, since its affinity cannot be edited."
    yield Step(f"{text} First keep its disk:", kubectl("patch", volume, "-p", RETAIN))
    yield Step("Save it, and correct its nodeAffinity:", kubectl("get", volume, "-o", "yaml"))
    yield Step("Delete the object:", deletion(volume))
    yield Step("Let it go while it is bound:", kubectl("patch", volume, "-p", NO_FINALIZERS))
    yield Step("Create it from the saved file. The claim is Lost until then, and binds again.")


def conflict(mounts: Sequence[Mount], reach: Mapping[str, Set[str]]) -> Finding | None:
    """Volumes that no node could reach together. Names two that clash, if two are enough."""
    tied = [mount for mount in mounts if mount.name in reach]
    if all(reach.values()):
        pairs = (p for p in combinations(tied, 2) if reach[p[0].name].isdisjoint(reach[p[1].name]))
        clashing: Sequence[Mount] = next(pairs, tied)
    else:  # a new node could help a volume that has none, unless the zones themselves differ
        clashing = next((pair for pair in combinations(tied, 2) if _in_different_zones(*pair)), ())
    if not clashing:
        return None
    bound = [mount.context.bound[0] for mount in clashing]
    wants = "; ".join(f'"{claim.name}" needs {needs(volume)}' for claim, volume in bound)
    notes: Notes = [
        *(f'claim "{claim.name}" allows {some(reach[claim.name])}' for claim, _ in bound),
        "More nodes cannot help: the volumes are in different places.",
        Step(
            "Copy one volume to a new claim beside the other, from a snapshot or a backup, "
            "and point the pod at that. Or mount them in separate pods."
        ),
    ]
    names = claims_named([claim.name for claim, _ in bound])
    return Finding(Diagnosis.VOLUMES_CONFLICT, f"no node can reach {names} at once: {wants}", notes)


def _in_different_zones(one: Mount, other: Mount) -> bool:
    def terms(mount: Mount) -> list[Term]:
        volume = mount.context.bound[0].volume
        return [(*term, *zone_requirements(volume)) for term in volume.topology]

    def exclude_each_other(first: Term, second: Term) -> bool:
        return any(
            a.operator == b.operator == "In"
            and _scope(a.key) == _scope(b.key) in ("zone", "region")
            and set(a.values).isdisjoint(b.values)
            for a, b in product(first, second)
        )

    pairs = list(product(terms(one), terms(other)))
    return bool(pairs) and all(exclude_each_other(*pair) for pair in pairs)
