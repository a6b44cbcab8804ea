"""The account can create no pod that could do anything if it ran, and cannot write a node."""

from copy import deepcopy

from extender.holds.placeholders import harmless_spec
from tests.harness import manifests as m
from tests.harness.api import Client, Refused, path_of
from tests.harness.plane import NAMESPACE
from tests.harness.process import wait_for

LABEL = "volume-extender/placeholder"
PLACEHOLDER = {
    "metadata": {"name": "it", "labels": {LABEL: "hold"}},
    "spec": harmless_spec({"cpu": 1}, "") | {"schedulingGates": [{"name": LABEL}]},
}
(CONTAINER,) = PLACEHOLDER["spec"]["containers"]
SECOND = CONTAINER | {"name": "second"}
SECURITY = CONTAINER["securityContext"]

# name: (changes to the pod's spec, changes to its container)
DENIED = {
    "another image": ({}, {"image": "busybox"}),
    "a command": ({}, {"command": ["sh"]}),
    "arguments": ({}, {"args": ["-v"]}),
    "a secret in a variable": ({}, {"envFrom": [{"secretRef": {"name": "s"}}]}),
    "a probe of another host": ({}, {"livenessProbe": {"tcpSocket": {"host": "db", "port": 1}}}),
    "a hook": ({}, {"lifecycle": {"postStart": {"exec": {"command": ["sh"]}}}}),
    "a host port": ({}, {"ports": [{"containerPort": 1, "hostPort": 1}]}),
    "a capability": ({}, {"securityContext": SECURITY | {"capabilities": {"add": ["NET_RAW"]}}}),
    "more privileges": ({}, {"securityContext": SECURITY | {"allowPrivilegeEscalation": True}}),
    "root": ({}, {"securityContext": SECURITY | {"runAsUser": 0}}),
    "no security context": ({"securityContext": {}}, {}),
    "a second container": ({"containers": [CONTAINER, SECOND]}, {}),
    "an init container": ({"initContainers": [SECOND]}, {}),
    "a volume": ({"volumes": [{"name": "v", "secret": {"secretName": "s"}}]}, {}),
    "a token": ({"automountServiceAccountToken": True}, {}),
    "the host's network": ({"hostNetwork": True}, {}),
    "a node": ({"nodeName": "it", "schedulingGates": None}, {}),
    "no gate": ({"schedulingGates": None}, {}),
}


def test_the_account_may_create_placeholders_and_nothing_else(stage):
    stage.create(m.node("it"), m.pod("it"))
    account = Client(stage.api.url, stage.plane.scheduler_token, stage.plane.ca)
    stage.callback(account.session.close)
    # Or Pod Security would answer first.
    level = "pod-security.kubernetes.io/enforce"
    stage.api.patch("Namespace", NAMESPACE, {"metadata": {"labels": {level: None}}})
    restricted = {"metadata": {"labels": {level: "restricted"}}}
    stage.callback(stage.api.patch, "Namespace", NAMESPACE, restricted)

    def answer(method, path, body):
        try:
            account.call(method, path, body, dryRun="All")
        except Refused as error:
            return "denied" if "ValidatingAdmissionPolicy" in str(error) else error.status
        return "allowed"

    def create(spec=(), container=(), namespace=NAMESPACE):
        pod = deepcopy(PLACEHOLDER)
        pod["spec"]["containers"][0].update(container)
        pod["spec"].update(spec)
        return answer("POST", path_of("Pod", namespace=namespace), pod)

    wait_for(lambda: create(*DENIED["a command"]) == "denied", "the policy to take effect")
    assert create() == "allowed"
    assert {n: create(*case) for n, case in DENIED.items()} == dict.fromkeys(DENIED, "denied")
    assert create(namespace="default") == 403
    label = {"metadata": {"labels": {"a": "b"}}}
    for path in (path_of("Node", "it"), path_of("Node", "it/status"), path_of("Pod", "it")):
        assert answer("PATCH", path, label) == 403
