"""`volume-extender` as a fork of a process that has imported it, which is most of a start."""

import multiprocessing
import os

_forks = multiprocessing.get_context("forkserver")
_forks.set_forkserver_preload(
    [
        __name__,
        "extender.cli",
        "extender.explain.announcer",
        "extender.rebuild.unattended",
        "extender.server.run",
    ]
)


def _main(arguments, output, errors):
    from extender.cli import main

    for stream, path in enumerate([output, errors], start=1):
        os.dup2(os.open(path, os.O_WRONLY | os.O_APPEND), stream)
    main(arguments, prog_name="volume-extender")


class Fork:
    """What the tests use of `subprocess.Popen`. Its streams are appended to these files."""

    def __init__(self, arguments, output, errors):
        self.output, self.errors = output, errors
        output.touch()
        errors.touch()
        self._process = _forks.Process(target=_main, args=(arguments, output, errors), daemon=True)
        self._process.start()
        self.pid = self._process.pid

    def poll(self):
        return self._process.exitcode

    def wait(self, timeout=120):
        self._process.join(timeout)
        assert self.poll() is not None, f"still running after {timeout} s"
        return self.poll()

    def send_signal(self, how):
        if self.poll() is None:
            os.kill(self.pid, how)

    def kill(self):
        self._process.kill()
