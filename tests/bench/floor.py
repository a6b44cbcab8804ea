"""The protocol's floor: an extender on the same server that judges nothing and only binds.

Its bind makes the writes that any extender must, and waits until the claim is bound. It takes the
place of `python -m extender`, and the same command line.
"""

import itertools
import json
import sys
import threading
from pathlib import Path

import msgspec
from flask import Flask, request
from gunicorn.app.base import BaseApplication
from requests.adapters import HTTPAdapter

from extender.scheduling.filter.shortlist import nodes_to_find
from extender.server.run import QuietLogger, tune_interpreter
from extender.server.worker import Worker
from tests.harness.api import Client, path_of
from tests.harness.driver import size_of
from tests.harness.etcd import uid_of
from tests.harness.manifests import SELECTED_NODE
from tests.harness.watch import Watch

CLAIM = "PersistentVolumeClaim"
THREADS = 256
FITS_NOWHERE = "fits-nowhere"  # a pod with this label is refused


class Metadata(msgspec.Struct):
    labels: dict[str, str] = msgspec.field(default_factory=dict)


class Pod(msgspec.Struct):
    metadata: Metadata


class Args(msgspec.Struct, rename="pascal"):
    pod: Pod
    node_names: list[str]


class Claims:
    """Gets claims bound. Any static volume will do, since the controller ignores its node."""

    def __init__(self, api, writes):
        self._api = api
        self._write = {"claimRef": self._pre_bind, "selected-node": self._select_node}[writes]
        self._bound = {}
        if writes == "claimRef":
            volumes = api.list("PersistentVolume", resourceVersion=0)
            volumes.sort(key=lambda volume: size_of(volume["spec"]["capacity"]["storage"]))
            self._free = [v["metadata"]["name"] for v in volumes if "claimRef" not in v["spec"]]
        Watch(api, CLAIM, self._note).start()

    def bind(self, name, node):
        bound = self._bound[name] = threading.Event()
        self._write(name, node)
        assert bound.wait(300), name

    def _pre_bind(self, name, node):
        ref = {"kind": CLAIM, "namespace": "default", "name": name, "uid": uid_of(CLAIM, name)}
        annotations = {"pv.kubernetes.io/bound-by-controller": "yes"}
        patch = {"metadata": {"annotations": annotations}, "spec": {"claimRef": ref}}
        self._api.patch("PersistentVolume", self._free.pop(), patch)

    def _select_node(self, name, node):
        self._api.patch(CLAIM, name, {"metadata": {"annotations": {SELECTED_NODE: node}}})

    def _note(self, _, claim):
        meta = claim["metadata"]
        is_bound = "pv.kubernetes.io/bind-completed" in meta.get("annotations", {})
        if is_bound and (waiting := self._bound.pop(meta["name"], None)):
            waiting.set()


def create_app(api, writes, nodes):
    app = Flask("floor")
    starts = itertools.count(step=499)
    claims = Claims(api, writes) if writes else None

    @app.post("/filter")
    def filter_():
        args = msgspec.json.decode(body(), type=Args)
        names = args.node_names
        if FITS_NOWHERE in args.pod.metadata.labels:
            return msgspec.json.encode({"FailedAndUnresolvableNodes": dict.fromkeys(names, "no")})
        start, wanted = next(starts) % len(names), min(len(names), nodes_to_find(nodes))
        found = names[start : start + wanted]
        return msgspec.json.encode({"NodeNames": found + names[: wanted - len(found)]})

    @app.post("/prioritize")
    def prioritize():
        body()
        return b"[]"

    @app.post("/bind")
    def bind():
        args = msgspec.json.decode(body())
        if claims:
            claims.bind(f"{args['PodName']}-0", args["Node"])
        binding = {"metadata": {"name": args["PodName"]}, "target": {"name": args["Node"]}}
        api.call("POST", path_of("Pod", args["PodName"]) + "/binding", binding)
        return b"{}"

    app.errorhandler(msgspec.DecodeError)(lambda _: ("the scheduler stopped in mid-call", 400))
    app.get("/readyz")(lambda: "ok")
    return app


def body():
    return request.input_stream.read(request.content_length)


class Floor(BaseApplication):
    def __init__(self, flags):
        self.flags = dict(flag.split("=", 1) for flag in flags if "=" in flag)
        super().__init__()

    def load_config(self):
        options = {
            "bind": self.flags["--listen"],
            "worker_class": Worker,
            "logger_class": QuietLogger,
            "threads": THREADS,
            "keepalive": 120,
            "graceful_timeout": 1,
            "control_socket_disable": True,
        }
        for name, value in options.items():
            self.cfg.set(name, value)

    def load(self):
        tune_interpreter()
        config = json.loads(Path(self.flags["--kubeconfig"]).read_text())
        cluster, user = config["clusters"][0]["cluster"], config["users"][0]["user"]
        api = Client(cluster["server"], user["token"], cluster["certificate-authority"])
        # A new connection for each call would add TLS handshakes to the floor.
        api.session.mount("https://", HTTPAdapter(pool_maxsize=16, pool_block=True))
        return create_app(api, self.flags["--writes"], int(self.flags["--nodes"]))


if __name__ == "__main__":
    Floor(sys.argv).run()
