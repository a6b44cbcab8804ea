"""Two watchers that cost next to nothing, so that they do not show in what is measured."""

import threading
import time

from tests.harness import manifests as m
from tests.harness.driver import size_of
from tests.harness.watch import Watch


class Arrivals(dict):
    """When each pod was first seen on a node."""

    def __init__(self, api):
        self._changed = threading.Condition()
        Watch(api, "Pod", self._note, fieldSelector="spec.nodeName!=").start()

    def wait_for(self, names, timeout):
        """When the last of them arrived."""
        with self._changed:
            if not self._changed.wait_for(lambda: self.keys() >= {*names}, timeout):
                raise TimeoutError(f"not placed: {sorted({*names} - self.keys())[:9]}")
        return max(map(self.get, names))

    def _note(self, _, pod):
        with self._changed:
            self.setdefault(pod["metadata"]["name"], time.monotonic())
            self._changed.notify()


class Provisioner:
    """Makes a volume for each `selected-node` at once, and reports what is left."""

    def __init__(self, api, free):
        self._api = api
        self._free = {name: size_of(size) for name, size in free.items()}
        self._seen = set()
        Watch(api, "PersistentVolumeClaim", self._provision).start()

    def _provision(self, _, claim):
        meta, size = claim["metadata"], claim["spec"]["resources"]["requests"]["storage"]
        node = meta.get("annotations", {}).get(m.SELECTED_NODE)
        if node and meta["uid"] not in self._seen:
            self._seen.add(meta["uid"])
            host = node.partition(".")[0]
            self._api.create(m.provisioned(claim, host, size))
            if host in self._free:
                self._free[host] -= size_of(size)
                left = {"capacity": str(max(0, self._free[host]))}
                self._api.patch("CSIStorageCapacity", f"fast-{host}", left)
