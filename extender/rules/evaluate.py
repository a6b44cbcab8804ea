"""The one evaluation behind filter, prioritize, preempt, bind, wake-ups and explain."""

from collections.abc import Set
from typing import Any

from extender.cluster.indexes.topology import TopologyIndex
from extender.cluster.view import Cluster
from extender.objects.pod import Pod
from extender.rules import reasons
from extender.rules.attach_limits import ATTACH_LIMITS
from extender.rules.budget import BUDGET
from extender.rules.capacity import CAPACITY
from extender.rules.claims import COMMON_EVENTS, resolve_claims
from extender.rules.clone import CLONE_SOURCE
from extender.rules.disks import DISKS
from extender.rules.driver import BOUND_DRIVERS, PROVISIONING_DRIVERS
from extender.rules.events import ClusterEvent
from extender.rules.holds import holds_rule
from extender.rules.model import (
    PodContext,
    Provisioning,
    Refusal,
    Rule,
    Scope,
    Verdict,
    Victims,
    no_victims,
)
from extender.rules.node_affinity import NODE_AFFINITY
from extender.rules.provisioner import PROVISIONER
from extender.rules.replicas import REPLICA_NODE
from extender.rules.restore import SNAPSHOT_SOURCE
from extender.rules.restrictions import DISK_CONFLICTS, READ_WRITE_ONCE_POD
from extender.rules.selected_node import SELECTED_NODE
from extender.rules.shared_claims import SHARED_CLAIMS
from extender.rules.siblings import SIBLINGS
from extender.rules.static_volumes import (
    StaticMatcher,
    volume_became_available,
)
from extender.rules.turned_down import TURNED_DOWN
from extender.rules.zone import VOLUME_ZONE

# Each rule sees the nodes that those before it left, so the ones that narrow most come first.
RULES: tuple[Rule[Set[str]], ...] = (
    NODE_AFFINITY,
    VOLUME_ZONE,
    REPLICA_NODE,
    SELECTED_NODE,
    READ_WRITE_ONCE_POD,
    DISK_CONFLICTS,
    BOUND_DRIVERS,
    ATTACH_LIMITS,
)

# For the claims that find no existing volume on a node.
PROVISIONING_RULES: tuple[Rule[Provisioning], ...] = (
    PROVISIONER,
    CLONE_SOURCE,
    SNAPSHOT_SOURCE,
    PROVISIONING_DRIVERS,
    CAPACITY,
    DISKS,
    BUDGET,
    TURNED_DOWN,
)

# What follows from other pods. These apply to pods without volumes too.
HOLD_RULES: tuple[Rule[Set[str]], ...] = (
    SHARED_CLAIMS,
    SIBLINGS,
    holds_rule(lambda context, nodes: judge(context, nodes, holds=False)),
)

_ALL_RULES: tuple[Rule[Any], ...] = (*RULES, *PROVISIONING_RULES, *HOLD_RULES)

ALL_EVENTS: frozenset[ClusterEvent[Any]] = frozenset(
    (*COMMON_EVENTS, volume_became_available, *(e for rule in _ALL_RULES for e in rule.events))
)


def evaluate(
    cluster: Cluster,
    pod: Pod,
    nodes: Set[str],
    *,
    topology: TopologyIndex | None = None,
    victims: Victims = no_victims,
    holds: bool = True,
) -> Verdict:
    """Judge a pod on some nodes. The caller holds the cluster's lock. May raise `Unread`."""
    context = PodContext(pod, cluster, topology or cluster.topology, victims=victims)
    if reason := next(resolve_claims(context), None):
        return Verdict(context, set(), [Refusal(reason, nodes)], pod_reason=reason)
    return judge(context, nodes, holds=holds)


def judge(context: PodContext, nodes: Set[str], *, holds: bool = True) -> Verdict:
    """Apply the rules to claims that have been resolved."""
    verdict = Verdict(context, nodes)
    # A transient reason is given only where no other applies, so that it can be trusted to clear.
    transient: list[Refusal] = []

    def apply(rule: Rule[Scope], scope: Scope) -> None:
        for refusal in rule.check(context, scope):
            if not refusal.nodes:
                continue
            verdict.reversed_by.update(rule.events)
            if refusal.reason.is_avoidable:
                verdict.avoided.append(refusal)
            elif refusal.reason.cause.is_transient:
                transient.append(refusal)
            else:
                verdict.refuse(refusal)

    if context.pod.spec.volumes or context.delayed:
        verdict.refuse(Refusal(reasons.NODE_UNKNOWN, nodes - context.topology.nodes.names))
        for rule in RULES:
            apply(rule, verdict.fits)

        verdict.provisioning = StaticMatcher(context).left_to_provision(verdict.fits)
        for claims, members in verdict.provisioning:
            if claims:
                verdict.reversed_by.add(volume_became_available)
            for provisioning_rule in PROVISIONING_RULES if claims else ():
                before = verdict.fits
                apply(provisioning_rule, Provisioning(claims, members))
                if verdict.fits is not before and not (members := members & verdict.fits):
                    break

    for rule in HOLD_RULES if holds else ():
        apply(rule, verdict.fits)
    for refusal in transient:
        verdict.refuse(refusal)
    return verdict
