"""A real control plane that is filled through etcd, a hundred times faster than through the API."""

import base64
import itertools
import json
import tempfile
import uuid
from contextlib import contextmanager
from pathlib import Path

from tests.harness import manifests as m
from tests.harness.api import path_of
from tests.harness.plane import VOLUME_CONTROLLERS, ControlPlane
from tests.harness.process import answers_ok, local_session, wait_for
from tests.harness.stage import Stage

_OPERATIONS_IN_A_TRANSACTION = 50


def uid_of(kind, name):
    return str(uuid.uuid5(uuid.NAMESPACE_URL, f"{kind}/{name}"))


def _encoded(text):
    return base64.b64encode(text.encode()).decode()


def _key(obj):
    plural = "minions" if obj["kind"] == "Node" else path_of(obj["kind"]).rpartition("/")[2]
    parts = plural, obj["metadata"].get("namespace"), obj["metadata"]["name"]
    return _encoded("/".join(["/registry", *filter(None, parts)]))


def _put(obj):
    meta = obj["metadata"]
    meta.setdefault("uid", uid_of(obj["kind"], meta["name"]))
    meta.setdefault("creationTimestamp", "2026-01-01T00:00:00Z")
    if ref := obj.get("spec", {}).get("claimRef"):
        ref.setdefault("uid", uid_of("PersistentVolumeClaim", ref["name"]))
    return {"requestPut": {"key": _key(obj), "value": _encoded(json.dumps(obj))}}


class Etcd:
    def __init__(self, url):
        self.url = url
        self.session = local_session()

    def put(self, *objects):
        self._commit(map(_put, m.flatten(objects)))

    def delete(self, *objects):
        self._commit({"requestDeleteRange": {"key": _key(obj)}} for obj in m.flatten(objects))

    def _commit(self, operations):
        while batch := list(itertools.islice(operations, _OPERATIONS_IN_A_TRANSACTION)):
            self.session.post(f"{self.url}/v3/kv/txn", json={"success": batch}).raise_for_status()


class _FilledPlane(ControlPlane):
    def __init__(self, directory, objects, controllers):
        super().__init__(directory, controllers, resync="1h")
        self._objects = objects

    def _start_etcd(self):
        self.etcd = Etcd(super()._start_etcd())
        wait_for(lambda: answers_ok(self.etcd.session, f"{self.etcd.url}/health"), "etcd")
        self.etcd.put(self._objects)
        return self.etcd.url


@contextmanager
def filled_plane(*objects, controllers=VOLUME_CONTROLLERS):
    with (
        tempfile.TemporaryDirectory() as directory,
        _FilledPlane(Path(directory), objects, controllers) as plane,
    ):
        yield plane


@contextmanager
def filled_stage(*objects, **options):
    with filled_plane(objects, **options) as plane, Stage(plane) as stage:
        yield stage
