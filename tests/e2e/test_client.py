"""The API client and the informer, against the real API server."""

import json
from contextlib import closing
from functools import partial

import pytest

from extender.client.api import Api
from extender.client.credentials import load_credentials
from extender.client.informer import Informer
from extender.cluster.view import Cluster
from extender.objects import kinds
from tests.harness import manifests as m
from tests.harness.plane import ControlPlane
from tests.harness.realistic import realistic_node
from tests.harness.tunnels import Tunnel


@pytest.fixture(autouse=True)
def no_proxy_from_the_environment(monkeypatch):
    monkeypatch.setenv("no_proxy", "*")


def connect(kubeconfig):
    return closing(Api(partial(load_credentials, kubeconfig)))


def test_it_acts_as_the_same_user_as_kubectl(plane):
    impersonation = {
        "as": "zoë",
        "as-uid": "7",
        "as-groups": ["dba", "on call, nights"],
        "as-user-extra": {"example.com/team": ["a", "b"]},
    }
    kubeconfig = plane.kubeconfig(**impersonation)
    config = json.loads(kubeconfig.read_text())
    config["users"][0]["user"]["token"] = plane.admin_token
    kubeconfig.write_text(json.dumps(config))
    whoami = plane.kubectl("auth", "whoami", "-o=json", f"--kubeconfig={kubeconfig}")

    with connect(kubeconfig) as api:
        review = api._call("POST", "/apis/authentication.k8s.io/v1/selfsubjectreviews", body={})

    assert json.loads(review)["status"] == json.loads(whoami.stdout)["status"]
    assert json.loads(review)["status"]["userInfo"]["username"] == "zoë"


@pytest.mark.parametrize("scheme", ["http", "https", "socks5"])
def test_a_proxy_resolves_the_server_and_the_tls_name_still_holds(stage, scheme):
    stage.create(m.node("n1"))
    tunnel = stage.enter_context(Tunnel(scheme, stage.plane))
    cluster = {"proxy-url": tunnel.url, "tls-server-name": "kubernetes"}

    with connect(stage.plane.kubeconfig(server="https://api.invalid", cluster=cluster)) as api:
        assert [node.name for node in api.list(kinds.NODES)] == ["n1"]

    assert tunnel.hosts == ["api.invalid"]


@pytest.mark.parametrize(
    ("server", "hosts"), [("https://api.invalid", ["api.invalid"]), (None, [])], ids=["far", "near"]
)
def test_the_environments_proxy_is_used_except_for_loopback(stage, monkeypatch, server, hosts):
    tunnel = stage.enter_context(Tunnel("http", stage.plane))
    monkeypatch.setenv("https_proxy", tunnel.url)
    monkeypatch.setenv("no_proxy", "example.com")
    cluster = {"tls-server-name": "kubernetes"}

    with connect(stage.plane.kubeconfig(server=server, cluster=cluster)) as api:
        api.list(kinds.NODES)

    assert tunnel.hosts == hosts


def test_the_view_goes_back_with_a_restored_etcd(real_binaries, tmp_path):
    """The informer is stepped by hand, so that it does not see the API server go down."""
    with ControlPlane(tmp_path, None) as plane, connect(plane.kubeconfig()) as api:
        plane.api.create(m.node("old"))
        plane.back_up_etcd()
        plane.api.delete("Node", "old")
        plane.api.create_many(m.node(f"new-{i}") for i in range(100))
        cluster = Cluster()
        informer = Informer(api, cluster, kinds.NODES, 1, lambda: None)
        while len(cluster.nodes) < 100:
            informer.list_and_watch()

        plane.restore_etcd()
        informer.list_and_watch()
        assert "Too large resource version" in informer.problem
        informer.list_and_watch()

        assert list(cluster.nodes) == ["old"]


def test_a_kind_is_counted_and_a_long_list_is_read_whole(stage):
    names = [f"n{i:03}" for i in range(250)]
    with connect(stage.plane.kubeconfig()) as api:
        assert api.count(kinds.NODES) == 0
        stage.api.create_many(realistic_node(name, "a", name) for name in names)

        assert api.count(kinds.NODES) == len(names)
        pages = list(api.pages(kinds.NODES, limit=200))
    assert [node.name for page in pages for node in page.items] == names
    assert len(pages) > 2 and len({page.resource_version for page in pages}) == 1
