"""Which volumes several claims of one class get on a node, in one pass over those volumes.

The stock scheduler lets each claim, from the smallest up, take the smallest volume that is left.
Handing each volume, from the smallest up, to the first claim that is left gives the same pairs,
since all claims rank the volumes alike. That way a node with two volumes costs two steps, however
many claims the pod has.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Sequence, Set
from typing import NamedTuple

from extender.cluster.containers import Table
from extender.cluster.indexes.available import AvailableVolumes, Criteria, SizeAndName
from extender.cluster.indexes.topology_groups import TopologyGroup
from extender.objects.quantity import Amount
from extender.objects.selectors import Requirement
from extender.objects.volumes import PersistentVolume

# A set of claims, with one bit for each. A lower bit is a claim that chooses earlier.
ClaimSet = int
Assignment = dict[ClaimSet, SizeAndName]  # by the claim's bit


class UnboundClaim(NamedTuple):
    bit: ClaimSet
    size: Amount
    criteria: Criteria


class CompetingClaims:
    def __init__(self, available: AvailableVolumes, claims: Sequence[UnboundClaim]) -> None:
        self._available = available
        self._claims = claims
        self._sizes = {claim.bit: claim.size for claim in claims}
        self._all = sum(self._sizes)
        self._requirements: dict[str, list[tuple[ClaimSet, Requirement]]] = defaultdict(list)
        for bit, _, criteria in claims:
            for term in criteria.selector:  # a label selector has at most one
                for requirement in term:
                    self._requirements[requirement.key].append((bit, requirement))
        self._accept_spec: dict[object, ClaimSet] = {}
        self._accept_label = Table(self._claims_accepting_label)

    def assign(self, nodes: Set[str]) -> Iterator[tuple[list[str], Assignment]]:
        """Nodes that reach the same volumes, and what the claims get there."""
        alike: dict[frozenset[TopologyGroup[PersistentVolume]], list[str]] = defaultdict(list)
        by_node, by_size = self._available.by_node, self._available.by_size
        for node in by_node.keys() & nodes:
            alike[frozenset(by_node[node])].append(node)
        alone: Table[TopologyGroup[PersistentVolume], Assignment] = Table(
            lambda group: self._hand_out(by_size[group])
        )
        for groups, members in alike.items():
            if len(groups) == 1:
                yield members, alone[next(iter(groups))]
            else:
                # A volume that no claim takes from its own group is not taken from more, either.
                wanted = sorted(volume for group in groups for volume in alone[group].values())
                yield members, self._hand_out(wanted)

    def _hand_out(self, volumes: list[SizeAndName]) -> Assignment:
        assignment: Assignment = {}
        waiting, sizes, at = self._all, self._sizes, 0
        while waiting and at < len(volumes):
            size, name = volumes[at]
            if size < (least := sizes[waiting & -waiting]):  # `n & -n` is the lowest bit
                at = bisect_left(volumes, (least,), at)
                continue
            takers = self._accepting(self._available.by_name[name], waiting)
            if takers and sizes[first := takers & -takers] <= size:
                assignment[first] = volumes[at]
                waiting ^= first
            at += 1
        return assignment

    def _accepting(self, volume: PersistentVolume, claims: ClaimSet) -> ClaimSet:
        """Those of the claims whose criteria the volume meets."""
        spec = volume.spec
        traits = spec.volume_mode, spec.volume_attributes_class_name, spec.access_modes
        if traits not in self._accept_spec:
            self._accept_spec[traits] = sum(
                bit for bit, _, c in self._claims if c.selector and c.accepts_spec(volume)
            )
        claims &= self._accept_spec[traits]
        for key in self._requirements:
            claims &= self._accept_label[key, volume.metadata.labels.get(key)]
        return claims

    def _claims_accepting_label(self, label: tuple[str, str | None]) -> ClaimSet:
        key, value = label
        return ~sum({bit for bit, wanted in self._requirements[key] if not wanted.accepts(value)})
