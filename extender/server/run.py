"""Run the app on gunicorn: one worker, since there is one view and one ledger."""

import gc
import ipaddress
import logging
import os
import resource
import signal
import socket
import sys
import threading
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from flask import Flask
from gunicorn.app.base import BaseApplication
from gunicorn.glogging import Logger

from extender import log
from extender.client.api import MOST_CONNECTIONS
from extender.scheduling.bind.limits import MAX_BUSY_BINDS
from extender.scheduling.extender import Extender
from extender.server.app import create_app, create_probe_app
from extender.server.probe_server import ProbeServer
from extender.server.worker import Worker
from extender.settings import Settings

# Threads and files that waiting binds must leave to the other verbs and to idle connections.
_SPARE_THREADS = MAX_BUSY_BINDS + 64
_SPARE_FILES = MAX_BUSY_BINDS + MOST_CONNECTIONS + 256


class QuietLogger(Logger):  # type: ignore[misc]
    def access(self, *args: Any) -> None:
        """Each verb logs its own decision, and gunicorn would build a line only to drop it."""


class Server(BaseApplication):  # type: ignore[misc]
    """`build` runs in the worker, so that watches start after the fork."""

    def __init__(
        self,
        build: Callable[[Settings], Extender],
        settings: Settings,
        listener: socket.socket,
        probe_listener: socket.socket | None,
    ) -> None:
        self._build = build
        self._settings = _within_file_limit(settings)
        self._is_loopback = is_loopback(listener)
        self._listener_fd = listener.detach()
        self._probe_listener = probe_listener
        self._arbiter_pipe = os.pipe()  # reads as closed once the arbiter has died
        super().__init__()

    def load_config(self) -> None:
        threads = self._settings.max_waiting_binds + _SPARE_THREADS
        options = {
            "bind": f"fd://{self._listener_fd}",
            "workers": 1,
            "worker_class": Worker,
            "threads": threads,
            "worker_connections": 2 * threads,
            # Above Go's 90 s, so that it is always the scheduler that closes an idle connection.
            "keepalive": 120,
            "graceful_timeout": 10,
            "control_socket_disable": True,
            # For the worker's heartbeat file, where the root file system is read-only.
            "worker_tmp_dir": "/dev/shm" if os.access(Path("/dev/shm"), os.W_OK) else None,
            "logger_class": QuietLogger,
            "logconfig_dict": _log_config(self._settings.log_level),
            "pre_fork": _refuse_second_worker,
            "post_worker_init": self._on_worker_ready,
        }
        for name, value in options.items():
            self.cfg.set(name, value)

    def load(self) -> Flask:
        tune_interpreter()
        logging.captureWarnings(True)
        threading.Thread(target=self._exit_with_arbiter, daemon=True).start()
        self._extender = extender = self._build(self._settings)
        if self._probe_listener:
            server = ProbeServer(self._probe_listener, create_probe_app(extender))
            threading.Thread(target=server.serve_forever, daemon=True).start()
        return create_app(extender, is_loopback=self._is_loopback)

    def _on_worker_ready(self, worker: Any) -> None:
        def stop(*args: Any) -> None:
            if live := self._extender.live:
                threading.Thread(target=live.stop).start()  # a signal handler may take no lock
            worker.handle_exit(*args)

        signal.signal(signal.SIGTERM, stop)
        # Ctrl-C would otherwise wait for the threads of waiting binds.
        signal.signal(signal.SIGINT, stop)
        signal.signal(signal.SIGQUIT, stop)

    def _exit_with_arbiter(self) -> None:
        """A worker that outlived a killed arbiter would go on binding beside its successor."""
        read_end, write_end = self._arbiter_pipe
        os.close(write_end)
        os.read(read_end, 1)
        os._exit(1)


def tune_interpreter() -> None:
    # A call should not wait the default 5 ms for a watch thread to release the GIL.
    sys.setswitchinterval(0.0005)
    # Nor should the lists that a request holds for each node set off a garbage collection.
    gc.set_threshold(20_000)


def is_loopback(listener: socket.socket) -> bool:
    return ipaddress.ip_address(listener.getsockname()[0]).is_loopback


def _refuse_second_worker(arbiter: Any, worker: Any) -> None:
    """A crash should show as a restart of the container, and two ledgers must never overlap."""
    if worker.age > 1:
        arbiter.halt("the worker ended, or a signal asked for another", 1)


def _within_file_limit(settings: Settings) -> Settings:
    wanted = 2 * (settings.max_waiting_binds + _SPARE_THREADS) + _SPARE_FILES
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    files = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, files), hard))
    binds = max(1, min(settings.max_waiting_binds, files - _SPARE_FILES))
    return replace(settings, max_waiting_binds=binds)


def _log_config(level: str) -> dict[str, Any]:
    return {
        "formatters": {"json": {"()": log.JSONFormatter}},
        "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "json"}},
        # Libraries stay at warning: at debug, urllib3 and others log whole requests.
        "root": {"level": "WARNING", "handlers": ["stderr"]},
        "loggers": {
            "extender": {"level": level.upper()},
            "gunicorn.error": {"level": "INFO", "propagate": True},
        },
    }
