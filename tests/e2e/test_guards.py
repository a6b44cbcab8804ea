"""What the running server refuses to do."""

import socket
from contextlib import ExitStack

import pytest

from extender.server.probe_server import MAX_CONNECTIONS, MAX_REQUEST_BYTES
from tests.harness import manifests as m
from tests.harness.servers import ExtenderProcess, binding_args


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    with ExtenderProcess(tmp_path_factory.mktemp("demo"), "--demo") as extender:
        yield extender.wait_ready()


def test_bind_writes_only_for_the_right_pod_of_its_own_scheduler(stage):
    stage.create(m.node("n1"))
    ours = stage.create(m.pod("ours"))
    theirs = stage.create(m.pod("theirs", scheduler="default-scheduler"))
    proxy = stage.start_proxy()
    extender = stage.start_extender(proxy=proxy)
    args = binding_args(ours, "n1")
    refusals = {
        "not in the setting schedulerNames": {"json": binding_args(theirs, "n1")},
        "does not have the UID": {"json": args | {"PodUID": theirs["metadata"]["uid"]}},
        "does not exist": {"json": args | {"PodNamespace": "kube-system"}},
        "PodName: Not a Kubernetes name": {"json": args | {"PodName": "ours/../theirs"}},
        "only application/json": {"json": args, "headers": {"Content-Type": "text/plain"}},
    }

    for words, request in refusals.items():
        assert words in extender.session.post(f"{extender.url}/bind", **request).json()["Error"]

    assert {method for method, _ in proxy.requests} == {"GET"}
    assert extender.bind(ours, "n1") == ""
    assert stage.placements() == {"ours": "n1"}


def test_a_token_that_is_turned_down_is_not_logged(stage):
    token = "not-a-valid-token"
    kubeconfig = stage.plane.kubeconfig(token)
    extender = stage.start_extender(kubeconfig=kubeconfig, wait=False, logLevel="debug")

    lines = extender.wait_until(lambda: extender.logged("watch is down"))

    assert lines[0]["status"] == 401
    assert token not in extender.log.read_text() + extender.probe("/readyz")[1]


@pytest.mark.parametrize("verb", ["filter", "prioritize", "preempt", "bind"])
def test_the_probe_listener_serves_no_verb(demo, verb):
    assert demo.session.post(f"{demo.probe_url}/{verb}").status_code == 404


def test_idle_clients_of_the_probe_listener_lock_nobody_out(demo):
    with ExitStack() as stack:
        for _ in range(3 * MAX_CONNECTIONS):
            idle = stack.enter_context(socket.create_connection(("127.0.0.1", demo.probe_port)))
            idle.sendall(b"GET /readyz HTTP/1.1\r\n")

        assert demo.probe("/readyz") == (200, "ok\n")
        assert demo.filter(m.pod("db", "data"), ["node-2"])["NodeNames"] == ["node-2"]


def test_the_probe_listener_hangs_up_on_a_long_request(demo):
    url, padding = f"{demo.probe_url}/readyz", "x" * MAX_REQUEST_BYTES
    with pytest.raises(OSError, match="Connection aborted"):
        demo.session.get(url, headers={"Padding": padding})
    assert demo.session.get(url, headers={"Padding": padding[1000:]}).ok


def test_a_chunked_request_is_served(demo):
    chunks = iter([b'{"Pod": {},', b'"NodeNames": ["node-1"]}'])
    assert demo.session.post(f"{demo.url}/filter", data=chunks).json()["NodeNames"] == ["node-1"]
