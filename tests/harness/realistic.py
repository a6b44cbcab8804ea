"""A node with all that a kubelet and a cloud put on it."""

from tests.harness import manifests as m

_TIME = "2025-01-01T00:00:00Z"


def realistic_node(name, zone, host=None):
    labels = {f"feature.node.example.com/cpu-flag-{i}": "true" for i in range(40)}
    node = m.node(name, host=host, zone=zone, labels=labels)
    node["metadata"]["annotations"] = {f"example.com/note-{i}": "x" * 60 for i in range(8)}
    node["status"] |= {
        "addresses": [{"type": "InternalIP", "address": "192.0.2.1"}] * 4,
        "conditions": [
            {"type": kind, "status": "False", "reason": f"KubeletHasNo{kind}", "message": "x" * 40}
            | {"lastHeartbeatTime": _TIME, "lastTransitionTime": _TIME}
            for kind in ("MemoryPressure", "DiskPressure", "PIDPressure", "NetworkUnavailable")
        ],
        # As many as a kubelet reports.
        "images": [
            {"names": [f"{image}@sha256:{'0' * 64}", f"{image}:v1.2.3"], "sizeBytes": 123456789}
            for image in (f"registry.example.com/team/image-{i}" for i in range(50))
        ],
    }
    owned = {
        "f:metadata": {"f:labels": {f"f:{key}": {} for key in labels}},
        "f:status": {"f:conditions": {f'k:{{"type":"{i}"}}': {"f:status": {}} for i in range(25)}},
    }
    node["metadata"]["managedFields"] = [{"manager": "kubelet", "time": _TIME, "fieldsV1": owned}]
    return node
