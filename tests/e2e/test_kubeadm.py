"""The patch for the control plane's own scheduler, as the real kubeadm applies it."""

import os
import subprocess
from pathlib import Path

import pytest
import yaml

from tests.harness import binaries
from tests.harness import manifests as m
from tests.harness.api import path_of
from tests.harness.plane import ROOT
from tests.harness.servers import binding_args

KUBECONFIG = "/etc/kubernetes/scheduler.conf"


@pytest.fixture(scope="module")
def static_pod(real_binaries, tmp_path_factory):
    if not (kubeadm := real_binaries / "kubeadm").exists():
        pytest.skip("KUBEBUILDER_ASSETS has no kubeadm")
    out = tmp_path_factory.mktemp("kubeadm")
    # With these given, kubeadm looks nothing up. It only writes them into the manifest.
    version = {"kubernetesVersion": f"v1.{binaries.minor_version()}.0"}
    node = {
        "localAPIEndpoint": {"advertiseAddress": "192.0.2.1"},
        "nodeRegistration": {"name": "n1", "criSocket": f"unix://{out}/unused.sock"},
        "patches": {"directory": str(ROOT / "deploy/kubeadm/patches")},
    }
    (out / "config").write_text(
        yaml.safe_dump_all(
            {"apiVersion": "kubeadm.k8s.io/v1beta4", "kind": kind, **body}
            for kind, body in {"InitConfiguration": node, "ClusterConfiguration": version}.items()
        )
    )
    phase = ["init", "phase", "control-plane", "scheduler", "--dry-run", f"--config={out}/config"]
    env = os.environ | {"KUBEADM_INIT_DRYRUN_DIR": str(out)}
    subprocess.run([kubeadm, *phase], env=env, check=True)
    return yaml.safe_load(next(out.rglob("kube-scheduler.yaml")).read_text())


def config_of(container):
    """The file in config/ that the container is started on, and finds mounted."""
    arguments = container.get("command") or container["args"]
    (path,) = (Path(a.partition("=")[2]) for a in arguments if a.startswith("--config="))
    assert str(path.parent) in [mount["mountPath"] for mount in container["volumeMounts"]]
    return ROOT / "config" / path.name


def test_the_patched_pod_is_valid_and_its_scheduler_waits_for_nothing(plane, static_pod):
    path = path_of("Pod", namespace="kube-system")
    spec = plane.api.call("POST", path, static_pod, dryRun="All", fieldValidation="Strict")["spec"]
    assert [container["name"] for container in spec["containers"]] == ["kube-scheduler", "extender"]
    assert "initContainers" not in spec


def test_the_stock_user_places_pods_with_or_without_the_extender_and_bind_is_off(stage, static_pod):
    scheduler, sidecar = static_pod["spec"]["containers"]
    stage.plane.kubectl("apply", "-k", ROOT / "deploy/kubeadm")
    stage.callback(stage.plane.kubectl, "delete", "clusterrolebinding", "volume-extender:kubeadm")
    token = stage.plane.stock_scheduler_token
    kubeconfig = stage.plane.kubeconfig(token)
    settings = yaml.safe_load(config_of(sidecar).read_text())
    extender = stage.start_extender(kubeconfig=kubeconfig, **settings)
    flags = [flag for flag in scheduler["command"][1:] if not flag.startswith("--config")]
    flags = [flag.replace(KUBECONFIG, str(kubeconfig)) for flag in flags]
    stage.start_scheduler(extender, config_of(scheduler).name, flags=flags, token=token)
    stage.start_driver({"n1": 15})
    stage.create(m.claim("a"), m.claim("b"))

    greedy = stage.create(m.pod("greedy", "a", "b", scheduler="default-scheduler"))
    stage.refused("greedy", "did not have enough free storage")  # stock would add nothing up
    assert extender.post("bind", binding_args(greedy, "n1")).status_code == 403

    stage.api.delete("Pod", "greedy")
    extender.stop()
    stage.create(m.pod("modest", "a", scheduler="default-scheduler"))
    assert stage.placed("modest") == "n1"
