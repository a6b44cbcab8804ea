"""Carry a plan out, in an order in which each stop is safe. No volume is ever deleted."""

import math
from collections.abc import Iterator
from contextlib import contextmanager

from msgspec.structs import replace

from extender.client.api import Api, ApiError
from extender.objects import kinds
from extender.objects.disruption import is_ready
from extender.objects.meta import REBUILD
from extender.objects.pod import Pod
from extender.objects.quantity import parse_quantity
from extender.objects.volumes import PersistentVolumeClaim
from extender.rebuild.checks import Refused
from extender.rebuild.marks import Mark, OldClaim
from extender.rebuild.plan import Replica, State

_EVICT_AGAIN_SECONDS = 60  # an operator that makes the pod first gets this long to make its claims


class Rebuild:
    """Call `advance` until it returns nothing. Each call goes by what it finds in the cluster."""

    def __init__(self, api: Api, replica: Replica) -> None:
        assert replica.mark
        self._api = api
        self._replica = replica
        self._has_begun = False
        self._evicted_at = -math.inf
        self.mark: Mark = replica.mark

    def advance(self) -> str:
        """What it is waiting for. Raises Refused only while nothing has been given up."""
        try:
            if not self._has_begun:
                self._begin()
            return self._remove_old() or self._await_new() or self._finish()
        except ApiError as error:
            if error.status != 409:
                raise
            return "another writer to finish"

    def _begin(self) -> None:
        """Also when carrying on, since it may have been someone else who deleted the first claim.

        The finalizer keeps any claim from being made again until all have been deleted.
        """
        if self._old_claims():
            if (pod := self._pod()) and pod.uid == self._replica.pod_uid and pod.spec.node_name:
                try:
                    self._evict(pod)
                except ApiError as error:
                    if error.status == 429:
                        raise Refused(f"the eviction was refused: {error}") from error
                    raise
            self._mark_volumes({"persistentVolumeReclaimPolicy": "Retain"})
            for claim in self._old_claims():
                if not claim.is_deleting:
                    self._set_finalizers(claim, {*claim.metadata.finalizers, REBUILD})
        self._has_begun = True

    def _remove_old(self) -> str:
        for claim in self._old_claims():
            if not claim.is_deleting:
                with _unless_gone():
                    path = kinds.CLAIMS.path(claim.namespace, claim.name)
                    self._api.delete(path, {"preconditions": {"uid": claim.uid}})
        # The pod is read first: one that is placed while an old claim exists is on the old data.
        pod, claims = self._pod(), self._old_claims()
        for claim in claims:
            self._set_finalizers(claim, set(claim.metadata.finalizers) - {REBUILD})
        if claims and pod and pod.spec.node_name and not pod.is_deleting:
            self._evict(pod)
        return "the old pod and its claims to go" if claims else ""

    def _await_new(self) -> str:
        pod, claims = self._pod(), {old: self._claim(old) for old in self.mark.claims}
        if missing := [old.name for old, claim in claims.items() if claim is None]:
            # A StatefulSet makes claims only together with their pod.
            is_due = self._api.clock.monotonic() - self._evicted_at > _EVICT_AGAIN_SECONDS
            if pod and is_due and not pod.is_deleting:
                self._evict(pod)
                self._evicted_at = self._api.clock.monotonic()
            return f'claim "{missing[0]}" to be made again'
        for old, claim in claims.items():
            assert claim
            if claim.status.phase != "Bound":
                return f'claim "{claim.name}" to get a volume'
            if claim.request.value < parse_quantity(old.size).value:
                grown = {"resources": {"requests": {"storage": old.size}}}
                path = kinds.CLAIMS.path(claim.namespace, claim.name)
                self._api.patch(path, {"metadata": {"uid": claim.uid}, "spec": grown})
        if pod is None or not is_ready(pod):
            return "the new pod to be Ready"
        self._replica.destination = pod.spec.node_name
        return ""

    def _finish(self) -> str:
        self.mark = replace(self.mark, done_at=int(self._api.clock.wall()))
        self._mark_volumes({})
        self._replica.state, self._replica.mark = State.DONE, self.mark
        return ""

    def _mark_volumes(self, spec: dict[str, str]) -> None:
        for old in self.mark.claims:
            with _unless_gone():
                if old.volume:
                    patch = {"metadata": self.mark.as_metadata(), "spec": spec}
                    self._api.patch(kinds.VOLUMES.path(name=old.volume), patch)

    def _evict(self, pod: Pod) -> None:
        """No kubelet would finish the deletion on a node that is gone."""
        options: dict[str, object] = {"preconditions": {"uid": pod.uid}}
        if pod.spec.node_name and self._api.get(kinds.NODES, "", pod.spec.node_name) is None:
            options["gracePeriodSeconds"] = 0
        eviction = {
            "apiVersion": "policy/v1",
            "kind": "Eviction",
            "metadata": {"name": pod.name, "namespace": pod.namespace},
            "deleteOptions": options,
        }
        with _unless_gone():
            self._api.create(f"{kinds.PODS.path(pod.namespace, pod.name)}/eviction", eviction)

    def _set_finalizers(self, claim: PersistentVolumeClaim, finalizers: set[str]) -> None:
        if finalizers != set(claim.metadata.finalizers):
            version = claim.metadata.resource_version
            patch = {"metadata": {"resourceVersion": version, "finalizers": sorted(finalizers)}}
            with _unless_gone():
                self._api.patch(kinds.CLAIMS.path(claim.namespace, claim.name), patch)

    def _pod(self) -> Pod | None:
        return self._api.get(kinds.PODS, self.mark.namespace, self.mark.pod)

    def _claim(self, old: OldClaim) -> PersistentVolumeClaim | None:
        return self._api.get(kinds.CLAIMS, self.mark.namespace, old.name)

    def _old_claims(self) -> list[PersistentVolumeClaim]:
        return [c for old in self.mark.claims if (c := self._claim(old)) and c.uid == old.uid]


@contextmanager
def _unless_gone() -> Iterator[None]:
    try:
        yield
    except ApiError as error:
        if error.status != 404:
            raise
