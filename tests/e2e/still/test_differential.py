"""/filter keeps exactly the nodes that the stock scheduler keeps.

The stock scheduler is the oracle: given an extender that records the nodes it is offered and
refuses them all, it reveals its feasible set for every pod and places none.
"""

import json
import os
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.harness import binaries
from tests.harness.generator import Generator
from tests.harness.process import wait_for
from tests.harness.servers import SchedulerProcess, stock_config

FIRST, LAST = map(int, os.environ.get("DIFFERENTIAL_SEEDS", "1-8").split("-"))


class Recorder(BaseHTTPRequestHandler):
    def do_POST(self):
        args = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.offered[args["Pod"]["metadata"]["uid"]] = set(args["NodeNames"])
        self.send_response(200)
        self.end_headers()
        self.wfile.write(b'{"NodeNames": []}')

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def recorder():
    with ThreadingHTTPServer(("127.0.0.1", 0), Recorder) as server:
        server.offered = {}
        server.handle_error = lambda *_: None  # the scheduler is killed in mid-call
        threading.Thread(target=server.serve_forever).start()
        yield server
        server.shutdown()


def ask_stock(stage, recorder, pods):
    url = f"http://127.0.0.1:{recorder.server_port}"
    extenders = [{"urlPrefix": url, "filterVerb": "filter", "nodeCacheCapable": True}]

    def all_tried():
        waiting = stage.api.list("Pod", fieldSelector="spec.schedulerName=volume-scheduler")
        return all(pod["status"].get("conditions") for pod in waiting)

    with SchedulerProcess(stage.plane, stock_config(extenders=extenders)):
        wait_for(all_tried, "the stock scheduler to try every pod", 60, interval=0.2)
    return {p["metadata"]["name"]: recorder.offered.get(p["metadata"]["uid"], set()) for p in pods}


@pytest.mark.parametrize("seed", range(FIRST, LAST + 1))
def test_filter_agrees_with_the_stock_scheduler(frozen, recorder, seed):
    frozen.plane.wipe()
    # Stock counts VolumeAttachments only from 1.32.
    cluster = Generator(seed, attachments=binaries.minor_version() >= 32)
    frozen.plane.store(cluster.objects)
    pods = frozen.api.create_many(cluster.pods)
    expected = ask_stock(frozen, recorder, pods)

    def verdicts():
        replies = {p["metadata"]["name"]: frozen.extender.filter(p, cluster.nodes) for p in pods}
        for reply in replies.values():
            assert sorted([*reply["NodeNames"], *reply["FailedAndUnresolvableNodes"]]) == sorted(
                cluster.nodes
            )
        return {name: set(reply["NodeNames"]) for name, reply in replies.items()}

    with suppress(TimeoutError):  # the extender's watches may still be catching up
        wait_for(lambda: verdicts() == expected, "agreement", timeout=3)
    assert verdicts() == expected
    telling = [nodes for nodes in expected.values() if 0 < len(nodes) < len(cluster.nodes)]
    assert len(telling) >= len(pods) // 5
