"""Objects from files: `kubectl get -o yaml|json` output, or plain manifests."""

import json
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec
import yaml
from msgspec import Raw

from extender.cluster.custom_resources import OPTIONAL_KINDS
from extender.objects import kinds
from extender.objects.decoding import convert, json_decoder
from extender.objects.kinds import ALL_KINDS, Kind
from extender.objects.meta import Object, Struct, key_of
from extender.objects.pod import Pod
from extender.state import defaults, templates

DEMO = Path(__file__).with_name("demo.yaml")

_SUFFIXES = (".yaml", ".yml", ".json")
_KINDS = {kind.name: kind for kind in (*ALL_KINDS, *OPTIONAL_KINDS)}
_BY_GROUP = {(kind.group, kind.called or kind.name): kind for kind in _KINDS.values()}
_RUNNABLE = (kinds.PODS, kinds.DEPLOYMENTS, kinds.STATEFUL_SETS, kinds.JOBS)


class StateError(Exception):
    """The message names the file, the object and the cause."""


@dataclass
class State:
    objects: list[Object] = field(default_factory=list)
    # A kind of which the files hold nothing may just have been left out, so it is not known.
    known: set[Kind[Any]] = field(default_factory=set)
    # Pods and workloads from manifests that were never applied, and the pods that those would make.
    unapplied: set[Object] = field(default_factory=set)


def load_state(path: Path) -> State:
    loader = _Loader()
    for file in _files_in(path) if path.is_dir() else [path]:
        try:
            for number, document in enumerate(_documents(file), 1):
                loader.add(document, f"document {number}")
        except OSError as error:
            raise StateError(f"{file}: {error.strerror}") from error
        except (ValueError, RecursionError, msgspec.DecodeError, yaml.YAMLError) as error:
            cause = " ".join(str(error).replace('in "<unicode string>", ', "at ").split())
            raise StateError(f"{file}: {cause}") from error
    if not loader.known:
        raise StateError(
            f"{path}: holds no pods, nodes or storage objects; "
            "expected manifests, or the output of kubectl get -o yaml or -o json"
        )
    try:
        loader.apply_manifests()
    except (ValueError, msgspec.DecodeError) as error:
        raise StateError(f"{path}: {error}") from error
    defaults.settle(loader.unsubmitted, loader.objects)
    return State(loader.objects, loader.known, set(loader.unapplied))


def _files_in(folder: Path) -> list[Path]:
    return sorted(
        file
        for file in folder.rglob("*")
        if file.suffix.lower() in _SUFFIXES
        and file.is_file()
        and not any(part.startswith(".") for part in file.relative_to(folder).parts)
    )


class _YAMLLoader(yaml.CSafeLoader):
    """Like kubectl, it takes a bare date or `=` for a string."""

    yaml_constructors = yaml.CSafeLoader.yaml_constructors | dict.fromkeys(
        ("tag:yaml.org,2002:timestamp", "tag:yaml.org,2002:value"),
        yaml.CSafeLoader.construct_yaml_str,
    )

    def construct_document(self, node: yaml.Node) -> Any:
        """Of two dumps joined by `>>`, YAML would silently keep only the second."""
        seen = set()
        for key, _ in node.value if isinstance(node, yaml.MappingNode) else ():
            if (name := str(key.value)) in seen:
                line = key.start_mark.line + 1
                raise ValueError(f"line {line}: {name!r} comes twice; put --- between documents")
            seen.add(name)
        return super().construct_document(node)


def _documents(file: Path) -> list[Any]:
    """JSON stays `Raw`, so that a large dump is never built as dicts."""
    data = file.read_bytes()
    text = data.decode(json.detect_encoding(data))
    if file.suffix.lower() != ".json":
        with suppress(msgspec.DecodeError):
            return msgspec.json.Decoder(Raw).decode_lines(text)
        return list(yaml.load_all(text, _YAMLLoader))
    return msgspec.json.Decoder(Raw).decode_lines(text)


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
    def __init__(self) -> None:
        self.objects: list[Object] = []
        self.unsubmitted: list[Object] = []  # those that no API server has seen
        self.unapplied: dict[Any, templates.Document] = {}  # pods and workloads with no status
        self.known: set[Kind[Any]] = set()

    def apply_manifests(self) -> None:
        """Add the pods and claims that controllers would make. Their kinds stay unread."""
        known, taken = set(self.known), {(type(obj), obj.key) for obj in self.objects}
        pods = [obj for obj in self.objects if isinstance(obj, Pod)]
        latest = {(type(obj), obj.key): obj for obj in self.unapplied}

        def add_new(documents: Iterable[templates.Document], owner: Object) -> None:
            for document in documents:
                kind, meta = _KINDS[document["kind"]], document["metadata"]
                if (kind.type, key_of(meta["namespace"], meta["name"])) not in taken:
                    self.add(document, f"the template of {owner.name!r}")

        for owner in [obj for obj in self.unapplied if not isinstance(obj, Pod)]:
            if latest[type(owner), owner.key] is not owner or any(map(owner.owns, pods)):
                del self.unapplied[owner]
            else:
                kind = _KINDS[type(owner).__name__]
                add_new(templates.pods_and_claims(kind, owner, self.unapplied[owner]), owner)
        for pod in [obj for obj in self.unapplied if isinstance(obj, Pod)]:
            add_new(templates.ephemeral_claims(pod, self.unapplied[pod]), pod)
        self.known = known

    def add(self, document: Any, place: str, implied: Kind[Any] | None = None) -> None:
        """The items of a typed list, such as a NodeList, have their kind `implied`."""
        header = _header_of(document)
        identity = header.metadata if isinstance(header.metadata, _Identity) else _Identity()
        if header.items is not None or header.kind.endswith("List"):
            if listed := _kind_of(header.api_version, header.kind.removesuffix("List")):
                self.known.add(listed)
            for number, item in enumerate(header.items or (), 1):
                self.add(item, f"{place}, item {number}", listed)
        elif kind := _kind_of(header.api_version, header.kind) if header.kind else implied:
            self._add_object(kind, identity, document, place)
        elif header.api_version and identity.name and not header.kind:
            raise ValueError(f"object {identity.name!r} has no kind")

    def _add_object(self, kind: Kind[Any], identity: _Identity, document: Any, place: str) -> None:
        is_stored = bool(identity.uid or identity.resource_version)
        if isinstance(document, Raw) and not is_stored:
            document = msgspec.json.decode(document)
        try:
            obj = _decode(kind, document, is_stored)
        except msgspec.ValidationError as error:
            name = repr(identity.name) if identity.name else f"in {place}"
            raise ValueError(f"{kind.name} {name}: {error}") from error
        if not obj.name:
            raise ValueError(f"{kind.name} in {place} has no metadata.name")
        obj.metadata.namespace = (obj.namespace or "default") if kind.namespaced else ""
        self.known.add(kind)
        self.objects.append(obj)
        if not is_stored:
            self.unsubmitted.append(obj)
            if kind in _RUNNABLE and _looks_unapplied(obj, document):
                self.unapplied[obj] = document


def _looks_unapplied(obj: Object, document: templates.Document) -> bool:
    """`kubectl create --dry-run` writes a status, but leaves it empty or zero."""
    status = document.get("status")
    has_status = isinstance(status, dict) and any(status.values())
    has_node = isinstance(obj, Pod) and obj.spec.node_name
    return not (has_status or has_node or obj.metadata.creation_timestamp)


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
    return (
        _BY_GROUP.get((api_version.rpartition("/")[0], name)) if api_version else _KINDS.get(name)
    )


def _decode(kind: Kind[Any], document: Any, is_stored: bool) -> Any:
    if isinstance(document, Raw):
        with suppress(msgspec.ValidationError):  # it may have been edited since
            return json_decoder(kind.type)(document)  # type: ignore[arg-type]
        document = msgspec.json.decode(document)
    return convert(document if is_stored else defaults.with_defaults(kind, document), kind.type)
