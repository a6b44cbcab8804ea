"""The extender protocol's messages.

marshmallow checks each envelope. The fields in it stay raw JSON until msgspec decodes them, so
that nothing slow runs once for each node.
"""

import itertools
import json
from collections.abc import Callable, Iterable, Iterator, Sized
from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated, Any

import msgspec
from marshmallow import EXCLUDE, Schema, ValidationError, fields, validates_schema
from marshmallow.validate import Length, Regexp
from msgspec import Raw

from extender.objects.decoding import convert, json_decoder
from extender.objects.meta import Labels
from extender.objects.pod import Pod
from extender.scheduling.extender import Candidates
from extender.server import limits

_KEYS = (
    "Pod Nodes NodeNames NodeNameToVictims NodeNameToMetaVictims PodName PodNamespace PodUID Node"
)
_SPELLINGS = {key.lower(): key for key in (*_KEYS.split(), "items")}


class _Key(str):
    """A key of a JSON object that msgspec hands to a hook as it is read."""


# Keys take the protocol's spelling. All unknown ones fold into one, and so take no memory.
_envelope = msgspec.json.Decoder(
    dict[_Key, Raw], dec_hook=lambda _, key: _Key(_SPELLINGS.get(key[:64].lower(), ""))
)

_Name = Annotated[str, msgspec.Meta(max_length=limits.MAX_NAME_LENGTH)]
_Names = list[_Name]


class _NodeMeta(msgspec.Struct, gc=False):
    name: _Name
    labels: Labels = msgspec.field(default_factory=dict)


class _WholeNode(msgspec.Struct, gc=False):
    metadata: _NodeMeta


class MetaPod(msgspec.Struct, gc=False, forbid_unknown_fields=True):
    uid: _Name = msgspec.field(name="UID")


class MetaVictims(msgspec.Struct, gc=False, forbid_unknown_fields=True):
    pods: list[MetaPod] = msgspec.field(name="Pods", default_factory=list)
    violations: int = msgspec.field(name="NumPDBViolations", default=0)


_VictimsByNode = Annotated[dict[_Name, MetaVictims], msgspec.Meta(max_length=limits.MAX_NODES)]


class _PodMeta(msgspec.Struct, gc=False):
    uid: _Name


class _WholePod(msgspec.Struct, gc=False):
    metadata: _PodMeta


class _WholeVictims(msgspec.Struct, gc=False):
    pods: list[_WholePod] = msgspec.field(name="Pods", default_factory=list)
    violations: int = msgspec.field(name="NumPDBViolations", default=0)


class HostPriority(msgspec.Struct, gc=False, rename="pascal"):
    host: str
    score: int


def _present(raw: bytes | Raw) -> dict[str, Raw]:
    """The known keys of a JSON object that are not null."""
    pairs = _envelope.decode(raw).items()
    return {str(key): value for key, value in pairs if len(value) != 4 or bytes(value) != b"null"}


def _each(
    items: Iterable[tuple[object, Raw]], type_: Any, entries: Callable[[Any], Sized], things: str
) -> Iterator[Any]:
    """Decode what a request says of each node. `entries` gives its labels or its victims."""
    total = 0
    for place, raw in items:
        try:
            limits.check_object(raw)
            item = None
            with suppress(msgspec.ValidationError):
                item = json_decoder(type_)(raw)
            if not (item and entries(item)):  # then it is not spelled as the scheduler spells it
                item = convert(msgspec.json.decode(raw), type_)
        except (msgspec.ValidationError, ValidationError) as error:
            raise ValidationError(f"[{place!r:.260}]: {error!s:.200}") from error
        total += len(entries(item))
        limits.check_count(total, limits.MAX_ENTRIES, things)
        yield item


class _Json(fields.Field[Any]):
    """A field that arrives as raw JSON."""

    def decode(self, raw: Raw) -> Any:
        return json_decoder(str)(raw)

    def _deserialize(self, value: Raw, *args: Any, **kwargs: Any) -> Any:
        try:
            return self.decode(value)
        except (msgspec.DecodeError, UnicodeError) as error:
            raise ValidationError(str(error)[:200]) from error


class _PodField(_Json):
    def decode(self, raw: Raw) -> Pod:
        limits.check_object(raw)
        pod = convert(msgspec.json.decode(raw), Pod)
        pod.metadata.namespace = pod.namespace or "default"
        return pod


class _NamesField(_Json):
    def decode(self, raw: Raw) -> Candidates:
        limits.check_count(bytes(raw).count(b",") + 1, limits.MAX_NODES, "nodes")
        return Candidates(json_decoder(_Names)(raw))


@dataclass(frozen=True)
class WholeNodes(Candidates):
    items: list[Raw] | None = None  # to be echoed untouched, since the scheduler scores the echo


class _NodesField(_Json):
    def decode(self, raw: Raw) -> WholeNodes:
        items: list[Raw] = json_decoder(list[Raw])(_present(raw).get("items", b"[]"))
        limits.check_count(len(items), limits.MAX_NODES, "nodes")
        whole = _each(enumerate(items), _WholeNode, lambda node: node.metadata.labels, "labels")
        nodes = [node.metadata for node in whole]
        return WholeNodes([n.name for n in nodes], {n.name: n.labels for n in nodes}, items)


def _victims(raw: Raw, type_: Any) -> dict[str, Any]:
    counter = itertools.count(1)

    def count_node(_: type, name: str) -> _Key:
        limits.check_count(next(counter), limits.MAX_NODES, "nodes")
        limits.check_count(len(name), limits.MAX_NAME_LENGTH, "characters in a name")
        return _Key(name)

    by_node = msgspec.json.decode(raw, type=dict[_Key, Raw], dec_hook=count_node)
    victims = _each(by_node.items(), type_, lambda victims: victims.pods, "victims")
    return dict(zip(map(str, by_node), victims, strict=True))


class _MetaVictimsField(_Json):
    def decode(self, raw: Raw) -> dict[str, MetaVictims]:
        # What a scheduler sends is spelled exactly, and is too small to be beyond another limit.
        if len(raw) <= limits.MAX_OBJECT_BYTES:
            with suppress(msgspec.ValidationError):
                exact: dict[str, MetaVictims] = json_decoder(_VictimsByNode)(raw)
                return exact
        return _victims(raw, MetaVictims)


class _WholeVictimsField(_Json):
    def decode(self, raw: Raw) -> dict[str, MetaVictims]:
        return {
            node: MetaVictims([MetaPod(pod.metadata.uid) for pod in whole.pods], whole.violations)
            for node, whole in _victims(raw, _WholeVictims).items()
        }


class _Args(Schema):
    class Meta:
        unknown = EXCLUDE

    def read(self, body: bytes) -> dict[str, Any]:
        """Raises ValidationError, which names the field."""
        try:
            if limits.has_too_many_values(body):
                raise ValidationError({"body": [f"More than {limits.MAX_VALUES} values."]})
            if (encoding := json.detect_encoding(body)) != "utf-8":
                body = body.decode(encoding).encode()
            args: dict[str, Any] = self.load(_present(body))
        except RecursionError:
            raise ValidationError({"body": [limits.TOO_DEEP]}) from None
        except (msgspec.DecodeError, UnicodeError) as error:
            raise ValidationError({"body": [str(error)[:200]]}) from error
        return args


class _PodArgs(_Args):
    """A pod, and its candidates in either of two forms."""

    pod = _PodField(data_key="Pod", required=True)

    @validates_schema
    def _has_one_form(self, args: dict[str, Any], **_: Any) -> None:
        if "by_name" not in args and "whole" not in args:
            by_name, whole = (str(self.fields[name].data_key) for name in ("by_name", "whole"))
            raise ValidationError(f"Either {by_name} or {whole} is required.", by_name)

    def read_pod_and_candidates(self, body: bytes) -> tuple[Pod, Any]:
        args = self.read(body)
        return args["pod"], args["by_name"] if "by_name" in args else args["whole"]


class _ExtenderArgs(_PodArgs):
    by_name = _NamesField(data_key="NodeNames")
    whole = _NodesField(data_key="Nodes")


class _PreemptionArgs(_PodArgs):
    by_name = _MetaVictimsField(data_key="NodeNameToMetaVictims")
    whole = _WholeVictimsField(data_key="NodeNameToVictims")


_OBJECT_NAME = Regexp(r"[a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?\Z", error="Not a Kubernetes name.")


class _BindingArgs(_Args):
    name = _Json(data_key="PodName", required=True, validate=_OBJECT_NAME)
    namespace = _Json(data_key="PodNamespace", required=True, validate=_OBJECT_NAME)
    uid = _Json(data_key="PodUID", required=True, validate=Length(1, 128))
    node = _Json(data_key="Node", required=True, validate=_OBJECT_NAME)


EXTENDER_ARGS = _ExtenderArgs()
PREEMPTION_ARGS = _PreemptionArgs()
BINDING_ARGS = _BindingArgs()


def filter_result(
    asked: Candidates | None, passed: list[str], reasons: dict[str, str], error: str = ""
) -> dict[str, Any]:
    """In the form that was asked. A refusal in `FailedNodes` would invite preemption."""
    nodes = None
    if isinstance(asked, WholeNodes):
        by_name = dict(zip(asked.names, asked.items or (), strict=True))
        nodes = {"metadata": {}, "items": [by_name[name] for name in passed]}
    return {
        "Nodes": nodes,
        "NodeNames": None if nodes or error else passed,
        "FailedNodes": {},
        "FailedAndUnresolvableNodes": reasons,
        "Error": error,
    }
