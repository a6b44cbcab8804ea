"""A real control plane that is filled through etcd, many times faster than through the API."""

import base64
import http.client
import itertools
import json
import tempfile
import uuid
from contextlib import closing, contextmanager
from pathlib import Path

from tests.harness import manifests as m
from tests.harness.api import path_of
from tests.harness.custom import CUSTOM_KINDS
from tests.harness.plane import VOLUME_CONTROLLERS, ControlPlane
from tests.harness.process import answers_ok, local_session, wait_for
from tests.harness.stage import Stage

_OPERATIONS_IN_A_TRANSACTION = 50
# Admission adds these. Without them a controller would first write to every volume and claim.
_FINALIZERS = {
    "PersistentVolume": "kubernetes.io/pv-protection",
    "PersistentVolumeClaim": "kubernetes.io/pvc-protection",
}


def uid_of(kind, name):
    return str(uuid.uuid5(uuid.NAMESPACE_URL, f"{kind}/{name}"))


def _encoded(text):
    return base64.b64encode(text.encode()).decode()


def _key(obj):
    if custom := CUSTOM_KINDS.get(obj["kind"]):
        plural = f"{custom[0]}/{custom[2]}"
    else:
        plural = "minions" if obj["kind"] == "Node" else path_of(obj["kind"]).rpartition("/")[2]
    parts = plural, obj["metadata"].get("namespace"), obj["metadata"]["name"]
    return _encoded("/".join(["/registry", *filter(None, parts)]))


def _put(obj):
    meta = obj["metadata"]
    meta.setdefault("uid", uid_of(obj["kind"], meta["name"]))
    meta.setdefault("creationTimestamp", "2026-01-01T00:00:00Z")
    if finalizer := _FINALIZERS.get(obj["kind"]):
        meta.setdefault("finalizers", [finalizer])
    if ref := obj.get("spec", {}).get("claimRef"):
        ref.setdefault("uid", uid_of("PersistentVolumeClaim", ref["name"]))
    return {"key": _key(obj), "value": _encoded(json.dumps(obj))}


class Etcd:
    """`put` and `delete` give each object a revision of its own, as the API server does.

    A watch resumes from a revision, so one that was cut inside a transaction would miss the rest.
    """

    def __init__(self, url):
        self.url = url

    def put(self, *objects):
        self._post("put", map(_put, m.flatten(objects)))

    def delete(self, *objects):
        self._post("deleterange", ({"key": _key(obj)} for obj in m.flatten(objects)))

    def fill(self, *objects):
        """Faster than `put`, but only for before the API server starts."""
        puts = ({"requestPut": _put(obj)} for obj in m.flatten(objects))
        batches = iter(lambda: [*itertools.islice(puts, _OPERATIONS_IN_A_TRANSACTION)], [])
        self._post("txn", ({"success": batch} for batch in batches))

    def _post(self, verb, bodies):
        with closing(http.client.HTTPConnection(self.url.removeprefix("http://"))) as connection:
            for body in bodies:
                connection.request("POST", f"/v3/kv/{verb}", json.dumps(body).encode())
                response = connection.getresponse()
                answer = response.read()
                assert response.status == 200, answer


class _FilledPlane(ControlPlane):
    def __init__(self, directory, objects, controllers, resync):
        super().__init__(directory, controllers, resync)
        self._objects = objects

    def _start_etcd(self):
        self.etcd = Etcd(super()._start_etcd())
        with local_session() as session:
            wait_for(lambda: answers_ok(session, f"{self.etcd.url}/health"), "etcd")
        self.etcd.fill(self._objects)
        return self.etcd.url


@contextmanager
def filled_plane(*objects, controllers=VOLUME_CONTROLLERS, resync="1h"):
    with (
        tempfile.TemporaryDirectory() as directory,
        _FilledPlane(Path(directory), objects, controllers, resync) as plane,
    ):
        yield plane


@contextmanager
def filled_stage(*objects, **options):
    with filled_plane(objects, **options) as plane, Stage(plane) as stage:
        yield stage
