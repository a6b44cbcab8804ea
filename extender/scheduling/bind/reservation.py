"""What one bind takes from the view, and what it has to write and then see.

As in the stock scheduler's assume cache, a reservation puts each object into the view as it will
be once written. Every index, and the ledger, then counts it like any other, and the watch
replaces it with the stored object. Callers hold the cluster's lock.
"""

from dataclasses import dataclass
from typing import Any

from msgspec.structs import replace

from extender.cluster.pods.placements import PlacementState
from extender.cluster.view import Cluster
from extender.holds.binds import BindHolds
from extender.objects import kinds
from extender.objects.meta import BOUND_BY_CONTROLLER, SELECTED_NODE, Object
from extender.objects.pod import Pod
from extender.objects.volumes import ObjectReference, PersistentVolume, PersistentVolumeClaim
from extender.rules.evaluate import evaluate
from extender.rules.reasons import Cause
from extender.rules.static_volumes import StaticMatcher


class BindError(Exception):
    """The scheduler is told the message, and tries the pod again."""

    def __init__(self, outcome: str, message: str) -> None:
        super().__init__(message)
        self.outcome = outcome  # one of a fixed few, for metrics


def volumes_failed(message: str) -> BindError:
    return BindError("failed", f"binding volumes: {message}")


@dataclass
class Write:
    """A merge patch that applies only to the version of the object that it was planned on."""

    original: Object
    assumed: Object
    path: str
    patch: dict[str, Any]

    def __post_init__(self) -> None:
        self.patch["metadata"]["resourceVersion"] = self.original.metadata.resource_version


class Reservation:
    def __init__(self, cluster: Cluster, holds: BindHolds, pod: Pod, node: str) -> None:
        """Plan for the node. Raises BindError if the pod does not fit there any more."""
        self._cluster = cluster
        self._holds = holds
        self.pod = pod
        self.node = node
        verdict = evaluate(cluster, pod, {node})
        for reason, *_ in verdict.refusals:
            raise BindError("refused", f'node "{node}" no longer fits: {reason.text}')
        matches = StaticMatcher(verdict.context).match({node}).items()
        self.claims = [claim for claim, _ in verdict.context.delayed]
        self._volume_of = {claim: name for claim, at in matches for _, name in at.values()}
        # What another pod's bind has written, or is about to, is not written again.
        self.writes = [
            _pre_bind(volume, claim)
            for claim, name in self._volume_of.items()
            if not _is_pre_bound(volume := cluster.volumes[name], claim)
        ] + [
            _select_node(claim, node)
            for claim in self.claims
            if claim not in self._volume_of and claim.selected_node is None
        ]
        # With one claim written the pod is tied to the node, and the others need their room there.
        self._is_half_bound = len(self.writes) < len(self.claims)

    @property
    def classes(self) -> set[str]:
        return {claim.class_name for claim in self.claims}

    def take(self) -> None:
        self.placement = self._cluster.placements.assume(self.pod, self.node)
        for write in self.writes:
            self._cluster.put(write.assumed)
        # A watch event can replace an assumed object at any time, and the write then conflicts.
        if len(self.writes) > 1 or (self.writes and self._is_half_bound):
            self._holds.set_half_bound(self.pod, self.node)

    def mark_written(self) -> None:
        """The first of `writes` has happened, or may have."""
        del self.writes[0]
        self._is_half_bound = True
        if not self.writes:
            self._holds.set_half_bound(self.pod, None)

    def give_back(self) -> None:
        """Undo what was not written. A Binding that was sent keeps the pod's place."""
        for write in self.writes:
            self._cluster.restore(write.assumed, write.original)
        if not self._is_half_bound:
            self._holds.set_half_bound(self.pod, None)
        if self.placement.state is not PlacementState.POSTED:
            self._cluster.placements.forget(self.placement)

    def pending_claims(self) -> list[PersistentVolumeClaim]:
        """The claims that are not bound yet. Raises BindError if waiting has become pointless."""
        if self.node not in self._cluster.nodes:
            raise volumes_failed(f'failed to get node "{self.node}": it no longer exists')
        pending = [claim for claim in self.claims if not self._is_bound(claim)]
        if not pending and self.claims:
            for reason, *_ in evaluate(self._cluster, self.pod, {self.node}, holds=False).refusals:
                raise volumes_failed(f'the volumes do not suit node "{self.node}": {reason.text}')
        return pending

    def held_for_another(self) -> str:
        """Filter's reason, if a rival has taken the pod's room and what is left is held."""
        reasons = (r.reason for r in evaluate(self._cluster, self.pod, {self.node}).refusals)
        return next((reason.text for reason in reasons if reason.cause is Cause.ROOM_HELD), "")

    def _is_bound(self, planned: PersistentVolumeClaim) -> bool:
        claim = self._cluster.claims.get(planned.key)
        if claim is None or claim.uid != planned.uid or claim.is_deleting:
            step = "binding" if planned in self._volume_of else "provisioning pvc"
            raise volumes_failed(f'failed to check {step}: claim "{planned.name}" was deleted')
        if claim.is_bound:
            return claim.status.phase == "Lost" or claim.spec.volume_name in self._cluster.volumes
        if name := self._volume_of.get(planned):
            volume = self._cluster.volumes.get(name)
            if volume is None:
                raise volumes_failed(f'failed to check binding: volume "{name}" was deleted')
            if not _is_pre_bound(volume, claim):
                raise volumes_failed(f'ClaimRef got reset for pv "{name}"')
        elif claim.selected_node != self.node:  # how a provisioner asks for another node
            raise volumes_failed(f'provisioning failed for PVC "{claim.name}"')
        return False


def _is_pre_bound(volume: PersistentVolume, claim: PersistentVolumeClaim) -> bool:
    return volume.spec.claim_ref is not None and volume.spec.claim_ref.uid == claim.uid


def _pre_bind(volume: PersistentVolume, claim: PersistentVolumeClaim) -> Write:
    ref = ObjectReference(kinds.CLAIMS.name, claim.namespace, claim.name, claim.uid)
    claim_ref = {
        "apiVersion": kinds.CLAIMS.api_version,
        "kind": ref.kind,
        "namespace": ref.namespace,
        "name": ref.name,
        "uid": ref.uid,
        "resourceVersion": claim.metadata.resource_version,
    }
    # The annotation lets the controller undo the binding, which it must not do to a user's own.
    metadata = {} if volume.spec.claim_ref else {"annotations": {BOUND_BY_CONTROLLER: "yes"}}
    return Write(
        volume,
        replace(volume, spec=replace(volume.spec, claim_ref=ref)),
        kinds.VOLUMES.path(name=volume.name),
        {"metadata": metadata, "spec": {"claimRef": claim_ref}},
    )


def _select_node(claim: PersistentVolumeClaim, node: str) -> Write:
    annotations = replace(claim.metadata.annotations, selected_node=node)
    return Write(
        claim,
        replace(claim, metadata=replace(claim.metadata, annotations=annotations)),
        kinds.CLAIMS.path(claim.namespace, claim.name),
        {"metadata": {"annotations": {SELECTED_NODE: node}}},
    )
