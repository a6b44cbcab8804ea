"""A kind's objects, kept current by a watch. Polling for them would cost far more CPU."""

import json
import threading
from contextlib import suppress

from tests.harness.api import Refused, path_of


def _version(obj):
    return int(obj["metadata"]["resourceVersion"])


class Mirror(threading.Thread):
    def __init__(self, api, kind):
        super().__init__(daemon=True)
        self._api = api
        self._path = path_of(kind)
        self._by_name = {}
        self._response = None
        self._stopping = threading.Event()

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self._stopping.set()
        while self.is_alive():
            with suppress(AttributeError, OSError, RuntimeError, ValueError):  # none is open
                self._response.raw.shutdown()
            self.join(0.05)

    def get(self, name):
        return self._by_name.get(name)

    def all(self):
        return list(self._by_name.values())

    def put(self, obj):
        """Also for the answer to a write, so that the writer never sees an older version."""
        name = obj["metadata"]["name"]
        self._by_name[name] = max(obj, self._by_name.get(name, obj), key=_version)

    def run(self):
        while not self._stopping.is_set():
            with suppress(OSError, Refused, ValueError):  # the API server may be restarting
                self._list_and_watch()
            self._stopping.wait(0.1)

    def _list_and_watch(self):
        listed = self._api.call("GET", self._path)
        self._by_name = {obj["metadata"]["name"]: obj for obj in listed["items"]}
        query = {"watch": "true", "resourceVersion": _version(listed)}
        self._response = self._api.session.get(
            self._api.url + self._path, params=query, stream=True
        )
        with self._response:
            for event in map(json.loads, self._response.iter_lines(chunk_size=None)):
                if event.get("type") == "DELETED":
                    self._by_name.pop(event["object"]["metadata"]["name"], None)
                elif event.get("type") in ("ADDED", "MODIFIED"):
                    self.put(event["object"])
