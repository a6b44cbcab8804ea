"""Converge the placeholders on the holds.

kube-scheduler counts a Pending pod on the node in its `nominatedNodeName`, even behind a
scheduling gate. So a gated pod of the holder's size keeps that much room, and no more.
Every replica does this, from its own view.
"""

import math
import threading
from collections import Counter
from collections.abc import Callable, Iterable

from extender import log
from extender.cluster.changes import Change
from extender.cluster.containers import SetIndex
from extender.cluster.pods.holds import Hold, HoldKind
from extender.cluster.view import Cluster
from extender.holds.decider import NOMINEE_SECONDS
from extender.holds.placeholders import Json, Placeholders, harmless_spec, placeholder_name
from extender.holds.plan import Planner, is_shown
from extender.holds.record import FOR_A_HOLD, Record, record_of
from extender.holds.rivals import Rivals
from extender.holds.trail import Trail
from extender.objects.meta import PLACEHOLDER
from extender.objects.node import Node
from extender.objects.pod import Pod

MOST_PLACEHOLDERS = 500  # for each kind of hold
# A scheduler that restarts overlooks a gated pod until it is next updated. Where a rival would get
# the room at once, that has to happen before the scheduler has its lease again.
RENEW_SECONDS = 30
_RENEW_CONTESTED_SECONDS = 5
_CLOCKS_DIFFER = 2  # replicas see an event at slightly different times
_SWEEP_SECONDS = 0.5
_REST_PER_WORK = 9  # sweeps take at most a tenth of the time


class Keeper:
    def __init__(
        self, cluster: Cluster, placeholders: Placeholders, rivals: Rivals, trail: Trail
    ) -> None:
        self._cluster = cluster
        self._placeholders = placeholders
        self._rivals = rivals
        self._trail = trail
        self._planner = Planner(cluster, rivals)
        self._now = cluster.clock.monotonic
        self._records: dict[str, Record] = {}  # by name, like the next two
        self._up_since: dict[str, float] = {}
        self._names_on: SetIndex[str, str] = SetIndex()
        self._wanted: dict[str, dict[str, Hold]] = {}  # by node, then by name
        self._wanted_of_kind: Counter[HoldKind] = Counter()
        self._changed: set[str] = set()
        self._sweep_at = self._rested_at = -math.inf
        self._has_work = threading.Event()
        placeholders.listeners.append(self._placeholder_changed)
        cluster.changes.subscribe(Hold, self._hold_changed)
        cluster.changes.subscribe(Node, lambda change: self._look_at([change.latest.name]))
        cluster.changes.subscribe(Pod, self._pod_changed)

    def wants_one_for(self, pod: Pod, node: str) -> bool:
        return any(hold.pod.key == pod.key for hold in self._wanted.get(node, {}).values())

    def up_for(self, pod: Pod, node: str) -> float | None:
        """For how many seconds other schedulers have been able to see the pod's hold."""
        names = (n for n in self._names_on.of(node) if self._records[n].holder == pod.key)
        since = [self._up_since[name] for name in names if name in self._up_since]
        return self._now() - min(since) if since else None

    def run(self, is_current: Callable[[], bool], stopping: threading.Event) -> None:
        while not stopping.is_set():
            self._has_work.wait(min(max(self._sweep_at - self._now(), 0.01), _SWEEP_SECONDS))
            self._has_work.clear()
            if is_current():
                self.converge()
            else:
                stopping.wait(_SWEEP_SECONDS)

    def converge(self) -> None:
        """Take one step on each node that changed, and now and then on all that are of concern."""
        self._step_changed_nodes()
        if (started := self._now()) < self._sweep_at:
            return
        with self._cluster.lock:
            self._sweep_at = math.inf
            self._placeholders.forget_old_writes()
            nodes = {*self._names_on, *self._wanted, *self._cluster.holds.by_node}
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

    def _step(self, node: str) -> None:
        with self._cluster.lock, log.skip_on_error("placeholders", node):
            existing = set(self._names_on.of(node))
            plan = self._planner.plan(node, is_up=not existing.isdisjoint(self._up_since))
            before = self._wanted.pop(node, {})
            self._wanted_of_kind.subtract(hold.kind for hold in before.values())
            wanted: dict[str, Hold] = {}
            for hold, priority_class in plan.wanted.items():
                if self._wanted_of_kind[hold.kind] < MOST_PLACEHOLDERS:
                    name = self._put_up(hold, priority_class, bool(plan.kept_off[hold]))
                    wanted[name] = hold
                    self._wanted.setdefault(node, {})[name] = hold
                    self._wanted_of_kind[hold.kind] += 1
                    self._trail.keeps_off(hold, plan.kept_off[hold])
            for name in before.keys() - wanted.keys():
                self._placeholders.cancel(name)
            # One stays until its holder's next is up, and for a moment until any other's is.
            incomplete = {h.pod.key for name, h in wanted.items() if name not in self._up_since}
            for name in existing - wanted.keys():
                is_needed = name in self._up_since and (
                    self._records[name].holder in incomplete
                    or (bool(incomplete) and self._placeholders.are_prompt)
                )
                is_ours = name in before and before[name].kind is HoldKind.BINDING
                if not is_needed and (is_ours or not self._is_of_another_bind(name)):
                    self._placeholders.delete(self._placeholders.by_name[name])

    def _put_up(self, hold: Hold, priority_class: str, is_contested: bool) -> str:
        listed = self._cluster.nodes[hold.node].status.allocatable
        requests = {name: n for name, n in hold.pod.requests().items() if name in listed}
        identity = hold.pod.key, hold.node, sorted(requests.items()), priority_class
        name = placeholder_name(f"hold-{hold.pod.name}", *identity)
        record, written = self._record(hold), self._records.get(name)
        if written is None:
            spec: Json = harmless_spec(requests, priority_class)
            spec["schedulingGates"] = [{"name": PLACEHOLDER}]
            self._placeholders.create(name, FOR_A_HOLD, str(record), spec)
            return name
        if hold.kind is not HoldKind.BINDING and self._is_of_another_bind(name):
            record.kind, record.deadline = written.kind, written.deadline
        every = _RENEW_CONTESTED_SECONDS if is_contested else RENEW_SECONDS
        if (
            name not in self._up_since
            or record.renewed - written.renewed >= every
            or record.deadline < written.deadline - _CLOCKS_DIFFER
            or written.deadline <= record.renewed + every < record.deadline
        ):
            placeholder = self._placeholders.by_name[name]
            self._placeholders.update(placeholder, str(record), {"nominatedNodeName": hold.node})
        return name

    def _record(self, hold: Hold) -> Record:
        """A hold that has no deadline yet is recorded with one that each renewal puts off."""
        now = self._cluster.clock.wall()
        lease = now + RENEW_SECONDS + NOMINEE_SECONDS
        deadline = int(lease if hold.deadline == math.inf else hold.deadline)
        return Record(hold.pod.key, hold.kind, hold.node, deadline, int(now), sorted(hold.claims))

    def _is_of_another_bind(self, name: str) -> bool:
        """Only the leader knows of its binds, so their placeholders are its own until overdue."""
        record = self._records[name]
        return (
            record.kind is HoldKind.BINDING
            and record.deadline > self._cluster.clock.wall()
            and record.holder in self._cluster.pending.by_key
        )

    def _placeholder_changed(self, change: Change[Pod]) -> None:
        name = change.latest.name
        if old := self._records.pop(name, None):
            self._names_on.discard(old.node, name)
        up_since = self._up_since.pop(name, self._now())
        if new := change.new and record_of(change.new):
            self._records[name] = new
            self._names_on.add(new.node, name)
            if change.latest.status.nominated_node_name == new.node:
                self._up_since[name] = up_since
        self._look_at((record.node for record in (old, new) if record), even_if_idle=True)

    def _hold_changed(self, change: Change[Hold]) -> None:
        self._look_at((h.node for h in change.versions if is_shown(h)), even_if_idle=True)

    def _pod_changed(self, change: Change[Pod]) -> None:
        if self._cluster.holds.by_node:
            self._look_at([change.latest.spec.node_name])
            if change.latest in self._rivals:
                self._sweep_at = min(self._sweep_at, self._rested_at)
                self._has_work.set()

    def _look_at(self, nodes: Iterable[str], even_if_idle: bool = False) -> None:
        for node in nodes:
            if even_if_idle or node in self._cluster.holds.by_node:
                self._changed.add(node)
                self._has_work.set()
