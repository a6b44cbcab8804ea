"""`volume-extender dump`."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

import click
import msgspec

from extender.cli.arguments import failures_exit_2
from extender.cli.source import Source, source_options, warn
from extender.cli.terminal import print_plain
from extender.client.api import Api, ApiError
from extender.explain.evidence.api_reader import as_served
from extender.objects.kinds import Kind
from extender.state.dump import VERSION, DumpHeader, fields_read, list_of
from extender.state.files import KINDS

_THREADS = 4


@click.command()
@source_options
@failures_exit_2("dump")
def dump(source: Source) -> None:
    """Write all that the other commands read to standard output, for --state.

    It has names, labels and events, but no images, commands, environment values or Secrets.
    """
    if source.state:
        raise click.UsageError("dump reads a live cluster")
    api = source.open()
    assert isinstance(api, Api)
    not_installed = []

    def read(kind: Kind[Any]) -> bytes | None:
        try:
            if served := as_served(api, kind):
                as_is = replace(served, type=fields_read(kind))
                return list_of(kind, api.list(as_is, resourceVersion=0))
            not_installed.append(kind.resource)
        except ApiError as error:
            if error.status != 403:
                raise
            warn([f"{kind.resource} are forbidden, and left out"])
        return None

    with closing(api), ThreadPoolExecutor(_THREADS) as pool:
        lists = list(filter(None, pool.map(read, KINDS.values())))
    header = DumpHeader(
        VERSION, datetime.fromtimestamp(api.clock.wall(), UTC), sorted(not_installed)
    )
    for document in (msgspec.json.encode(header), *lists):
        print_plain(document)
