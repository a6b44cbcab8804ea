"""Objects with the bulk that they have in a real cluster: statuses, images and managed fields."""

import hashlib

from tests.bench import works
from tests.harness import manifests as m
from tests.harness.realistic import realistic_node

_THEN = "2026-01-01T00:00:00Z"


def _digest(text):
    return hashlib.sha256(text.encode()).hexdigest()


def _fields(value):
    if isinstance(value, dict):
        return {f"f:{key}": _fields(inner) for key, inner in value.items()}
    named = isinstance(value, list) and [v for v in value if isinstance(v, dict)]
    keys = [next((key for key in ("name", "type") if key in v), None) for v in named or ()]
    pairs = zip(keys, named or (), strict=True)
    return {f'k:{{"{key}":"{v[key]}"}}': {".": {}, **_fields(v)} for key, v in pairs if key}


def _managed(obj):
    def entry(owned, **more):
        written = {"manager": "controller", "operation": "Update", "apiVersion": "v1"}
        return {**written, "time": _THEN, "fieldsType": "FieldsV1", "fieldsV1": owned, **more}

    obj["metadata"]["managedFields"] = [
        entry(_fields({key: obj[key] for key in ("metadata", "spec")})),
        entry(_fields({"status": obj["status"]}), subresource="status"),
    ]
    return obj


def _conditions(*types):
    return [{"type": t, "status": "True", "lastTransitionTime": _THEN} for t in types]


def node(i):
    return realistic_node(works.node_name(i), works.zone(i), works.host(i))


def database(i, nodes):
    """One running replica of a StatefulSet of five: its pod, its claim and its local volume."""
    app, name, at = f"db-{i // 5}", f"db-{i // 5}-{i % 5}", i % nodes
    namespace = f"team-{i // 500}"
    labels = {
        "app.kubernetes.io/name": "postgres",
        "app.kubernetes.io/instance": app,
        "app.kubernetes.io/managed-by": "operator",
    }
    size, volume_name = f"{10 + i % 90}Gi", f"pvc-{_digest(name)[:36]}"
    claim = m.bound_claim(f"data-{name}", volume_name, size, "fast", namespace=namespace)
    claim["metadata"] |= {"labels": labels, "finalizers": ["kubernetes.io/pvc-protection"]}
    claim["metadata"]["annotations"] |= {
        m.SELECTED_NODE: works.node_name(at),
        "pv.kubernetes.io/bound-by-controller": "yes",
        "volume.kubernetes.io/storage-provisioner": m.DRIVER,
    }
    claim["status"] |= {"accessModes": ["ReadWriteOnce"], "capacity": {"storage": size}}
    volume = m.volume(
        volume_name,
        m.on(works.host(at)),
        size,
        "fast",
        driver=m.DRIVER,
        phase="Bound",
        annotations={m.PROVISIONED_BY: m.DRIVER},
        claimRef={"kind": claim["kind"], "namespace": namespace, "name": f"data-{name}"},
        persistentVolumeReclaimPolicy="Delete",
    )
    volume["metadata"]["finalizers"] = ["kubernetes.io/pv-protection"]
    token = {"sources": [{"serviceAccountToken": {"path": "token"}}]}
    pod = m.pod(
        name,
        f"data-{name}",
        namespace=namespace,
        volumes=[
            {"name": "config", "configMap": {"name": app}},
            {"name": "tmp", "emptyDir": {}},
            {"name": f"kube-api-access-{_digest(name)[:5]}", "projected": token},
        ],
        labels={
            **labels,
            "controller-revision-hash": f"{app}-{_digest(app)[:10]}",
            "statefulset.kubernetes.io/pod-name": name,
        },
        nodeName=works.node_name(at),
        containers=[_container("postgres", app), _container("exporter", app)],
        tolerations=[
            {"key": f"node.kubernetes.io/{key}", "operator": "Exists", "effect": "NoExecute"}
            for key in ("not-ready", "unreachable")
        ],
    )
    owner = {"kind": "StatefulSet", "name": app, "uid": _digest(app)[:36], "controller": True}
    pod["metadata"]["ownerReferences"] = [{"apiVersion": "apps/v1", **owner}]
    pod["status"] = {
        "phase": "Running",
        "conditions": _conditions("Initialized", "Ready", "ContainersReady", "PodScheduled"),
        "podIP": f"10.{i >> 16 & 255}.{i >> 8 & 255}.{i & 255}",
        "containerStatuses": [
            {
                "name": container["name"],
                "image": container["image"],
                "containerID": f"containerd://{_digest(name + container['name'])}",
                "ready": True,
                "state": {"running": {"startedAt": _THEN}},
            }
            for container in pod["spec"]["containers"]
        ],
    }
    return [_managed(obj) for obj in (volume, claim, pod)]


def _container(name, app):
    amounts = {"cpu": f"{100 * (1 + len(app) % 4)}m", "memory": f"{int(app[3:]) % 32 + 1}Gi"}
    return {
        "name": name,
        "image": f"example.com/{name}:17",
        "env": [{"name": f"SETTING_{n}", "value": f"{app}-{n}"} for n in range(5)],
        "ports": [{"name": name, "containerPort": 5432}],
        "resources": {"requests": amounts, "limits": amounts},
        "volumeMounts": [{"name": v, "mountPath": f"/mnt/{v}"} for v in ("v0", "config", "tmp")],
        "readinessProbe": {"tcpSocket": {"port": 5432}},
    }


def cluster(nodes):
    """Ten databases on each node."""
    yield m.tracked_class()
    for i in range(nodes):
        yield node(i)
        yield m.csi_node(works.node_name(i), limit=40)
        yield m.capacity(works.host(i), f"{500 + i}Gi")
    for i in range(10 * nodes):
        yield database(i, nodes)
