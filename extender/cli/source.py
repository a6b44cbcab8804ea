"""The options that say where the cluster is, which every command shares."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial, wraps
from pathlib import Path
from typing import Any

import click

from extender.cli.terminal import lines_of, printable
from extender.client.api import Api
from extender.client.credentials import CredentialsError, load_credentials
from extender.state.documents import StateError
from extender.state.files import DEMO, State, load_state


class Failure(click.ClickException):
    """A message on standard error, and exit status 2."""

    exit_code = 2

    def format_message(self) -> str:
        return _indented(self.message)


def warn(warnings: Iterable[str]) -> None:
    for warning in warnings:
        click.echo(f"Warning: {_indented(warning)}", err=True)


def _indented(message: str) -> str:
    return "\n  ".join(map(printable, lines_of(message)))


@dataclass(frozen=True)
class Source:
    kubeconfig: Path | None
    context: str | None
    state: tuple[Path, ...]

    @property
    def kubectl_flags(self) -> tuple[str, ...]:
        """So that a suggested command goes to the cluster that it is about."""
        flags = {"--kubeconfig": self.kubeconfig, "--context": self.context}
        return tuple(f"{flag}={value}" for flag, value in flags.items() if value)

    @property
    def flags(self) -> tuple[str, ...]:
        if self.state:
            return tuple("--demo" if path == DEMO else f"--state={path}" for path in self.state)
        return self.kubectl_flags

    def open(self) -> State | Api:
        try:
            if self.state:
                state = load_state(*self.state)
                warn(state.warnings)
                return state
            return Api(partial(load_credentials, self.kubeconfig, self.context))
        except (StateError, CredentialsError) as error:
            raise Failure(str(error)) from error


def source_options(command: Callable[..., None]) -> Callable[..., None]:
    """Adds the options, and hands them to the command as `source`."""
    path = click.Path(path_type=Path)

    @click.option("--kubeconfig", type=path, help="Default: as kubectl would, else in-cluster.")
    @click.option("--context", metavar="NAME", help="The kubeconfig context to use.")
    @click.option("--state", type=path, multiple=True, help="Read a file, a folder or - instead.")
    @click.option("--demo", is_flag=True, help="Read the small built-in cluster instead.")
    @wraps(command)
    def with_source(
        kubeconfig: Path | None,
        context: str | None,
        state: tuple[Path, ...],
        demo: bool,
        **options: Any,
    ) -> None:
        if sum(map(bool, (kubeconfig or context, state, demo))) > 1:
            raise click.UsageError("give only one of --kubeconfig/--context, --state and --demo")
        command(source=Source(kubeconfig, context, (DEMO,) if demo else state), **options)

    return with_source
