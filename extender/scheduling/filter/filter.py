"""The filter verb: the rules' verdict, with the pods just before this one taken into account.

Callers hold the cluster's lock.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from extender.cluster.indexes.topology import TopologyIndex
from extender.cluster.view import Cluster
from extender.objects.meta import Labels
from extender.objects.pod import Pod
from extender.rules.evaluate import evaluate, judge
from extender.rules.model import Verdict
from extender.rules.replicas import replicated_bytes
from extender.scheduling.filter.next_bind import NextBind
from extender.scheduling.filter.passed_claims import WAIT_SECONDS, PassedClaims
from extender.scheduling.filter.replica_placements import ReplicaPlacements
from extender.scheduling.filter.shortlist import Shortlist, nodes_to_find
from extender.scheduling.wakeups.refused import RefusedPods

_SAME_ATTEMPT_SECONDS = 0.25


@dataclass(frozen=True)
class Candidates:
    names: list[str]
    labels: Mapping[str, Labels] | None = None  # if the request brought whole nodes

    def topology_in(self, cluster: Cluster) -> TopologyIndex | None:
        return None if self.labels is None else cluster.topology_of(self.labels)


class Outcome(NamedTuple):
    passed: list[str]
    verdicts: list[Verdict]  # one for each batch of nodes that was judged


class Filter:
    def __init__(self, cluster: Cluster, refused: RefusedPods, scheduler_binds: bool) -> None:
        self._cluster = cluster
        self._refused = refused
        self._last = Outcome([], []), 0.0  # and until when it may be reused
        self._shortlist = Shortlist()
        self._next_bind = NextBind(cluster)
        self._passed_claims = PassedClaims(cluster) if scheduler_binds else None
        self._replica_placements = ReplicaPlacements(cluster)

    def run(self, pod: Pod, candidates: Candidates, shortlist: bool) -> Outcome:
        self._next_bind.wait_if_it_matters(pod)
        is_contested = False
        if self._passed_claims:
            outcome, is_contested = self._find_after(
                self._passed_claims, pod, candidates, shortlist
            )
        else:
            outcome = self._find(pod, candidates, shortlist)
        passed, verdicts = outcome

        if passed:
            self._refused.forget(pod.key)
            self._next_bind.expect(verdicts[0].context)
            self._include_replicas(outcome, candidates, shortlist)
        elif candidates.names:
            self._refused.remember(pod, verdicts, candidates.names)
            if is_contested:  # the rules do not know why, so no event would wake it
                self._refused.wake_after(pod, WAIT_SECONDS)
        held = self._cluster.holds.by_node
        self._cluster.passed.record(pod, held.keys() & passed if held else set())
        self._last = outcome, self._cluster.clock.monotonic() + _SAME_ATTEMPT_SECONDS
        return outcome

    def verdict_for_scoring(self, pod: Pod, candidates: Candidates) -> Verdict:
        """The scheduler asks for scores on the nodes that have just passed, so that is reused."""
        cluster, nodes = self._cluster, set(candidates.names)
        topology = candidates.topology_in(cluster) or cluster.topology
        (passed, verdicts), until = self._last
        if passed and passed == candidates.names and cluster.clock.monotonic() < until:
            context = verdicts[0].context
            is_same_pod = pod.uid and (context.pod.uid, context.pod.spec) == (pod.uid, pod.spec)
            if is_same_pod and context.topology is topology and nodes <= topology.nodes.names:
                groups = [group for verdict in verdicts for group in verdict.provisioning]
                return Verdict(context, nodes, provisioning=groups)
        return evaluate(cluster, pod, nodes, topology=topology)

    def _find(self, pod: Pod, candidates: Candidates, shortlist: bool) -> Outcome:
        """Nodes that are better avoided pass only if no other does."""
        cluster, names = self._cluster, candidates.names
        topology = candidates.topology_in(cluster)

        def find(avoid: bool) -> Outcome:
            def judge_batch(batch: Sequence[str]) -> Verdict:
                verdict = evaluate(cluster, pod, set(batch), topology=topology)
                return verdict.without_avoided() if avoid else verdict

            if shortlist:
                wanted = nodes_to_find(max(len(names), len(cluster.nodes)))
                return Outcome(*self._shortlist.find(names, wanted, judge_batch))
            verdict = judge_batch(names)
            return Outcome(list(filter(verdict.fits.__contains__, names)), [verdict])

        passed, verdicts = outcome = find(avoid=True)
        if not passed and any(r.reason.is_avoidable for v in verdicts for r in v.refusals):
            return find(avoid=False)
        return outcome

    def _find_after(
        self, earlier: PassedClaims, pod: Pod, candidates: Candidates, shortlist: bool
    ) -> tuple[Outcome, bool]:
        """Also says whether a node was refused for claims that may or may not have gone there."""
        passed, verdicts = self._find(pod, candidates, shortlist)
        while any(r for v in verdicts for r in earlier.contested(v)) and earlier.wait():
            passed, verdicts = self._find(pod, candidates, shortlist)
        is_contested = False
        for verdict in verdicts:
            for refusal in list(earlier.contested(verdict)):
                verdict.refuse(refusal)
                passed = [name for name in passed if name not in refusal.nodes]
                is_contested = True
        earlier.record(pod, verdicts, passed)
        return Outcome(passed, verdicts), is_contested

    def _include_replicas(self, outcome: Outcome, candidates: Candidates, shortlist: bool) -> None:
        """A shortlist is a run of neighbours, which would seldom include the replicas' nodes."""
        context = outcome.verdicts[0].context
        if replicas := replicated_bytes(context):
            self._replica_placements.expect(context.pod, replicas)
            if shortlist and (missing := replicas.keys() - outcome.passed):
                offered = missing.intersection(candidates.names)
                outcome.passed.extend(sorted(judge(context, offered).without_avoided().fits))
