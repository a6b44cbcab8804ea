"""Scores from 0 to 10 for the nodes that fit.

Nodes are measured against the best among them, not against an empty disk: a 10Gi claim takes
about 1% of a 1Ti disk and of a 4Ti one, and absolute scores could not tell them apart.
"""

from collections import defaultdict
from collections.abc import Set
from typing import NamedTuple

from extender.cluster.containers import SetIndex
from extender.cluster.indexes.nodes_by_value import Level
from extender.drivers import driver_of
from extender.objects.selectors import BETA_ZONE, EVERYTHING, ZONE
from extender.rules.capacity import reported_demands
from extender.rules.clone import source_volume
from extender.rules.model import Provisioning, Verdict
from extender.rules.replicas import replicated_bytes, score_replicas
from extender.rules.shared_claims import still_attached
from extender.rules.static_volumes import StaticMatcher

MAX_SCORE = 10

Measure = dict[str, Level]  # bytes, by node


class Scores(NamedTuple):
    by_node: dict[str, int]  # a node that is left out scores 0
    measures: dict[str, Measure]  # what they rest on, by its name

    def explain(self, node: str) -> str:
        grounds = [
            f"{name}: {_size(measure[node])} there, "
            f"{_size(min(measure.values()))} to {_size(max(measure.values()))} on all"
            if node in measure
            else f"{name}: none there"
            for name, measure in self.measures.items()
            if measure
        ]
        why = "; ".join(grounds) or "storage favours no node"
        return f"{self.by_node.get(node, 0)} of {MAX_SCORE}, by {why}"


def _size(level: Level) -> str:
    return f"{float(level) / 2**30:.4g}Gi"


def score(verdict: Verdict, pack: bool) -> Scores:
    context = verdict.context
    replicas = score_replicas(context, verdict.fits)
    measures: dict[str, Measure] = {"data in replicas": dict(replicated_bytes(context))}
    if not replicas and (attached := still_attached(context)):
        measures["disks that are still attached"] = dict(attached)
        replicas = dict.fromkeys(attached.keys() & verdict.fits, MAX_SCORE)
    if not context.delayed:
        return Scores(replicas, measures)
    rooms = {f'room in class "{name}"': room for name, room in _room_by_class(verdict).items()}
    sizes = _static_sizes(verdict)
    rankings = [
        _rank(part, least_is_best)
        for measure, least_is_best in (*((room, pack) for room in rooms.values()), (sizes, True))
        for part in _within_zones(verdict, measure)
        if part
    ]
    scores, measures["clone's source"] = _prefer_clone_sources(verdict, _mean(rankings))
    if replicas:  # data that exists outweighs room for more
        nodes = scores.keys() | replicas
        scores = {node: (4 * replicas.get(node, 0) + scores.get(node, 0)) // 5 for node in nodes}
    return Scores(scores, {**measures, **rooms, "size of the free volumes": sizes})


def _room_by_class(verdict: Verdict) -> dict[str, Measure]:
    """A budget goes before a report, since it says how much of the disk is meant to be used."""
    context = verdict.context
    measures: dict[str, Measure] = defaultdict(dict)
    for claims, members in verdict.provisioning:
        nodes = members & verdict.fits
        for demand, pools in reported_demands(context, Provisioning(claims, nodes)):
            measures[demand.storage_class.name] |= pools.by_room.of(nodes)
        for storage_class in {storage_class for _, storage_class in claims}:
            disks = context.cluster.ledger.disks
            if driver_of(storage_class.provisioner).has_disks and disks.are_known:
                measures[storage_class.name] |= disks.by_room(storage_class).of(nodes)
            budgets = context.cluster.ledger.budgets[storage_class.name]
            is_directory = driver_of(storage_class.provisioner).uses_node_file_system
            is_reported = context.cluster.tracks_capacity(storage_class)
            if budgets.has_default if is_reported else (budgets.is_enforced or is_directory):
                measures[storage_class.name] |= budgets.by_free_space.of(nodes)
    return measures


def _static_sizes(verdict: Verdict) -> Measure:
    """The total size of the existing volumes that the pod would take."""
    delayed = len(verdict.context.delayed)
    matching = [members for claims, members in verdict.provisioning if len(claims) < delayed]
    sizes: Measure = {}
    if nodes := set().union(*matching) & verdict.fits:
        for offers in StaticMatcher(verdict.context).match(nodes).values():
            for node, (size, _) in offers.items():
                sizes[node] = sizes.get(node, 0) + size
    return sizes


def _within_zones(verdict: Verdict, measure: Measure) -> list[Measure]:
    """For a pod that spreads over zones, rank each zone apart: then none is favoured."""
    spread = verdict.context.pod.spec.topology_spread_constraints
    key = next((c.topology_key for c in spread if c.topology_key in (ZONE, BETA_ZONE)), None)
    if key is None:
        return [measure]
    labels = verdict.context.topology.nodes.labels
    zones: SetIndex[str | None, str] = SetIndex()
    for node in measure:
        zones.add(labels[node].get(key), node)
    return [{node: measure[node] for node in nodes} for nodes in zones.values()]


def _rank(measure: Measure, least_is_best: bool) -> dict[str, int]:
    """Only the best get 10. Each tenth of the largest figure away from them costs a point."""
    least, most = float(min(measure.values())), float(max(measure.values()))
    best, tenth = least if least_is_best else most, max(most, most - least, 1) / MAX_SCORE
    return {node: int(MAX_SCORE - abs(best - value) / tenth) for node, value in measure.items()}


def _mean(rankings: list[dict[str, int]]) -> dict[str, int]:
    if len(rankings) == 1:
        return rankings[0]
    scores: dict[str, list[int]] = defaultdict(list)
    for ranking in rankings:
        for node, value in ranking.items():
            scores[node].append(value)
    return {node: sum(values) // len(values) for node, values in scores.items()}


def _prefer_clone_sources(
    verdict: Verdict, scores: dict[str, int]
) -> tuple[dict[str, int], Measure]:
    """Nodes that reach a clone's source score 6 to 10, and the others 0 to 4."""
    context = verdict.context
    near: Set[str] = verdict.fits
    size = 0
    for claim, _ in context.delayed:
        if (source := source_volume(context, claim)) and source.topology != EVERYTHING:
            near = near & context.topology.nodes.select(source.topology)
            size += source.spec.capacity.bytes
    if len(near) in (0, len(verdict.fits)):
        return scores, {}
    scores = {n: scores.get(n, 0) * 4 // MAX_SCORE + (6 if n in near else 0) for n in verdict.fits}
    return scores, dict.fromkeys(near, size)
