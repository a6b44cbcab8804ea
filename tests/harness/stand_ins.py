"""For faults that a real API server cannot be made to show at a chosen step."""

from concurrent.futures import Executor, Future
from types import SimpleNamespace

from extender.client.api import ApiError
from extender.holds.binds import BindHolds
from extender.holds.nominations import Nominations


class Inline(Executor):
    def submit(self, call, *arguments):
        call(*arguments)
        return Future()


def bind_holds(scenario, api, placeholders=None, keeper=None):
    extender, cluster = scenario.extender, scenario.cluster
    scenario.nominations = nominations = Nominations(cluster, api)
    return BindHolds(extender.decider, extender.rivals, nominations, placeholders, keeper)


class Watches:
    is_current = True


class RecordingApi:
    """Accepts every call, unless `status_for(path)` gives an HTTP status to fail with."""

    credentials = SimpleNamespace(namespace="ours")

    def __init__(self, cluster=None):
        self._cluster = cluster
        self.calls = []  # (path, body)
        self.status_for = lambda path: None

    def patch(self, path, body):
        if status := self.status_for(path):
            raise ApiError(status, f"HTTP {status}")
        self.calls.append((path, body))

    create = patch

    def get(self, kind, namespace, name):
        return None

    def list(self, kind, namespace="", **query):
        placed = self._cluster.pods.values() if self._cluster and kind.name == "Pod" else ()
        return [pod for pod in placed if pod.spec.node_name]

    def take(self):
        calls, self.calls = self.calls, []
        return calls
