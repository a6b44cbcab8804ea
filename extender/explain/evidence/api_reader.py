"""Fill a view from the API server, with only what is asked for, and nothing twice."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any

from extender.client.api import Api, ApiError
from extender.cluster.changes import Change
from extender.cluster.custom_resources import OPTIONAL_KINDS
from extender.cluster.view import Cluster
from extender.explain.evidence.evidence import Evidence
from extender.explain.evidence.history import events_from_api
from extender.explain.evidence.reader import Read, Reader
from extender.explain.evidence.shelf import Shelf
from extender.holds.decider import Decider
from extender.objects import kinds
from extender.objects.kinds import Kind
from extender.objects.meta import Object
from extender.objects.selectors import Selector
from extender.settings import Settings

Progress = Callable[[str], None]

_MANY_READS = 300
_FEW = 1000
_THREADS = 8


class ApiReader(Reader):
    """The view holds only part of each kind, and callers fetch what they are about to look up.

    So a kind is in `Cluster.known` for as long as no read of it has failed.
    """

    def __init__(self, api: Api, progress: Progress = lambda message: None) -> None:
        super().__init__(Cluster(clock=api.clock))
        self.cluster.known.update(kinds.VIEW_KINDS)
        self.lacks_usage = True
        self._api = api
        self._progress = progress
        self._done: set[Read] = set()
        self._errors: dict[Read, ApiError] = {}
        self._asked: Counter[Kind[Any]] = Counter()
        self._numerous: set[Kind[Any]] = set()
        self._shelves: dict[Kind[Any], Shelf] = {}
        self._served = cache(lambda kind: as_served(api, kind))
        self._decider = Decider(self.cluster, Settings())
        self._knows_all_holds = False

    def has(self, read: Read) -> bool:
        done = self._done
        return read in done or Read(read.kind) in done or Read(read.kind, read.namespace) in done

    def fetch(self, *reads: Read) -> bool:
        if all(map(self.has, reads)):
            return True
        self.prefetch(*reads)
        failed = {r.kind: self._errors[_sendable(r)] for r in reads if not self.has(r)}
        for kind, error in failed.items():
            self.cluster.known.discard(kind)
            why = "forbidden" if error.status == 403 else str(error)
            self.unread.setdefault(kind, why)
        return not failed

    def require(self, read: Read) -> None:
        """Like `fetch`, for objects without which nothing can be said. Raises `ApiError`."""
        if not self.fetch(read):
            raise self._errors[read]

    def prefetch(self, *reads: Read) -> None:
        new = self._unsent(reads)
        for read in [r for r in new if r.kind in self._shelves and not (r.fields or r.labels)]:
            self._take(read.kind, self._shelves[read.kind].keys_for(read))
            self._done.add(read)
            new.remove(read)
        self._asked.update(read.kind for read in new)
        # So many reads of one kind take about as long as listing all of it.
        many = max(_MANY_READS, len(self.cluster.nodes) // 3)
        widened = (Read(r.kind) if self._asked[r.kind] > many else r for r in new)
        self._send(self._unsent(widened))
        self._send(self._unsent(new))  # where listing the whole kind was forbidden

    def fetch_if_few(self, kind: Kind[Any]) -> bool:
        if kind not in self._numerous and self._unsent([Read(kind)]):
            self._numerous.add(kind)
            with suppress(ApiError):
                if self._api.count(kind) < _FEW:
                    self.prefetch(Read(kind))
        return self.has_all(kind)

    def shelve(self, *meanwhile: Read) -> None:
        both = Read(kinds.CLAIMS, unsettled=True), Read(kinds.VOLUMES, unsettled=True)
        lists = self._unsent(both)
        with ThreadPoolExecutor() as pool:
            listed = {read: pool.submit(Shelf, self._api, read.kind) for read in lists}
            self.prefetch(*meanwhile)
        for read, listing in listed.items():
            with self._noting_failure(read):
                self._shelves[read.kind] = shelf = listing.result()
                self._take(read.kind, shelf.unsettled)
                self._done.add(read._replace(unsettled=True))
        if listed:  # the ledger needs both of a pair
            claims, volumes = self.cluster.claims.values(), self.cluster.volumes.values()
            self._take(kinds.CLAIMS, (v.spec.claim_ref.key for v in volumes if v.spec.claim_ref))
            self._take(kinds.VOLUMES, (claim.spec.volume_name for claim in claims))

    def fetch_volumes_where(self, accepts: Callable[[Selector], bool]) -> bool:
        if shelf := self._shelves.get(kinds.VOLUMES):
            self._take(kinds.VOLUMES, shelf.keys_where(accepts))
        return bool(shelf) or super().fetch_volumes_where(accepts)

    def start_ledger(self) -> None:
        if self.lacks_usage:
            self.lacks_usage = False
            self.changes[kinds.CAPACITIES.type] += 1
            self.cluster.ledger.start()

    @property
    def knows_holds(self) -> bool:
        return self._knows_all_holds

    def work_out_holds(self) -> None:
        self._decider.read()
        self._knows_all_holds = self.is_complete

    def _take(self, kind: Kind[Any], keys: Iterable[str]) -> None:
        if shelf := self._shelves.get(kind):
            self._keep(kind, shelf.take(keys))

    def _unsent(self, reads: Iterable[Read]) -> set[Read]:
        missing = (_sendable(read) for read in reads if not self.has(read))
        return {read for read in missing if read not in self._errors}

    def _send(self, reads: Collection[Read]) -> None:
        if reads:
            self._progress(f"reading {', '.join(sorted({read.kind.plural for read in reads}))}")
            with ThreadPoolExecutor(_THREADS) as pool:
                each = pool.map if len(reads) > 1 else map
                list(each(self._attempt, reads))

    def _attempt(self, read: Read) -> None:
        with self._noting_failure(read):
            if served := self._served(read.kind):
                self._keep(read.kind, self._request(read._replace(kind=served)))
                if read.kind not in self.unread:
                    self.cluster.known.add(read.kind)
            self._done.add(read)

    @contextmanager
    def _noting_failure(self, read: Read) -> Iterator[None]:
        """With bad credentials nothing can be read, so that ends the command."""
        try:
            yield
        except ApiError as error:
            if error.status == 401:
                raise
            self._errors[read] = error

    def _request(self, read: Read) -> list[Object]:
        kind, namespace, name, fields, labels, _ = read
        if not name:
            # Version 0 is served from the API server's cache. In etcd a selector is a full scan.
            selectors = {"fieldSelector": fields, "labelSelector": labels}
            given = {key: value for key, value in selectors.items() if value}
            return self._api.list(kind, namespace, resourceVersion=0, **given)
        # A pod or claim can name what no object could be called, which then does not exist.
        is_valid = kinds.is_name(name) and (kinds.is_name(namespace) or not kind.namespaced)
        return [found] if is_valid and (found := self._api.get(kind, namespace, name)) else []

    def _keep(self, kind: Kind[Any], objects: Iterable[Any]) -> None:
        """The version that was read first stays, so that an explanation agrees with itself."""
        held = self.objects(kind)
        is_in_view = kind in self.cluster.by_kind
        with self.cluster.lock:
            new = [obj for obj in objects if obj.key not in held]
            self.changes[kind.type] += len(new)
            if kind is kinds.PODS:
                self.pod_changes += (Change(None, pod) for pod in new)
            for obj in new:
                if is_in_view:
                    self.cluster.put(obj)
                else:
                    held[obj.key] = obj
                    self.cluster.custom.put(obj)


def _sendable(read: Read) -> Read:
    """The API server cannot tell the unsettled from the rest."""
    return Read(read.kind) if read.unsettled else read


def as_served(api: Api, kind: Kind[Any]) -> Kind[Any] | None:
    """The kind in the cluster's version. None for a custom resource that is not installed."""
    try:
        return api.discover(kind) if kind in OPTIONAL_KINDS else kind
    except ApiError as error:
        if error.status != 404:
            raise
        return None


def live_evidence(api: Api, progress: Progress = lambda message: None) -> Evidence:
    reader = ApiReader(api, progress)
    return Evidence(reader, events_from_api(api, reader))
