"""Objects from files: a dump, `kubectl get -o yaml|json` output, or plain manifests."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Raw

from extender.cluster.clock import Clock
from extender.cluster.custom_resources import OPTIONAL_KINDS
from extender.cluster.view import Cluster
from extender.objects import kinds
from extender.objects.decoding import convert, json_decoder
from extender.objects.kinds import ALL_KINDS, Kind
from extender.objects.meta import Object, Struct
from extender.objects.pod import Pod, PodStatus
from extender.objects.volumes import Phase
from extender.objects.workloads import Job, Workload
from extender.settings import Settings
from extender.state import defaults, dump, gaps
from extender.state.apply import TemplateError, apply
from extender.state.documents import StateError, name_of, read_documents
from extender.state.dump import DumpHeader
from extender.state.templates import Document

DEMO = Path(__file__).with_name("demo.yaml")

KINDS = {kind.name: kind for kind in (*ALL_KINDS, *OPTIONAL_KINDS)}
_BY_GROUP = {(kind.group, kind.called or kind.name): kind for kind in KINDS.values()}


@dataclass
class State:
    objects: list[Object] = field(default_factory=list)
    # A kind of which the files hold nothing may just have been left out, so it is not known.
    known: set[Kind[Any]] = field(default_factory=set)
    # Pods and workloads from manifests that were never applied, and the pods that those would make.
    unapplied: set[Object] = field(default_factory=set)
    header: DumpHeader | None = None  # if `dump` wrote the files
    warnings: list[str] = field(default_factory=list)

    def as_cluster(self, settings: Settings | None = None) -> Cluster:
        clock = Clock()
        if self.header:
            clock.synchronize(self.header.taken_at.timestamp(), now := clock.monotonic(), now)
        return Cluster.of(self.objects, self.known, settings=settings, clock=clock)


@dataclass
class Manifests:
    documents: dict[Object, Document]
    other_kinds: set[str]
    warnings: list[str]


def load_state(*paths: Path) -> State:
    loader = _Loader(paths)
    state, names = loader.state, ", ".join(map(name_of, paths))
    if not state.known:
        raise StateError(
            "\n".join(
                [
                    f"{names}: holds no pods, nodes or storage objects; "
                    "expected manifests, or the output of kubectl get -o yaml or -o json",
                    *state.warnings,
                ]
            )
        )
    stored = {(type(obj), obj.key) for obj in state.objects if obj not in loader.written}
    pods = [obj for obj in state.objects if isinstance(obj, Pod)]
    manifests = {
        obj: document
        for obj, document in loader.written.items()
        if (type(obj), obj.key) in stored or _looks_unapplied(obj, document, pods)
    }
    described = [obj for obj in loader.written if obj not in manifests]
    defaults.settle(described, _by_type(state.objects))
    state.objects = [obj for obj in state.objects if obj not in manifests]
    try:
        applied = apply(manifests, _by_type(state.objects))
    except TemplateError as error:
        raise StateError(f"{names}: {error}") from error
    state.objects += applied.objects
    state.unapplied = applied.unapplied
    for kind in () if state.header else gaps.evidently_empty(state.objects, state.known):
        state.known.add(kind)
        state.warnings.append(
            f"the files hold no {kind.plural}, and what the cluster says fits there being none"
        )
    return state


def load_manifests(paths: Iterable[Path], namespace: str) -> Manifests:
    """One that was copied from a cluster loses what the cluster gave it."""
    loader = _Loader(paths, namespace, all_are_written=True)
    if not (loader.written or loader.other_kinds):
        raise StateError("\n".join(["no Kubernetes objects were given", *loader.state.warnings]))
    for obj in loader.written:
        obj.metadata.uid, obj.metadata.creation_timestamp = "", None
        if isinstance(obj, Pod):
            obj.status = PodStatus()
        elif isinstance(obj, kinds.CLAIMS.type | kinds.VOLUMES.type):
            obj.status = Phase()
    return Manifests(loader.written, loader.other_kinds, loader.state.warnings)


class _Identity(Struct):
    name: Any = None
    uid: Any = None
    resource_version: Any = None


class _Header(Struct):
    """Enough to tell what a document is."""

    api_version: str = ""
    kind: str = ""
    metadata: _Identity | list[Any] | str | None = None
    items: list[Any] | None = None


class _RawHeader(_Header):
    items: list[Raw] | None = None


class _Loader:
    def __init__(
        self, paths: Iterable[Path], namespace: str = "default", all_are_written: bool = False
    ) -> None:
        self.state = State()
        self.written: dict[Object, Document] = {}  # by hand: no API server has seen them
        self.other_kinds: set[str] = set()
        self._namespace = namespace
        self._all_are_written = all_are_written
        for file, documents in read_documents(paths, self.state.warnings):
            try:
                for number, document in enumerate(documents, 1):
                    self.add(document, f"document {number}")
            except (ValueError, RecursionError, msgspec.DecodeError) as error:
                raise StateError(f"{name_of(file)}: {error}") from error

    def add(self, document: Any, place: str, implied: Kind[Any] | None = None) -> None:
        """The items of a typed list, such as a NodeList, have their kind `implied`."""
        header = _header_of(document)
        identity = header.metadata if isinstance(header.metadata, _Identity) else _Identity()
        if header.items is not None or header.kind.endswith("List"):
            if listed := _kind_of(header.api_version, header.kind.removesuffix("List")):
                self.state.known.add(listed)
            for number, item in enumerate(header.items or (), 1):
                self.add(item, f"{place}, item {number}", listed)
        elif kind := _kind_of(header.api_version, header.kind) if header.kind else implied:
            self._add_object(kind, identity, document, place)
        elif header.api_version.startswith("volume-extender/"):
            self._add_header(header.api_version, document)
        elif header.api_version and identity.name:
            if not header.kind:
                raise ValueError(f"object {identity.name!r} has no kind")
            self.other_kinds.add(header.kind)

    def _add_header(self, version: str, document: Any) -> None:
        if version != dump.VERSION:
            raise ValueError(f"it is a dump of version {version}, which needs a later release")
        plain = msgspec.json.decode(document) if isinstance(document, Raw) else document
        self.state.header = msgspec.convert(plain, DumpHeader)

    def _add_object(self, kind: Kind[Any], identity: _Identity, document: Any, place: str) -> None:
        is_stored = bool(identity.uid or identity.resource_version) and not self._all_are_written
        if isinstance(document, Raw) and not is_stored:
            document = msgspec.json.decode(document)
        try:
            obj = _decode(kind, document, is_stored)
        except msgspec.ValidationError as error:
            name = repr(identity.name) if identity.name else f"in {place}"
            raise ValueError(f"{kind.name} {name}: {error}") from error
        if not obj.name:
            raise ValueError(f"{kind.name} in {place} has no metadata.name")
        obj.metadata.namespace = (obj.namespace or self._namespace) if kind.namespaced else ""
        self.state.known.add(kind)
        self.state.objects.append(obj)
        if not is_stored:
            self.written[obj] = document


def _by_type(objects: Iterable[Object]) -> defaults.ByType:
    by_type: dict[type, dict[str, Object]] = {}
    for obj in objects:
        by_type.setdefault(type(obj), {})[obj.key] = obj
    return by_type


def _looks_unapplied(obj: Object, document: Document, pods: list[Pod]) -> bool:
    """`kubectl create --dry-run` writes a status, but leaves it empty or zero."""
    status = document.get("status")
    if obj.metadata.creation_timestamp or (isinstance(status, dict) and any(status.values())):
        return False
    if isinstance(obj, Workload | Job):
        return not any(map(obj.owns, pods))
    return isinstance(obj, Pod) and not obj.spec.node_name


def _header_of(document: Any) -> _Header:
    """A bare array counts as a list. What is no Kubernetes object gets an empty header."""
    is_raw = isinstance(document, Raw)
    with suppress(msgspec.ValidationError):
        if is_raw:
            header = json_decoder(_RawHeader | list[Raw])(document)
        else:
            header = msgspec.convert(document, _Header | list[Any])
        return header if isinstance(header, _Header) else _Header(items=header)
    return _Header()


def _kind_of(api_version: str, name: str) -> Kind[Any] | None:
    """Other API groups reuse names: Longhorn and OpenShift each have a Node."""
    return _BY_GROUP.get((api_version.rpartition("/")[0], name)) if api_version else KINDS.get(name)


def _decode(kind: Kind[Any], document: Any, is_stored: bool) -> Any:
    if isinstance(document, Raw):
        with suppress(msgspec.ValidationError):  # it may have been edited since
            return json_decoder(kind.type)(document)  # type: ignore[arg-type]
        document = msgspec.json.decode(document)
    return convert(document, kind.type) if is_stored else defaults.decode(kind, document)
