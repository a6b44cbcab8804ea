"""A report as text: the verdict, the claims, the causes and the next steps."""

import shlex
from collections.abc import Sequence

from extender.cli.report import (
    ClaimReport,
    DrainReport,
    FindingReport,
    GroupReport,
    MoveReport,
    PodReport,
    PreviewReport,
    Report,
    StepReport,
    VolumeReport,
)
from extender.cli.terminal import Terminal
from extender.explain.findings import Status
from extender.explain.subjects.drain import Outcome
from extender.explain.words import SHOWN, claims_named, count, some
from extender.objects.meta import key_of
from extender.objects.quantity import format_bytes
from extender.rules.reasons import Cause

_COLOURS = {
    Status.STUCK: "red",
    Status.UNKNOWN: "yellow",
    Status.WAITING: "blue",
    Status.OK: "green",
}
_OUTCOMES = {
    Outcome.TIED: "Tied to the node by their data",
    Outcome.PENDING: "No other node takes them",
    Outcome.UNKNOWN: "Could not tell",
    Outcome.MOVES: "Can move",
    Outcome.STAYS: "Not evicted",
}


def render(report: Report, out: Terminal, explain_command: Sequence[str]) -> None:
    out.say(f"{_headline(report)}: {report.verdict}", f"bold {_COLOURS[report.status]}")
    if report.drain:
        _drain(report.drain, out)
    elif report.preview:
        _preview(report.preview, report.pods, out)
    elif report.claims is not None:
        _claims(report.claims, out)
        for pod in report.pods[:1]:
            _findings(pod.findings, report.verdict, out)
            _not_checked(pod.not_checked, out)
        if others := [pod.name for pod in report.pods[1:]]:
            out.blank()
            out.say(f"Also held up: {some(others, SHOWN)}.")
    else:
        _groups(report, out, explain_command)
    _findings(report.findings or [], report.verdict, out)
    if report.unread:
        out.blank()
        missing = ", ".join(f"{kind} ({why})" for kind, why in report.unread.items())
        out.say(f"Could not read: {missing}.", "yellow")


def _headline(report: Report) -> str:
    if report.subject == "pods":
        scope = f'namespace "{report.namespace}"' if report.namespace else "all namespaces"
        return f"Stuck in {scope}" if report.status is Status.STUCK else f"In {scope}"
    is_held = report.claims is not None and report.status in (Status.STUCK, Status.WAITING)
    return f"{report.subject} is {report.status}" if is_held else report.subject


def _claims(claims: list[ClaimReport], out: Terminal) -> None:
    if claims:
        out.blank()
        out.say("Claims", "bold")
    for claim in claims:
        out.say(f"{claim.name}: {_state_of(claim)}", indent=2)
        out.say(f"allows {_nodes_of(claim)}", indent=4)
        if claim.replica_nodes:
            out.say(f"has replicas on {some(claim.replica_nodes, SHOWN)}", indent=4)


def _findings(findings: list[FindingReport], verdict: str, out: Terminal) -> None:
    for finding in findings:
        if finding.status is not Status.OK or finding.details:
            out.blank()
            label = "Cause" if finding.status is Status.STUCK else "Note"
            out.say(f"{label}: {finding.cause}", "bold")
            if not verdict.endswith(finding.summary):
                out.say(finding.summary, indent=2)
            _notes(finding, out, indent=2)


def _not_checked(checks: list[str], out: Terminal) -> None:
    if checks:
        out.blank()
        out.say(f"Not checked: {'; '.join(checks)}.", "dim")


def _groups(report: Report, out: Terminal, explain_command: Sequence[str]) -> None:
    pods = {key_of(pod.namespace, pod.name): pod for pod in report.pods}
    for group in report.groups:
        _group(group, [pods[key] for key in group.pods], report.namespace is None, out)
    if report.status is Status.STUCK and not pods and not report.findings:
        out.say("No pod of it was found to be held up by scheduling or storage.")
    for pod in report.pods[:1]:
        out.blank()
        out.say("For figures and next steps, ask about one pod:", "dim")
        out.command((*explain_command, "-n", pod.namespace, f"pod/{pod.name}"), indent=2)


def _preview(preview: PreviewReport, pods: list[PodReport], out: Terminal) -> None:
    by_key = {key_of(pod.namespace, pod.name): pod for pod in pods}
    for manifest in preview.manifests:
        out.blank()
        out.say(f"{manifest.subject}: {manifest.verdict}", f"bold {_COLOURS[manifest.status]}")
        own = [by_key[key] for key in manifest.pods]
        held_up = [pod for pod in own if pod.status in (Status.STUCK, Status.UNKNOWN)]
        fitting = [pod for pod in own if pod.status in (Status.OK, Status.WAITING)]
        for group, limit in ((fitting, 2 * SHOWN), (held_up, SHOWN)):
            for pod in group[:limit]:
                is_plain = pod.open_node and pod.cause is not Cause.STORAGE_IN_FLIGHT
                line = f"on {pod.open_node}, for example" if is_plain else pod.verdict
                out.say(f"{pod.name}: {line}", indent=2, bullet="- ")
            if len(group) > limit:
                out.say(f"and {len(group) - limit:,} more", indent=2, bullet="- ")
        for finding in manifest.findings[1:]:
            out.say(finding.summary, indent=2, bullet="- ")
        first = [*manifest.findings[:1], *(pod.findings[0] for pod in held_up[:1])]
        for finding in (f for f in first if f.status in (Status.STUCK, Status.UNKNOWN)):
            _findings([finding], finding.summary, out)
    if preview.room:
        out.blank()
        out.say("Room left", "bold")
    for room in preview.room[: 4 * SHOWN]:
        sizes = dict.fromkeys(map(format_bytes, (room.free_bytes, room.free_bytes_at_best)))
        line = f'{room.pool}: {" to ".join(sizes)} of class "{room.storage_class}"'
        out.say(line, indent=2, bullet="- ")
    _not_checked(preview.not_checked, out)


def _drain(drain: DrainReport, out: Terminal) -> None:
    if refused := [move for move in drain.pods if move.refusal]:
        out.blank()
        out.say(f"Eviction would be refused ({count(len(refused), 'pod')})", "bold")
    for move in refused:
        out.say(f"{key_of(move.namespace, move.name)}: {move.refusal}", indent=2, bullet="- ")
    for outcome, title in _OUTCOMES.items():
        if moves := [move for move in drain.pods if move.outcome is outcome]:
            out.blank()
            out.say(f"{title} ({count(len(moves), 'pod')})", "bold")
        for move in moves:
            out.say(_line_of_move(move), indent=2, bullet="- ")
    if drain.volumes:
        out.blank()
        out.say(f"Data that exists only there ({count(len(drain.volumes), 'volume')})", "bold")
    for volume in drain.volumes:
        facts = ", ".join(filter(None, (volume.size, f"claim {volume.claim}")))
        out.say(f"{volume.name} ({facts}): {_prospect_of(volume)}", indent=2, bullet="- ")
    if drain.snapshots:
        out.blank()
        out.say(f"Snapshots that exist only there ({len(drain.snapshots):,})", "bold")
        out.say(some(drain.snapshots, 50), indent=2)
    if drain.holds:
        out.blank()
        out.say("Holds", "bold")
    for hold in drain.holds:
        out.say(hold, indent=2, bullet="- ")
    _not_checked(drain.not_checked, out)


def _line_of_move(move: MoveReport) -> str:
    line = key_of(move.namespace, move.name)
    if move.claims:
        line += f": {claims_named(move.claims)}"
    elif move.why:
        line += f": {move.why}"
    elif move.to:
        line += f", for example to {move.to}"
    return line if move.is_recreated else f"{line} (no controller would recreate it)"


def _prospect_of(volume: VolumeReport) -> str:
    if volume.rebuild_on:
        return f"{volume.rebuild_on} has room to rebuild it"
    opening = "no other node could rebuild it: " if volume.rebuild == "impossible" else ""
    return f"{opening}{volume.why}"


def _state_of(claim: ClaimReport) -> str:
    if claim.phase is None:
        return "not read" if claim.allows == "unknown" else "not found"
    storage_class = claim.storage_class and f'class "{claim.storage_class}"'
    volume = f'volume "{claim.volume}"' if claim.volume else "no volume yet"
    size = (
        f"{claim.capacity} of the {claim.request} asked for"
        if claim.is_expanding
        else claim.request
    )
    return ", ".join(filter(None, (claim.phase, size, storage_class, volume)))


def _nodes_of(claim: ClaimReport) -> str:
    because = f", by {claim.needs}" if claim.needs else ""
    if claim.node_count is None:
        return ("any node" if claim.allows == "any" else "unknown nodes") + because
    if claim.node_count > 3:
        return f"{count(claim.node_count, 'node')} ({', '.join(claim.nodes[:3])}, ...){because}"
    return (some(claim.nodes) if claim.nodes else "no node") + because


def _group(group: GroupReport, pods: list[PodReport], with_namespace: bool, out: Terminal) -> None:
    """Pods whose verdicts are equal share a line."""
    by_verdict: dict[str, list[str]] = {}
    for key, pod in zip(group.pods, pods, strict=True):
        by_verdict.setdefault(pod.verdict, []).append(key if with_namespace else pod.name)
    out.blank()
    out.say(f"{group.cause} ({count(len(pods), 'pod')})", f"bold {_COLOURS[pods[0].status]}")
    lines = list(by_verdict.items())
    for verdict, names in lines[:SHOWN]:
        out.say(f"{some(names, SHOWN)}: {verdict}", indent=2, bullet="- ")
    if others := [name for _, names in lines[SHOWN:] for name in names]:
        out.say(f"likewise {some(others, SHOWN)}", indent=2, bullet="- ")


def _notes(finding: FindingReport, out: Terminal, indent: int) -> None:
    for detail in finding.details:
        out.say(detail, indent=indent, bullet="- ")
    render_steps("Next:", finding.steps, out, indent)


def render_steps(title: str, steps: list[StepReport], out: Terminal, indent: int) -> None:
    for number, step in enumerate(steps, 1):
        if number == 1:
            out.say(title, "bold", indent=indent)
        out.say(step.text, indent=indent, bullet=f"{number}. ")
        if step.warning:
            out.say(f"WARNING: {step.warning}", "bold red", indent=indent + 3)
        if step.command:
            out.command(shlex.split(step.command), indent=indent + 5)
