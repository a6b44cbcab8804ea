"""From JSON or YAML to objects. Every failure is a `msgspec.DecodeError` that names the field."""

from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar

import msgspec
from msgspec import inspect

from extender.objects.quantity import parse_quantity

T = TypeVar("T")


def _quantity(_type: type, raw: object) -> object:
    if isinstance(raw, bool) or not isinstance(raw, str | int | float):
        raise TypeError("Expected a quantity such as 10Gi")
    return parse_quantity(str(raw))


@cache
def json_decoder(type_: Any) -> Callable[[bytes | msgspec.Raw], Any]:
    """For JSON as the API server writes it."""
    return msgspec.json.Decoder(type_, dec_hook=_quantity).decode


def convert(document: object, type_: type[T]) -> T:
    """For what people write. Like Go's decoder, it ignores nulls and the case of field names."""
    return msgspec.convert(_tidier(type_)(document), type_, dec_hook=_quantity)  # type: ignore[arg-type]


@cache
def _tidier(type_: type) -> Callable[[Any], Any]:
    return _tidy(inspect.type_info(type_))


def _tidy(info: inspect.Type) -> Callable[[Any], Any]:
    """A function that respells a document for this type, leaving wrong shapes to `convert`."""
    match info:
        case inspect.StructType():
            fields = {f.encode_name.lower(): (f.encode_name, _tidy(f.type)) for f in info.fields}

            def tidy_struct(document: Any) -> Any:
                if not isinstance(document, dict):
                    return document
                return {
                    known[0]: known[1](value)
                    for key, value in document.items()
                    if value is not None and (known := fields.get(str(key).lower()))
                }

            return tidy_struct
        case inspect.CollectionType():
            tidy_item = _tidy(info.item_type)
            return lambda items: [*map(tidy_item, items)] if isinstance(items, list) else items
        case inspect.DictType() if isinstance(info.value_type, inspect.StructType):
            tidy_value = _tidy(info.value_type)
            return lambda pairs: (
                {k: tidy_value(v) for k, v in pairs.items()} if isinstance(pairs, dict) else pairs
            )
        case inspect.UnionType():
            return _tidy(info.types[0])  # every union here is `X | None`
    return lambda value: value
