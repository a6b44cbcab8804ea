"""Match delayed claims to volumes that exist already.

As in the stock scheduler, claims choose from the smallest up, each takes the smallest volume that
is left, and none gives one back.
"""

from collections import defaultdict
from collections.abc import Set
from itertools import compress

from extender.cluster.changes import Change
from extender.cluster.indexes.available import (
    AvailableVolumes,
    Criteria,
    SizeAndName,
    size_and_name,
)
from extender.cluster.view import Cluster
from extender.objects.volumes import PersistentVolume, PersistentVolumeClaim
from extender.rules.competing_claims import ClaimSet, CompetingClaims, UnboundClaim
from extender.rules.events import Hint, Hints, on, with_class
from extender.rules.model import PodContext, Provisioning

# Up to here, set operations for each pair of claims cost less than a visit to each node.
_FEW_CLAIMS = 8


class StaticMatcher:
    def __init__(self, context: PodContext) -> None:
        self._topology = context.topology
        self._delayed = sorted(context.delayed, key=lambda delayed: delayed.claim.request.value)
        # The claims that look for a volume, by their bits.
        self._claims: dict[ClaimSet, PersistentVolumeClaim] = {}
        # Those that a volume's `claimRef` names. No other volume will do for them.
        self._reserved: dict[ClaimSet, PersistentVolume] = {}
        # The others, by the available volumes of their class, if it has any.
        self._unbound: dict[AvailableVolumes, list[UnboundClaim]] = defaultdict(list)
        for position, (claim, _) in enumerate(self._delayed):
            if claim.selected_node is not None:
                continue
            self._claims[bit := 1 << position] = claim
            if volume := _reserved_volume(context.cluster, claim):
                self._reserved[bit] = volume
            elif (available := self._topology.available[claim.class_name]).by_name:
                unbound = UnboundClaim(bit, claim.request.value, Criteria.of(claim))
                self._unbound[available].append(unbound)

    def match(self, nodes: Set[str]) -> dict[PersistentVolumeClaim, dict[str, SizeAndName]]:
        """For each claim that looks for a volume, the one that it gets on each node."""
        matches: dict[ClaimSet, dict[str, SizeAndName]] = {bit: {} for bit in self._claims}
        for bit, volume in self._reserved.items():
            reach = nodes & self._topology.nodes.select(volume.topology)
            matches[bit] = dict.fromkeys(reach, size_and_name(volume))
        for available, claims in self._unbound.items():
            if len(claims) == 1:
                bit, size, criteria = claims[0]
                matches[bit] = available.suitable[criteria].smallest(size, nodes)
                continue
            for members, assignment in CompetingClaims(available, claims).assign(nodes):
                for bit, chosen in assignment.items():
                    at = matches[bit]
                    for node in members:
                        at[node] = chosen
        return {claim: matches[bit] for bit, claim in self._claims.items()}

    def left_to_provision(self, nodes: Set[str]) -> list[Provisioning]:
        """Split the nodes by which claims get no volume there."""
        if not self._delayed:
            return [Provisioning((), nodes)]
        # One digit for each claim, in their order: 1 if it has a volume.
        groups = {
            f"{matched:0{len(self._delayed)}b}"[::-1]: members
            for matched, members in self._nodes_by_matched_claims(nodes).items()
            if members
        }
        return [
            Provisioning(tuple(compress(self._delayed, map("0".__eq__, digits))), groups[digits])
            for digits in sorted(groups, reverse=True)
        ]

    def _nodes_by_matched_claims(self, nodes: Set[str]) -> dict[ClaimSet, Set[str]]:
        select = self._topology.nodes.select
        by_claim = {bit: select(volume.topology) & nodes for bit, volume in self._reserved.items()}
        by_node: dict[str, ClaimSet] = defaultdict(int)
        for available, claims in self._unbound.items():
            contested = nodes
            if len(self._claims) <= _FEW_CLAIMS:
                counted, contested = _count_volumes(available, claims, nodes)
                by_claim |= counted
            if contested:
                for members, assignment in CompetingClaims(available, claims).assign(contested):
                    matched = sum(assignment)
                    for node in members:
                        by_node[node] |= matched
        return _split(nodes, by_claim, by_node)


def _count_volumes(
    available: AvailableVolumes, claims: list[UnboundClaim], nodes: Set[str]
) -> tuple[dict[ClaimSet, Set[str]], Set[str]]:
    """The nodes on which each claim gets a volume, and the nodes that counting cannot decide.

    Among claims with the same criteria, one gets a volume if the node has one as large as it, two
    as large as the claim before it, and so on. Claims with other criteria may or may not take the
    same volumes first, so a node that suits both is left undecided.
    """
    alike: dict[Criteria, list[UnboundClaim]] = defaultdict(list)
    for claim in claims:
        alike[claim.criteria].append(claim)
    found: dict[ClaimSet, Set[str]] = {}
    seen: set[str] = set()
    contested: set[str] = set()
    for criteria, peers in alike.items():
        suitable, left = available.suitable[criteria], available.narrow(criteria.selector, nodes)
        for position, claim in enumerate(peers):
            for count, peer in enumerate(peers[position::-1], start=1):
                left = suitable.nodes_with(count, peer.size, left)
            found[claim.bit] = left
        if len(alike) > 1:
            contested |= seen & found[peers[0].bit]
            seen |= found[peers[0].bit]
    return {bit: at - contested if contested else at for bit, at in found.items()}, contested


def _split(
    nodes: Set[str], by_claim: dict[ClaimSet, Set[str]], by_node: dict[str, ClaimSet]
) -> dict[ClaimSet, Set[str]]:
    """Group the nodes by their matched claims, some known claim by claim and some node by node."""
    groups = {0: nodes}
    for bit, has_volume in by_claim.items():
        groups = {
            matched: part
            for before, members in groups.items()
            for matched, part in (
                (before | bit, has_volume & members),
                (before, members - has_volume if has_volume else members),
            )
            if part
        }
    if not by_node:
        return groups
    finer: dict[ClaimSet, set[str]] = defaultdict(set)
    for before, members in groups.items():
        for node in members:
            finer[before | by_node.get(node, 0)].add(node)
    return dict(finer)


def _reserved_volume(cluster: Cluster, claim: PersistentVolumeClaim) -> PersistentVolume | None:
    volumes = (v for v in cluster.volumes_by_claim[claim.key] if _is_reserved(v, claim))
    return min(volumes, key=size_and_name, default=None)


def _is_reserved(volume: PersistentVolume, claim: PersistentVolumeClaim) -> bool:
    """A volume that names the claim need not meet its selector or access modes."""
    return (
        volume.is_reserved_for(claim)
        and volume.class_name == claim.class_name
        and volume.spec.capacity.value >= claim.request.value
        and volume.spec.volume_mode == claim.spec.volume_mode
        and volume.spec.volume_attributes_class_name == claim.spec.volume_attributes_class_name
        and not volume.is_deleting
    )


@on(PersistentVolume)
def volume_became_available(cluster: Cluster, change: Change[PersistentVolume]) -> Hints:
    """It spares a claim its provisioning, and so could reverse any of the rules for that."""
    if (volume := change.new) and volume.is_available:
        yield Hint(with_class(volume.class_name), cluster.topology.nodes.select(volume.topology))
