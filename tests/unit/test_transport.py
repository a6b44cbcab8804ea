"""TLS options of a kubeconfig, against a small HTTPS server that demands a client certificate."""

import ssl
import threading
from contextlib import closing
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import trustme

from extender.client.api import Api, ApiError
from extender.client.credentials import load_credentials
from extender.client.transport import new_session
from extender.objects import kinds
from tests.unit.test_credentials import encoded, kubeconfig, printing

ROOT_CA = trustme.CA()
CA = ROOT_CA.create_child_ca()


def text(blob):
    return blob.bytes().decode()


def pair_of(name):
    issued = ROOT_CA.issue_cert(name)
    return text(issued.cert_chain_pems[0]), text(issued.private_key_pem)


def embedded(name):
    certificate, key = map(encoded, pair_of(name))
    return {"client-certificate-data": certificate, "client-key-data": key}


class _Handler(BaseHTTPRequestHandler):
    """Answers with a node that is named after the client's certificate."""

    def do_GET(self):
        ((_, name),) = self.connection.getpeercert()["subjectAltName"]
        self.send_response(401 if name == "expired" else 200)
        self.end_headers()
        self.wfile.write(b'{"metadata": {"name": "%s"}}' % name.encode())

    def date_time_string(self):
        return "Sun, 09 Sep 2001 01:46:40 GMT"

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def cluster():
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.verify_mode = ssl.CERT_REQUIRED
    ROOT_CA.configure_trust(tls)
    CA.issue_cert("127.0.0.1").configure_cert(tls)
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.05]).start()
        yield {
            "server": f"https://127.0.0.1:{server.server_port}/",
            "certificate-authority-data": encoded(text(CA.cert_pem)),  # an intermediate will do
        }
        server.shutdown()


@pytest.fixture
def connect(tmp_path, cluster, monkeypatch):
    monkeypatch.setenv("no_proxy", "*")

    def connect(user, **options):
        path = kubeconfig(tmp_path / "config", user, cluster | options)
        return closing(Api(partial(load_credentials, path)))

    return connect


def who(api):
    return api.get(kinds.NODES, "", "me").name


USERS = {
    "embedded": embedded("ann"),
    "from a plugin": printing(
        dict(zip(("clientCertificateData", "clientKeyData"), pair_of("ann"), strict=True))
    ),
}


@pytest.mark.parametrize("user", USERS.values(), ids=USERS)
def test_a_client_certificate_is_presented(connect, user):
    with connect(user) as api:
        assert who(api) == "ann"


def test_the_clock_follows_the_servers_date(connect):
    with connect(embedded("ann")) as api:
        who(api)
        assert api.clock.wall() == pytest.approx(1e9, abs=60)


def test_a_renewed_certificate_is_used_after_a_401(connect):
    with connect(embedded("expired")) as api, connect(embedded("renewed")):
        assert who(api) == "renewed"


def test_a_401_never_leads_to_another_cluster(connect):
    with (
        connect(embedded("expired")) as api,
        connect(embedded("ann"), server="https://127.0.0.1:1"),
        pytest.raises(ApiError, match="no longer points to"),
    ):
        who(api)


STRANGERS = {
    "authority": {"certificate-authority-data": encoded(text(trustme.CA().cert_pem))},
    "name": {"tls-server-name": "elsewhere"},
}


@pytest.mark.parametrize("options", STRANGERS.values(), ids=STRANGERS)
def test_a_server_that_fails_the_check_is_refused_unless_the_check_is_off(connect, options):
    with connect(embedded("ann"), **options) as api, pytest.raises(ApiError, match="verify failed"):
        who(api)
    with connect(embedded("ann"), **options, **{"insecure-skip-tls-verify": True}) as api:
        assert who(api) == "ann"


@pytest.mark.parametrize(("exempt", "is_used"), [("example.com", True), ("api.invalid", False)])
def test_no_proxy_exempts_a_server(tmp_path, monkeypatch, exempt, is_used):
    monkeypatch.setenv("https_proxy", "http://127.0.0.1:1")
    monkeypatch.setenv("no_proxy", exempt)
    path = kubeconfig(tmp_path / "config", {"token": "t"}, {"server": "https://api.invalid"})

    with new_session(partial(load_credentials, path), 1) as session:
        assert bool(session.proxies) == is_used
