"""The one evaluation behind filter, prioritize, preempt, bind, wake-ups and explain."""

from collections.abc import Set

from extender.cluster.topology import Topology
from extender.cluster.view import Cluster
from extender.objects.pod import Pod
from extender.rules import reasons
from extender.rules.attach_limits import check_attach_limits
from extender.rules.capacity import check_capacity
from extender.rules.claims import resolve_claims
from extender.rules.clone import check_clone_source
from extender.rules.driver import check_bound_drivers, check_provisioning_drivers
from extender.rules.model import (
    PodVolumes,
    Provisioning,
    Refusal,
    Refusals,
    Verdict,
    Victims,
    no_victims,
)
from extender.rules.node_affinity import check_node_affinity
from extender.rules.provisioner import check_provisioner
from extender.rules.restrictions import check_disk_conflicts, check_read_write_once_pod
from extender.rules.selected_node import check_selected_node
from extender.rules.static_volumes import StaticMatcher
from extender.rules.zone import check_zone

# Each rule sees the nodes that those before it left, so the ones that narrow most come first.
RULES = (
    check_node_affinity,
    check_zone,
    check_selected_node,
    check_read_write_once_pod,
    check_disk_conflicts,
    check_bound_drivers,
    check_attach_limits,
)

# For the claims that find no existing volume on a node.
PROVISIONING_RULES = (
    check_provisioner,
    check_clone_source,
    check_provisioning_drivers,
    check_capacity,
)


def evaluate(
    cluster: Cluster,
    pod: Pod,
    nodes: Set[str],
    *,
    topology: Topology | None = None,
    victims: Victims = no_victims,
) -> Verdict:
    """Judge a pod on some nodes. The caller holds the cluster's lock. May raise `Unread`."""
    volumes = PodVolumes(pod, cluster, topology or cluster.topology, victims=victims)
    if not pod.spec.volumes:
        return Verdict(volumes, nodes)
    if reason := next(resolve_claims(volumes), None):
        return Verdict(volumes, set(), [Refusal(reason, nodes)], pod_reason=reason)
    return judge(volumes, nodes)


def judge(volumes: PodVolumes, nodes: Set[str]) -> Verdict:
    """Apply the rules to claims that have been resolved."""
    verdict = Verdict(volumes, nodes)
    # A transient reason is given only where no other applies, so that it can be trusted to clear.
    transient: list[Refusal] = []

    def refuse(refusal: Refusal) -> None:
        reason, refused = refusal
        left = verdict.fits - refused if refused else verdict.fits
        if count := len(verdict.fits) - len(left):
            # An earlier refusal may have taken some of them.
            newly = refused if len(refused) == count else refused & verdict.fits
            verdict.refusals.append(Refusal(reason, newly))
            verdict.fits = left

    def apply(refusals: Refusals) -> None:
        for refusal in refusals:
            (transient.append if refusal.reason.cause.is_transient else refuse)(refusal)

    refuse(Refusal(reasons.NODE_UNKNOWN, nodes - volumes.topology.nodes.names))
    for rule in RULES:
        apply(rule(volumes, verdict.fits))

    verdict.provisioning = StaticMatcher(volumes).left_to_provision(verdict.fits)
    for claims, members in verdict.provisioning:
        for provisioning_rule in PROVISIONING_RULES if claims else ():
            before = verdict.fits
            apply(provisioning_rule(volumes, Provisioning(claims, members)))
            if verdict.fits is not before and not (members := members & verdict.fits):
                break

    for refusal in transient:
        refuse(refusal)
    return verdict
