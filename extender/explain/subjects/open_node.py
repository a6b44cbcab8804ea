"""Look for a node that would take a pod, reading no more of the cluster than that needs."""

from collections.abc import Iterable, Set
from itertools import islice
from typing import NamedTuple

from extender.explain.evidence.evidence import Evidence, remembered_of_nodes
from extender.explain.evidence.mounts import judge
from extender.explain.nodes.obstacles import without
from extender.explain.nodes.scheduler_filters import SchedulerFilters, scheduler_verdict
from extender.explain.storage.holds import HOLD_CAUSES, fetch_holds, obeys_holds
from extender.objects.selectors import EVERYTHING
from extender.rules.model import PodContext, Refusal, Verdict

_FEW = 100  # with more nodes, attach slots are read only where they decide
_SAMPLE = 64  # the nodes that a simulation tries first


class Search(NamedTuple):
    verdict: Verdict
    open_node: str | None
    held: list[Refusal]  # of nodes that would be open but for a hold
    is_partial: bool = False  # the verdict covers only a few of the nodes


def find_open_node(
    evidence: Evidence, context: PodContext, filters: SchedulerFilters, nodes: Set[str]
) -> Search:
    """A simulation asks about many pods, and one good node is enough for each of those."""
    if len(nodes) > _FEW and evidence.reader.is_supposing and not scheduler_verdict(context.pod):
        unused = (n for n in _in_order(evidence) if n in nodes and n not in evidence.given_pods)
        search = _search(evidence, context, filters, set(islice(unused, _SAMPLE)))
        if search.open_node in search.verdict.without_avoided().fits:
            return search._replace(is_partial=True)
    return _search(evidence, context, filters, nodes)


@remembered_of_nodes
def _in_order(evidence: Evidence) -> list[str]:
    return sorted(evidence.select_nodes(EVERYTHING))


def _search(
    evidence: Evidence, context: PodContext, filters: SchedulerFilters, nodes: Set[str]
) -> Search:
    holds = obeys_holds(evidence, context.pod)
    held: list[Refusal] = []
    verdict = judge(evidence, context, nodes, in_full=set())
    batches = list(filters.in_batches(verdict.fits))
    for batch in batches:
        if free := without(batch, filters.obstacles(batch)):
            if holds:
                fetch_holds(evidence, free)
            if holds or not evidence.reader.is_complete:
                verdict = judge(evidence, context, nodes, in_full=batches[0] | free, holds=holds)
            if open_nodes := free & verdict.fits:
                best = verdict.without_avoided().fits & free or open_nodes
                return Search(verdict, min(best, key=evidence.preference), held)
            held += among([r for r in verdict.refusals if r.reason.cause in HOLD_CAUSES], free)
    # The cause must not depend on which nodes' pods happen to have been read.
    if len(nodes) <= _FEW and not evidence.reader.is_complete:
        verdict = judge(evidence, context, nodes)
    elif holds and batches:
        verdict = judge(evidence, context, nodes, in_full=set())
    return Search(verdict, None, held)


def among(refusals: Iterable[Refusal], nodes: Set[str]) -> list[Refusal]:
    return [r._replace(nodes=r.nodes & nodes) for r in refusals if not nodes.isdisjoint(r.nodes)]
