"""The `volume-extender` command."""

import atexit
import gc

import click

from extender.cli.capacity import capacity
from extender.cli.dump import dump
from extender.cli.explain import explain
from extender.cli.rebuild import rebuild
from extender.cli.serve import serve


@click.group(
    commands=[capacity, dump, explain, rebuild, serve],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(package_name="volume-extender")
def main() -> None:
    """A storage-aware kube-scheduler extender."""
    # A command keeps all that it reads, so collecting would only walk that again and again.
    gc.set_threshold(1_000_000)
    atexit.register(gc.freeze)  # or the exit would walk it once more
