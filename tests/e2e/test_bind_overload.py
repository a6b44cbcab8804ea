"""However many binds pile up, filter answers, other classes bind, and the memory comes back."""

import json
import selectors
import socket
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.harness import manifests as m
from tests.harness.process import wait_for
from tests.harness.servers import binding_args


def worker_status(extender, field):
    lines = Path(f"/proc/{extender.worker_pid}/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(f"{field}:"))


@pytest.mark.skipif(not Path("/proc").exists(), reason="reads threads and memory from /proc")
def test_2100_pods_wait_on_a_class_whose_provisioner_hangs(filled):
    nodes = (m.node(f"n{i}") for i in range(100))
    # With this annotation the PV controller has nothing to write to them.
    asked = {"volume.kubernetes.io/storage-provisioner": "hung.example.com"}
    claims = (m.claim(f"c{i}", class_name="hung", annotations=asked) for i in range(2100))
    stage = filled(nodes, claims)
    stage.start_driver({"fast": 100})
    stage.create(m.storage_class("hung", "hung.example.com"), m.static_class(), m.volume("v"))
    extender = stage.start()
    threads, memory = (worker_status(extender, field) for field in ("Threads", "VmRSS"))

    stage.plane.etcd.put(m.pod(f"p{i}", f"c{i}") for i in range(2100))
    wait_for(lambda: extender.metric("waiting_binds") == 1500, "the binds to pile up", 240, 0.5)
    stage.create(m.claim("new"), m.claim("static", class_name="local"))
    stage.create(m.pod("new", "new"), m.pod("static", "static"), m.pod("web"))

    assert all(stage.placed(name, 120) for name in ("new", "static", "web"))
    peak = worker_status(extender, "VmRSS")
    stage.scheduler.stop()
    wait_for(lambda: worker_status(extender, "Threads") < threads + 44, "the threads to end", 120)
    assert worker_status(extender, "VmRSS") - memory < 0.7 * (peak - memory)


def test_thousands_of_bindings_are_throttled(filled):
    pods = [m.pod(f"p{i}") for i in range(2200)]
    stage = filled(m.node("n1"), pods)
    proxy = stage.start_proxy()
    extender = stage.start_extender(proxy=proxy, maxWaitingBinds=10)
    proxy.answer = lambda method, path: path.endswith("/binding") and 429
    proxy.retry_after = 10  # so that none gives up and frees its place meanwhile

    def hang_up_on_the_answered():
        for key, _ in waiting.select(0):
            waiting.unregister(key.fileobj).fileobj.close()

    with ExitStack() as connections, selectors.DefaultSelector() as waiting:
        for pod in pods:
            body = json.dumps(binding_args(pod, "n1")).encode()
            connection = socket.create_connection(("127.0.0.1", extender.port))
            waiting.register(connections.enter_context(connection), selectors.EVENT_READ)
            connection.sendall(
                b"POST /bind HTTP/1.1\r\nHost: test\r\nContent-Type: application/json\r\n"
                b"Content-Length: %d\r\n\r\n%s" % (len(body), body)
            )
            hang_up_on_the_answered()
        wait_for(lambda: hang_up_on_the_answered() or len(waiting.get_map()) <= 512, "answers", 120)

        assert extender.filter(m.pod("web"), ["n1"])["NodeNames"] == ["n1"]
        assert extender.metric("waiting_binds") > 100
        assert extender.metric('binds_total{outcome="unavailable"}') > 1000
