"""The filter verb: the rules' verdict, with the pods just before this one taken into account.

Callers hold the cluster's lock.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from extender.cluster.indexes.topology import TopologyIndex
from extender.cluster.pods.passed import PassedPod
from extender.cluster.view import Cluster
from extender.objects.meta import Labels
from extender.objects.pod import Pod
from extender.rules.evaluate import evaluate, judge
from extender.rules.model import Verdict
from extender.rules.replicas import replicated_bytes
from extender.rules.shared_claims import still_attached
from extender.scheduling.filter.passed_claims import contested, rivals_of
from extender.scheduling.filter.replica_placements import ReplicaPlacements
from extender.scheduling.filter.shortlist import Shortlist, nodes_to_find
from extender.scheduling.wakeups.refused import RefusedPods

_SAME_ATTEMPT_SECONDS = 0.25
# How long after a pod passed the next one waits for its bind call, or else for the watch.
_BIND_SECONDS = 0.05
_WATCH_SECONDS = 2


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
        self._scheduler_binds = scheduler_binds
        self._binds_follow = False  # not so for curl
        self._replica_placements = ReplicaPlacements(cluster)

    def note_bind(self) -> None:
        self._binds_follow = True

    def run(self, pod: Pod, candidates: Candidates, shortlist: bool) -> Outcome:
        cluster = self._cluster
        outcome, is_contested = self._find_after_earlier_pods(pod, candidates, shortlist), False
        if self._scheduler_binds:
            outcome, is_contested = _without_contested(outcome)
        passed, verdicts = outcome

        now = cluster.clock.monotonic()
        if passed:
            self._refused.forget(pod.key)
            self._include_preferred(outcome, candidates, shortlist)
            delayed = verdicts[0].context.delayed
            unplaced = {
                d.claim.key: (d.claim, d.storage_class)
                for d in delayed
                if not d.claim.selected_node
            }
            cluster.passed.record(PassedPod(pod, passed, unplaced, now))
        else:
            cluster.passed.forget(pod.key)
        if candidates.names and not passed:
            self._refused.remember(pod, verdicts, candidates.names)
            if is_contested:  # the rules do not know why, so no event would wake it
                self._refused.wake_after(pod, _WATCH_SECONDS)
        self._last = outcome, now + _SAME_ATTEMPT_SECONDS
        return outcome

    def _find_after_earlier_pods(
        self, pod: Pod, candidates: Candidates, shortlist: bool
    ) -> Outcome:
        """The scheduler sends one pod's bind and the next pod's filter at about the same time.

        If filter came first, both pods could be sent to one volume, or two that share a claim to
        different nodes. So it waits, but only for a pod whose place could change this verdict.
        """
        earlier = self._cluster.passed
        seconds = _WATCH_SECONDS if self._scheduler_binds else _BIND_SECONDS
        while True:
            outcome = self._find(pod, candidates, shortlist)
            if not (pod.spec.volumes and (self._binds_follow or self._scheduler_binds)):
                return outcome
            rivals = {p for v in outcome.verdicts for p in rivals_of(v, self._scheduler_binds)}
            if not rivals:
                return outcome
            if not earlier.wait(pod, rivals.__contains__, seconds):
                self._binds_follow = False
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

    def _include_preferred(self, outcome: Outcome, candidates: Candidates, shortlist: bool) -> None:
        """A shortlist is a run of neighbours, which would seldom have the nodes with the data."""
        context = outcome.verdicts[0].context
        if replicas := replicated_bytes(context):
            self._replica_placements.expect(context.pod, replicas)
        preferred = replicas or still_attached(context)
        if shortlist and preferred and (missing := preferred.keys() - outcome.passed):
            offered = missing.intersection(candidates.names)
            outcome.passed.extend(sorted(judge(context, offered).without_avoided().fits))


def _without_contested(outcome: Outcome) -> tuple[Outcome, bool]:
    """Also says whether a node was refused for claims that may or may not have gone there."""
    refused: set[str] = set()
    for verdict in outcome.verdicts:
        for refusal in list(contested(verdict)):
            verdict.refuse(refusal)
            refused |= refusal.nodes
    passed = [name for name in outcome.passed if name not in refused] if refused else outcome.passed
    return Outcome(passed, outcome.verdicts), bool(refused)
