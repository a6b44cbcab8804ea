"""Make sure that the view holds the objects that a question needs, and note those it lacks."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable
from typing import Any, NamedTuple

from extender.cluster.changes import Change
from extender.cluster.view import Cluster
from extender.objects.kinds import VIEW_KINDS, VOLUMES, Kind
from extender.objects.meta import Object, key_of
from extender.objects.pod import Pod
from extender.objects.selectors import Selector

_IN_VIEW = {kind.type for kind in VIEW_KINDS}


class Read(NamedTuple):
    """One request to the API server: all of a kind, unless another field narrows it."""

    kind: Kind[Any]
    namespace: str = ""
    name: str = ""
    fields: str = ""
    labels: str = ""
    # Of claims or volumes, at least those that bear on the room in reported pools; see `shelf.py`.
    unsettled: bool = False


class Reader:
    """For a view that is as complete as it will get: that of the watches, or of a dump."""

    def __init__(self, cluster: Cluster, others: Iterable[Object] = ()) -> None:
        self.cluster = cluster
        self.unread: dict[Kind[Any], str] = {}  # kinds that were needed, and why they are missing
        self.not_installed: Collection[str] = ()  # custom resources that a dump says are absent
        self.changes = Counter[type]()  # how often the reader has changed each kind in the view
        self.pod_changes: list[Change[Pod]] = []  # each of those to pods, in order
        self.is_supposing = False
        self.lacks_usage = False  # the ledger is not started, so nothing counts as in flight
        self._others: dict[type, dict[str, Object]] = {}  # of kinds that the view does not keep
        for obj in (obj for obj in others if type(obj) not in _IN_VIEW):
            self._others.setdefault(type(obj), {})[obj.key] = obj

    def objects(self, kind: Kind[Any]) -> dict[str, Any]:
        """Those that have been read, by key. Hold the cluster's lock to iterate."""
        in_view = self.cluster.by_kind.get(kind)
        return self._others.setdefault(kind.type, {}) if in_view is None else in_view

    def suppose(self, *objects: Object) -> None:
        """Change the view, to see what would follow. Never do this to the view of a server."""
        for obj in objects:
            if isinstance(obj, Pod):
                self.pod_changes.append(Change(self.cluster.pods.get(obj.key), obj))
            if type(obj) in _IN_VIEW:
                self.cluster.put(obj)
            else:
                self._others.setdefault(type(obj), {})[obj.key] = obj
                self.cluster.custom.put(obj)
        self.changes.update(map(type, objects))
        self.is_supposing = True

    def has(self, read: Read) -> bool:
        return read.kind in self.cluster.known

    def has_all(self, kind: Kind[Any]) -> bool:
        return self.has(Read(kind))

    @property
    def is_complete(self) -> bool:
        """Whether the view has all that a rule could ask for, custom resources aside."""
        return all(map(self.has_all, VIEW_KINDS))

    def fetch(self, *reads: Read) -> bool:
        """Says whether all of them are in the view now."""
        missing = {
            read.kind
            for read in reads
            if read.kind not in self.cluster.known
            and read.kind.resource not in self.not_installed
            and not (read.name and key_of(read.namespace, read.name) in self.objects(read.kind))
        }
        for kind in missing:
            self.unread.setdefault(kind, "not in the dump")
        return not missing

    def prefetch(self, *reads: Read) -> None:
        """Like `fetch`, for objects that need not be reported as missing."""

    def fetch_if_few(self, kind: Kind[Any]) -> bool:
        """All of a kind, unless that would take long. Says whether all are in the view."""
        return self.has_all(kind)

    def shelve(self, *meanwhile: Read) -> None:
        """List all claims and volumes, but decode only the unsettled. Prefetch `meanwhile` too."""

    def fetch_volumes_where(self, accepts: Callable[[Selector], bool]) -> bool:
        """At least those whose topology it accepts."""
        return self.fetch(Read(VOLUMES))

    def start_ledger(self) -> None:
        """Once the nodes, claims, volumes and capacity reports have been fetched."""

    @property
    def knows_holds(self) -> bool:
        return True

    def work_out_holds(self) -> None:
        """Once the pods that may hold room have been fetched, with their volumes and nodes."""
