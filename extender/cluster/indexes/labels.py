"""Selectors answered by looking up label values, not by visiting every object."""

from collections.abc import Set

from extender.cluster.containers import SetIndex, Table
from extender.objects.meta import Labels
from extender.objects.selectors import Requirement, Selector, Term

# A result this small costs less to compute again than to keep.
_FEW = 8


class LabelIndex:
    """Names by label value. Several names may share a value, and a value may match none."""

    def __init__(self) -> None:
        self.names: set[str] = set()
        self.labels: dict[str, Labels] = {}
        self._keys: set[str] = set()  # that some object has had
        # By key, then by value. Few keys are ever selected by, so each is indexed when asked for.
        self._by_key: Table[str, SetIndex[str, str]] = Table(self._index)
        self._selected: Table[Selector, set[str]] = Table(self._select, limit=64)

    def put(self, name: str, labels: Labels | None) -> None:
        """Set an object's labels, or with None remove it."""
        old = self.labels.pop(name, {})
        for key in self._by_key.keys() & old.keys():
            self._by_key[key].discard(old[key], name)
        self.names.discard(name)
        if labels is not None:
            self.names.add(name)
            self.labels[name] = labels
            self._keys.update(labels)
            for key in self._by_key.keys() & labels.keys():
                self._by_key[key].add(labels[key], name)
        self._selected.clear()

    def select(self, selector: Selector) -> Set[str]:
        """The names that match. The result is valid until the next `put`."""
        if len(selector) == 1 and len(selector[0]) == 1:  # as in each local volume's affinity
            (only,) = selector[0]
            if only.operator == "In" and len(only.values) == 1 and only.key in self._keys:
                return self._by_key[only.key].of(only.values[0])
        return (
            self._select(selector) if self.at_most(selector) <= _FEW else self._selected[selector]
        )

    def at_most(self, selector: Selector) -> int:
        """A cheap upper bound on the size of `select`."""
        return sum(len(names) for term in selector for names in self._candidates(term))

    def _index(self, key: str) -> SetIndex[str, str]:
        by_value: SetIndex[str, str] = SetIndex()
        for name, labels in self.labels.items():
            if key in labels:
                by_value.add(labels[key], name)
        return by_value

    def _having(self, requirement: Requirement) -> list[set[str]]:
        """For each of its values, the names with that label."""
        key = requirement.key
        return [*map(self._by_key[key].of, requirement.values)] if key in self._keys else []

    def _candidates(self, term: Term) -> list[set[str]]:
        """Sets that between them hold every match: those of the most selective `In`."""
        choices = (self._having(r) for r in term if r.operator == "In")
        return min(choices, key=lambda sets: sum(map(len, sets)), default=[self.names])

    def _select(self, selector: Selector) -> set[str]:
        selected: set[str] = set()
        for term in selector:
            names = set().union(*self._candidates(term))
            for requirement in term:
                names = self._meeting(requirement, names)
            selected |= names
        return selected

    def _meeting(self, requirement: Requirement, names: set[str]) -> set[str]:
        key = requirement.key
        if requirement.operator not in ("In", "NotIn") or len(names) <= _FEW:
            return {name for name in names if requirement.accepts(self.labels[name].get(key))}
        listed = set().union(*(names & having for having in self._having(requirement)))
        return listed if requirement.operator == "In" else names - listed
