"""`volume-extender rebuild`."""

import sys
import time
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress

import click

from extender.cli.arguments import Target, failures_exit_2, namespace_option, target_argument
from extender.cli.rebuild_report import report_of, show, show_plan
from extender.cli.source import Failure, Source, source_options
from extender.cli.subjects import InDump
from extender.cli.terminal import Terminal, print_json
from extender.client.api import Api
from extender.explain.evidence.api_reader import live_evidence
from extender.explain.evidence.evidence import Evidence
from extender.objects import kinds
from extender.objects.duration import parse_duration
from extender.rebuild.checks import Refused
from extender.rebuild.plan import Replica, State, plan_node, plan_pod
from extender.rebuild.steps import Rebuild
from extender.state import files

_EXIT_CODES = {State.REFUSED: 1, State.UNKNOWN: 2}
_POLL_SECONDS = 0.5
_TRIES = 6  # a pod is absent for a moment while its controller makes it again


def _seconds(_context: object, _parameter: object, text: str) -> float:
    try:
        return parse_duration(text)
    except ValueError as error:
        raise click.BadParameter(str(error)) from error


@click.command()
@target_argument(kinds.PODS, kinds.NODES, metavar="pod/NAME | node/NAME")
@namespace_option
@click.option("--dry-run", is_flag=True, help="Show the plan, and stop.")
@click.option("-y", "--yes", is_flag=True, help="Do not ask.")
@click.option(
    "--timeout", default="1h", show_default=True, callback=_seconds, help="For each round."
)
@click.option("-o", "--output", type=click.Choice(["text", "json"]), default="text")
@source_options
@failures_exit_2("rebuild")
def rebuild(
    source: Source,
    target: Target | None,
    namespace: str | None,
    dry_run: bool,
    yes: bool,
    timeout: float,
    output: str,
) -> None:
    """Move a replica off a lost or retired node, by giving it new, empty claims.

    It checks that the other replicas are Ready and that the new one fits, shows the plan, and asks.
    The old volumes are kept. If it is cut off, run it again. Exits with 0 if it is done or
    possible, 1 if it is refused, 2 if it could not tell.
    """
    if target is None:
        raise click.UsageError("name a pod/NAME or a node/NAME")
    if source.state and not dry_run:
        raise click.UsageError("--state and --demo go only with --dry-run")
    kind, name = target
    out = Terminal(is_aside=output == "json")
    with ExitStack() as stack:
        opened = source.open()
        if isinstance(opened, files.State):
            dump = InDump(opened)
            replicas = _plan(dump.evidence, target, namespace or dump.default_namespace)
        else:
            api = stack.enter_context(closing(opened))
            scope = namespace or api.credentials.namespace

            def plan_again() -> list[Replica]:
                for _ in range(_TRIES if kind is kinds.PODS else 0):
                    with suppress(Failure):
                        return _plan(live_evidence(api), target, scope)
                    time.sleep(_POLL_SECONDS)
                return _plan(live_evidence(api), target, scope)

            replicas = plan_again()
            if _is_to_do(replicas) and not dry_run:
                show_plan(replicas, out)
                if not yes:
                    _ask()
                replicas = _carry_out(api, replicas, plan_again, not yes, timeout, out)
    report = report_of(f"{kind.name.lower()}/{name}", replicas, source.kubectl_flags)
    if output == "json":
        print_json(report)
    else:
        show(report, replicas, out)
    raise SystemExit(_EXIT_CODES.get(report.status, 0))


def _plan(evidence: Evidence, target: Target, namespace: str) -> list[Replica]:
    kind, name = target
    if kind is kinds.PODS:
        if replicas := plan_pod(evidence, namespace, name):
            return replicas
        raise Failure(f'pod "{name}" not found in namespace "{namespace}"')
    replicas = plan_node(evidence, name)
    if not replicas and evidence.get(kinds.NODES, name) is None:
        raise Failure(f'node "{name}" not found, and no pod has its data on one of that name')
    return replicas


def _is_to_do(replicas: list[Replica]) -> bool:
    """What has begun is finished. Nothing new begins while any replica is refused."""
    states = {replica.state for replica in replicas}
    return State.BEGUN in states or (State.POSSIBLE in states and states.isdisjoint(_EXIT_CODES))


def _ask() -> None:
    if not sys.stdin.isatty():
        raise Failure("nothing was done: there is no terminal to ask on. Give --yes, or --dry-run.")
    if not click.confirm("\nGo ahead?", err=True):
        raise Failure("nothing was done")


def _carry_out(
    api: Api,
    agreed: list[Replica],
    plan_again: Callable[[], list[Replica]],
    is_stale: bool,
    timeout: float,
    out: Terminal,
) -> list[Replica]:
    """Round by round. All is checked again before each, and only what was shown is touched."""
    known = {replica.key: replica for replica in agreed}
    while left := [r for r in known.values() if r.state is not State.DONE]:
        if is_stale:
            keys = {replica.key for replica in left}
            left = [replica for replica in plan_again() if replica.key in keys]
            known |= {replica.key: replica for replica in left}
        if not _is_to_do(left):
            break
        begun = [replica for replica in left if replica.state is State.BEGUN]
        now = begun or [r for r in left if r.state is State.POSSIBLE and r.round == 1]
        _run_round(api, now, time.monotonic() + timeout, out)
        if any(replica.state is not State.DONE for replica in now):
            break
        is_stale = True
    return list(known.values())


def _run_round(api: Api, replicas: list[Replica], deadline: float, out: Terminal) -> None:
    running = {replica.key: (replica, Rebuild(api, replica)) for replica in replicas}
    said: dict[str, str] = {}
    out.blank()
    while True:
        for key, (replica, steps) in list(running.items()):
            try:
                waiting = steps.advance()
            except Refused as error:
                replica.state, replica.why, waiting = State.REFUSED, str(error), ""
            if waiting and time.monotonic() > deadline:
                replica.state = State.UNKNOWN
                replica.why = f"timed out waiting for {waiting}. Run this again to carry on"
            elif waiting and said.get(key) != waiting:
                said[key] = waiting
                out.say(f"{key}: waiting for {waiting}", "dim")
            if not waiting or replica.why:
                del running[key]
        if not running:
            return
        time.sleep(_POLL_SECONDS)
