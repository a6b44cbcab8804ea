"""A pod that is waiting or returning, and is tied to a place, counts as being there.

Otherwise a new replica could make its volume beside a sibling's, or take its host port or its
zone's share of a spread, and only one of the two could run.
"""

from collections.abc import Iterable, Iterator, Set

from extender.cluster.changes import Change
from extender.cluster.pods.holds import Hold, HoldKind
from extender.cluster.pods.siblings import MOST_SIBLINGS
from extender.cluster.view import Cluster
from extender.fit.neighbours import is_intricate
from extender.fit.pod_affinity import keys_apart
from extender.fit.ports import share_a_port
from extender.fit.spread import hard_spreads
from extender.objects.pod import Pod
from extender.objects.selectors import EVERYTHING, NODE_NAME, Requirement
from extender.rules import reasons
from extender.rules.events import ANY_POD, Hint, Hints, on
from extender.rules.model import PodContext, Refusal, Refusals, Rule

_MOST_MISSING_ORDINALS = 8  # in a row, after which no later replica is looked for


def check_siblings(context: PodContext, nodes: Set[str]) -> Refusals:
    """Only a new volume does lasting harm, and only a returning pod is sure to stop waiting.

    So only the two together refuse a node outright. Otherwise it is avoided while there is another.
    """
    cluster, pod = context.cluster, context.pod
    claims = [claim for claim, _ in context.delayed]
    makes_volume = bool(claims) and all(claim.selected_node is None for claim in claims)
    if len(nodes) < 2 and context.bound and not makes_volume:
        return  # its own volumes have left it no choice
    tied = {
        s: reach for s in cluster.siblings.near(pod) if (reach := _reach(context, s.claim_keys()))
    }
    for sibling, reach in tied.items():
        holds = cluster.holds.of(sibling)
        if not any(hold.is_for(pod) for hold in holds):
            is_outright = makes_volume and any(hold.kind is HoldKind.RETURNING for hold in holds)
            others = [min(at) for other, at in tied.items() if other is not sibling]
            for stock_words, domain in _conflicts(context, sibling, reach, others):
                reason = reasons.sibling_waiting(stock_words, sibling.key, is_outright)
                yield Refusal(reason, nodes & domain)
    for key, reach in _scaled_down(context) if makes_volume else ():
        conflicts = [*_conflicts(context, pod, reach, [])]
        for stock_words, domain in conflicts or [(reasons.ANTI_AFFINITY, reach)] * (
            len(reach) == 1
        ):
            yield Refusal(reasons.sibling_waiting(stock_words, key, False), nodes & domain)


def _conflicts(
    context: PodContext, sibling: Pod, reach: Set[str], others: list[str]
) -> Iterator[tuple[str, Set[str]]]:
    """Where the pod would keep the sibling out. `others` has a node for each other sibling."""
    cluster, pod, index = context.cluster, context.pod, context.topology.nodes
    home = min(reach)

    def domain(key: str) -> Set[str]:
        """The one that has all of the sibling's nodes, if one has."""
        value = index.labels[home].get(key)
        nodes = set() if value is None else index.select(((Requirement(key, "In", (value,)),),))
        return nodes if reach <= nodes else set()

    for key in sorted(set(keys_apart(pod, sibling))):
        yield reasons.ANTI_AFFINITY, domain(key)
    if share_a_port(pod, sibling):
        yield reasons.NO_PORTS, domain(NODE_NAME)
    for spread in hard_spreads(sibling):
        if spread.counts(pod) and (nodes := domain(spread.scope.key)):
            domains = spread.scope.domains(index.select, cluster.nodes)
            placed = cluster.siblings.placed[spread.namespace, spread.selector]
            occupied = [p.node for p in placed if spread.counts(p.pod) and p.pod.key != pod.key]
            occupied += (node for node in others if node in nodes)
            before, after = (
                spread.skew(domains, at, spread.selects(sibling)).full
                for at in (occupied, [*occupied, home])
            )
            if domains.of_node.get(home) in after - before:
                yield reasons.SPREAD, nodes


def _scaled_down(context: PodContext) -> Iterator[tuple[str, Set[str]]]:
    """The later replicas of the pod's StatefulSet that have claims and no pod, and their nodes."""
    cluster, pod = context.cluster, context.pod
    name, _, ordinal = pod.key.rpartition("-")
    if not (pod.controller and pod.controller.kind == "StatefulSet" and ordinal.isdecimal()):
        return
    own = [key.removesuffix(ordinal) for key in pod.claim_keys() if key.endswith(f"-{pod.name}")]
    last_seen = int(ordinal)
    for later in range(last_seen + 1, last_seen + MOST_SIBLINGS):
        if later > last_seen + _MOST_MISSING_ORDINALS:
            return
        if keys := [f"{prefix}{later}" for prefix in own if f"{prefix}{later}" in cluster.claims]:
            last_seen, key = later, f"{name}-{later}"
            if (
                key not in cluster.pods
                and (reach := _reach(context, keys))
                and not is_intricate(pod)
            ):
                yield key, reach


def _reach(context: PodContext, claims: Iterable[str]) -> Set[str] | None:
    """The nodes that these claims allow, or None if they tie a pod to none."""
    cluster, index = context.cluster, context.topology.nodes
    reach: Set[str] | None = None
    for claim in filter(None, map(cluster.claims.get, claims)):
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
