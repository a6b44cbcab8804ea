"""Preemption for an attach slot.

The scheduler proposes victims only for what its own plugins refuse, and NodeVolumeLimits is off.
So the victims are chosen here, among the nodes that filter refused for their attach limit.
"""

import threading
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime

from extender import log, metrics
from extender.client.api import Api, ApiError
from extender.client.events import post_warning_once
from extender.client.watches import Watches
from extender.cluster.changes import Change
from extender.cluster.pods.holds import HoldKind
from extender.cluster.pods.placements import Placement
from extender.cluster.view import Cluster
from extender.objects import kinds
from extender.objects.meta import NOMINATION
from extender.objects.pod import Pod
from extender.rules import reasons
from extender.rules.evaluate import evaluate
from extender.rules.model import Verdict
from extender.rules.reasons import Cause
from extender.rules.slot_victims import SlotVictims, choose_victims, evictable
from extender.scheduling.preemption.lost_nominations import LostNominations
from extender.settings import Settings

# The scheduler's attempt, and any preemption of its own, is over by then.
_AFTER_ATTEMPT_SECONDS = 1
_GIVE_UP_SECONDS = 15
_POLL_SECONDS = 0.25
_MAX_CANDIDATES = 100  # the scheduler's own default
_MAX_PLANS = 10


@dataclass(frozen=True)
class _Request:
    pod: Pod
    nodes: set[str]
    refused_at: float
    detaching_on: str | None  # the node on which its victims' volumes have yet to detach


class SlotPreemptor:
    def __init__(
        self,
        cluster: Cluster,
        api: Api,
        watches: Watches,
        settings: Settings,
        lost_nominations: LostNominations,
    ) -> None:
        self._cluster = cluster
        self._api = api
        self._watches = watches
        self._settings = settings
        self._lost_nominations = lost_nominations
        self._requests: dict[str, _Request] = {}
        self._priorities: Counter[int] = Counter()  # of the placed pods that have volumes
        self._has_warned = False
        cluster.changes.subscribe(Placement, self._placement_changed)

    def note_verdicts(self, pod: Pod, verdicts: Sequence[Verdict]) -> None:
        """Those of a filter call that passed no node. This and the next two need the lock."""
        self.cancel(pod)
        if not (verdicts and self._settings.serve_bind) or pod.spec.preemption_policy == "Never":
            return
        refusals = (refusal for verdict in verdicts for refusal in verdict.refusals)
        nodes = set().union(*(r.nodes for r in refusals if r.reason.cause is Cause.ATTACH_LIMIT))
        held = (h.node for h in self._cluster.holds.of(pod) if h.kind is HoldKind.NOMINEE)
        detaching_on = next((n for n in held if n in nodes and self._is_detaching(n)), None)
        has_victims = pod.spec.priority > min(self._priorities, default=pod.spec.priority)
        if nodes and (detaching_on or has_victims):
            now = self._cluster.clock.monotonic()
            self._requests[pod.key] = _Request(pod, nodes, now, detaching_on)

    def cancel(self, pod: Pod) -> None:
        self._requests.pop(pod.key, None)

    def waits_for_detach(self, pod: Pod) -> bool:
        request = self._requests.get(pod.key)
        return request is not None and request.detaching_on is not None

    def run(self, stopping: threading.Event) -> None:
        while not stopping.wait(_POLL_SECONDS):
            if self._watches.is_current:
                self.preempt_due_pods()

    def preempt_due_pods(self) -> None:
        with self._cluster.lock:
            requests = sorted(self._requests.values(), key=lambda r: -r.pod.spec.priority)
        for request in requests:
            if pod := self._take_if_due(request):
                try:
                    self._preempt(pod, request)
                except ApiError as error:
                    if not (error.status == 403 and self._has_warned):
                        log.warning("cannot preempt for an attach slot", error=str(error))
                    self._has_warned |= error.status == 403

    def _take_if_due(self, request: _Request) -> Pod | None:
        """Anyone can call filter, so only the watched pod counts, once its scheduler agrees."""
        with self._cluster.lock:
            age = self._cluster.clock.monotonic() - request.refused_at
            if self._requests.get(request.pod.key) is not request:
                return None
            pod = self._cluster.pending.by_key.get(request.pod.key)
            said = pod.condition("PodScheduled") if pod and pod.uid == request.pod.uid else None
            is_confirmed = said is not None and reasons.NO_SLOTS in said.message
            if age < (_AFTER_ATTEMPT_SECONDS if is_confirmed else _GIVE_UP_SECONDS):
                return None
            self.cancel(request.pod)
            if not (pod and is_confirmed) or pod.key in self._cluster.placements.by_pod:
                return None
            is_ours = pod.spec.scheduler_name in self._settings.scheduler_names
            return pod if is_ours and pod.spec.preemption_policy != "Never" else None

    def _preempt(self, pod: Pod, request: _Request) -> None:
        if request.detaching_on:
            # The scheduler has dropped its own nomination by now, since it sees no use in it.
            if pod.nominated_node != request.detaching_on:
                self._nominate(pod, request.detaching_on)
            return
        with self._cluster.lock:
            if pod.status.nominated_node_name or self._lost_nominations.pause_left(pod):
                return
        spared: set[str] = set()
        for _ in range(_MAX_PLANS):
            if (victims := self._cheapest(pod, request.nodes, spared)) is None:
                return
            protected = {v.uid for v in victims.pods if not self._evict(v, dry_run=True)}
            if not protected:
                self._nominate(pod, victims.node)
                self._evict_all(pod, victims)
                return
            spared |= protected

    def _cheapest(self, pod: Pod, nodes: set[str], spared: set[str]) -> SlotVictims | None:
        """The lock is taken for one node at a time, so that filter runs on."""
        cluster = self._cluster
        with cluster.lock:
            if evaluate(cluster, pod, nodes).fits:
                return None  # a slot has come free since
        lowest: dict[str, float] = {}
        for node in nodes:
            with cluster.lock:
                if any(other.spec.volumes for other in cluster.placements.load[node].terminating):
                    lowest[node] = float("-inf")
                elif others := [o for o in evictable(cluster, pod, node) if o.uid not in spared]:
                    lowest[node] = min(other.spec.priority for other in others)
        plans: list[SlotVictims] = []
        for node in sorted(lowest, key=lambda node: (lowest[node], node)):
            best = min((plan.cost[:2] for plan in plans), default=None)
            if len(plans) == _MAX_CANDIDATES or (best and best <= (lowest[node], 1)):
                break
            with cluster.lock:
                plans += filter(None, [choose_victims(cluster, pod, node, spared)])
        return min(plans, key=lambda plan: plan.cost, default=None)

    def _nominate(self, pod: Pod, node: str) -> None:
        """In an annotation, since the scheduler clears `nominatedNodeName` at each refusal."""
        now = datetime.fromtimestamp(self._cluster.clock.wall(), UTC).isoformat("T", "seconds")
        patch = {"metadata": {"uid": pod.uid, "annotations": {NOMINATION: f"{node} {now}"}}}
        self._api.patch(f"{kinds.PODS.path(pod.namespace, pod.name)}/status", patch, urgent=True)

    def _evict_all(self, pod: Pod, victims: SlotVictims) -> None:
        with self._cluster.lock:
            self._lost_nominations.note_preemption(pod)
        for victim in victims.pods:
            if not self._evict(victim):
                return
            metrics.EVICTIONS.inc()
            log.info("evicted", pod=victim.key, node=victims.node, preemptor=pod.key)
            message = f"Preempted by pod {pod.uid} on node {victims.node}, for an attach slot"
            with suppress(ApiError):
                post_warning_once(self._api, victim, "Preempted", message)

    def _evict(self, victim: Pod, dry_run: bool = False) -> bool:
        """False if a disruption budget forbids it, or if the pod has gone."""
        options = {"preconditions": {"uid": victim.uid}, "dryRun": ["All"] if dry_run else []}
        eviction = {
            "apiVersion": "policy/v1",
            "kind": "Eviction",
            "metadata": {"namespace": victim.namespace, "name": victim.name},
            "deleteOptions": options,
        }
        path = f"{kinds.PODS.path(victim.namespace, victim.name)}/eviction"
        try:
            self._api.create(path, eviction, urgent=True)
        except ApiError as error:
            if error.status in (404, 409, 429, 500):  # 500 is for a pod with two budgets
                return False
            raise
        return True

    def _is_detaching(self, node: str) -> bool:
        terminating = self._cluster.placements.load[node].terminating
        return any(pod.spec.volumes for pod in terminating) or self._cluster.slots.has_unused(node)

    def _placement_changed(self, change: Change[Placement]) -> None:
        old, new = change
        if new and new.pod.spec.volumes:
            self._priorities[new.pod.spec.priority] += 1
        if old and old.pod.spec.volumes:
            self._priorities -= Counter([old.pod.spec.priority])
