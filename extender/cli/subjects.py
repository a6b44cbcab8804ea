"""Find what `explain` was asked about, on a cluster or in a dump."""

from collections.abc import Iterator
from typing import Any, TypeVar

from extender.cli.source import Failure
from extender.client.api import Api
from extender.explain.evidence.api_reader import ApiReader, Progress
from extender.explain.evidence.evidence import Evidence
from extender.explain.evidence.history import events_from_api
from extender.explain.evidence.reader import Read
from extender.explain.words import some
from extender.objects import kinds
from extender.objects.kinds import Kind
from extender.objects.label_query import format_query
from extender.objects.meta import Object, key_of
from extender.objects.pod import Pod
from extender.objects.selectors import Term, matches
from extender.objects.volumes import PersistentVolumeClaim
from extender.objects.workloads import Job, Workload
from extender.state.files import State

T = TypeVar("T", bound=Object)


class InCluster:
    def __init__(self, api: Api, progress: Progress) -> None:
        self._reader = ApiReader(api, progress)
        self.evidence = Evidence(self._reader, events_from_api(api, self._reader))
        self.default_namespace = api.credentials.namespace

    def find(self, kind: Kind[T], namespace: str, name: str) -> T:
        namespace = namespace if kind.namespaced else ""
        self._reader.require(Read(kind, namespace, name))
        if found := self.evidence.held(kind, key_of(namespace, name)):
            return found
        raise Failure(_not_found(kind, namespace, name))

    def pods(self, namespace: str, labels: Term) -> Iterator[Pod]:
        self._reader.require(Read(kinds.PODS, namespace, labels=format_query(labels)))
        for pod in self.evidence.all_held(kinds.PODS):
            if namespace in ("", pod.namespace) and matches((labels,), pod.metadata.labels):
                yield pod


class InDump:
    def __init__(self, state: State) -> None:
        self._objects = state.objects
        self._pods = {obj.key: obj for obj in state.objects if isinstance(obj, Pod)}
        self.evidence = Evidence.of_state(state)
        # A dump has no context, but one of a single namespace can only be about that one.
        namespaces = {pod.namespace for pod in self._pods.values()} or {
            obj.namespace
            for obj in state.objects
            if isinstance(obj, PersistentVolumeClaim | Workload | Job)
        }
        self.default_namespace = namespaces.pop() if len(namespaces) == 1 else "default"

    def find(self, kind: Kind[T], namespace: str, name: str) -> T:
        named = {
            o.namespace: o for o in self._objects if isinstance(o, kind.type) and o.name == name
        }
        namespace = namespace if kind.namespaced else ""
        if namespace in named:
            return named[namespace]
        elsewhere = f"; there is one in {some(named)}" if named else ""
        raise Failure(
            f"{_not_found(kind, namespace, name)} {'of' if namespace else 'in'} the dump{elsewhere}"
        )

    def pods(self, namespace: str, labels: Term) -> Iterator[Pod]:
        pods = [pod for pod in self._pods.values() if namespace in ("", pod.namespace)]
        if not pods:
            where = f' of namespace "{namespace}"' if namespace else ""
            self.evidence.reader.unread[kinds.PODS] = f"none{where} in the dump"
        yield from (pod for pod in pods if matches((labels,), pod.metadata.labels))


def _not_found(kind: Kind[Any], namespace: str, name: str) -> str:
    where = f' in namespace "{namespace}"' if namespace else ""
    return f'{kind.name.lower()} "{name}" not found{where}'
