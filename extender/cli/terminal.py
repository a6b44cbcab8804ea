"""Writing to a terminal or a pipe. Whatever comes from the cluster stays text."""

import json
import os
import shlex
import sys
import textwrap
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import click
import msgspec
from rich.console import Console
from rich.text import Text

_WIDTH = 80


def printable(text: str) -> str:
    """Escape codes, line breaks and direction marks are spelled out."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def lines_of(text: str) -> list[str]:
    return [line.rstrip("\r").replace("\t", " ") for line in text.strip().split("\n")]


class _Console(Console):
    def on_broken_pipe(self) -> None:
        """Rich would exit with 1, which here means that a pod is stuck."""
        self.quiet = True
        _discard_output()


def _discard_output() -> None:
    """Its reader has gone, as `head` does. Python would fail again when it flushes at exit."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def print_json(document: object) -> None:
    print_plain(json.dumps(msgspec.to_builtins(document), indent=2))


def print_plain(text: str | bytes) -> None:
    try:
        click.echo(text)
    except BrokenPipeError:
        _discard_output()


class Terminal:
    def __init__(self, is_aside: bool = False) -> None:
        """With `is_aside` it writes to standard error, beside a document."""
        self._console = _Console(soft_wrap=True, stderr=is_aside)
        self._width = (
            min(max(self._console.width, 40), _WIDTH) if self._console.is_terminal else _WIDTH
        )

    def blank(self) -> None:
        self._console.line()

    def say(self, text: str, style: str = "", *, indent: int = 0, bullet: str = "") -> None:
        """A paragraph. Names are never split, so that they can be copied and searched for.

        An error keeps its line breaks. Its later lines are indented, so none can pose as a heading.
        """
        hanging = " " * (indent + len(bullet))
        lines: list[str] = []
        for line in lines_of(text):
            lines += textwrap.wrap(
                printable(line),
                self._width,
                initial_indent=f"{hanging}  " if lines else " " * indent + bullet,
                subsequent_indent=f"{hanging}  " if lines else hanging,
                break_long_words=False,
                break_on_hyphens=False,
            )
        self._console.print(Text("\n".join(lines), style))

    def command(self, arguments: Sequence[str], *, indent: int) -> None:
        """Long commands are continued with backslashes, and still paste as one."""
        lines = [" " * (indent - 1)]
        for word in (shlex.quote(printable(argument)) for argument in arguments):
            if lines[-1].strip() and len(lines[-1]) + len(word) + 3 > self._width:
                lines.append(" " * (indent + 1))
            lines[-1] += f" {word}"
        self._console.print(Text(" \\\n".join(lines), "cyan"))


@contextmanager
def progress() -> Iterator[Callable[[str], None]]:
    """A line on standard error that is gone afterwards, if that is a terminal."""
    console = Console(stderr=True)
    if not console.is_terminal:
        yield lambda message: None
        return
    with console.status("reading") as status:
        yield status.update
