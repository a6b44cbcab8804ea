"""Which volumes are on one node, and so which pods have nowhere else to go."""

from extender.cluster.indexes.topology import TopologyIndex
from extender.cluster.store import Store
from extender.objects.pod import Pod
from extender.objects.selectors import Selector


def is_one_node(selector: Selector, *indexes: TopologyIndex) -> bool:
    """A zone that happens to hold a single node does not make a volume node-local."""
    if any(all(r.key.endswith(("/zone", "/region")) for r in term) for term in selector):
        return False
    return len(set().union(*(index.nodes.select(selector) for index in indexes))) <= 1


def local_claims(store: Store, topology: TopologyIndex, pod: Pod) -> dict[str, str]:
    """The claims that outlast the pod and whose volume is on one node, each with that node."""
    found: dict[str, str] = {}
    for key, is_ephemeral in zip(pod.claim_keys(), pod.claim_names().values(), strict=True):
        claim = store.claims.get(key)
        if is_ephemeral or claim is None or claim.is_deleting:
            continue
        volume = store.volumes.get(claim.spec.volume_name)
        if volume and is_one_node(volume.topology, topology):
            found.update((key, node) for node in topology.nodes.select(volume.topology))
    return found
