"""Objects from files: `kubectl get -o yaml|json` output, or plain manifests."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec
import yaml

from extender.objects.decoding import convert
from extender.objects.kinds import VIEW_KINDS, Kind
from extender.objects.meta import Object

DEMO = Path(__file__).parents[1] / "demo.yaml"

_KINDS = {kind.name: kind for kind in VIEW_KINDS}


class StateError(Exception):
    """The message names the file, the object and the cause."""


@dataclass
class State:
    objects: list[Object] = field(default_factory=list)
    known: set[Kind[Any]] = field(default_factory=set)


def load_state(path: Path) -> State:
    state = State()
    suffixes = (".yaml", ".yml", ".json")
    files = sorted(p for p in path.rglob("*") if p.suffix in suffixes) if path.is_dir() else [path]
    for file in files:
        try:
            for document in yaml.load_all(file.read_bytes(), yaml.CSafeLoader):
                for item in _items(document):
                    if kind := _KINDS.get(item.get("kind", "")):
                        obj = convert(item, kind.type)
                        obj.metadata.namespace = (obj.namespace or "default") * kind.namespaced
                        state.objects.append(obj)
                        state.known.add(kind)
        except (OSError, yaml.YAMLError, msgspec.ValidationError) as error:
            raise StateError(f"{file}: {error}") from error
    return state


def _items(document: Any) -> Iterator[dict[str, Any]]:
    if isinstance(document, dict):
        yield from document.get("items", [document])
