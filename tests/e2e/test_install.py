"""Each way to install, on a control plane that has nothing else of ours."""

from contextlib import contextmanager
from pathlib import Path

import pytest
import yaml

from tests.e2e.test_placeholder_policy import PLACEHOLDER
from tests.harness import binaries
from tests.harness import manifests as m
from tests.harness.api import Client, Refused, path_of
from tests.harness.helm import CHART, RELEASE, Helm, HelmError
from tests.harness.plane import ROOT, VOLUME_CONTROLLERS, ControlPlane
from tests.harness.process import wait_for
from tests.harness.stage import Stage

NAME = "volume-scheduler"
DEFAULT, SAMPLED = "default-scheduler", "volume-scheduler-sampled"
OPT_OUT = {"volume-extender/opt-out": "true"}
POLICY_FLAGS = [
    "--feature-gates=MutatingAdmissionPolicy=true",
    "--runtime-config=admissionregistration.k8s.io/v1beta1=true",
]


@pytest.fixture(scope="module")
def bare(real_binaries, tmp_path_factory):
    flags = POLICY_FLAGS if binaries.minor_version() in (34, 35) else []
    controllers = f"{VOLUME_CONTROLLERS},namespace"
    with ControlPlane(tmp_path_factory.mktemp("bare"), controllers, api_flags=flags) as plane:
        namespaces = {"storage": {}, "team": {}, "legacy": OPT_OUT, "openshift-etcd": {}}
        for name, labels in namespaces.items():
            plane.api.create({"kind": "Namespace", "metadata": {"name": name, "labels": labels}})
        yield plane


@pytest.fixture
def stage(bare):
    with Stage(bare) as started:
        started.callback(bare.wipe)
        yield started


@pytest.fixture
def helm(real_helm, stage, tmp_path):
    helm = Helm(tmp_path, stage.plane.kubeconfig())
    stage.callback(helm.uninstall)
    return helm


@contextmanager
def applied(plane, *source):
    assert plane.kubectl("apply", "--validate=strict", *source).stderr == ""
    try:
        yield
    finally:
        plane.kubectl("delete", "--wait=false", *source)


def places_a_pod_and_renews_its_lease(stage, namespace):
    stage.start_installed(namespace)
    stage.start_driver({"n1": 1, "n2": 100})
    stage.create(m.claim("data"), m.pod("db", "data"))
    assert stage.placed("db", timeout=60) == "n2"

    def is_renewed():
        lease = stage.api.get("Lease", NAME, namespace)["spec"]
        return lease["renewTime"] > lease["acquireTime"]

    wait_for(is_renewed, "the lease's renewal")


def everything_in(plane):
    """Less what the API server keeps for itself, and what expires."""
    kinds = set(plane.kubectl("api-resources", "--verbs=list", "-o=name").stdout.split())
    kinds -= {"events", "events.events.k8s.io", "componentstatuses"}
    names = plane.kubectl("get", ",".join(kinds), "-A", "-o=name").stdout.split()
    return {name for name in names if "/apiserver-" not in name}


def test_helm_installs_upgrades_and_leaves_nothing_behind(stage, helm):
    before = everything_in(stage.plane)
    assert f"kube-scheduler v1.{binaries.minor_version()}." in helm.install()
    places_a_pod_and_renews_its_lease(stage, helm.namespace)
    leader = stage.api.get("Lease", NAME, helm.namespace)["spec"]["holderIdentity"]

    opt_in = "claims" if binaries.minor_version() >= 34 else "none"
    helm.upgrade(
        replicas=1, settings={"scoring": "pack"}, dashboard={"enabled": True}, optIn=opt_in
    )
    config = stage.api.get("ConfigMap", f"{NAME}-config", helm.namespace)
    assert yaml.safe_load(config["data"]["settings.yaml"])["scoring"] == "pack"
    assert stage.api.get("Deployment", NAME, helm.namespace)["spec"]["replicas"] == 1
    assert stage.api.get("Lease", NAME, helm.namespace)["spec"]["holderIdentity"] == leader

    helm.uninstall()  # while the scheduler runs, and could create its lease again
    stage.scheduler.child.wait(timeout=60)
    stage.close()
    assert everything_in(stage.plane) - before == set()


def test_the_lease_and_the_other_calls_get_the_priority_of_the_stock_scheduler(stage, helm):
    helm.install()
    plane = stage.plane
    tokens = plane.token_of(NAME, helm.namespace), plane.stock_scheduler_token

    def level(token, path):
        with Client(plane.api.url, token, plane.ca).session as session:
            headers = session.get(plane.api.url + path).headers
        return headers.get("X-Kubernetes-PF-PriorityLevel-UID")

    def agree(path):
        ours, stock = (level(token, path) for token in tokens)
        return ours == stock and ours

    paths = path_of("Lease", NAME, helm.namespace), path_of("Node"), path_of("Pod")
    lease, nodes, pods = (wait_for(lambda p=path: agree(p), path) for path in paths)
    assert lease != nodes == pods


def test_the_policy_limits_the_account_in_the_charts_namespace(stage, helm):
    helm.install()
    api = Client(stage.api.url, stage.plane.token_of(NAME, helm.namespace), stage.plane.ca)
    stage.callback(api.session.close)

    def refusal(pod):
        try:
            api.call("POST", path_of("Pod", namespace=helm.namespace), pod, dryRun="All")
        except Refused as error:
            return str(error)
        return ""

    other = m.pod("p", namespace=helm.namespace)
    wait_for(lambda: "a placeholder has" in refusal(other), "the policy to take effect")
    assert not refusal(PLACEHOLDER)


def test_a_request_that_topolvms_webhook_adds_is_ignored(stage, helm):
    helm.install()
    stage.start_installed(helm.namespace)
    stage.start_driver({"n1": 100})
    mutated = m.pod("db", "data")
    mutated["spec"]["containers"][0]["resources"] = {"limits": {"topolvm.io/capacity": "1"}}
    stage.create(m.claim("data"), mutated)
    assert stage.placed("db", timeout=60) == "n1"


def test_replicas_share_a_single_node_and_part_where_they_can(stage, helm):
    helm.install()
    template = stage.api.get("Deployment", NAME, helm.namespace)["spec"]["template"]
    stage.run_scheduler(
        {"apiVersion": "kubescheduler.config.k8s.io/v1", "kind": "KubeSchedulerConfiguration"},
        token=stage.plane.stock_scheduler_token,
    )

    def place(name):
        metadata = {"name": name, "namespace": "default", "labels": template["metadata"]["labels"]}
        stage.create({"kind": "Pod", "metadata": metadata, "spec": template["spec"]})
        return stage.placed(name)

    taint = {"key": "node-role.kubernetes.io/control-plane", "effect": "NoSchedule"}
    stage.create(m.node("n1"), m.node("control", taints=[taint]))
    assert [place("a"), place("b")] == ["n1", "n1"]
    stage.create(
        m.node("small", cpu="1"), m.pod("p", scheduler=DEFAULT, nodeSelector={m.HOST: "small"})
    )
    stage.placed("p")
    assert place("c") == "small"


def pod(*claims, meta=None, **options):
    made = m.pod("p", *claims, **{"scheduler": DEFAULT} | options)
    made["metadata"] |= meta or {}
    return made


def owned_by(kind):
    return {"ownerReferences": [{"apiVersion": "apps/v1", "kind": kind, "name": "o", "uid": "1"}]}


MIRROR = {"annotations": {"kubernetes.io/config.mirror": "1"}}
INLINE_DISK = {"name": "d", "awsElasticBlockStore": {"volumeID": "vol-1"}}
REPEATS = [{"name": "main", "image": "database", "env": [{"name": "A"}, {"name": "A"}]}]


def limited_to(resource):
    return [{"name": "main", "image": "database", "resources": {"limits": {resource: "1"}}}]


# The pod, and its scheduler under `claims` and under `all`.
PODS = {
    "a claim": (pod("data", meta=owned_by("StatefulSet")), NAME, NAME),
    "an ephemeral volume": (pod(volumes=[m.ephemeral("tmp")]), NAME, NAME),
    "a repeated variable": (pod("data", containers=REPEATS), NAME, NAME),
    "another namespace": (pod("data", namespace="team"), NAME, NAME),
    "a GPU that HAMi shares": (
        pod("data", containers=limited_to("nvidia.com/gpu")),
        DEFAULT,
        DEFAULT,
    ),
    "KubeVirt's": (pod("data", containers=limited_to("devices.kubevirt.io/kvm")), NAME, NAME),
    "TopoLVM's": (pod("data", containers=limited_to("topolvm.io/capacity")), NAME, NAME),
    "no volume": (pod(), DEFAULT, SAMPLED),
    "an emptyDir": (pod(volumes=[{"name": "tmp", "emptyDir": {}}]), DEFAULT, SAMPLED),
    "an inline disk": (pod(volumes=[INLINE_DISK]), DEFAULT, NAME),
    "critical to the system": (pod(priorityClassName="system-cluster-critical"), DEFAULT, DEFAULT),
    "kube-system": (pod("data", namespace="kube-system"), DEFAULT, DEFAULT),
    "OpenShift's own": (pod("data", namespace="openshift-etcd"), DEFAULT, DEFAULT),
    "our namespace": (pod("data", namespace="storage"), DEFAULT, DEFAULT),
    "a DaemonSet's": (pod("data", meta=owned_by("DaemonSet")), DEFAULT, DEFAULT),
    "a static pod": (pod(meta=MIRROR, nodeName="n1"), DEFAULT, DEFAULT),
    "another scheduler": (pod("data", scheduler="volcano"), "volcano", "volcano"),
    "opted in by name": (pod(scheduler=NAME), NAME, NAME),
    "an opted-out pod": (pod("data", labels=OPT_OUT), DEFAULT, DEFAULT),
    "an opted-out namespace": (pod("data", namespace="legacy"), DEFAULT, DEFAULT),
}


def wait_for_schedulers(api, expected):
    """The API server takes a moment to pick a changed policy up."""

    def admitted(pod):
        path = path_of("Pod", namespace=pod["metadata"]["namespace"])
        return api.call("POST", path, pod, dryRun="All")["spec"]["schedulerName"]

    def wrong():
        found = {case: admitted(PODS[case][0]) for case in expected}
        return found.items() - expected.items()

    wait_for(lambda: not wrong(), wrong, interval=0.3)


def test_each_opt_in_value_routes_its_pods_and_they_are_placed(stage, helm):
    if binaries.minor_version() < 34:
        pytest.skip("MutatingAdmissionPolicy is beta from 1.34")
    helm.install(optIn="claims")
    wait_for_schedulers(stage.api, {case: row[1] for case, row in PODS.items()})

    helm.run("upgrade", RELEASE, CHART, "--reset-then-reuse-values", "--set=optIn=all")
    wait_for_schedulers(stage.api, {case: row[2] for case, row in PODS.items()})
    extender = stage.start_installed(helm.namespace)
    stage.start_driver({"n1": 1, "n2": 100})
    stage.create(m.claim("data"), m.pod("db", "data", scheduler=DEFAULT))
    stage.create(m.pod("web", scheduler=DEFAULT))
    assert stage.all_placed(2)["db"] == "n2"
    wait_for(lambda: extender.metric('binds_total{outcome="bound"}') == 2, "both binds")

    helm.upgrade(optIn="claims", optInNamespaces=["team"])
    wait_for_schedulers(stage.api, {"a claim": DEFAULT, "another namespace": NAME})

    helm.upgrade(optIn="claims", optOutNamespaces=["team"])
    wait_for_schedulers(stage.api, {"a claim": NAME, "another namespace": DEFAULT})

    helm.upgrade(optIn="none")
    wait_for_schedulers(stage.api, {c: row[0]["spec"]["schedulerName"] for c, row in PODS.items()})


def test_a_cluster_without_the_policy_api_is_told_so(real_helm, plane, tmp_path):
    if binaries.minor_version() >= 36:
        pytest.skip("MutatingAdmissionPolicy is on by default")
    with pytest.raises(HelmError, match="optIn=claims needs the MutatingAdmissionPolicy API"):
        Helm(tmp_path, plane.kubeconfig()).install(optIn="claims")
    assert not plane.api.get("Namespace", "storage")


def test_an_overlay_in_another_namespace_places_pods(stage, tmp_path):
    (tmp_path / "base").symlink_to(ROOT)
    (tmp_path / "kustomization.yaml").write_text("{resources: [base/deploy], namespace: platform}")
    with applied(stage.plane, "-k", tmp_path):
        places_a_pod_and_renews_its_lease(stage, "platform")


def test_the_program_runs_on_the_released_manifests_and_they_can_be_upgraded(stage):
    stage.plane.kubectl("apply", "-f", Path(__file__).with_name("released.yaml"))
    places_a_pod_and_renews_its_lease(stage, NAME)
    assert stage.extender.is_ready()

    with applied(stage.plane, "-k", ROOT / "deploy"):
        pod = stage.api.get("Deployment", NAME, NAME)["spec"]["template"]["spec"]
        assert "affinity" not in pod


def test_the_daemonset_serves_a_built_in_scheduler(stage):
    plane = stage.plane
    with applied(plane, "-k", ROOT / "deploy/daemonset"):
        config = plane.kubectl("get", "configmap", "-n=kube-system", "-o=yaml").stdout
        (files,) = (c["data"] for c in yaml.safe_load(config)["items"] if "volume" in str(c))
        stage.start_driver({"n1": 15})
        extender = stage.start_extender(
            kubeconfig=plane.kubeconfig(plane.token_of("volume-extender", "kube-system")),
            **yaml.safe_load(files["settings-alongside.yaml"]),
        )
        token = plane.stock_scheduler_token
        stage.start_scheduler(extender, "scheduler-alongside.yaml", flags=[], token=token)
        stage.create(m.claim("a"), m.claim("b"), m.pod("greedy", "a", "b", scheduler=DEFAULT))
        stage.refused("greedy", "did not have enough free storage")  # stock would add nothing up


def test_the_second_profile_offers_the_extender_only_a_sample_of_the_nodes(stage, helm):
    helm.install()
    stage.api.create_many(m.node(f"n{i}") for i in range(250))
    extender = stage.start_installed(helm.namespace)
    stage.create(m.pod("full"), m.pod("sampled", scheduler=SAMPLED))
    stage.all_placed(2)

    offered = {line["pod"]: line["nodes"] for line in extender.logged("filter")}
    assert offered == {"default/full": 250, "default/sampled": 120}  # stock's 48% at this size
