"""Node affinity, label selectors and allowed topologies, reduced to one `Selector` form."""

import operator
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache

from msgspec import field

from extender.objects.meta import Labels, Value

# `matchFields` becomes a requirement on this key, which no real label can have.
NODE_NAME = "(metadata.name)"

HOSTNAME = "kubernetes.io/hostname"
ZONE = "topology.kubernetes.io/zone"
REGION = "topology.kubernetes.io/region"
BETA_ZONE = "failure-domain.beta.kubernetes.io/zone"
BETA_REGION = "failure-domain.beta.kubernetes.io/region"

_NAME = r"[A-Za-z0-9](?:[-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?"
_DNS_LABEL = r"[a-z0-9](?:[-a-z0-9]*[a-z0-9])?"
_LABEL_KEY = re.compile(rf"(?:(?=[^/]{{1,253}}/){_DNS_LABEL}(?:\.{_DNS_LABEL})*/)?{_NAME}")
_LABEL_VALUE = re.compile(rf"(?:{_NAME})?")
_INTEGER = re.compile(r"([+-]?)0*([0-9]{1,19})")
_COMPARISONS = {"Gt": operator.gt, "Lt": operator.lt}


def _int64(text: str) -> int | None:
    """Go's ParseInt, which is stricter than `int`."""
    match = _INTEGER.fullmatch(text)
    number = int(match[1] + match[2]) if match else None
    return number if number is not None and -(2**63) <= number < 2**63 else None


class Requirement(Value, frozen=True):
    key: str = ""
    operator: str = ""
    values: tuple[str, ...] = ()

    def accepts(self, value: str | None) -> bool:
        """Whether a label with this value, or None for no label, meets the requirement."""
        match self.operator:
            case "In":
                return value in self.values
            case "NotIn":
                return value not in self.values
            case "Exists":
                return value is not None
            case "DoesNotExist":
                return value is None
        number = None if value is None else _int64(value)
        return number is not None and _COMPARISONS[self.operator](number, int(self.values[0]))

    def is_valid(self) -> bool:
        if not _LABEL_KEY.fullmatch(self.key) or not all(map(_LABEL_VALUE.fullmatch, self.values)):
            return False
        if self.operator in _COMPARISONS:
            return len(self.values) == 1 and _int64(self.values[0]) is not None
        return self.operator in (("In", "NotIn") if self.values else ("Exists", "DoesNotExist"))

    def __str__(self) -> str:
        key = "metadata.name" if self.key == NODE_NAME else self.key
        values = ", ".join(self.values[:4]) + (", ..." if len(self.values) > 4 else "")
        words = {"Exists": "set", "DoesNotExist": "unset", "Gt": f"> {values}", "Lt": f"< {values}"}
        return f"{key} {words.get(self.operator, f'{self.operator.lower()} ({values})')}"


Label = tuple[str, str]
Term = tuple[Requirement, ...]  # all must hold
Selector = tuple[Term, ...]  # any may hold

EVERYTHING: Selector = ((),)
NOTHING: Selector = ()


def matches(selector: Selector, labels: Mapping[str, str]) -> bool:
    return any(all(r.accepts(labels.get(r.key)) for r in term) for term in selector)


def with_all(selector: Selector, requirements: Sequence[Requirement]) -> Selector:
    """The selector, narrowed by more requirements."""
    return tuple((*term, *requirements) for term in selector)


def labels_needed(selector: Selector) -> Iterator[Label | None]:
    """Keys to index a selector by: whatever it matches has one among its `labels_offered`."""
    for term in selector:
        needed = next((r for r in term if r.operator == "In"), None)
        yield from [(needed.key, value) for value in needed.values] if needed else [None]


def labels_offered(labels: Labels) -> list[Label | None]:
    """None stands for the selectors that need no label in particular."""
    return [None, *labels.items()]


def node_named(name: str) -> Selector:
    return ((Requirement(NODE_NAME, "In", (name,)),),)


def describe(selector: Selector) -> str:
    return " or ".join(" and ".join(map(str, term)) for term in selector) or "a valid term"


def _any_of(terms: Iterable[Term]) -> Selector:
    """An empty or invalid term matches no node, but leaves the other terms alone."""
    return tuple(term for term in terms if term and all(map(_is_usable, term)))


@lru_cache(maxsize=16384)
def _is_usable(requirement: Requirement) -> bool:
    if requirement.key == NODE_NAME:
        return requirement.operator in ("In", "NotIn") and len(requirement.values) == 1
    return requirement.is_valid()


class NodeSelectorTerm(Value, frozen=True):
    match_expressions: tuple[Requirement, ...] = ()
    match_fields: tuple[Requirement, ...] = ()


class NodeSelector(Value, frozen=True, cache_hash=True):
    node_selector_terms: tuple[NodeSelectorTerm, ...] = ()


@lru_cache(maxsize=16384)
def node_selector(required: NodeSelector | None) -> Selector:
    """Unlike the stock scheduler's reading of a volume's affinity, this honours `matchFields`."""
    if required is None:
        return EVERYTHING
    return _any_of(
        term.match_expressions
        + tuple(Requirement(NODE_NAME, r.operator, r.values) for r in term.match_fields)
        for term in required.node_selector_terms
    )


class TopologySelectorTerm(Value, frozen=True):
    match_label_expressions: tuple[Requirement, ...] = ()


@lru_cache(maxsize=256)
def topology_selector(terms: tuple[TopologySelectorTerm, ...]) -> Selector:
    if not terms:
        return EVERYTHING
    return _any_of(
        tuple(Requirement(r.key, "In", r.values) for r in term.match_label_expressions)
        for term in terms
    )


class LabelSelector(Value, frozen=True):
    match_labels: Labels = field(default_factory=dict)
    match_expressions: tuple[Requirement, ...] = ()

    def __hash__(self) -> int:
        return hash((frozenset(self.match_labels.items()), self.match_expressions))

    @property
    def selector(self) -> Selector:
        """An empty label selector matches everything, and an invalid one nothing."""
        equalities = sorted(self.match_labels.items())
        term = (*(Requirement(k, "In", (v,)) for k, v in equalities), *self.match_expressions)
        if any(r.operator in _COMPARISONS for r in term):
            return NOTHING
        return _any_of([term]) if term else EVERYTHING
