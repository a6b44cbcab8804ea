"""Fill a view from the API server, with only what is asked for, and nothing twice."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any

from extender.client.api import Api, ApiError
from extender.cluster.custom_resources import OPTIONAL_KINDS
from extender.cluster.view import Cluster
from extender.explain.evidence.reader import Query, Reader
from extender.objects import kinds
from extender.objects.kinds import VIEW_KINDS, Kind
from extender.objects.meta import Object
from extender.objects.pod import Pod
from extender.rules.model import Read

Progress = Callable[[str], None]

# Small reads of a kind give way to one list of it once they have cost about as much, counted in
# reads by name. A list with a selector costs several of those.
_COST_OF_FULL_LIST = 500
_COST_OF_SELECTOR = 5
_FEW = 1000
_THREADS = 8
_USAGE = Read(kinds.CLAIMS)  # only the ledger needs every claim


class ApiReader(Reader):
    def __init__(self, api: Api, progress: Progress = lambda message: None) -> None:
        super().__init__(Cluster(clock=api.clock))
        self._api = api
        self._progress = progress
        self._errors: dict[Query, ApiError | None] = {}  # of each query that was sent
        self._spent: Counter[Kind[Any]] = Counter()
        self._numerous: set[Kind[Any]] = set()
        self._served: dict[Kind[Any], Kind[Any]] = {}  # custom resources, in the served version
        self._absent: set[Kind[Any]] = set()  # those that the cluster does not have
        self._has_ledger = self._has_holds = self._knows_all_holds = False

    def has_all(self, kind: Kind[Any]) -> bool:
        return self._is_read(Query(kind))

    def fetch(self, *reads: Read | Query) -> bool:
        self.prefetch(*reads)
        return not self._failed(reads)

    def require(self, query: Query) -> None:
        """Like `fetch`, for objects without which nothing can be said. Raises `ApiError`."""
        if not self.fetch(query) and (error := self._errors[query]):
            raise error

    def fetch_for_rules(
        self,
        name_reads: Callable[[], Iterable[Read]],
        has_restore: bool = False,
        may_skip_usage: bool = False,
    ) -> None:
        """The view holds only part of each kind, so `Cluster.known` is set anew for each call.

        It means here that all of a kind that bears on that call has been read.
        """
        if self.is_complete:
            self.cluster.known.update(VIEW_KINDS)
            self._start_ledger()
            if not has_restore:
                return
        reads: set[Read] = set()
        while new := set(name_reads()) - reads:
            if may_skip_usage and _USAGE in new and self._is_usage_slow():
                self.lacks_usage = True
                if not (new := new - {_USAGE}):
                    break
            self.prefetch(*new)
            reads |= new
        self.cluster.known.update({read.kind for read in reads} - self._absent)
        self.cluster.known.difference_update(self._failed(reads))
        if _USAGE in reads:
            self._start_ledger()

    def fetch_if_few(self, kind: Kind[Any]) -> bool:
        whole = Query(kind)
        if whole not in self._errors and kind not in self._numerous:
            self._numerous.add(kind)
            with suppress(ApiError):
                if len(items := next(self._api.pages(kind, limit=_FEW)).items) < _FEW:
                    self._keep(kind, items)
                    self._errors[whole] = None
        return self._is_read(whole)

    @property
    def knows_holds(self) -> bool:
        return self._knows_all_holds

    def work_out_holds(self, pods: Iterable[Pod]) -> None:
        if self._has_holds:
            for pod in pods:  # holds follow changes to pods, and not to their volumes
                self.cluster.put(pod)
        else:
            self.cluster.holds.start()
        self._has_holds, self._knows_all_holds = True, self.is_complete

    def prefetch(self, *reads: Read | Query) -> None:
        queries = set(map(Query.of, reads))
        if new := self._unsent(queries):
            self._send(self._combine(new))
            self._send(self._unsent(new))  # where a wider list was forbidden

    def _unsent(self, queries: Iterable[Query]) -> set[Query]:
        return {q for q in queries if q not in self._errors and not self._is_read(q)}

    def _is_read(self, query: Query) -> bool:
        covering = Query(query.kind), Query(query.kind, query.namespace), query
        return any(self._errors.get(q, True) is None for q in covering)

    def _failed(self, reads: Iterable[Read | Query]) -> set[Kind[Any]]:
        failed = set()
        for query in map(Query.of, reads):
            if (error := self._errors.get(query)) and not self._is_read(query):
                failed.add(query.kind)
                why = "forbidden" if error.status == 403 else str(error)
                self.unread.setdefault(query.kind, why)
        return failed

    def _combine(self, queries: set[Query]) -> list[Query]:
        combined: list[Query] = []
        for kind in {query.kind for query in queries}:
            of_kind = [query for query in queries if query.kind is kind]
            self._spent[kind] += sum(1 if query.name else _COST_OF_SELECTOR for query in of_kind)
            namespaces = {query.namespace for query in of_kind}
            is_local = len(namespaces) == 1 and self._spent[kind] < 2 * _COST_OF_FULL_LIST
            whole = Query(kind, namespaces.pop() if is_local else "")
            is_cheaper = whole in queries or self._spent[kind] > _COST_OF_FULL_LIST
            combined += [whole] if is_cheaper and whole not in self._errors else of_kind
        return combined

    def _send(self, queries: Collection[Query]) -> None:
        if queries:
            self._progress(f"reading {', '.join(sorted({q.kind.plural for q in queries}))}")
            with ThreadPoolExecutor(_THREADS) as pool:
                self._errors.update(zip(queries, pool.map(self._attempt, queries), strict=True))

    def _attempt(self, query: Query) -> ApiError | None:
        try:
            if served := self._discover(query.kind):
                (self._get if query.name else self._list)(query, served)
        except ApiError as error:
            if error.status == 401:
                raise
            return error
        return None

    def _discover(self, kind: Kind[Any]) -> Kind[Any] | None:
        """The kind as this cluster serves it. None for a custom resource that is not installed."""
        if kind not in OPTIONAL_KINDS:
            return kind
        if kind not in self._served and kind not in self._absent:
            try:
                self._served[kind] = self._api.discover(kind)
            except ApiError as error:
                if error.status != 404:
                    raise
                self._absent.add(kind)
        return self._served.get(kind)

    def _get(self, query: Query, served: Kind[Any]) -> None:
        kind, namespace, name = query.kind, query.namespace, query.name
        # A pod or claim can name what no object could be called, which then does not exist.
        if kinds.is_name(name) and (kinds.is_name(namespace) or not kind.namespaced):
            self._keep(kind, filter(None, [self._api.get(served, namespace, name)]))

    def _list(self, query: Query, served: Kind[Any]) -> None:
        """From the API server's cache, where a selector has an index. In etcd it is a full scan."""
        selectors = {"fieldSelector": query.fields, "labelSelector": query.labels}
        given = {name: value for name, value in selectors.items() if value}
        for page in self._api.pages(served, query.namespace, resourceVersion=0, **given):
            self._keep(query.kind, page.items)

    def _keep(self, kind: Kind[Any], objects: Iterable[Object]) -> None:
        """The version that was read first stays, so that an explanation agrees with itself."""
        held = self.objects(kind)
        is_in_view = kind in self.cluster.by_kind
        with self.cluster.lock:
            for obj in objects:
                if obj.key in held:
                    continue
                self.generation += 1
                if is_in_view:
                    self.cluster.put(obj)
                else:
                    held[obj.key] = obj
                    self.cluster.custom.put(obj)

    def _is_usage_slow(self) -> bool:
        return not self._has_ledger and len(self.cluster.volumes) > _FEW

    def _start_ledger(self) -> None:
        if not self._has_ledger:
            self._has_ledger, self.lacks_usage = True, False
            self.generation += 1
            self.cluster.ledger.start()
