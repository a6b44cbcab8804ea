"""A pod's claims one by one, and filter's verdict on them."""

from collections.abc import Sequence, Set
from dataclasses import dataclass

from msgspec.structs import replace

from extender.drivers import driver_of
from extender.explain.evidence.evidence import Evidence
from extender.explain.evidence.needs import fetch_claims_of, fetch_for_judging, fetch_usage
from extender.explain.evidence.reader import Read
from extender.objects import kinds
from extender.objects.meta import key_of
from extender.objects.pod import Pod
from extender.objects.selectors import EVERYTHING, node_named
from extender.objects.volumes import PersistentVolume, PersistentVolumeClaim
from extender.rules import evaluate
from extender.rules.claims import resolve_claims
from extender.rules.figures import Figures
from extender.rules.model import PodContext, Refusal, Unread, Verdict
from extender.rules.node_affinity import NODE_AFFINITY
from extender.rules.reasons import Cause, Reason
from extender.rules.replicas import is_tied_to_replica, replica_nodes
from extender.rules.zone import VOLUME_ZONE, zone_requirements


@dataclass
class Mount:
    """One of a pod's claims, resolved by itself so that no fault hides another."""

    name: str
    context: PodContext  # of a pod that has only this claim
    claim: PersistentVolumeClaim | None
    fault: Reason | Unread | None

    @property
    def volume(self) -> PersistentVolume | None:
        return self.context.bound[0].volume if self.context.bound else None


def mounts_of(evidence: Evidence, pod: Pod) -> list[Mount]:
    fetch_claims_of(evidence, [pod])
    mounts: dict[str, Mount] = {}
    for volume in pod.spec.volumes:
        alone = replace(pod, spec=replace(pod.spec, volumes=(volume,)))
        for name in alone.claim_names().keys() - mounts.keys():
            mounts[name] = _resolve(evidence, alone, name)
    return list(mounts.values())


def _resolve(evidence: Evidence, pod: Pod, name: str) -> Mount:
    cluster = evidence.cluster
    context = PodContext(pod, cluster, cluster.topology, is_hopeful=True)
    fault: Reason | Unread | None
    with cluster.lock:
        claim = cluster.claims.get(key_of(pod.namespace, name))
        try:
            fault = next(resolve_claims(context), None)
        except Unread as error:
            fault = error
    return Mount(name, context, claim, fault)


def context_of(evidence: Evidence, pod: Pod, mounts: Sequence[Mount]) -> PodContext:
    bound = [claim for mount in mounts for claim in mount.context.bound]
    delayed = [claim for mount in mounts for claim in mount.context.delayed]
    return PodContext(
        pod, evidence.cluster, evidence.cluster.topology, bound, delayed, is_hopeful=True
    )


def judge(
    evidence: Evidence,
    context: PodContext,
    nodes: Set[str],
    in_full: Set[str] | None = None,
    holds: bool = False,
) -> Verdict:
    """Filter's own verdict.

    Two things are slow to read, and can only count against a node. One is its pods: with `in_full`
    they are fetched for those nodes alone, so a refusal is certain and any other node may fit. The
    other is what is in flight, which is fetched only if the reports leave the pod a node.
    """

    def as_fetched() -> Verdict:
        try:
            with evidence.cluster.lock:
                return evaluate.judge(context, nodes, holds=holds)
        except Unread as error:
            evidence.reader.unread.setdefault(error.kind, "not in the dump")
            raise

    fetch_for_judging(evidence, context, nodes if in_full is None else in_full)
    verdict = as_fetched()
    is_over_budget = any(r.reason.cause is Cause.OVER_BUDGET for r in verdict.refusals)
    if evidence.reader.lacks_usage and context.delayed and (verdict.fits or is_over_budget):
        fetch_usage(evidence, [storage_class for _, storage_class in context.delayed])
        return as_fetched()
    return verdict


def figures_of(evidence: Evidence, refusal: Refusal, node: str) -> Figures | None:
    with evidence.cluster.lock:
        return refusal.figures(node)


def reach_of(evidence: Evidence, mount: Mount) -> set[str] | None:
    """The nodes that a bound volume's topology allows, or None if it ties the pod to none."""
    volume, context = mount.volume, mount.context
    if (
        volume
        and is_tied_to_replica(volume)
        and len(home := replicas_of(evidence, [volume])[0]) == 1
    ):
        return evidence.node_names(node_named(min(home)))
    if volume is None or (volume.topology == EVERYTHING and not any(zone_requirements(volume))):
        return None
    # The affinity of an in-tree disk depends on what each node has migrated to CSI.
    nodes = evidence.node_names(EVERYTHING if volume.spec.in_tree_disk else volume.topology)
    rules = NODE_AFFINITY, VOLUME_ZONE
    if volume.spec.in_tree_disk:
        evidence.reader.fetch(Read(kinds.CSI_NODES))
    with evidence.cluster.lock:
        refusals = [refusal for rule in rules for refusal in rule.check(context, nodes)]
    return nodes.difference(*(refusal.nodes for refusal in refusals))


def replicas_of(evidence: Evidence, volumes: Sequence[PersistentVolume]) -> list[Set[str]]:
    """For each volume, the nodes with a sound replica, if its driver keeps a record of them."""
    drivers = {driver_of(volume.spec.csi.driver) for volume in volumes if volume.spec.csi}
    evidence.reader.fetch(*(Read(driver.replica_kind) for driver in drivers if driver.replica_kind))
    with evidence.cluster.lock:
        return [replica_nodes(evidence.cluster, volume) for volume in volumes]


def needs_attaching(evidence: Evidence, volume: PersistentVolume) -> bool:
    if volume.spec.csi is None:
        return volume.spec.in_tree_disk is not None
    evidence.reader.fetch(Read(kinds.DRIVERS))
    driver = evidence.held(kinds.DRIVERS, volume.spec.csi.driver)
    return driver is None or driver.spec.attach_required
