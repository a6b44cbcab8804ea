"""Following a kind by a watch. Polling for it would cost far more CPU."""

import json
import time
from contextlib import suppress
from typing import NamedTuple

from tests.harness.api import Refused, path_of
from tests.harness.process import Background


def _version(obj):
    return int(obj["metadata"]["resourceVersion"])


class Watch(Background):
    """Calls `handle(type, obj)` for each change from now on, until the API server stops."""

    def __init__(self, api, kind, handle, namespace="default", **query):
        super().__init__()
        self._api = api
        self._path = path_of(kind, namespace=namespace)
        self._handle = handle
        self._query = query | {"watch": "true"}
        self._response = None
        self._version = self._begin()

    def _begin(self):
        return _version(self._api.call("GET", self._path, limit=1))

    def __exit__(self, *_):
        self.stopping.set()
        while self.thread.is_alive():
            with suppress(AttributeError, OSError, RuntimeError, ValueError):  # none is open
                self._response.raw.shutdown()
            self.thread.join(0.05)

    def run(self):
        with suppress(OSError, ValueError):
            while not self.stopping.is_set():  # the API server ends a watch that falls behind
                query = self._query | {"resourceVersion": self._version}
                url = self._api.url + self._path
                self._response = self._api.session.get(url, params=query, stream=True)
                with self._response:
                    for event in map(json.loads, self._response.iter_lines(chunk_size=1 << 16)):
                        if event.get("type", "ERROR") == "ERROR":
                            return
                        self._version = _version(event["object"])
                        self._handle(event["type"], event["object"])


class Seen(NamedTuple):
    at: float
    type: str
    obj: dict


class Recorder(Watch):
    """Every event of a kind, from now on."""

    def __init__(self, api, kind, namespace="default"):
        self.events = []
        super().__init__(api, kind, self._note, namespace)

    def _note(self, type_, obj):
        self.events.append(Seen(time.time(), type_, obj))


class Mirror(Watch):
    """A kind's objects as they are now, also across a restart of the API server."""

    def __init__(self, api, kind, is_kept=lambda obj: True):
        self._is_kept = is_kept
        super().__init__(api, kind, self._apply)

    def _begin(self):
        listed = self._api.call("GET", self._path)
        self._by_name = {
            obj["metadata"]["name"]: obj for obj in filter(self._is_kept, listed["items"])
        }
        return _version(listed)

    def get(self, name):
        return self._by_name.get(name)

    def all(self):
        return list(self._by_name.values())

    def put(self, obj):
        """Also for the answer to a write, so that the writer never sees an older version."""
        name = obj["metadata"]["name"]
        self._by_name[name] = max(obj, self._by_name.get(name, obj), key=_version)

    def run(self):
        super().run()
        while not self.stopping.wait(0.1):
            with suppress(OSError, Refused, ValueError):
                self._version = self._begin()
                super().run()

    def _apply(self, type_, obj):
        if type_ == "DELETED":
            self._by_name.pop(obj["metadata"]["name"], None)
        elif self._is_kept(obj):
            self.put(obj)
