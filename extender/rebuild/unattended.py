"""Rebuild a pod that asks for it, once its Node object has been gone for long enough.

Only the replica of the server that holds a lease acts. It plans as the command does, on a private
view that is read afresh.
"""

import secrets
import threading
from collections.abc import Callable
from datetime import UTC, datetime

from msgspec.structs import replace

from extender import log, metrics
from extender.client.api import Api, ApiError
from extender.client.events import Outbox
from extender.cluster.changes import Change
from extender.cluster.indexes.locality import host_of
from extender.cluster.view import Cluster
from extender.explain.evidence.api_reader import live_evidence
from extender.objects import kinds
from extender.objects.duration import parse_duration
from extender.objects.meta import REBUILD_AFTER
from extender.objects.node import Node
from extender.objects.pod import Pod
from extender.objects.volumes import PersistentVolume
from extender.rebuild.checks import Refused
from extender.rebuild.marks import Mark, mark_of
from extender.rebuild.plan import State, plan_pod
from extender.rebuild.steps import Rebuild
from extender.rules.model import Unread

LEASE = "volume-extender-rebuild"

_LEASE_SECONDS = 60
_TICK_SECONDS = 1
_RETRY_SECONDS = 30  # a plan reads whole kinds
_AT_ONCE_SECONDS = 600  # nodes that went within this time of each other went together


class Unattended:
    """Create it before the watches start, so that it hears of every object."""

    def __init__(self, cluster: Cluster, api: Api, outbox: Outbox) -> None:
        self._cluster = cluster
        self._api = api
        self._outbox = outbox
        self._now = cluster.clock.monotonic
        self._identity = secrets.token_hex(8)
        self._asking: dict[str, Pod] = {}
        self._open: dict[str, Mark] = {}  # by volume
        self._deleted_at: dict[str, float] = {}  # by node
        self._lost_since: dict[str, float] = {}  # by host. A restart can only delay a rebuild.
        self._retry_at: dict[str, float] = {}  # by pod, like the next two
        self._refused: set[str] = set()
        self._running: dict[str, Rebuild] = {}
        cluster.changes.subscribe(Pod, self._pod_changed)
        cluster.changes.subscribe(Node, self._node_changed)
        cluster.changes.subscribe(PersistentVolume, self._volume_changed)

    def run(self, is_current: Callable[[], bool], stopping: threading.Event) -> None:
        while not stopping.wait(_TICK_SECONDS):
            if is_current():
                with log.skip_on_error("rebuilds", "the pods that ask for one"):
                    self._tick()

    def _tick(self) -> None:
        with self._cluster.lock:
            lost = {pod: host for pod in self._asking.values() if (host := self._lost_host(pod))}
            cut_off = {mark.key for mark in self._open.values()}
        self._lost_since = {host: self._lost_since.get(host, self._now()) for host in lost.values()}
        due = {pod.key: host for pod, host in lost.items() if self._is_due(pod, host)}
        keys = {*due, *cut_off, *self._running}
        self._refused &= keys
        self._retry_at = {key: at for key, at in self._retry_at.items() if key in keys}
        for key in sorted(key for key in keys if self._retry_at.get(key, 0) <= self._now()):
            with log.skip_on_error("rebuilds", key):
                self._attend(key, due.get(key))
        metrics.OPEN_REBUILDS.labels("refused").set(len(self._refused))
        metrics.OPEN_REBUILDS.labels("running").set(len(self._running))

    def _attend(self, key: str, lost_host: str | None) -> None:
        try:
            if not self._holds_lease():
                self._running.clear()
                return
            if key not in self._running:
                self._retry_at[key] = self._now() + _RETRY_SECONDS
                self._start(key, lost_host)
            if (rebuild := self._running.get(key)) and not rebuild.advance():
                del self._running[key]
                volumes = ", ".join(old.volume for old in rebuild.mark.claims if old.volume)
                self._tell(
                    key, "finished", f"the pod is Ready, and its old data is kept in {volumes}"
                )
        except (Refused, Unread, ApiError) as error:
            self._running.pop(key, None)
            self._retry_at[key] = self._now() + _RETRY_SECONDS
            self._refused.add(key)
            self._tell(key, "refused", str(error))

    def _start(self, key: str, lost_host: str | None) -> None:
        namespace, _, name = key.partition("/")
        for replica in plan_pod(live_evidence(self._api), namespace, name):
            if replica.state is not State.BEGUN:
                if lost_host is None:  # the node came back before any claim was deleted
                    return
                self._check_few_are_lost(lost_host)
                if replica.state is not State.POSSIBLE or not replica.is_node_gone:
                    raise Refused(replica.why or "its node is not gone")
            assert replica.mark
            replica.mark = replace(replica.mark, is_unattended=True)
            self._running[key], self._retry_at[key] = Rebuild(self._api, replica), 0
            self._refused.discard(key)
            self._tell(key, "started", f"node {replica.mark.node} is gone, so it gets new claims")

    def _check_few_are_lost(self, host: str) -> None:
        """Many at once are more likely an outage of whatever keeps the Node objects."""
        with self._cluster.lock:
            since = self._lost_since[host]
            gone = {n for n, at in self._deleted_at.items() if abs(at - since) < _AT_ONCE_SECONDS}
            gone.update(filter(None, map(self._lost_host, self._cluster.pending.by_key.values())))
            total = len(gone) + len(self._cluster.nodes)
        if len(gone) > 1 and 3 * len(gone) >= total:
            raise Refused(f"{len(gone)} of {total} nodes are gone, which is too many to act alone")

    def _holds_lease(self) -> bool:
        namespace, now = self._api.credentials.namespace, self._cluster.clock.wall()
        try:
            lease = self._api.get(kinds.LEASES, namespace, LEASE)
            if lease is None:
                raise ApiError(403, "no lease")
            renewed = lease.spec.renew_time.timestamp() if lease.spec.renew_time else 0
            is_ours = lease.spec.holder_identity == self._identity
            if now - renewed < (_LEASE_SECONDS / 4 if is_ours else _LEASE_SECONDS):
                return is_ours
            stamp = f"{datetime.fromtimestamp(now, UTC):%Y-%m-%dT%H:%M:%S.%fZ}"
            patch = {
                "metadata": {"resourceVersion": lease.metadata.resource_version},
                "spec": {"holderIdentity": self._identity, "renewTime": stamp},
            }
            self._api.patch(kinds.LEASES.path(namespace, LEASE), patch)
        except ApiError as error:
            if error.status == 403:
                raise Refused(
                    "the server may not rebuild: set the chart's rebuild.enabled"
                ) from error
            return False
        return True

    def _is_due(self, pod: Pod, host: str) -> bool:
        try:
            after = parse_duration(pod.metadata.annotations.rebuild_after)
        except ValueError as error:
            self._outbox.post(pod, "RebuildRefused", f"{REBUILD_AFTER}: {error}")
            return False
        return self._now() - self._lost_since[host] >= after

    def _lost_host(self, pod: Pod) -> str | None:
        cluster = self._cluster
        if pod.spec.node_name in cluster.nodes:
            return None
        claims = filter(None, map(cluster.claims.get, pod.lasting_claim_keys()))
        for volume in filter(None, (cluster.volumes.get(c.spec.volume_name) for c in claims)):
            if (host := host_of(volume)) and not cluster.topology.nodes.select(volume.topology):
                return host
        return None

    def _tell(self, key: str, outcome: str, message: str) -> None:
        metrics.REBUILDS.labels(outcome).inc()
        log.info("rebuild", pod=key, outcome=outcome, why=message)
        with self._cluster.lock:
            if pod := self._cluster.pods.get(key):
                type_ = "Warning" if outcome == "refused" else "Normal"
                self._outbox.post(pod, f"Rebuild{outcome.title()}", message, type_)

    def _pod_changed(self, change: Change[Pod]) -> None:
        if change.new and change.new.metadata.annotations.rebuild_after:
            self._asking[change.new.key] = change.new
        elif self._asking:
            self._asking.pop(change.latest.key, None)

    def _node_changed(self, change: Change[Node]) -> None:
        if change.new is None:
            oldest = self._now() - 86400
            self._deleted_at = {n: at for n, at in self._deleted_at.items() if at > oldest}
            self._deleted_at[change.latest.name] = self._now()
        else:
            self._deleted_at.pop(change.new.name, None)

    def _volume_changed(self, change: Change[PersistentVolume]) -> None:
        mark = mark_of(change.new) if change.new else None
        if mark and mark.is_unattended and not mark.done_at:
            self._open[change.latest.name] = mark
        else:
            self._open.pop(change.latest.name, None)
