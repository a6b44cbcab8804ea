"""`volume-extender explain`."""

import gc
from contextlib import ExitStack, closing

import click

from extender.cli.arguments import Target, failures_exit_2, namespace_option, target_argument
from extender.cli.render import render
from extender.cli.report import Report, Reporter
from extender.cli.source import Source, source_options
from extender.cli.subjects import InCluster, InDump
from extender.cli.terminal import Terminal, print_json, progress
from extender.explain.findings import Status
from extender.explain.subjects.claim import explain_claim
from extender.explain.subjects.drain import explain_drain
from extender.explain.subjects.pod import (
    claim_rows,
    explain_pod,
    explain_stuck,
    place_earlier_replicas,
)
from extender.explain.subjects.workload import explain_job, explain_workload
from extender.objects import kinds
from extender.objects.label_query import parse_query
from extender.objects.selectors import EVERYTHING, Term
from extender.state.files import State

_SUBJECTS = (
    kinds.PODS,
    kinds.DEPLOYMENTS,
    kinds.STATEFUL_SETS,
    kinds.JOBS,
    kinds.CLAIMS,
    kinds.VOLUMES,
    kinds.NODES,
)
_IN_DETAIL = (kinds.PODS, kinds.CLAIMS)
_EXIT_CODES = {Status.OK: 0, Status.WAITING: 0, Status.STUCK: 1, Status.UNKNOWN: 2}


def _labels(_context: object, _parameter: object, text: str) -> Term:
    try:
        return parse_query(text)
    except ValueError as error:
        raise click.BadParameter(str(error)) from error


@click.command()
@target_argument(*_SUBJECTS, metavar="[[TYPE/]NAME]")
@namespace_option
@click.option("-A", "--all-namespaces", is_flag=True, help="Look in every namespace.")
@click.option("-l", "--selector", default="", callback=_labels, help="Only pods with these labels.")
@click.option("-o", "--output", type=click.Choice(["text", "json"]), default="text")
@source_options
@failures_exit_2("explain")
def explain(
    source: Source,
    target: Target | None,
    namespace: str | None,
    all_namespaces: bool,
    selector: Term,
    output: str,
) -> None:
    """Say why a pod is stuck, and what to do. Never writes to the cluster.

    TYPE is pod (the default), deployment, statefulset, job or pvc. With node, it says what a drain
    would do. With no NAME, it lists every stuck pod that has volumes. Exits with 0 if nothing is
    wrong, 1 if something is stuck or would be, 2 if it could not tell.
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
        with_notes = output == "json" or bool(target and target[0] in _IN_DETAIL)
        reporter = Reporter(place.evidence, scope, source.kubectl_flags, with_notes)
        report = _investigate(place, reporter, target, scope, selector)
    if output == "json":
        print_json(report)
    else:
        render(report, Terminal(), ("volume-extender", "explain", *source.flags))
    raise SystemExit(_EXIT_CODES[report.status])


def _investigate(
    place: InDump | InCluster, reporter: Reporter, target: Target | None, scope: str, labels: Term
) -> Report:
    evidence, with_notes = place.evidence, reporter.with_notes
    if target is None:
        return reporter.of_stuck(explain_stuck(evidence, place.pods(scope, labels), with_notes))
    kind, name = target
    subject = place.find(kind, scope, name)
    if kind is kinds.PODS:
        place_earlier_replicas(evidence, subject)
        return reporter.of_pod(explain_pod(evidence, subject), claim_rows(evidence, subject))
    if kind is kinds.CLAIMS:
        return reporter.of_claim(explain_claim(evidence, subject))
    if kind is kinds.NODES:
        return reporter.of_drain(explain_drain(evidence, subject))
    labels = (subject.spec.selector.selector or EVERYTHING)[0]
    explain_owner = explain_job if kind is kinds.JOBS else explain_workload
    found = explain_owner(evidence, subject, place.pods(scope, labels), with_notes)
    return reporter.of_workload(subject, found)
