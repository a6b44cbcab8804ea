"""`volume-extender explain`."""

import gc
import json
from contextlib import ExitStack, closing
from typing import Any

import click
import msgspec

from extender.cli.render import render
from extender.cli.report import Report, Reporter
from extender.cli.source import Failure, Source, source_options
from extender.cli.subjects import InCluster, InDump
from extender.cli.terminal import Terminal, progress
from extender.client.api import ApiError
from extender.client.state import State
from extender.explain.findings import Status
from extender.explain.pod import claim_rows, explain_pod, explain_stuck
from extender.explain.workload import min_available
from extender.objects import kinds
from extender.objects.kinds import Kind
from extender.objects.label_query import parse_query
from extender.objects.selectors import EVERYTHING, Term

Target = tuple[Kind[Any], str]

_SPELLINGS: dict[str, Kind[Any]] = {
    **dict.fromkeys(("pod", "pods", "po"), kinds.PODS),
    **dict.fromkeys(("deployment", "deployments", "deploy"), kinds.DEPLOYMENTS),
    **dict.fromkeys(("statefulset", "statefulsets", "sts"), kinds.STATEFUL_SETS),
}
_EXIT_CODES = {Status.OK: 0, Status.WAITING: 0, Status.STUCK: 1, Status.UNKNOWN: 2}


def _target(_context: object, _parameter: object, words: tuple[str, ...]) -> Target | None:
    if not words:
        return None
    spelling, slash, name = "/".join(words).partition("/")
    if not slash:
        spelling, name = "pod", spelling
    kind = _SPELLINGS.get(spelling.lower().removesuffix(".apps"))
    if kind is None or not kinds.is_name(name):
        raise click.UsageError(
            f"expected one pod/NAME, deployment/NAME or statefulset/NAME, not {' '.join(words)!r}"
        )
    return kind, name


def _namespace(_context: object, _parameter: object, name: str | None) -> str | None:
    if name and not kinds.is_name(name):
        raise click.BadParameter(f"{name!r} is not the name of a namespace")
    return name


def _labels(_context: object, _parameter: object, text: str) -> Term:
    try:
        return parse_query(text)
    except ValueError as error:
        raise click.BadParameter(str(error)) from error


@click.command()
@click.argument("target", nargs=-1, metavar="[[TYPE/]NAME]", callback=_target)
@click.option("-n", "--namespace", callback=_namespace, help="Default: that of the context.")
@click.option("-A", "--all-namespaces", is_flag=True, help="Look in every namespace.")
@click.option("-l", "--selector", default="", callback=_labels, help="Only pods with these labels.")
@click.option("-o", "--output", type=click.Choice(["text", "json"]), default="text")
@source_options
def explain(
    source: Source,
    target: Target | None,
    namespace: str | None,
    all_namespaces: bool,
    selector: Term,
    output: str,
) -> None:
    """Say why a pod is stuck, and what to do. Never writes to the cluster.

    TYPE is pod (the default), deployment or statefulset. With no NAME, lists every stuck pod that
    has claims. Exits with 0 if nothing is wrong, 1 if something is stuck, 2 if it could not tell.
    """
    if target and (all_namespaces or selector):
        raise click.UsageError("a name cannot be combined with -A or -l")
    with ExitStack() as stack:
        gc.disable()  # all that is read is kept, so collecting would only walk it again and again
        stack.callback(gc.enable)
        show_progress = stack.enter_context(progress())
        opened = source.open()
        if isinstance(opened, State):
            place: InDump | InCluster = InDump(opened)
        else:
            place = InCluster(stack.enter_context(closing(opened)), show_progress)
        scope = "" if all_namespaces else namespace or place.default_namespace
        with_notes = output == "json" or bool(target and target[0] is kinds.PODS)
        reporter = Reporter(place.evidence, scope, source.kubectl_flags, with_notes)
        try:
            report = _investigate(place, reporter, target, scope, selector)
        except ApiError as error:
            expired = "the credentials were refused, and may have expired: "
            raise Failure(f"{expired if error.status == 401 else ''}{error}") from error
    if output == "json":
        click.echo(json.dumps(msgspec.to_builtins(report), indent=2))
    else:
        render(report, Terminal(), ("volume-extender", "explain", *source.flags))
    raise SystemExit(_EXIT_CODES[report.status])


def _investigate(
    place: InDump | InCluster, reporter: Reporter, target: Target | None, scope: str, labels: Term
) -> Report:
    evidence = place.evidence
    if target is None:
        return reporter.of_stuck(explain_stuck(evidence, place.pods(scope, labels)))
    kind, name = target
    subject = place.find(kind, scope, name)
    if kind is kinds.PODS:
        return reporter.of_pod(explain_pod(evidence, subject), claim_rows(evidence, subject))
    labels = (subject.spec.selector.selector or EVERYTHING)[0]
    return reporter.of_workload(min_available(evidence, subject, place.pods(scope, labels)))
