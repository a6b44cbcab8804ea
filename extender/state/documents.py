"""From files, folders and standard input to parsed documents."""

import json
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec
import yaml
from msgspec import Raw

STDIN = Path("-")

_SUFFIXES = (".yaml", ".yml", ".json")
_LINES_BEFORE = 2  # a parser notices a stray line only at the next
_LINE_WIDTH = 70


class StateError(Exception):
    """The message names the file, the object and the cause."""


def name_of(file: Path) -> str:
    return "standard input" if file == STDIN else str(file)


def read_documents(paths: Iterable[Path], warnings: list[str]) -> Iterator[tuple[Path, list[Any]]]:
    """A folder may hold templates and notes too, so there a file that does not parse is skipped."""
    for path in paths:
        if path == STDIN or not path.is_dir():
            yield path, _documents(path)
            continue
        for file in _files_in(path):
            try:
                yield file, _documents(file)
            except StateError as error:
                warnings.append(f"skipped {error}")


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
                problem = f"{name!r} comes twice; put --- between documents"
                raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
            seen.add(name)
        return super().construct_document(node)


def _documents(file: Path) -> list[Any]:
    """JSON stays `Raw`, so that a large dump is never built as dicts."""
    try:
        data = sys.stdin.buffer.read() if file == STDIN else file.read_bytes()
        text = data.decode(json.detect_encoding(data))
        if file.suffix.lower() != ".json":
            with suppress(msgspec.DecodeError):
                return msgspec.json.Decoder(Raw).decode_lines(text)
            return list(yaml.load_all(text, _YAMLLoader))
        return msgspec.json.Decoder(Raw).decode_lines(text)
    except OSError as error:
        cause = str(error.strerror)
    except yaml.MarkedYAMLError as error:
        cause = _at_line(str(error.problem), text, error.problem_mark.line)  # type: ignore[union-attr]
    except msgspec.DecodeError as error:
        offset = re.search(r"\(byte (\d+)\)", str(error))
        before = text.rstrip().encode()[: int(offset[1]) if offset else None]
        cause = _at_line(str(error), text, before.count(b"\n"))
    except (ValueError, RecursionError, yaml.YAMLError) as error:
        cause = " ".join(str(error).split())
    raise StateError(f"{name_of(file)}: {cause}")


def _at_line(problem: str, text: str, index: int) -> str:
    first = max(index - _LINES_BEFORE, 0)
    lines = enumerate(text.split("\n", index + 1)[first : index + 1], first + 1)
    shown = (f"{number:>4} | {line[:_LINE_WIDTH]}" for number, line in lines)
    return "\n".join([f"line {index + 1}: {problem}", *shown])
