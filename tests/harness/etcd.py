"""Writes and deletes objects in etcd itself, many times faster than through the API."""

import base64
import http.client
import itertools
import json
import uuid
from contextlib import closing

from tests.harness import manifests as m
from tests.harness.api import is_namespaced, path_of
from tests.harness.custom import CUSTOM_KINDS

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


def _folder(kind, namespace):
    """Where the API server stores a kind."""
    if custom := CUSTOM_KINDS.get(kind):
        plural = f"{custom[0]}/{custom[2]}"
    else:
        plural = "minions" if kind == "Node" else path_of(kind).rpartition("/")[2]
    return "/".join(["/registry", plural, *filter(None, [namespace]), ""])


def _range(folder):
    return {"key": _encoded(folder), "rangeEnd": _encoded(folder.removesuffix("/") + "0")}


def _key(obj):
    meta = obj["metadata"]
    return _encoded(_folder(obj["kind"], meta.get("namespace")) + meta["name"])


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

    def clear(self, kinds, pods_of=()):
        """Delete these kinds, in order, and the pods of more namespaces. Says if there were any."""
        folders = [_folder(kind, is_namespaced(kind) and "default") for kind in kinds]
        folders += (_folder("Pod", namespace) for namespace in pods_of)
        lists = [{"requestRange": _range(folder) | {"keysOnly": True}} for folder in folders]
        (answer,) = self._post("txn", [{"success": lists}])
        listed = (each["response_range"] for each in json.loads(answer)["responses"])
        keys = [entry["key"] for folder in listed for entry in folder.get("kvs", [])]
        self._post("deleterange", ({"key": key} for key in keys))
        return bool(keys)

    def clear_events(self):
        """In one revision, since nothing watches them."""
        self._post("deleterange", [_range(_folder("Event", "default"))])

    def fill(self, *objects):
        """Faster than `put`, but only for before the API server starts."""
        puts = ({"requestPut": _put(obj)} for obj in m.flatten(objects))
        batches = iter(lambda: [*itertools.islice(puts, _OPERATIONS_IN_A_TRANSACTION)], [])
        self._post("txn", ({"success": batch} for batch in batches))

    def _post(self, verb, bodies):
        answers = []
        with closing(http.client.HTTPConnection(self.url.removeprefix("http://"))) as connection:
            for body in bodies:
                connection.request("POST", f"/v3/kv/{verb}", json.dumps(body).encode())
                response = connection.getresponse()
                answers.append(response.read())
                assert response.status == 200, answers[-1]
        return answers
