"""Host ports: the NodePorts plugin."""

from extender.objects.pod import Pod, Port

_ANY_ADDRESS = {"", "0.0.0.0"}


def blocks(pod: Pod, port: Port) -> bool:
    """Whether no other pod on this pod's node could have the port."""
    return any(
        (own.host_port, own.protocol) == (port.host_port, port.protocol)
        and (
            own.host_ip == port.host_ip or not _ANY_ADDRESS.isdisjoint((own.host_ip, port.host_ip))
        )
        for own in pod.host_ports()
    )


def share_a_port(one: Pod, other: Pod) -> bool:
    return any(blocks(other, port) for port in one.host_ports())
