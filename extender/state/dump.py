"""The format of `volume-extender dump`: a header, then lists of only the fields that are read."""

from functools import cache
from typing import Any

import msgspec
from msgspec import Raw, inspect

from extender.drivers import longhorn
from extender.objects import kinds
from extender.objects.kinds import Kind
from extender.objects.meta import BUDGET, Struct, Time

VERSION = "volume-extender/v1"


class DumpHeader(Struct, tag_field="kind", tag="Dump"):
    api_version: str
    taken_at: Time
    not_installed: list[str]  # custom resources, as kubectl takes them


def list_of(kind: Kind[Any], items: list[Any]) -> bytes:
    """`items` are of the kind's `fields_read`."""
    if kind is kinds.NODES:
        for meta in (node.metadata for node in items):
            meta.budgets = {k: v for k, v in (meta.budgets or {}).items() if k.startswith(BUDGET)}
    if kind is longhorn.SETTINGS:
        name = msgspec.json.encode(longhorn.OVERPROVISIONING)
        items = [setting for setting in items if bytes(setting.metadata.name) == name]
    name_of_list = f"{kind.called or kind.name}List"
    document = {"apiVersion": kind.api_version, "kind": name_of_list, "items": items}
    return msgspec.json.encode(document)


@cache
def fields_read(kind: Kind[Any]) -> Any:
    """A type that decodes the same fields, and encodes them again just as they came."""
    return _mirror(inspect.type_info(kind.type))


def _mirror(info: inspect.Type) -> Any:
    match info:
        case inspect.StructType():
            fields = [(f.name, _mirror(f.type), None) for f in info.fields]
            names = {f.name: f.encode_name for f in info.fields}
            name = info.cls.__name__
            return (
                msgspec.defstruct(name, fields, rename=names, omit_defaults=True, gc=False) | None
            )
        case inspect.CollectionType():
            return list[_mirror(info.item_type)] | None  # type: ignore[misc]
        case inspect.DictType():
            return dict[str, _mirror(info.value_type)] | None  # type: ignore[misc]
        case inspect.UnionType():
            return _mirror(info.types[0])  # a struct comes first, as in `X | None`
    return Raw
