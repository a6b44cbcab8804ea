"""A pod without a node, whose claims have resolved.

A node is open if the bound volumes reach it, filter passes it, and so do the scheduler's own
filters. Where none is, the finding names what storage allows and what stands in the way there.
Storage is cleared only if it allows every node, so that the pod would be as stuck without it.
"""

from collections.abc import Iterator, Sequence, Set
from itertools import chain

from extender.cluster.indexes.locality import host_of
from extender.explain.evidence.evidence import Evidence
from extender.explain.evidence.mounts import Mount, context_of, mounts_of, reach_of
from extender.explain.evidence.needs import fetch_for_judging
from extender.explain.evidence.reader import Read
from extender.explain.findings import Diagnosis, Finding, Notes, Status, Step
from extender.explain.nodes.autoscaler import with_autoscaler
from extender.explain.nodes.obstacles import (
    Obstacle,
    blocked,
    easiest_node,
    overview,
    within,
    without,
)
from extender.explain.nodes.preemption import preempting
from extender.explain.nodes.scheduler_filters import SchedulerFilters, scheduler_verdict
from extender.explain.storage.capacity import room_in_doubt
from extender.explain.storage.giving_up import rebuild_replica
from extender.explain.storage.holds import kept_out_by_message
from extender.explain.storage.leftovers import add_half_bound
from extender.explain.storage.matching import no_volume, unbound_volumes, volumes_of_class
from extender.explain.storage.provisioning import failing, shown_by_objects, unsupported
from extender.explain.storage.refusals import refused
from extender.explain.storage.selected_node import on_selected_node
from extender.explain.storage.sharing import rivals
from extender.explain.storage.topology import conflict, unreachable
from extender.explain.subjects.open_node import Search, among, find_open_node
from extender.explain.subjects.warnings import ABOUT_STORAGE
from extender.explain.words import claims_named, duration, kubectl, listed, some
from extender.objects import kinds
from extender.objects.pod import Pod
from extender.rules.model import Refusal, Unread, Verdict
from extender.rules.reasons import Cause
from extender.state.defaults import volume_for

_SCHEDULER_SECONDS = 30
_ADD_A_NODE = Step("Add a node that the pod may use, with room for its volumes.")
_OTHER_FILTERS = "preemption, dynamic resources and other scheduler plugins"

# Refusals that say where the storage is. The others could be fixed on the node that they refuse.
_ABOUT_PLACE = (
    Cause.TOPOLOGY_NOT_ALLOWED,
    Cause.CLONE_SOURCE_ELSEWHERE,
    Cause.SNAPSHOT_ELSEWHERE,
    Cause.NO_MATCHING_VOLUME,
)
_BETWEEN_PODS = {
    Diagnosis.POD_AFFINITY: "pod affinity",
    Diagnosis.POD_ANTI_AFFINITY: "pod anti-affinity",
    Diagnosis.TOPOLOGY_SPREAD: "topology spread",
    Diagnosis.HOST_PORT: "a host port",
}


def unattended(evidence: Evidence, pod: Pod, mounts: Sequence[Mount]) -> Iterator[Finding]:
    """A scheduler leaves a mark on every pod that it tries: a condition, or a selected node."""
    said, name = scheduler_verdict(pod), pod.spec.scheduler_name
    is_binding = any(claim.selected_node for m in mounts for claim, _ in m.context.delayed)
    if said and said.reason == "SchedulingGated":
        step = Step("See which controller has to lift them:", kubectl("get", pod, "-o", "yaml"))
        summary = "the pod is held back by its spec.schedulingGates"
        yield Finding(Diagnosis.SCHEDULING_GATED, summary, [step], Status.WAITING)
    elif not (said or is_binding) and evidence.history.is_older(pod, _SCHEDULER_SECONDS):
        notes: Notes = [
            f"None has looked at the pod in {duration(evidence.history.age(pod) or 0)}.",
            Step("Start that scheduler, or see why it is down or far behind."),
            Step(
                "If the name is wrong, the pod must be recreated: schedulerName cannot be edited."
            ),
        ]
        yield Finding(Diagnosis.NO_SCHEDULER, f'no scheduler serves schedulerName "{name}"', notes)


def stranded(evidence: Evidence, mounts: Sequence[Mount]) -> list[Finding]:
    """A finding for each bound volume that no node can reach."""
    return [unreachable(evidence, m) for m in mounts if reach_of(evidence, m) == set()]


class Unscheduled:
    def __init__(self, evidence: Evidence, pod: Pod, mounts: Sequence[Mount]) -> None:
        self._evidence = evidence
        self._pod = pod
        self._mounts = mounts
        self._context = context_of(evidence, pod, mounts)
        self._filters = SchedulerFilters(evidence, pod)
        self._tying: list[str] = []  # the claims that narrow down the nodes
        self.open_node: str | None = None

    @property
    def not_checked(self) -> list[str]:
        return list(self._filters.not_checked)

    def findings(self) -> list[Finding]:
        evidence, mounts, context = self._evidence, self._mounts, self._context
        reach = {m.name: nodes for m in mounts if (nodes := reach_of(evidence, m)) is not None}
        reachable = set.intersection(*reach.values()) if reach else None
        if reachable == set():
            if clash := conflict(mounts, reach):
                return [clash]
            first, *others = stranded(evidence, mounts)
            is_in_a_zone = first.cause is Diagnosis.VOLUME_NODE_GONE and not first.lost_claims
            return [with_autoscaler(evidence, self._pod, first) if is_in_a_zone else first, *others]
        if selected := [d for d in context.delayed if d.claim.selected_node is not None]:
            each = (
                on_selected_node(evidence, context, self._filters, d, reachable) for d in selected
            )
            return list({finding.summary: finding for finding in chain(*each)}.values())

        try:
            nodes = reachable or self._all_nodes()
        except Unread:
            if findings := self._without_nodes():
                return findings
            raise
        if not nodes:
            return [Finding(Diagnosis.NO_NODES, "the cluster has no nodes", [Step("Add one.")])]
        search = find_open_node(evidence, context, self._filters, nodes)
        verdict, self.open_node = search.verdict, search.open_node
        self._tying = [*reach, *(claim.name for claim, _ in context.delayed)]
        self._filters.not_checked[_OTHER_FILTERS] = None
        if any(claim.snapshot_source for claim, _ in context.delayed) and (
            kinds.SNAPSHOTS in evidence.reader.unread
        ):
            self._filters.not_checked["the snapshot that a claim is restored from"] = None
        if self.open_node:
            return self._with_open_node(search, is_pinned=bool(reach))
        if search.held:
            return [refused(evidence, context, refusal) for refusal in _merged(search.held)]
        if waiting := preempting(evidence, self._filters, verdict):
            return [waiting]
        if not verdict.fits:
            return self._refused_everywhere(verdict)
        obstacles = self._filters.obstacles(verdict.fits)
        is_local = any(host_of(volume) for _, volume in context.bound)
        if verdict.refusals or (reach and (is_local or not self._allows_every_node(verdict.fits))):
            first, *others = self._blocked_where_storage_allows(verdict, obstacles)
            return [first if is_local else with_autoscaler(evidence, self._pod, first), *others]
        finding = blocked("storage is fine: it allows", verdict.fits, obstacles, is_all=True)
        if finding.status is Status.STUCK:
            finding.cause = Diagnosis.STORAGE_FINE
        finding.add_notes(self._about_others())
        return [with_autoscaler(evidence, self._pod, finding)]

    def _all_nodes(self) -> set[str]:
        """They are fetched side by side with the other long lists that the rules will need."""
        fetch_for_judging(self._evidence, self._context, set(), Read(kinds.NODES))
        return self._evidence.node_names()

    def _without_nodes(self) -> list[Finding]:
        """What can be told without the nodes, as from manifests alone."""
        evidence, context = self._evidence, self._context
        static = [claim for claim, its_class in context.delayed if not its_class.can_provision]
        unmatched = [
            no_volume(evidence, claim)
            for claim in static
            if not (
                volumes_of_class(evidence, claim)
                and volume_for(claim, unbound_volumes(evidence, claim))
            )
        ]
        is_applied = self._pod not in evidence.unapplied
        if unmatched or context.delayed or (is_applied and self._pod.spec.volumes):
            return unmatched
        self._filters.not_checked["whether a node can take the pod"] = None
        binds = "; ".join(filter(None, map(will_bind, self._mounts)))
        summary = f"storage is fine: {binds or 'it ties the pod to no node'}"
        status = Status.STUCK if scheduler_verdict(self._pod) else Status.WAITING
        return [Finding(Diagnosis.STORAGE_FINE, summary, self._about_others(), status)]

    def _with_open_node(self, search: Search, is_pinned: bool) -> list[Finding]:
        evidence, pod, verdict = self._evidence, self._pod, search.verdict
        said, name = scheduler_verdict(pod), pod.spec.scheduler_name
        if faults := list(filter(None, map(unsupported, self._context.delayed))):
            self.open_node = None
            return faults
        if self.open_node and (doubt := room_in_doubt(evidence, verdict, self.open_node)):
            return [doubt]
        details = [*filter(None, map(will_bind, self._mounts))]
        at_least = "at least " if search.is_partial else ""
        details.append(f"{self._subject} {at_least}{some(verdict.fits)}")
        fine = "storage is fine" + (" in what could be read" if evidence.reader.unread else "")
        if said is None or said.reason == "SchedulingGated":
            summary = f'{fine}, and scheduler "{name}" has yet to place the pod'
            return [Finding(Diagnosis.STORAGE_FINE, summary, details, Status.WAITING)]
        if held := kept_out_by_message(pod):
            return [held]
        failures = (
            failure and (shown_by_objects(evidence, delayed) or failure)
            for delayed in self._context.delayed
            for failure in [failing(evidence, delayed, since=pod)]
        )
        if findings := list(filter(None, failures)):
            for finding in findings:
                add_half_bound(evidence, self._context, finding)
            return findings

        if verdict.refusals or (is_pinned and not self._allows_every_node(verdict.fits)):
            cause = Diagnosis.UNEXPLAINED
            summary = (
                f"{self._subject} only {some(verdict.fits)}, and nothing that was checked keeps "
                f"the pod off {self.open_node}"
            )
            details.pop()
        elif self._may_be_storage(said.message):
            cause = Diagnosis.UNEXPLAINED
            summary = f"nothing that was checked keeps the pod off {self.open_node}"
        else:
            cause = Diagnosis.STORAGE_FINE
            summary = f"{fine}: it allows every node, and {self.open_node} looks open"
        finding = Finding(cause, summary, details)
        finding.add_notes(self._about_others())
        text = "If the cluster has just changed, the scheduler will try again. Otherwise read:"
        finding.add_notes([Step(text, kubectl("describe", pod))])
        return [finding]

    def _may_be_storage(self, scheduler_says: str) -> bool:
        """Whether the scheduler blames it, or a kind that could show a fault was not read."""
        unread = self._evidence.reader.unread.keys() - {kinds.NAMESPACES}
        if not self._context.delayed:
            unread.discard(kinds.EVENTS)
        return bool(self._pod.spec.volumes and (unread or ABOUT_STORAGE.search(scheduler_says)))

    def _allows_every_node(self, allowed: Set[str]) -> bool:
        reader = self._evidence.reader
        return reader.fetch_if_few(kinds.NODES) and len(allowed) == len(reader.cluster.nodes)

    def _refused_everywhere(self, verdict: Verdict) -> list[Finding]:
        """What storage lacks on a node that the pod could not use anyway is beside the point."""
        nodes = set[str]().union(*(refusal.nodes for refusal in verdict.refusals))
        obstacles = self._filters.obstacles(nodes, is_exact=False)
        if otherwise_open := without(nodes, obstacles):
            return self._refused(among(verdict.refusals, otherwise_open), obstacles)
        meant = without(nodes, (obstacle for obstacle in obstacles if obstacle.is_intended))
        if not meant and not self._context.bound:  # so no room on any of them would help
            finding = blocked(
                "more disk would not help: storage is short on", nodes, obstacles, True
            )
            finding.notes = chain([_ADD_A_NODE], finding.notes)
            return [finding]
        findings = self._refused(among(verdict.refusals, meant or nodes), [])
        findings[0].add_notes(["Each node has another obstacle too:", *overview(obstacles)])
        return findings

    def _blocked_where_storage_allows(
        self, verdict: Verdict, obstacles: Sequence[Obstacle]
    ) -> list[Finding]:
        """Storage passes some nodes and the scheduler others. What is easier to fix goes first."""
        evidence, allowed = self._evidence, verdict.fits
        node = easiest_node(allowed, obstacles)
        there = within(obstacles, {node})
        is_intended = any(obstacle.is_intended for obstacle in there)

        fixable = [r for r in verdict.refusals if _is_fixable(r.reason.cause, is_intended)]
        others = set[str]().union(*(refusal.nodes for refusal in fixable))
        elsewhere = self._filters.obstacles(others, is_exact=False) if others else []
        refusals = among(fixable, without(others, elsewhere))
        if refusals and is_intended:
            return self._refused(refusals, [*obstacles, *elsewhere])

        finding = blocked(self._subject, allowed, obstacles)
        causes = {obstacle.cause for obstacle in there}
        if not causes.isdisjoint({Diagnosis.NODE_FULL, *_BETWEEN_PODS}):
            finding.notes = chain(rivals(evidence, self._pod, self._context.bound), finding.notes)
        if not causes.isdisjoint(_BETWEEN_PODS):
            finding.add_notes(self._without_volumes(allowed))
        rivals_there = [obstacle.rival_at(node) for obstacle in there if obstacle.rival_at]
        if rival := next((r for r in rivals_there if self._is_pinned(r, node)), None):
            finding.summary += f"; both have their data on {node}, so neither can move"
            opening = f'To part it from "{rival.name}"'
            finding.notes = chain(
                self._without_volumes(allowed),
                list(rebuild_replica(evidence, self._pod, node, opening))
                or [Step("Give one of the two a volume on another node, or relax the rule.")],
            )
        if len(allowed) == 1 and causes & {Diagnosis.NODE_CORDONED, Diagnosis.NODE_NOT_READY}:
            finding.add_notes(rebuild_replica(evidence, self._pod, node))
        findings = [finding, *self._refused(refusals, [])]
        return sorted(findings, key=lambda finding: finding.cause is not Cause.ATTACH_LIMIT)

    def _refused(self, refusals: Sequence[Refusal], elsewhere: Sequence[Obstacle]) -> list[Finding]:
        """The nodes that got furthest through the rules come first."""
        evidence, context = self._evidence, self._context
        new_claims = {claim.name for claim, _ in context.delayed}
        findings = []
        for refusal in sorted(
            _merged(refusals), key=lambda r: r.reason.cause is Cause.DRIVER_MISSING
        ):
            findings.append(finding := refused(evidence, context, refusal))
            if refusal.reason.cause is Cause.CLAIM_IN_USE:
                continue  # it refuses every node alike
            if len(findings) == 1 and elsewhere:
                _add_why_not_elsewhere(finding, elsewhere)
            if not new_claims.isdisjoint(refusal.reason.claims):
                add_half_bound(evidence, context, finding)
        return findings

    def _is_pinned(self, rival: Pod, node: str) -> bool:
        mounts = mounts_of(self._evidence, rival)
        return any(reach_of(self._evidence, mount) == {node} for mount in mounts)

    def _without_volumes(self, allowed: Set[str]) -> Notes:
        if not self._evidence.reader.fetch_if_few(kinds.NODES):
            return
        if node := self._filters.first_open(self._evidence.node_names() - allowed):
            yield f"Without its volumes the pod could run on {node}."

    def _about_others(self) -> Notes:
        yield from rivals(self._evidence, self._pod, self._context.bound)
        if said := scheduler_verdict(self._pod):
            yield f'scheduler "{self._pod.spec.scheduler_name}" says: {said.message or said.reason}'

    @property
    def _subject(self) -> str:
        claims = self._tying
        return (
            f"{claims_named(claims)} allow{'s' * (len(claims) == 1)}"
            if claims
            else "storage allows"
        )


def will_bind(mount: Mount) -> str | None:
    """For a claim in a manifest, which was given the volume that the controller would give it."""
    if mount.claim and mount.volume and not mount.claim.status.phase and not mount.claim.uid:
        return f'claim "{mount.name}" will bind to volume "{mount.volume.name}", which matches it'
    return None


def _is_fixable(cause: Cause, must_go_elsewhere: bool) -> bool:
    """A volume can be added on another node, which is worth saying if nothing else helps."""
    return cause not in _ABOUT_PLACE or (must_go_elsewhere and cause is Cause.NO_MATCHING_VOLUME)


def _merged(refusals: Sequence[Refusal]) -> list[Refusal]:
    """One for each reason, the last first."""
    by_text: dict[str, Refusal] = {}
    for refusal in reversed(refusals):
        if earlier := by_text.get(refusal.reason.text):
            refusal = earlier._replace(nodes=earlier.nodes | refusal.nodes)
        by_text[refusal.reason.text] = refusal
    return list(by_text.values())


def _add_why_not_elsewhere(finding: Finding, obstacles: Sequence[Obstacle]) -> None:
    causes = {obstacle.cause for obstacle in obstacles}
    if rules := [words for cause, words in _BETWEEN_PODS.items() if cause in causes]:
        finding.summary += f"; {listed(rules)} keep{'s' * (len(rules) == 1)} the pod off others"
    finding.add_notes(f"not open to the pod: {line}" for line in overview(obstacles))
