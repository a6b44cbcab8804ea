"""What `rebuild` plans or has done: the document that `-o json` prints, and the text."""

from collections.abc import Sequence

from extender.cli.render import render_steps
from extender.cli.report import StepReport, step_report
from extender.cli.terminal import Terminal
from extender.explain.words import count, some
from extender.objects.meta import Struct
from extender.rebuild.afterwards import cleaning_up, way_back
from extender.rebuild.plan import Replica, State

_CAVEAT = (
    "Each new replica starts empty, and has to copy its data from the others. Ready does not prove "
    "that it has. No volume is deleted."
)


class ClaimReport(Struct):
    name: str
    size: str
    made_with: str | None  # if it is made smaller, and then grown back
    old_volume: str | None


class ReplicaReport(Struct):
    pod: str
    status: State
    why: str | None
    round: int
    node: str | None
    destination: str | None
    claims: list[ClaimReport]
    kept_claims: list[str]
    way_back: list[StepReport]
    cleaning_up: list[StepReport]


class RebuildReport(Struct):
    subject: str
    status: State
    replicas: list[ReplicaReport]


def report_of(subject: str, replicas: list[Replica], flags: Sequence[str]) -> RebuildReport:
    status = min((r.state for r in replicas), key=list(State).index, default=State.DONE)
    return RebuildReport(subject, status, [_replica(replica, flags) for replica in replicas])


def _replica(replica: Replica, flags: Sequence[str]) -> ReplicaReport:
    mark = replica.mark
    done = mark if replica.state is State.DONE else None
    return ReplicaReport(
        replica.key,
        replica.state,
        replica.why or None,
        replica.round,
        mark.node if mark else None,
        replica.destination or None,
        [
            ClaimReport(old.name, old.size, replica.grown.get(old.name), old.volume or None)
            for old in (mark.claims if mark else ())
        ],
        replica.kept,
        [step_report(step, flags) for step in way_back(done)] if done else [],
        [step_report(step, flags) for step in cleaning_up(done)] if done else [],
    )


def show_plan(replicas: list[Replica], out: Terminal) -> None:
    planned = [_replica(r, ()) for r in replicas if r.state in (State.POSSIBLE, State.BEGUN)]
    has_rounds = any(replica.round > 1 for replica in planned)
    for number, replica in enumerate(planned, 1):
        to = f"to a node such as {replica.destination}" if replica.destination else "carrying on"
        turn = f", in round {replica.round}" if has_rounds else ""
        out.say(f"{replica.pod}: from {replica.node}, {to}{turn}", "bold", bullet=f"{number}. ")
        for claim in replica.claims:
            size = f"{claim.made_with}, grown to {claim.size}" if claim.made_with else claim.size
            kept = f'; volume "{claim.old_volume}" is kept' if claim.old_volume else ""
            out.say(
                f'claim "{claim.name}" is made again, empty ({size}){kept}', indent=3, bullet="- "
            )
        if replica.kept_claims:
            out.say(f"not touched: {some(replica.kept_claims, 10)}", indent=3, bullet="- ")
    if planned:
        out.blank()
        out.say(_CAVEAT)


def show(report: RebuildReport, replicas: list[Replica], out: Terminal) -> None:
    number = count(sum(replica.status is report.status for replica in report.replicas), "replica")
    headlines = {
        State.REFUSED: (f"refused for {number}", "red"),
        State.UNKNOWN: (f"could not tell for {number}", "yellow"),
        State.DONE: (f"rebuilt {number}" if replicas else "no pod has its data there", "green"),
    }
    headline, colour = headlines.get(report.status, (f"{number} can be rebuilt", "green"))
    out.say(f"{report.subject}: {headline}", f"bold {colour}")
    for replica in report.replicas:
        if replica.why:
            out.say(f"{replica.pod}: {replica.why}.", indent=2, bullet="- ")
    if any(replica.state in (State.POSSIBLE, State.BEGUN) for replica in replicas):
        out.blank()
        if report.status in (State.REFUSED, State.UNKNOWN):
            out.say("None of the others is begun until then. Each could be, by its pod's name:")
        show_plan(replicas, out)
    for replica in (replica for replica in report.replicas if replica.status is State.DONE):
        volumes = some([claim.old_volume for claim in replica.claims if claim.old_volume], 10)
        out.blank()
        out.say(f"The old data of {replica.pod} is on {replica.node}, in {volumes}.", "bold")
        render_steps("To go back to it:", replica.way_back, out, indent=2)
        render_steps(
            "To delete it, once the new replica has all:", replica.cleaning_up, out, indent=2
        )
