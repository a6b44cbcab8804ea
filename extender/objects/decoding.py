"""From JSON or YAML to objects. Every failure is a `msgspec.DecodeError` that names the field."""

from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar

import msgspec
from msgspec import inspect

from extender.objects.quantity import parse_quantity

T = TypeVar("T")


def _quantity(_type: type, raw: object) -> object:
    if type(raw) not in (str, int, float):
        raise TypeError("Expected a quantity such as 10Gi")
    return parse_quantity(str(raw))


@cache
def json_decoder(type_: Any) -> Callable[[bytes | msgspec.Raw], Any]:
    """For JSON as the API server writes it."""
    return msgspec.json.Decoder(type_, dec_hook=_quantity).decode


def convert(document: object, type_: type[T]) -> T:
    """For requests and files. Like Go's decoder, it ignores nulls and the case of field names."""
    normalized = _normalizer_for(type_)(document)  # type: ignore[arg-type]
    return msgspec.convert(normalized, type_, dec_hook=_quantity)


_Normalizer = Callable[[Any], Any]


@cache
def _normalizer_for(type_: type) -> _Normalizer:
    return _normalizer(inspect.type_info(type_)) or (lambda document: document)


def _normalizer(info: inspect.Type) -> _Normalizer | None:
    """A function that drops nulls and corrects field names, or None if the type has no fields.

    It passes a value of the wrong type through, for msgspec to report.
    """
    match info:
        case inspect.StructType():
            fields = {
                f.encode_name.lower(): (f.encode_name, _normalizer(f.type)) for f in info.fields
            }

            def normalize_struct(document: Any) -> Any:
                if not isinstance(document, dict):
                    return document
                normalized = {}
                for key, value in document.items():
                    if value is not None and (known := fields.get(str(key).lower())):
                        name, normalize = known
                        normalized[name] = normalize(value) if normalize else value
                return normalized

            return normalize_struct
        case inspect.CollectionType() if each := _normalizer(info.item_type):
            return lambda items: [*map(each, items)] if isinstance(items, list) else items
        case inspect.DictType() if each_value := _normalizer(info.value_type):
            return lambda pairs: (
                {k: each_value(v) for k, v in pairs.items()} if isinstance(pairs, dict) else pairs
            )
        case inspect.UnionType():
            return _normalizer(info.types[0])  # every union here is `X | None`
    return None
