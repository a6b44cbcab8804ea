"""Finding the cluster and the user as kubectl would."""

import base64
import json
import os
import sys
from pathlib import Path

import pytest
from kubernetes.config import incluster_config

from extender.client.credentials import CredentialsError, load_credentials

SERVER = "https://127.0.0.1:1"  # nothing here connects
SECRET = "s3cret-t0ken"


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """Nothing of the machine's own may be found."""
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("KUBECONFIG", raising=False)
    monkeypatch.delenv("KUBERNETES_SERVICE_HOST", raising=False)
    monkeypatch.setattr(incluster_config, "SERVICE_TOKEN_FILENAME", str(tmp_path / "token"))
    monkeypatch.setattr(incluster_config, "SERVICE_CERT_FILENAME", str(tmp_path / "ca.crt"))
    for name, text in {"token": f"{SECRET}\n", "ca.crt": "authority", "empty": ""}.items():
        (tmp_path / name).write_text(text)
    return tmp_path


def kubeconfig(path, user=None, cluster=None, name="main"):
    context = {"cluster": name, "user": name, "namespace": name}
    config = {
        "current-context": name,
        "clusters": [{"name": name, "cluster": {"server": SERVER, **(cluster or {})}}],
        "users": [{"name": name, "user": user or {"token": name}}],
        "contexts": [{"name": name, "context": context}],
    }
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps(config))
    return path


def plugin(script, **more):
    command = {"command": sys.executable, "args": ["-c", script]}
    return {"exec": {"apiVersion": "client.authentication.k8s.io/v1", **command, **more}}


def printing(status):
    answer = {"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential"}
    return plugin(f"print({json.dumps(answer | {'status': status})!r})")


def encoded(text):
    return base64.b64encode(text.encode()).decode()


USERS = {
    "a token": {"token": SECRET},
    "a token file beside the kubeconfig": {"tokenFile": "token"},
    "an exec plugin": printing({"token": SECRET}),
}


@pytest.mark.parametrize("user", USERS.values(), ids=USERS)
def test_a_token_becomes_the_header_and_shows_nowhere_else(home, user):
    credentials = load_credentials(kubeconfig(home / "config", user))
    assert credentials.authorization() == f"Bearer {SECRET}"
    assert SECRET not in repr(credentials)


def test_embedded_certificates_become_files(home):
    user = {"client-certificate-data": encoded("certificate"), "client-key-data": encoded("key")}
    cluster = {"certificate-authority-data": encoded("authority")}

    credentials = load_credentials(kubeconfig(home / "config", user, cluster))

    files = (credentials.verify, *credentials.client_certificate)
    assert [Path(file).read_text() for file in files] == ["authority", "certificate", "key"]
    assert credentials.authorization() is None


@pytest.mark.parametrize(
    ("cluster", "field", "value"),
    [
        ({}, "verify", True),
        ({"insecure-skip-tls-verify": True}, "verify", False),
        ({"tls-server-name": "kubernetes"}, "server_name", "kubernetes"),
        ({"proxy-url": "http://127.0.0.1:2"}, "proxy", "http://127.0.0.1:2"),
    ],
)
def test_the_options_of_a_cluster_are_kept(home, cluster, field, value):
    assert getattr(load_credentials(kubeconfig(home / "config", None, cluster)), field) == value


def test_a_proxy_in_the_environment_is_not_taken_for_the_kubeconfigs(home, monkeypatch):
    monkeypatch.setenv("https_proxy", "http://127.0.0.1:2")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    assert load_credentials(kubeconfig(home / "config")).proxy is None


def test_sources_are_tried_in_the_order_of_kubectl(home, monkeypatch):
    with pytest.raises(CredentialsError, match="no cluster"):
        load_credentials()

    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "::1")
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", "1")
    (home / "namespace").write_text("in-cluster")
    found = load_credentials()
    assert (found.server, found.namespace) == ("https://[::1]:1", "in-cluster")
    assert (found.verify, found.authorization()) == (str(home / "ca.crt"), f"bearer {SECRET}")

    kubeconfig(home / ".kube" / "config", name="home")
    assert load_credentials().namespace == "home"

    files = [home / "absent", *(kubeconfig(home / n, name=n) for n in ("first", "second"))]
    monkeypatch.setenv("KUBECONFIG", os.pathsep.join(map(str, files)))
    assert load_credentials().authorization() == "Bearer first"
    assert load_credentials(context="second").authorization() == "Bearer second"
    assert load_credentials(kubeconfig(home / "given", name="given")).namespace == "given"

    with pytest.raises(CredentialsError, match=r"no kubeconfig at .*typo"):
        load_credentials(home / "typo")


BROKEN = {
    "a missing token file": ({"tokenFile": "absent"}, "No such file"),
    "an empty token file": ({"tokenFile": "empty"}, "the token file is empty"),
    "a missing key": ({"token": SECRET, "client-key": "absent"}, "File does not exist"),
    "a token of two lines": ({"token": f"{SECRET}\nmore"}, "characters that no token can have"),
    "a plugin that fails": (plugin("exit('please log in')"), "returned 1. please log in"),
    "a malformed plugin": (plugin("", env=[{"value": SECRET}]), "Expected key name"),
}


@pytest.mark.parametrize(("user", "error"), BROKEN.values(), ids=BROKEN)
def test_a_broken_user_gives_one_line_without_the_token(home, user, error):
    with pytest.raises(CredentialsError, match=f"^.*{error}.*$") as raised:
        load_credentials(kubeconfig(home / "config", user)).authorization()
    assert SECRET not in str(raised.value)


@pytest.mark.parametrize("text", ["", "[]", f"users: [{{token: {SECRET}", "current-context: gone"])
def test_a_broken_file_is_named_without_the_token(home, text):
    (home / "config").write_text(text)
    with pytest.raises(CredentialsError, match=r"^cannot use .*config: .*$") as raised:
        load_credentials(home / "config")
    assert SECRET not in str(raised.value)
