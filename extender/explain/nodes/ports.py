"""Host ports, as the scheduler's NodePorts plugin has them."""

from collections.abc import Iterator

from extender.explain.evidence.evidence import Evidence, remembered
from extender.explain.evidence.placed_pods import EVERY_NAMESPACE, by_namespace
from extender.explain.findings import Diagnosis, Notes, Step
from extender.explain.nodes.obstacles import Obstacle
from extender.objects.pod import Pod, Port

_ANY_ADDRESS = ("", "0.0.0.0")


def port_obstacles(evidence: Evidence, pod: Pod) -> Iterator[Obstacle]:
    """From the pods that have been fetched."""
    return (_taken(evidence, port) for port in dict.fromkeys(pod.host_ports()))


@remembered
def _taken(evidence: Evidence, port: Port) -> Obstacle:
    holders = {
        pod.spec.node_name: pod
        for pod in by_namespace(evidence)[EVERY_NAMESPACE]
        if any(_clash(port, used) for used in pod.host_ports())
    }
    text = f"has host port {port.host_port}/{port.protocol} in use"

    def text_at(node: str) -> str:
        return f'{text} by pod "{holders[node].name}"'

    def advice(node: str) -> Notes:
        yield Step(f"Move pod {holders[node].key} away, or give one of the two another hostPort.")

    return Obstacle(Diagnosis.HOST_PORT, set(holders), text, advice, text_at, is_intended=True)


def _clash(one: Port, other: Port) -> bool:
    return (one.host_port, one.protocol) == (other.host_port, other.protocol) and (
        one.host_ip == other.host_ip or one.host_ip in _ANY_ADDRESS or other.host_ip in _ANY_ADDRESS
    )
