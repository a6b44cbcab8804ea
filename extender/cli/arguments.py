"""Arguments and error handling that several commands share."""

import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

import click

from extender.cli.source import Failure
from extender.client.api import ApiError
from extender.objects import kinds
from extender.objects.kinds import Kind
from extender.rules.model import Unread

Target = tuple[Kind[Any], str]
Command = TypeVar("Command", bound=Callable[..., Any])

_SHORT_NAMES: dict[Kind[Any], str] = {
    kinds.PODS: "po",
    kinds.DEPLOYMENTS: "deploy",
    kinds.STATEFUL_SETS: "sts",
    kinds.CLAIMS: "pvc",
    kinds.VOLUMES: "pv",
    kinds.NODES: "no",
}


def target_argument(*allowed: Kind[Any], metavar: str) -> Callable[[Command], Command]:
    """`TYPE/NAME` or `TYPE NAME` as kubectl takes them. A bare name is a pod's."""
    spellings = {
        spelling: kind
        for kind in allowed
        for spelling in (kind.name.lower(), kind.plural, _SHORT_NAMES.get(kind, kind.plural))
    }

    def parse(_context: object, _parameter: object, words: Sequence[str]) -> Target | None:
        if not words:
            return None
        spelling, slash, name = "/".join(words).partition("/")
        if not slash:
            spelling, name = "pod", spelling
        kind = spellings.get(spelling.lower().removesuffix(".apps").removesuffix(".batch"))
        if kind is None or not kinds.is_name(name):
            usual = (_SHORT_NAMES[k] if "Persistent" in k.name else k.name.lower() for k in allowed)
            *others, last = (f"{type_}/NAME" for type_ in usual)
            expected = f"{', '.join(others)} or {last}"
            raise click.UsageError(f"expected one {expected}, not {' '.join(words)!r}")
        return kind, name

    return click.argument("target", nargs=-1, metavar=metavar, callback=parse)


def _namespace(_context: object, _parameter: object, name: str | None) -> str | None:
    if name and not kinds.is_name(name):
        raise click.BadParameter(f"{name!r} is not the name of a namespace")
    return name


namespace_option = click.option(
    "-n", "--namespace", callback=_namespace, help="Default: that of the context."
)


@contextmanager
def failures_exit_2(command: str) -> Iterator[None]:
    """Python and click would exit with 1, which scripts take to mean stuck or refused."""
    try:
        yield
    except click.ClickException:
        raise
    except (KeyboardInterrupt, click.Abort):
        raise Failure("interrupted") from None
    except ApiError as error:
        expired = "the credentials were refused, and may have expired: "
        raise Failure(f"{expired if error.status == 401 else ''}{error}") from error
    except Unread as error:
        raise Failure(str(error)) from error
    except Exception as error:
        raise Failure(
            f"{command} has crashed, which is a bug:\n{traceback.format_exc()}"
        ) from error
