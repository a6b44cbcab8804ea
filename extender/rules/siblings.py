"""A pod that is waiting or returning, and is tied to a place, counts as there for anti-affinity.

Otherwise a new replica could make its volume beside a sibling's, and only one of the two could run.
"""

from collections.abc import Set

from extender.cluster.changes import Change
from extender.cluster.pods.holds import Hold, HoldKind
from extender.cluster.view import Cluster
from extender.objects.pod import Pod
from extender.objects.selectors import EVERYTHING, Requirement
from extender.rules import reasons
from extender.rules.events import ANY_POD, Hint, Hints, on
from extender.rules.model import PodContext, Refusal, Refusals, Rule


def check_siblings(context: PodContext, nodes: Set[str]) -> Refusals:
    """Only a new volume does lasting harm, and only a returning pod is sure to stop waiting.

    So only the two together refuse a node outright. Otherwise it is avoided while there is another.
    """
    cluster, index = context.cluster, context.topology.nodes
    claims = [claim for claim, _ in context.delayed]
    makes_volume = bool(claims) and all(claim.selected_node is None for claim in claims)
    if len(nodes) < 2 and context.bound and not makes_volume:
        return  # its own volumes have left it no choice
    for sibling, topology_keys in cluster.siblings.in_conflict_with(context.pod):
        holds = cluster.holds.of(sibling)
        reach = _reach(context, sibling)
        if not reach or any(hold.is_for(context.pod) for hold in holds):
            continue
        is_returning = any(hold.kind is HoldKind.RETURNING for hold in holds)
        for key in sorted(topology_keys):
            if (value := index.labels[next(iter(reach))].get(key)) is not None:
                domain = index.select(((Requirement(key, "In", (value,)),),))
                if reach <= domain:
                    reason = reasons.sibling_waiting(
                        sibling, outright=is_returning and makes_volume
                    )
                    yield Refusal(reason, nodes & domain)


def _reach(context: PodContext, pod: Pod) -> Set[str] | None:
    """The nodes that a pod's volumes allow, or None if they tie it to none."""
    cluster, index = context.cluster, context.topology.nodes
    reach: Set[str] | None = None
    for claim in filter(None, map(cluster.claims.get, pod.claim_keys())):
        volume = cluster.volumes.get(claim.spec.volume_name)
        if claim.is_deleting:
            return None
        if volume and volume.topology != EVERYTHING:
            allowed = index.select(volume.topology)
        elif claim.selected_node and not volume:
            allowed = index.names & {claim.selected_node}
        else:
            continue
        reach = allowed if reach is None else reach & allowed
    return reach


@on(Hold)
def _sibling_returned(cluster: Cluster, change: Change[Hold]) -> Hints:
    if change.new is None and change.latest.kind is HoldKind.RETURNING:
        yield Hint(ANY_POD)


SIBLINGS = Rule(check_siblings, events=(_sibling_returned,))
