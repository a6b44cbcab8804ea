"""What /bind turns away before it looks at the pod."""

import socket

import pytest

from extender.server.run import is_loopback
from tests.harness import manifests as m
from tests.harness.app import demo_client
from tests.harness.servers import binding_args

BINDING = binding_args(m.pod("db", uid="u1"), "node-2")

GUARDS = {
    "a listener beyond loopback": ({"is_loopback": False}, "application/json", 403, "loopback"),
    "switched off": ({"serve_bind": False}, "application/json", 403, "serveBind"),
    "a web form": ({}, "application/x-www-form-urlencoded", 415, "application/json"),
    "plain text": ({}, "text/plain; application/json", 415, "application/json"),
    "a view from files": ({}, "application/json; charset=utf-8", 200, "needs a live cluster"),
}


@pytest.mark.parametrize(("options", "content", "status", "words"), GUARDS.values(), ids=GUARDS)
def test_bind_is_refused(options, content, status, words):
    answer = demo_client(**options).post("/bind", json=BINDING, content_type=content)
    assert answer.status_code == status
    assert words in answer.json["Error"]


def test_the_wildcard_address_is_not_loopback():
    with socket.socket() as listener:
        assert listener.getsockname()[0] == "0.0.0.0"  # before it is bound
        assert not is_loopback(listener)
        listener.bind(("127.0.0.1", 0))
        assert is_loopback(listener)
