"""`volume-extender explain`."""

from collections.abc import Iterable
from contextlib import ExitStack, closing
from pathlib import Path

import click

from extender.cli.arguments import Target, failures_exit_2, namespace_option, target_argument
from extender.cli.render import render
from extender.cli.report import Report, Reporter
from extender.cli.source import Failure, Source, source_options, warn
from extender.cli.subjects import InCluster, InDump
from extender.cli.terminal import Terminal, print_json, progress
from extender.explain.evidence.evidence import Evidence
from extender.explain.findings import Status
from extender.explain.subjects.claim import explain_claim
from extender.explain.subjects.drain import explain_drain
from extender.explain.subjects.leftover import (
    claim_of,
    deleted_while_bound,
    explain_gone_node,
    explain_unclaimed,
)
from extender.explain.subjects.manifests import explain_manifests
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
from extender.state.apply import TemplateError
from extender.state.documents import STDIN, StateError
from extender.state.files import State, load_manifests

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
@click.option(
    "-f",
    "--filename",
    "files",
    multiple=True,
    type=click.Path(path_type=Path),
    help="Check the manifests in a file, a folder or -.",
)
@click.option("-A", "--all-namespaces", is_flag=True, help="Look in every namespace.")
@click.option("-l", "--selector", default="", callback=_labels, help="Only pods with these labels.")
@click.option("-o", "--output", type=click.Choice(["text", "json"]), default="text")
@source_options
@failures_exit_2("explain")
def explain(
    source: Source,
    target: Target | None,
    namespace: str | None,
    files: tuple[Path, ...],
    all_namespaces: bool,
    selector: Term,
    output: str,
) -> None:
    """Say why a pod is stuck, and what to do. Never writes to the cluster.

    TYPE is pod (the default), deployment, statefulset, job, pvc or pv. With node, it says what a
    drain would do, and with -f, whether manifests would fit. With neither, it lists every stuck pod
    that has volumes. Exits with 0 if nothing is wrong, 1 if something is stuck or would be, 2 if it
    could not tell.
    """
    if target and (all_namespaces or selector):
        raise click.UsageError("a name cannot be combined with -A or -l")
    if files and (target or all_namespaces or selector):
        raise click.UsageError("-f cannot be combined with a name, -A or -l")
    if STDIN in files and STDIN in source.state:
        raise click.UsageError("only one of -f and --state can be -")
    with ExitStack() as stack:
        show_progress = stack.enter_context(progress())
        opened = source.open()
        if isinstance(opened, State):
            place: InDump | InCluster = InDump(opened)
        else:
            place = InCluster(stack.enter_context(closing(opened)), show_progress)
        scope = "" if all_namespaces else namespace or place.default_namespace
        with_notes = output == "json" or bool(target and target[0] in _IN_DETAIL)
        reporter = Reporter(place.evidence, scope, source.kubectl_flags, with_notes)
        if files:
            report = _preview(place.evidence, reporter, files, scope)
        else:
            report = _investigate(place, reporter, target, scope, selector)
    if output == "json":
        print_json(report)
    else:
        render(report, Terminal(), ("volume-extender", "explain", *source.flags))
    raise SystemExit(_EXIT_CODES[report.status])


def _preview(
    evidence: Evidence, reporter: Reporter, files: Iterable[Path], namespace: str
) -> Report:
    try:
        manifests = load_manifests(files, namespace)
        warn(manifests.warnings)
        preview = explain_manifests(evidence, manifests.documents)
    except (StateError, TemplateError) as error:
        raise Failure(str(error)) from error
    return reporter.of_preview(preview, manifests.other_kinds)


def _investigate(
    place: InDump | InCluster, reporter: Reporter, target: Target | None, scope: str, labels: Term
) -> Report:
    evidence, with_notes = place.evidence, reporter.with_notes
    if target is None:
        return reporter.of_stuck(explain_stuck(evidence, place.pods(scope, labels), with_notes))
    kind, name = target
    is_gone = kind is kinds.NODES and evidence.get(kind, name) is None
    if is_gone and (left := explain_gone_node(evidence, name)):
        return reporter.of_findings(f"node/{name}", left)
    subject = place.find(kind, scope, name)
    if kind is kinds.VOLUMES:
        if claim := claim_of(evidence, subject):
            own = [*deleted_while_bound(subject)]
            return reporter.of_volume(subject, explain_claim(evidence, claim), own)
        return reporter.of_findings(
            f"persistentvolume/{name}", explain_unclaimed(evidence, subject)
        )
    if kind is kinds.PODS:
        place_earlier_replicas(evidence, subject)
        return reporter.of_pod(explain_pod(evidence, subject), claim_rows(evidence, subject))
    if kind is kinds.CLAIMS:
        return reporter.of_claim(explain_claim(evidence, subject))
    if kind is kinds.NODES:
        return reporter.of_drain(explain_drain(evidence, subject, with_notes))
    labels = (subject.spec.selector.selector or EVERYTHING)[0]
    explain_owner = explain_job if kind is kinds.JOBS else explain_workload
    found = explain_owner(evidence, subject, place.pods(scope, labels), with_notes)
    return reporter.of_workload(subject, found)
