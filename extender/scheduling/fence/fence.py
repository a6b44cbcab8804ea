"""The fence: a taint that keeps other schedulers' pods off held room.

Every replica works out from its view what should be tainted, and converges on that. A write is
made on condition of the `resourceVersion`, and its watch event sets off the next step.
"""

import math
import threading
from collections import defaultdict
from dataclasses import dataclass
from itertools import islice
from typing import Any

from extender import log
from extender.client.api import Api, ApiError
from extender.client.watches import Watches
from extender.cluster.changes import Change
from extender.cluster.pods.holds import Hold
from extender.cluster.view import Cluster
from extender.objects import kinds
from extender.objects.node import Node, Taint
from extender.objects.pod import Pod
from extender.scheduling.fence.plan import (
    FENCE,
    FencePlan,
    Rivals,
    bystanders,
    fence_of,
    group_rivals,
    passes_fence,
    plan_fence,
)
from extender.settings import Settings

# A taint's deadline is at most this far off, and is renewed if the hold lasts longer.
LEASE_SECONDS = 120
_RENEW_WITHIN = 30
# Replicas' views differ for a moment. Neither undoes the other's write sooner than this.
_SETTLE_SECONDS = 3
_RETRY_REFUSED_SECONDS = 30
_SWEEP_SECONDS = 0.5
_REST_PER_WORK = 9  # sweeps take at most a tenth of the time
_BYSTANDERS_PER_STEP = 8


@dataclass(slots=True)
class _History:
    """When each of these last happened to a node, in monotonic time."""

    held: float = -math.inf
    needed_fence: float = -math.inf
    fenced: float = -math.inf
    got_deadline: float = -math.inf
    unfenced: float = -math.inf
    refused_write: float = -math.inf


class Fence:
    def __init__(self, cluster: Cluster, api: Api, watches: Watches, settings: Settings) -> None:
        self._cluster = cluster
        self._api = api
        self._watches = watches
        self._scheduler_names = settings.scheduler_names
        self._now = cluster.clock.monotonic
        self._history: dict[str, _History] = defaultdict(_History)
        self._rivals: dict[str, Pod] = {}
        self._grouped_rivals: Rivals | None = None
        self._changed: set[str] = set()
        self._patched: dict[str, Node | Pod] = {}  # by path
        self._sweep_at = self._rested_at = -math.inf
        self._has_work = threading.Event()
        self._has_warned = False
        self.fenced: set[str] = set()
        cluster.changes.subscribe(Hold, self._hold_changed)
        cluster.changes.subscribe(Node, self._node_changed)
        cluster.changes.subscribe(Pod, self._pod_changed)

    def run(self, stopping: threading.Event) -> None:
        while not stopping.is_set():
            self._has_work.wait(min(max(self._sweep_at - self._now(), 0.01), _SWEEP_SECONDS))
            self._has_work.clear()
            if self._watches.is_current:
                self.converge()
            else:
                stopping.wait(_SWEEP_SECONDS)

    def converge(self) -> None:
        """Take one step on each node that changed, and now and then on all that are of concern."""
        self._step_changed_nodes()
        if (started := self._now()) < self._sweep_at:
            return
        self._sweep_at = math.inf
        with self._cluster.lock:
            nodes = {*self.fenced, *(self._cluster.holds.by_node if self._rivals else ())}
            self._drop_old_history()
        for name in nodes:
            self._step(name)
            self._step_changed_nodes()  # a new hold must not wait for a long sweep
        with self._cluster.lock:
            self._rested_at = self._now() + (self._now() - started) * _REST_PER_WORK
            self._sweep_at = max(min(self._sweep_at, started + _SWEEP_SECONDS), self._rested_at)

    def _step_changed_nodes(self) -> None:
        with self._cluster.lock:
            changed, self._changed = self._changed, set()
        for name in changed:
            self._step(name)

    def _step(self, name: str) -> None:
        with self._cluster.lock:
            node, history, now = self._cluster.nodes.get(name), self._history[name], self._now()
            if node is None:
                return
            plan = None
            if now - history.refused_write > _RETRY_REFUSED_SECONDS:
                if self._grouped_rivals is None:
                    self._grouped_rivals = group_rivals(self._rivals.values())
                plan = plan_fence(self._cluster, name, self._grouped_rivals)
            taint = fence_of(node)
            blocked = bystanders(self._cluster, node, self._scheduler_names)
            others = list(islice(blocked, _BYSTANDERS_PER_STEP)) if plan and taint else []
            is_held = name in self._cluster.holds.by_node
        try:
            if plan:
                history.needed_fence = now
                self._raise(node, taint, plan, history)
            elif taint and self._may_lift(taint, history, is_held):
                self._set_taint(node, None)
                history.held = -math.inf  # if it comes back, another replica knows of a hold
        except ApiError as error:
            self._failed(error, history)
        for pod in others:
            try:
                self._add_toleration(pod)
            except ApiError as error:
                log.debug("could not add a toleration", pod=pod.key, error=str(error))

    def _raise(self, node: Node, taint: Taint | None, plan: FencePlan, history: _History) -> None:
        # Tolerate first: a nominee that meets the taint without it loses its nomination.
        if lacking := [pod for pod in plan.holders if not passes_fence(pod)]:
            for pod in lacking:
                self._add_toleration(pod)
            return
        now = self._cluster.clock.wall()
        deadline = math.ceil(min(plan.deadline + _SETTLE_SECONDS, now + LEASE_SECONDS))
        if taint is None:
            is_due = self._now() - history.unfenced > _SETTLE_SECONDS or self._has_newer_hold(
                node, history
            )
        else:
            is_due = _deadline_of(taint) < min(now + _RENEW_WITHIN, deadline - _SETTLE_SECONDS)
        if is_due:
            self._set_taint(node, deadline)

    def _has_newer_hold(self, node: Node, history: _History) -> bool:
        """Whether a hold began after the taint was lifted, so that nobody has seen it end."""
        unfenced_at = self._cluster.clock.wall() - (self._now() - history.unfenced)
        with self._cluster.lock:
            holds = self._cluster.holds.by_node.of(node.name)
            return any(hold.since >= unfenced_at for hold in holds)

    def _may_lift(self, taint: Taint, history: _History, is_held: bool) -> bool:
        """A taint of whose hold we know nothing, as after a restart, is left until its deadline."""
        now = self._now()
        if _deadline_of(taint) <= self._cluster.clock.wall():
            return True
        if now - history.got_deadline > LEASE_SECONDS:  # a deadline that none of us has set
            return True
        if is_held:
            is_unused = now - max(history.needed_fence, history.fenced) > _SETTLE_SECONDS
            return is_unused or history.refused_write > history.fenced
        return history.held > history.fenced - _SETTLE_SECONDS

    def _set_taint(self, node: Node, deadline: int | None) -> None:
        taints, old = node.spec.taints, fence_of(node)
        taint = {"key": FENCE.key, "value": str(deadline), "effect": FENCE.effect}
        operation = _append("/spec/taints", taints, taint)
        if old:
            path = f"/spec/taints/{taints.index(old)}"
            operation = {"op": "replace" if deadline else "remove", "path": path, "value": taint}
        if self._patch(kinds.NODES.path(name=node.name), node, operation):
            log.info("fenced" if deadline else "unfenced", node=node.name, deadline=deadline)

    def _add_toleration(self, pod: Pod) -> None:
        toleration = {"key": FENCE.key, "operator": "Exists", "effect": FENCE.effect}
        operation = _append("/spec/tolerations", pod.spec.tolerations, toleration)
        self._patch(kinds.PODS.path(pod.namespace, pod.name), pod, operation)

    def _patch(self, path: str, obj: Node | Pod, operation: dict[str, Any]) -> bool:
        if self._patched.get(path) is obj:
            return False  # the watch has yet to show our last write
        version = obj.metadata.resource_version
        unchanged = {"op": "replace", "path": "/metadata/resourceVersion", "value": version}
        self._api.patch(path, [unchanged, operation], urgent=True)
        self._patched[path] = obj
        return True

    def _failed(self, error: ApiError, history: _History) -> None:
        """A holder without its toleration would be fenced out, so a refusal lifts the taint."""
        is_lost_race = error.status in (404, 409, 429) or "server rejected our request" in str(
            error
        )
        if error.is_refusal and not is_lost_race:
            history.refused_write = self._now()
            if not self._has_warned:
                self._has_warned = True
                log.warning("cannot fence other schedulers off held room", error=str(error))

    def _drop_old_history(self) -> None:
        self._patched = {
            path: obj
            for path, obj in self._patched.items()
            if obj in (self._cluster.nodes.get(obj.key), self._cluster.pods.get(obj.key))
        }
        oldest = self._now() - LEASE_SECONDS
        for name in self._history.keys() - self.fenced - self._cluster.holds.by_node.keys():
            if max(self._history[name].held, self._history[name].unfenced) < oldest:
                del self._history[name]

    def _hold_changed(self, change: Change[Hold]) -> None:
        for hold in change.versions:
            self._history[hold.node].held = self._now()
            if self._rivals or hold.node in self.fenced:
                self._look_at(hold.node)

    def _node_changed(self, change: Change[Node]) -> None:
        name = change.latest.name
        before, after = (node and fence_of(node) for node in change)
        if before != after:
            history = self._history[name]
            history.got_deadline = self._now()
            if before is None:
                history.fenced = self._now()
                self.fenced.add(name)
            elif after is None:
                history.unfenced = self._now()
                self.fenced.discard(name)
        if name in self.fenced or (self._rivals and name in self._cluster.holds.by_node):
            self._look_at(name)

    def _pod_changed(self, change: Change[Pod]) -> None:
        key, pod = change.latest.key, change.new
        if pod and pod.is_unschedulable and pod.spec.scheduler_name not in self._scheduler_names:
            self._rivals[key], self._grouped_rivals = pod, None
            if self._cluster.holds.by_node:
                self._sweep_at = min(self._sweep_at, self._rested_at)
                self._has_work.set()
        elif self._rivals.pop(key, None):
            self._grouped_rivals = None

    def _look_at(self, node: str) -> None:
        self._changed.add(node)
        self._has_work.set()


def _deadline_of(taint: Taint) -> int:
    """In Unix seconds. A value that is none counts as overdue."""
    return int(taint.value) if taint.value.isdecimal() else 0


def _append(path: str, present: tuple[object, ...], value: object) -> dict[str, Any]:
    if present:
        return {"op": "add", "path": f"{path}/-", "value": value}
    return {"op": "add", "path": path, "value": [value]}
