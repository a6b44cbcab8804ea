"""`volume-extender serve`."""

import gc
import socket
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import click

from extender.cli.source import Failure, Source, source_options
from extender.client.api import Api
from extender.cluster.view import Cluster
from extender.settings import Settings
from extender.state.files import State

if TYPE_CHECKING:
    from extender.scheduling.extender import Extender

_PROBE_ADDRESS = "127.0.0.1:8889"


@click.command()
@click.option("--config", type=click.Path(path_type=Path), help="The settings file.")
@click.option(
    "--listen",
    metavar="HOST:PORT",
    default="127.0.0.1:8888",
    show_default=True,
    help="Serves the verbs and the probes. Bind works only on a loopback address.",
)
@click.option(
    "--probe-listen",
    metavar="HOST:PORT",
    help=f"Serves only the probes and /metrics.  [default: {_PROBE_ADDRESS}, if free]",
)
@source_options
def serve(source: Source, config: Path | None, listen: str, probe_listen: str | None) -> None:
    """Answer a kube-scheduler's filter, prioritize, preempt and bind calls."""
    # Flask, gunicorn and marshmallow would slow the other commands.
    from extender.server.run import Server
    from extender.server.settings_file import SettingsError, load_settings

    try:
        settings = load_settings(config) if config else Settings()
    except SettingsError as error:
        raise Failure(str(error)) from error
    opened = source.open()  # before the fork, so that a fault is one line and no restart loop
    listener = _listen("--listen", listen)
    try:
        probe_listener = _listen("--probe-listen", probe_listen or _PROBE_ADDRESS)
    except Failure:
        if probe_listen:
            raise
        probe_listener = None
    gc.freeze()  # so that the worker goes on sharing these pages with gunicorn's arbiter
    Server(lambda settings: _build(opened, settings), settings, listener, probe_listener).run()


def _build(opened: State | Api, settings: Settings) -> "Extender":
    from extender.explain.announcer import Announcer
    from extender.rebuild.unattended import Unattended
    from extender.scheduling.extender import Extender

    if isinstance(opened, State):
        cluster = opened.as_cluster(settings)
        cluster.warm()
        return Extender(cluster, settings)
    extender = Extender(Cluster(settings, opened.clock), settings, opened)
    live = extender.live
    assert live
    announcer = Announcer(extender.cluster, opened, settings.scheduler_names, live.is_current)
    unattended = Unattended(extender.cluster, opened, live.outbox)
    live.start()
    live.run("rebuilds", partial(unattended.run, live.is_current))
    live.run("verdicts", announcer.run)
    return extender


def _listen(option: str, address: str) -> socket.socket:
    host, _, port = address.rpartition(":")
    if not (host and port.isdecimal() and int(port) < 65536):
        raise Failure(f"{option}: expected HOST:PORT, such as 127.0.0.1:8888, not {address!r}")
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host.strip("[]"), int(port)), family=family, backlog=2048)
    except OSError as error:
        raise Failure(f"{option}: cannot listen on {address}: {error.strerror}") from error
