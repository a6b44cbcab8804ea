"""Nodes where one of the pod's host ports is in use, and by whom."""

from collections.abc import Iterator

from extender.explain.evidence.evidence import Evidence, remembered
from extender.explain.evidence.placed_pods import placed_by
from extender.explain.findings import Diagnosis, Notes, Step
from extender.explain.nodes.obstacles import Obstacle
from extender.fit.ports import blocks
from extender.objects.pod import Pod, Port


def port_obstacles(evidence: Evidence, pod: Pod) -> Iterator[Obstacle]:
    """From the pods that have been fetched."""
    return (_taken(evidence, port) for port in dict.fromkeys(pod.host_ports()))


def _port_numbers(pod: Pod) -> list[int]:
    return [port.host_port for port in pod.host_ports()]


@remembered
def _taken(evidence: Evidence, port: Port) -> Obstacle:
    users = placed_by(evidence, _port_numbers).get(port.host_port, ())
    holders = {pod.spec.node_name: pod for pod in users if blocks(pod, port)}
    text = f"has host port {port.host_port}/{port.protocol} in use"

    def text_at(node: str) -> str:
        return f'{text} by pod "{holders[node].name}"'

    def advice(node: str) -> Notes:
        yield Step(f"Move pod {holders[node].key} away, or give one of the two another hostPort.")

    return Obstacle(
        Diagnosis.HOST_PORT,
        set(holders),
        text,
        advice,
        text_at,
        is_intended=True,
        rival_at=holders.__getitem__,
    )
