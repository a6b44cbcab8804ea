"""What an explanation is made of."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum, auto
from functools import cached_property

from extender.objects.pod import Pod
from extender.rules.model import Undecided
from extender.rules.reasons import Cause


class Diagnosis(StrEnum):
    """Stable codes for what filter cannot see, or does not tell apart. `Cause` has the rest."""

    HEALTHY = auto()
    STORAGE_FINE = auto()
    COULD_NOT_TELL = auto()
    NO_NODES = auto()
    NO_SCHEDULER = auto()
    SCHEDULING_GATED = auto()
    SCHEDULER_SKIPPED = auto()

    NODE_CORDONED = auto()
    NODE_NOT_READY = auto()
    NODE_TAINTED = auto()
    NODE_NOT_SELECTED = auto()
    NODE_FULL = auto()
    NODE_DOWN = auto()

    VOLUME_NODE_GONE = auto()
    VOLUME_LABEL_MISMATCH = auto()
    VOLUMES_CONFLICT = auto()

    EPHEMERAL_CLAIM_OVERDUE = auto()
    CLASS_UNSET = auto()
    CLASS_EMPTY = auto()
    CLASS_NOT_FOUND = auto()
    CLASS_HAS_NO_VOLUMES = auto()
    CAPACITY_NOT_PUBLISHED = auto()
    CAPACITY_ZERO = auto()

    SELECTED_NODE_GONE = auto()
    SELECTED_NODE_UNUSABLE = auto()
    PROVISIONING = auto()
    PROVISIONING_FAILING = auto()
    PROVISIONING_STALLED = auto()

    VOLUME_IN_USE_ELSEWHERE = auto()
    VOLUME_ATTACHED_ELSEWHERE = auto()
    MOUNT_FAILING = auto()


Code = Cause | Diagnosis


class Status(StrEnum):
    """From the gravest down."""

    STUCK = auto()
    UNKNOWN = auto()
    WAITING = auto()  # for something that normally comes
    OK = auto()

    @property
    def rank(self) -> int:
        return list(Status).index(self)


@dataclass(frozen=True)
class Step:
    text: str
    kubectl: tuple[str, ...] = ()  # the arguments of a command that does it
    warning: str = ""  # how it can lose data


Notes = Iterable[str | Step]


@dataclass
class Finding:
    """The summary is posted as an event, so it holds no age or figure that moves by itself.

    Those go in the notes, which may be a generator: it runs only for someone who reads them.
    """

    cause: Code
    summary: str
    notes: Notes = ()
    status: Status = Status.STUCK

    @property
    def details(self) -> list[str]:
        return [note for note in self._notes if isinstance(note, str)]

    @property
    def steps(self) -> list[Step]:
        return [note for note in self._notes if isinstance(note, Step)]

    @cached_property
    def _notes(self) -> list[str | Step]:
        return list(self.notes)


def could_not_tell(error: Undecided) -> Finding:
    step = Step("Run this again with the right to read them, or on a dump that holds them.")
    return Finding(Diagnosis.COULD_NOT_TELL, str(error), [step], Status.UNKNOWN)


@dataclass
class Explanation:
    pod: Pod
    findings: list[Finding]  # at least one, the gravest first
    not_checked: list[str]

    @property
    def status(self) -> Status:
        return self.findings[0].status

    @property
    def cause(self) -> Code:
        return self.findings[0].cause

    @property
    def verdict(self) -> str:
        first, *others = (f for f in self.findings if f.status is self.status)
        more = f" (and {len(others)} more cause{'s' * (len(others) > 1)})"
        return first.summary + (more if others else "")


def by_cause(explanations: Iterable[Explanation]) -> dict[Code, list[Explanation]]:
    """The gravest and then the largest group first."""
    groups: dict[Code, list[Explanation]] = {}
    for explanation in sorted(explanations, key=lambda e: (e.status.rank, e.pod.key)):
        groups.setdefault(explanation.cause, []).append(explanation)
    return dict(sorted(groups.items(), key=lambda g: (g[1][0].status.rank, -len(g[1]))))
