"""What the chart renders, and that the manifests for kustomize say the same."""

import re
import subprocess
import tomllib

import pytest
import yaml

from deploy import generate
from extender.server.settings_file import load_settings
from tests.harness.helm import CHART, REPOSITORY, Helm, HelmError, by_name
from tests.harness.plane import ROOT

NAME = "volume-scheduler"


@pytest.fixture
def helm(real_helm, tmp_path):
    return Helm(tmp_path)


def pod_of(objects):
    return objects["Deployment", NAME]["spec"]["template"]


def test_the_generated_files_are_current(real_helm):
    files = generate.copies() | generate.rendered()
    stale = [path for path, text in files.items() if (ROOT / path).read_text() != text]
    assert not stale, "run `make manifests`"


def test_an_overlay_gives_what_the_chart_gives_for_its_namespace_and_images(
    helm, real_binaries, tmp_path
):
    overlay = {
        "resources": ["base/deploy"],
        "namespace": helm.namespace,
        "images": [
            {"name": "volume-extender", "newName": REPOSITORY, "newTag": "v2"},
            {"name": "registry.k8s.io/kube-scheduler", "newTag": "v1.34.3"},
        ],
    }
    (tmp_path / "base").symlink_to(ROOT)
    (tmp_path / "kustomization.yaml").write_text(yaml.safe_dump(overlay))
    built = by_name(subprocess.check_output([real_binaries / "kubectl", "kustomize", tmp_path]))
    charted = helm.template("--kube-version=1.34.3", image={"tag": "v2"})

    # Each has its own way to name the configuration, and to remove the lease.
    del built["Namespace", helm.namespace], charted["Lease", NAME]
    del built["ConfigMap", pod_of(built)["spec"]["volumes"][0]["configMap"].pop("name")]
    del charted["ConfigMap", pod_of(charted)["spec"]["volumes"][0]["configMap"].pop("name")]
    del pod_of(charted)["metadata"]["annotations"]
    assert built.keys() == charted.keys()
    for key, obj in built.items():
        # kustomize gives a namespace to cluster-scoped kinds that it does not know, to no effect.
        if obj["kind"].startswith(("FlowSchema", "ValidatingAdmissionPolicy")):
            obj["metadata"].pop("namespace", None)
        assert obj == charted[key]


def test_the_chart_passes_lint_and_is_for_this_version(helm):
    assert "0 chart(s) failed" in helm.run("lint", "--strict", CHART, values={})
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    assert pod_of(helm.template())["spec"]["initContainers"][0]["image"].endswith(f":{version}")
    texts = (path.read_text() for path in ROOT.glob("deploy/**/*.yaml"))
    named = r"(?:newTag: |volume-extender:|^version: |appVersion: )(\d+\.\d+\.\d+)"
    assert set(re.findall(named, "".join(texts), re.MULTILINE)) == {version}
    assert f"\n## {version}\n" in (ROOT / "CHANGELOG.md").read_text()


@pytest.mark.parametrize(
    ("version", "tag"),
    [
        ("v1.33.5-eks-113cf36", "v1.33.5"),
        ("v1.32.9-gke.1072000", "v1.32.9"),
        ("v1.34.1+k3s1", "v1.34.1"),
        ("1.35", "v1.35.0"),  # as Argo CD gives it
        ("v1.35.0-rc.1", "v1.35.0-rc.1"),
    ],
)
def test_the_schedulers_tag_is_the_clusters_version_less_the_vendor(helm, version, tag):
    (scheduler,) = pod_of(helm.template(f"--kube-version={version}"))["spec"]["containers"]
    assert scheduler["image"] == f"registry.k8s.io/kube-scheduler:{tag}"


def test_openshift_is_left_to_choose_the_user(helm):
    pod = pod_of(helm.template("--api-versions=security.openshift.io/v1"))["spec"]
    assert sorted(pod["securityContext"]) == ["runAsNonRoot", "seccompProfile"]


def test_the_usual_values_reach_the_pod(helm):
    placement = {
        "imagePullSecrets": [{"name": "login"}],
        "tolerations": [{"operator": "Exists"}],
        "nodeSelector": {"pool": "system"},
        "priorityClassName": "mine",
    }
    digest = "sha256:" + "0" * 64
    objects = helm.template(
        **placement,
        image={"digest": digest},
        resources={"limits": {"memory": "1Gi"}},
        scheduler={"extraArgs": ["--v=3"], "image": {"repository": "mirror:5000/s", "tag": "v1"}},
        podLabels={"team": "dba"},
    )
    pod = pod_of(objects)
    (extender,), (scheduler,) = pod["spec"]["initContainers"], pod["spec"]["containers"]
    assert placement.items() <= pod["spec"].items() and ("PriorityClass", NAME) not in objects
    assert pod["metadata"]["labels"] == {"app.kubernetes.io/name": NAME, "team": "dba"}
    assert extender["image"] == f"{REPOSITORY}@{digest}"
    assert extender["resources"]["limits"] == {"memory": "1Gi"}
    assert (scheduler["image"], scheduler["command"][-1]) == ("mirror:5000/s:v1", "--v=3")


def test_settings_reach_both_containers_and_roll_the_pods(helm, tmp_path):
    objects = helm.template(
        settings={"bindTimeoutSeconds": 900, "preemptionHoldSeconds": 0},
        scheduler={"config": {"clientConnection": {"qps": 100}}},
    )
    files = objects["ConfigMap", f"{NAME}-config"]["data"]
    (tmp_path / "settings").write_text(files["settings.yaml"])
    settings, config = load_settings(tmp_path / "settings"), yaml.safe_load(files["scheduler.yaml"])

    assert (settings.bind_timeout, settings.preemption_hold) == (900, 0)
    assert [e["httpTimeout"] for e in config["extenders"] if "bindVerb" in e] == ["930s"]
    assert config["clientConnection"] == {"qps": 100}
    assert settings.scheduler_names == tuple(p["schedulerName"] for p in config["profiles"])
    assert pod_of(objects)["metadata"] != pod_of(helm.template())["metadata"]


MISTAKES = {
    "optIn": {"optIn": "some"},
    "replicaCount": {"replicaCount": 1},
    "settings.scorng is unknown": {"settings": {"scorng": "pack"}},
    "bindTimeoutSeconds": {"settings": {"bindTimeoutSeconds": "10m"}},
    "serveBind": {"settings": {"serveBind": False}},
    "holds a tag": {"scheduler": {"image": {"repository": "mirror/kube-scheduler:v1.34.3"}}},
    "the release's own": {"optIn": "all", "optInNamespaces": ["storage"]},
}


@pytest.mark.parametrize("words", MISTAKES)
def test_a_mistake_in_the_values_is_named(helm, words):
    api = "--api-versions=admissionregistration.k8s.io/v1/MutatingAdmissionPolicy"
    with pytest.raises(HelmError, match=words):
        helm.template(api, **MISTAKES[words])


def test_the_image_must_be_given(helm):
    with pytest.raises(HelmError, match=r"set image\.repository"):
        helm.run("template", CHART)
