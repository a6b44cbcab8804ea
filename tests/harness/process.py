"""Child processes, ports, and waiting on conditions."""

import atexit
import itertools
import signal
import socket
import subprocess
import threading
import time
from contextlib import suppress
from functools import cache

import requests

_PORTS = range(12000, 32000)  # below those that the kernel picks for outgoing connections
_BLOCK = 200


@cache
def _own_ports():
    """A block that no other test process uses: whoever holds its first UDP port owns it."""
    lock = socket.socket(type=socket.SOCK_DGRAM)
    atexit.register(lock.close)
    for first in _PORTS[::_BLOCK]:
        with suppress(OSError):
            lock.bind(("127.0.0.1", first))
            return itertools.cycle(range(first, first + _BLOCK))
    raise AssertionError("every block of ports is taken")


def free_port():
    for port in itertools.islice(_own_ports(), _BLOCK):
        with suppress(OSError), socket.socket() as probe:
            probe.bind(("127.0.0.1", port))
            return port
    raise AssertionError("every port of this process's block is in use")


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def wait_for(condition, what, timeout=30, interval=0.1):
    """The condition's first true value. A long wait polls less often, to spare the CPU."""
    started = time.monotonic()
    while not (value := condition()):
        if (waited := time.monotonic() - started) > timeout:
            raise TimeoutError(
                f"after {timeout}s, still waiting for {what() if callable(what) else what}"
            )
        time.sleep(max(interval, min(waited / 3, 0.75)))
    return value


def local_session():
    session = requests.Session()
    session.trust_env = False
    return session


def answers_ok(session, url, timeout=2):
    try:
        return session.get(url, timeout=timeout).status_code == 200
    except OSError:
        return False


def metric(text, name):
    """The sum of the samples of a Prometheus page that begin with `name`."""
    samples = (line.rpartition(" ") for line in text.splitlines())
    return sum(
        float(value) for key, _, value in samples if key == name or key.startswith(name + "{")
    )


class Background:
    """Has a thread for the length of a block. Its `run` ends once `stopping` is set."""

    def __init__(self):
        self.stopping = threading.Event()
        self.thread = threading.Thread(target=self.run, daemon=True)

    def start(self):
        self.thread.start()
        return self

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.stopping.set()
        self.thread.join()


class Process:
    def __init__(self, command, log, **options):
        self.command = [str(part) for part in command]
        self.log = log
        self._options = options
        self.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()

    def start(self):
        with self.log.open("ab") as output:
            self.child = subprocess.Popen(
                self.command,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                **self._options,
            )

    @property
    def is_running(self):
        return self.child.poll() is None

    def wait_until(self, condition, timeout=90):
        def met():
            assert self.is_running, f"{self.command[0]} exited:\n{self.tail()}"
            return condition()

        return wait_for(met, lambda: f"{self.command[0]}:\n{self.tail()}", timeout)

    def tail(self):
        return self.log.read_text(errors="replace")[-3000:]

    def stop(self, how=signal.SIGKILL):
        self.child.send_signal(how)
        return self.child.wait(timeout=30)
