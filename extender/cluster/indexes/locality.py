"""Which volumes are on one node, and so which pods have nowhere else to go."""

from extender.cluster.indexes.topology import TopologyIndex
from extender.cluster.store import Store
from extender.drivers import driver_of
from extender.objects.pod import Pod
from extender.objects.selectors import NODE_NAME, Requirement, Selector
from extender.objects.volumes import PersistentVolume

# The last part of topology keys whose value is one node, such as topology.topolvm.io/node.
_NODE_KEYS = ("hostname", "host", "node", "nodename", "nodeid", "node-name", "node-id")


def names_a_node(requirement: Requirement) -> bool:
    key = requirement.key
    return requirement.operator == "In" and (
        key == NODE_NAME or key.rpartition("/")[2].lower() in _NODE_KEYS
    )


def host_of(volume: PersistentVolume) -> str | None:
    """The host whose own disk holds the data, as the volume names it. It may have no Node.

    None unless the volume itself shows that it is node-local, since data is given up on this.
    """
    spec, topology = volume.spec, volume.topology
    if spec.is_on_network or len(topology) != 1:
        return None
    single = [r for r in topology[0] if r.operator == "In" and len(r.values) == 1]
    hosts = list(filter(names_a_node, single))
    if not hosts and spec.csi and driver_of(spec.csi.driver).is_node_local:
        hosts = single
    return min(hosts[0].values) if hosts else None


def is_one_node(selector: Selector, *indexes: TopologyIndex) -> bool:
    """A zone that happens to hold a single node does not make a volume node-local."""
    if any(all(r.key.endswith(("/zone", "/region")) for r in term) for term in selector):
        return False
    return len(set().union(*(index.nodes.select(selector) for index in indexes))) <= 1


def local_claims(store: Store, topology: TopologyIndex, pod: Pod) -> dict[str, str]:
    """The claims that outlast the pod and whose volume is on one node, each with that node."""
    found: dict[str, str] = {}
    for key in pod.lasting_claim_keys():
        claim = store.claims.get(key)
        if claim is None or claim.is_deleting:
            continue
        volume = store.volumes.get(claim.spec.volume_name)
        if volume and is_one_node(volume.topology, topology):
            found.update((key, node) for node in topology.nodes.select(volume.topology))
    return found
