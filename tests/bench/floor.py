"""The protocol's floor: an extender on the same server that judges nothing and only binds.

It takes the place of `python -m extender`, and the same command line.
"""

import itertools
import json
import sys
from pathlib import Path

import msgspec
from flask import Flask, request
from gunicorn.app.base import BaseApplication

from extender.scheduling.shortlist import nodes_to_find
from tests.harness.api import Client, path_of
from tests.harness.manifests import SELECTED_NODE


class Args(msgspec.Struct, rename="pascal"):
    node_names: list[str]


def create_app(api, selects_node):
    app = Flask("floor")
    starts = itertools.count(step=499)

    @app.post("/filter")
    def filter_():
        names = msgspec.json.decode(request.get_data(), type=Args).node_names
        start = next(starts) % len(names)
        found = (names[start:] + names[:start])[: nodes_to_find(len(names))]
        return msgspec.json.encode({"NodeNames": found})

    @app.post("/prioritize")
    def prioritize():
        request.get_data()
        return b"[]"

    @app.post("/bind")
    def bind():
        args = request.get_json()
        if selects_node:  # so that the control plane has the same volumes to make
            selected = {"metadata": {"annotations": {SELECTED_NODE: args["Node"]}}}
            api.patch("PersistentVolumeClaim", f"{args['PodName']}-0", selected)
        binding = {"metadata": {"name": args["PodName"]}, "target": {"name": args["Node"]}}
        api.call("POST", path_of("Pod", args["PodName"]) + "/binding", binding)
        return b"{}"

    app.get("/readyz")(lambda: "ok")
    return app


class Floor(BaseApplication):
    def __init__(self, flags):
        self.flags = dict(flag.split("=", 1) for flag in flags if "=" in flag)
        super().__init__()

    def load_config(self):
        options = {"threads": 256, "keepalive": 120, "control_socket_disable": True}
        for name, value in {"bind": self.flags["--listen"], **options}.items():
            self.cfg.set(name, value)

    def load(self):
        config = json.loads(Path(self.flags["--kubeconfig"]).read_text())
        cluster, user = config["clusters"][0]["cluster"], config["users"][0]["user"]
        api = Client(cluster["server"], user["token"], cluster["certificate-authority"])
        return create_app(api, "--select-node" in self.flags)


if __name__ == "__main__":
    Floor(sys.argv).run()
