"""Steps that lead to a driver's own pods."""

import re

from extender.explain.evidence.evidence import Evidence
from extender.explain.evidence.reader import Read
from extender.explain.findings import Notes, Step
from extender.explain.words import kubectl
from extender.objects import kinds
from extender.objects.meta import Object
from extender.objects.pod import Pod

_COMMON_WORDS = {"csi", "com", "org", "io", "k8s", "driver", "storage", "local", "node", "plugin"}


def driver_absent(driver: str) -> Notes:
    yield Step(
        f"Install {driver}. If it is installed, check that its node plugin runs there, and "
        "tolerates the node's taints:",
        ("get", "daemonsets", "-A"),
    )


def provisioner_logs(evidence: Evidence, about: Object, driver: str) -> Notes:
    """A provisioner signs its events DRIVER_HOST_UUID, and a pod's host name is its own name."""
    signatures = (event.source.component.split("_") for event in evidence.history.events(about))
    name = next((parts[1] for parts in signatures if len(parts) == 3 and parts[0] == driver), "")
    if kinds.is_name(name):
        evidence.reader.prefetch(Read(kinds.PODS, fields=f"metadata.name={name}"))
        if pods := [pod for pod in evidence.all_held(kinds.PODS) if pod.name == name]:
            yield _logs(pods[0], "Read the provisioner's logs:")
            return
    yield Step(f"Read its events, then the logs of {driver}:", kubectl("describe", about))


def node_plugin_logs(evidence: Evidence, driver: str, node: str) -> Notes:
    """The plugin's folder is named after its driver, or else shares a word with it."""
    evidence.reader.prefetch(Read(kinds.PODS, fields=f"spec.nodeName={node}"))
    plugins = [pod for pod in evidence.pods_on(node) if pod.spec.plugin_folder]
    words = _words(driver)
    found = [pod for pod in plugins if pod.spec.plugin_folder.partition("/")[0] == driver] or [
        pod for pod in plugins if words & _words(f"{pod.namespace} {pod.name}")
    ]
    if len(found) == 1:
        yield _logs(found[0], f"Read the logs of {driver} on {node}:")


def _words(text: str) -> set[str]:
    return set(re.findall("[a-z0-9]+", text)) - _COMMON_WORDS


def _logs(pod: Pod, text: str) -> Step:
    return Step(text, kubectl("logs", pod, "--all-containers", "--tail=100"))
