"""A plain client for the tests, which shares no code with the product's."""

import json
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlencode

from requests import PreparedRequest
from requests.adapters import HTTPAdapter
from requests.structures import CaseInsensitiveDict

from tests.harness.manifests import flatten
from tests.harness.process import local_session

_STORAGE = "/apis/storage.k8s.io/v1"
_RBAC = "/apis/rbac.authorization.k8s.io/v1"
_ADMISSION = "/apis/admissionregistration.k8s.io/v1"
# kind: (group path, plural, namespaced)
_KINDS = {
    "Pod": ("/api/v1", "pods", True),
    "PersistentVolumeClaim": ("/api/v1", "persistentvolumeclaims", True),
    "PersistentVolume": ("/api/v1", "persistentvolumes", False),
    "Node": ("/api/v1", "nodes", False),
    "Event": ("/api/v1", "events", True),
    "Namespace": ("/api/v1", "namespaces", False),
    "ConfigMap": ("/api/v1", "configmaps", True),
    "ServiceAccount": ("/api/v1", "serviceaccounts", True),
    "ResourceQuota": ("/api/v1", "resourcequotas", True),
    "LimitRange": ("/api/v1", "limitranges", True),
    "StorageClass": (_STORAGE, "storageclasses", False),
    "CSIDriver": (_STORAGE, "csidrivers", False),
    "CSINode": (_STORAGE, "csinodes", False),
    "CSIStorageCapacity": (_STORAGE, "csistoragecapacities", True),
    "VolumeAttachment": (_STORAGE, "volumeattachments", False),
    "Deployment": ("/apis/apps/v1", "deployments", True),
    "ReplicaSet": ("/apis/apps/v1", "replicasets", True),
    "StatefulSet": ("/apis/apps/v1", "statefulsets", True),
    "DaemonSet": ("/apis/apps/v1", "daemonsets", True),
    "Job": ("/apis/batch/v1", "jobs", True),
    "PodDisruptionBudget": ("/apis/policy/v1", "poddisruptionbudgets", True),
    "MutatingWebhookConfiguration": (_ADMISSION, "mutatingwebhookconfigurations", False),
    "ValidatingWebhookConfiguration": (_ADMISSION, "validatingwebhookconfigurations", False),
    "Lease": ("/apis/coordination.k8s.io/v1", "leases", True),
    "PriorityClass": ("/apis/scheduling.k8s.io/v1", "priorityclasses", False),
    "Role": (_RBAC, "roles", True),
    "RoleBinding": (_RBAC, "rolebindings", True),
    "ClusterRole": (_RBAC, "clusterroles", False),
    "ClusterRoleBinding": (_RBAC, "clusterrolebindings", False),
}


class Refused(Exception):
    def __init__(self, response):
        super().__init__(f"{response.request.method} {response.url}: {response.text[:600]}")
        self.status = response.status_code


def is_namespaced(kind):
    return _KINDS[kind][2]


def path_of(kind, name=None, namespace="default"):
    group, plural, namespaced = _KINDS[kind]
    scope = f"/namespaces/{namespace}" if namespaced and namespace else ""
    return f"{group}{scope}/{plural}" + (f"/{name}" if name else "")


class Client:
    def __init__(self, url, token, ca):
        self.url = url
        self.session = local_session()
        self.session.verify = str(ca)
        self.session.mount("https://", HTTPAdapter(pool_maxsize=32))  # each new one is a handshake
        self.session.headers.update(
            {"Authorization": f"Bearer {token}", "Accept-Encoding": "identity"}
        )

    def call(self, method, path, body=None, accept="application/json", **query):
        """Through the session's adapter, since the session itself would double the CPU time."""
        content = "application/merge-patch+json" if method == "PATCH" else "application/json"
        request = PreparedRequest()
        request.method, request.url = method, f"{self.url}{path}?{urlencode(query)}"
        request.headers = CaseInsensitiveDict(self.session.headers)
        request.headers.update({"Content-Type": content, "Accept": accept})
        request.body = None if body is None else json.dumps(body).encode()
        request.prepare_content_length(request.body)
        adapter = self.session.get_adapter(self.url)
        response = adapter.send(request, timeout=120, verify=self.session.verify)
        if not response.ok:
            raise Refused(response)
        return json.loads(response.content)

    def create(self, *objects):
        """In order. Returns the last object as the server stored it."""
        for obj in flatten(objects):
            namespace = obj["metadata"].get("namespace")
            created = self.call("POST", path_of(obj["kind"], namespace=namespace), obj)
        return created

    def create_with_status(self, obj):
        self.create(obj)
        if obj["kind"] != "Node" and obj.get("status"):
            self.patch_status(obj["kind"], obj["metadata"]["name"], obj["status"])

    def create_many(self, *objects):
        with ThreadPoolExecutor(8) as pool:
            return list(pool.map(self.create, flatten(objects)))

    def get(self, kind, name, namespace="default"):
        """None if there is no such object."""
        try:
            return self.call("GET", path_of(kind, name, namespace))
        except Refused as error:
            if error.status != 404:
                raise
        return None

    def list(self, kind, namespace="default", **query):
        return self.call("GET", path_of(kind, namespace=namespace), **query)["items"]

    def column(self, kind, title):
        """By name, as `kubectl get -o wide` shows it. That is far less to send than the objects."""
        as_table = "application/json;as=Table;v=v1;g=meta.k8s.io"
        table = self.call("GET", path_of(kind), accept=as_table, includeObject="None")
        at = [column["name"] for column in table["columnDefinitions"]].index(title)
        return {row["cells"][0]: row["cells"][at] for row in table["rows"]}

    def patch(self, kind, name, patch, namespace="default"):
        return self.call("PATCH", path_of(kind, name, namespace), patch)

    def patch_status(self, kind, name, status, namespace="default"):
        return self.call("PATCH", path_of(kind, name, namespace) + "/status", {"status": status})

    def delete(self, kind, name, namespace="default"):
        """At once, finalizers or not."""
        try:
            self.call("DELETE", path_of(kind, name, namespace), gracePeriodSeconds=0)
            self.patch(kind, name, {"metadata": {"finalizers": None}}, namespace)
        except Refused as error:
            if error.status != 404:
                raise
