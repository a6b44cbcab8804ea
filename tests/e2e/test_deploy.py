"""The manifests in deploy/, as far as a cluster without a kubelet can show them."""

import itertools
import os
import sys

import pytest
import yaml

from tests.harness import binaries
from tests.harness import manifests as m
from tests.harness.api import Refused, path_of
from tests.harness.custom import CUSTOM_KINDS, installed
from tests.harness.plane import ROOT
from tests.harness.process import Process, answers_ok, free_port, local_session, wait_for
from tests.harness.stage import shipped_flags

NAME = "volume-scheduler"

# The service account's folder is fixed, and a test may not write there.
IN_CLUSTER = """
import sys
from pathlib import Path
from extender.cli import main
from extender.client import credentials
credentials.SERVICE_ACCOUNT = Path(sys.argv[1])
main(sys.argv[2:])
"""


@pytest.fixture(scope="module")
def rendered(plane):
    """The applied objects by kind."""
    assert plane.kubectl("apply", "-k", ROOT / "deploy", "--validate=strict").stderr == ""
    by_kind = {}
    for obj in yaml.safe_load_all(plane.kubectl("kustomize", ROOT / "deploy").stdout):
        by_kind.setdefault(obj["kind"], []).append(obj)
    return by_kind


@pytest.fixture
def pod_spec(rendered):
    return rendered["Deployment"][0]["spec"]["template"]["spec"]


def test_the_pod_is_admitted_where_only_restricted_pods_are(plane, pod_spec):
    def admit(spec):
        pod = {"metadata": {"name": "replica"}, "spec": spec}
        return plane.api.call("POST", path_of("Pod", namespace=NAME), pod, dryRun="All")

    assert admit(pod_spec)["spec"]["priority"] == 1_000_000_000
    with pytest.raises(Refused, match="restricted"):
        admit(pod_spec | {"securityContext": {}})


def test_the_configuration_comes_from_the_config_folder(rendered, pod_spec):
    (config,) = rendered["ConfigMap"]
    names = ("scheduler.yaml", "settings.yaml")
    assert config["data"] == {name: (ROOT / "config" / name).read_text() for name in names}
    assert pod_spec["volumes"][0]["configMap"]["name"] == config["metadata"]["name"]


def test_the_sidecar_starts_from_its_arguments_and_service_account(plane, pod_spec, tmp_path):
    (sidecar,), port = pod_spec["initContainers"], free_port()
    here = {
        sidecar["volumeMounts"][0]["mountPath"]: ROOT / "config",
        "$(POD_IP)": "127.0.0.1",
        ":8888": f":{free_port()}",
        ":8889": f":{port}",
    }
    arguments = sidecar["args"]
    for there, local in here.items():
        arguments = [argument.replace(there, str(local)) for argument in arguments]
    (tmp_path / "token").write_text(plane.scheduler_token)
    (tmp_path / "ca.crt").write_text(plane.ca.read_text())
    env = {key: value for key, value in os.environ.items() if key != "KUBECONFIG"} | {
        "HOME": str(tmp_path),
        "KUBERNETES_SERVICE_HOST": "127.0.0.1",
        "KUBERNETES_SERVICE_PORT": str(plane.port),
    }
    command = [sys.executable, "-c", IN_CLUSTER, tmp_path, *arguments]
    probes = [sidecar[f"{kind}Probe"]["httpGet"] for kind in ("startup", "readiness", "liveness")]

    with Process(command, tmp_path / "log", cwd=ROOT, env=env) as process, local_session() as http:
        urls = ["http://127.0.0.1" + here[f":{get['port']}"] + get["path"] for get in probes]
        assert process.wait_until(lambda: all(answers_ok(http, url) for url in urls))


def test_each_added_right_is_used_and_is_lacking_from_the_stock_roles(stage, rendered):
    stage.enter_context(installed(stage.api, *CUSTOM_KINDS))
    proxy = stage.start_proxy()
    extender = stage.start_extender(proxy=proxy, bindTimeoutSeconds=1)
    stage.api.delete("Lease", NAME, NAME)
    delegated = stage.plane.kubeconfig(stage.plane.scheduler_token)  # as it finds in a pod
    flags = [
        *shipped_flags(),
        *(f"--{a}-kubeconfig={delegated}" for a in ("authentication", "authorization")),
    ]
    scheduler = stage.start_scheduler(extender, flags=flags, elect=True)
    stage.start_driver({"n1": 100}).held.add("data")
    stage.create(m.claim("data"), m.pod("db", "data"))
    stage.refused("db", 'timed out waiting for claim "data"')
    wait_for(lambda: has_been_renewed(stage.api.get("Lease", NAME, NAME)), "the lease's renewal")

    used = {("get", "leases"), ("update", "leases")} | {
        ("watch" if "watch=true" in path else "list", path.partition("?")[0].rpartition("/")[2])
        for _, path in list(proxy.requests)
    }
    for role in rendered["ClusterRole"] + rendered["Role"]:
        if role["metadata"]["name"] == "volume-extender:placeholders":
            continue  # test_holds.py needs each of these
        for rule in role["rules"]:
            for verb, resource in itertools.product(rule["verbs"], rule["resources"]):
                assert (verb, resource) in used
                is_stock = resource == "volumeattachments" and binaries.minor_version() > 31
                assert (
                    stock_scheduler_may(stage.api, verb, *rule["apiGroups"], resource) == is_stock
                )
    assert "forbidden" not in scheduler.log.read_text()


def has_been_renewed(lease):
    return lease["spec"]["renewTime"] > lease["spec"]["acquireTime"]


def stock_scheduler_may(api, verb, group, resource):
    action = {"verb": verb, "group": group, "resource": resource, "namespace": NAME, "name": NAME}
    review = {"spec": {"user": "system:kube-scheduler", "resourceAttributes": action}}
    answer = api.call("POST", "/apis/authorization.k8s.io/v1/subjectaccessreviews", review)
    return answer["status"]["allowed"]
