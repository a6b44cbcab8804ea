"""What an explanation is made of."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from enum import StrEnum, auto
from itertools import chain

from extender.objects.event import Event
from extender.objects.pod import Pod
from extender.objects.volumes import PersistentVolumeClaim
from extender.rules.model import Undecided
from extender.rules.reasons import Cause


class Diagnosis(StrEnum):
    """Stable codes for what filter cannot see, or does not tell apart. `Cause` has the rest."""

    HEALTHY = auto()
    STORAGE_FINE = auto()
    COULD_NOT_TELL = auto()
    UNEXPLAINED = auto()
    UNKNOWN_WARNING = auto()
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
    POD_AFFINITY = auto()
    POD_ANTI_AFFINITY = auto()
    TOPOLOGY_SPREAD = auto()
    HOST_PORT = auto()
    PREEMPTING = auto()
    SCALING_UP = auto()

    VOLUME_NODE_GONE = auto()
    VOLUME_LABEL_MISMATCH = auto()
    VOLUMES_CONFLICT = auto()

    EPHEMERAL_CLAIM_OVERDUE = auto()
    CLAIM_UNUSED = auto()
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
    POPULATING = auto()
    EXPANDING = auto()
    EXPANSION_FAILING = auto()
    CHANGE_REFUSED = auto()

    VOLUME_IN_USE_ELSEWHERE = auto()
    VOLUME_ATTACHED_ELSEWHERE = auto()
    MOUNT_FAILING = auto()
    REPLICAS_FAILED = auto()
    OWNERSHIP_CHANGING = auto()
    CONTAINER_FAILING = auto()
    POD_NOT_READY = auto()
    POD_FAILED = auto()
    POD_TERMINATING = auto()

    VOLUME_RELEASED = auto()
    VOLUME_DELETING = auto()
    NODE_GONE = auto()

    PODS_NOT_CREATED = auto()
    JOB_FAILED = auto()


Code = Cause | Diagnosis
FINE = "storage is fine"


class Status(StrEnum):
    """The most serious first."""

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
    extender: tuple[str, ...] = ()  # in place of `kubectl`, the arguments of one of our commands

    def command(self, flags: Sequence[str]) -> tuple[str, ...]:
        """Empty if there is none. `flags` name the cluster: --kubeconfig and --context."""
        if self.extender:
            return "volume-extender", *self.extender, *flags
        return ("kubectl", *flags, *self.kubectl) if self.kubectl else ()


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
    # Claims whose data is out of reach for good. All of a pod's are replaced in one procedure.
    lost_claims: tuple[PersistentVolumeClaim, ...] = ()
    quotes: Collection[Event] = ()  # warnings that its notes show

    def add_notes(self, notes: Notes) -> None:
        self.notes = chain(self.notes, notes)

    @property
    def details(self) -> list[str]:
        return [note for note in self._notes if isinstance(note, str)]

    @property
    def steps(self) -> list[Step]:
        return [note for note in self._notes if isinstance(note, Step)]

    @property
    def _notes(self) -> list[str | Step]:
        self.notes = list(self.notes)
        return self.notes


def could_not_tell(error: Undecided) -> Finding:
    step = Step(
        "Run this again with the right to read them. For files use `volume-extender dump`, or if "
        'there are none of a kind, add an empty list such as {"kind": "NodeList", "items": []}.'
    )
    return Finding(Diagnosis.COULD_NOT_TELL, str(error), [step], Status.UNKNOWN)


@dataclass(eq=False)
class Explanation:
    pod: Pod
    findings: list[Finding]  # at least one, the most serious first
    not_checked: list[str]
    open_node: str | None = None  # one that would take the pod, if it has no node yet

    @property
    def status(self) -> Status:
        return self.findings[0].status

    @property
    def cause(self) -> Code:
        return self.findings[0].cause

    def settle(self, with_notes: bool) -> None:
        """Work the notes out now, or drop them. Until then they keep sets of nodes alive."""
        for finding in self.findings:
            finding.notes = list(finding.notes) if with_notes else ()

    @property
    def verdict(self) -> str:
        first, *others = (f for f in self.findings if f.status is self.status)
        more = f" (and {len(others)} more cause{'s' * (len(others) > 1)})"
        return first.summary + (more if others else "")


def worst(statuses: Iterable[Status]) -> Status:
    return min(statuses, key=lambda status: status.rank, default=Status.OK)


def by_cause(explanations: Iterable[Explanation]) -> dict[Code, list[Explanation]]:
    """The most serious and then the largest group first."""
    groups: dict[Code, list[Explanation]] = {}
    for explanation in sorted(explanations, key=lambda e: (e.status.rank, e.pod.key)):
        groups.setdefault(explanation.cause, []).append(explanation)
    return dict(sorted(groups.items(), key=lambda g: (g[1][0].status.rank, -len(g[1]))))
