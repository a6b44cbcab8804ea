"""`volume-extender capacity`."""

import gc
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from itertools import chain
from typing import Any

import click
import msgspec

from extender.cli.capacity_render import render
from extender.cli.capacity_report import build_report
from extender.cli.source import Failure, Source, source_options
from extender.cli.terminal import progress
from extender.client.api import Api, ApiError
from extender.cluster.view import Cluster
from extender.objects import kinds
from extender.objects.kinds import VIEW_KINDS, Kind, T
from extender.objects.volumes import PersistentVolume, PersistentVolumeClaim
from extender.state.files import State


@click.command()
@click.option("--class", "classes", multiple=True, metavar="NAME", help="Only this class.")
@click.option("--node", "nodes", multiple=True, metavar="NAME", help="Only what this node reaches.")
@click.option("-o", "--output", type=click.Choice(["text", "json"]), default="text")
@source_options
def capacity(source: Source, classes: tuple[str, ...], nodes: tuple[str, ...], output: str) -> None:
    """Show how much room is left for volumes, and where. Never writes to the cluster.

    --class and --node may each be given several times.
    """
    with ExitStack() as stack:
        gc.disable()  # all that is read is kept, so collecting would only walk it again and again
        stack.callback(gc.enable)
        stack.callback(gc.freeze)
        stack.enter_context(progress())
        opened = source.open()
        if isinstance(opened, State):
            cluster = Cluster.of(opened.objects, opened.known)
        else:
            cluster = _read_cluster(stack.enter_context(closing(opened)))
        for name in set(classes) - cluster.classes.keys():
            if all(volume.class_name != name for volume in cluster.volumes.values()):
                raise Failure(f'storageclass "{name}" not found')
        for name in set(nodes) - cluster.nodes.keys():
            raise Failure(f'node "{name}" not found')
        report = build_report(cluster, set(classes), set(nodes))
    if output == "json":
        click.echo(msgspec.json.format(msgspec.json.encode(report)))
    else:
        render(report, show_all=bool(nodes))


def _read_cluster(api: Api) -> Cluster:
    """From the API server's cache, with the large kinds side by side."""

    def read(kind: Kind[T], **query: str) -> list[T]:
        return api.list(kind, "", resourceVersion=0, **query)

    try:
        classes = read(kinds.CLASSES)
        needed: list[Kind[Any]] = [kinds.VOLUMES, kinds.NODES]
        if any(storage_class.can_provision for storage_class in classes):
            needed += [kinds.CLAIMS, kinds.CAPACITIES, kinds.DRIVERS]
        with ThreadPoolExecutor(len(needed)) as pool:
            listed = dict(zip(needed, pool.map(read, needed), strict=True))
        claims = _informative(listed.pop(kinds.CLAIMS, []), listed[kinds.VOLUMES])
        # A claim that is long in flight counts only while a pod waits for it.
        has_in_flight = any(c.selected_node and not c.spec.volume_name for c in claims)
        pods = read(kinds.PODS, fieldSelector="spec.nodeName=") if has_in_flight else []
    except ApiError as error:
        raise Failure(str(error)) from error
    return Cluster.of(chain(classes, *listed.values(), claims, pods), VIEW_KINDS, clock=api.clock)


def _informative(
    claims: list[PersistentVolumeClaim], volumes: list[PersistentVolume]
) -> list[PersistentVolumeClaim]:
    """Most claims say nothing that their volume does not, and would only take time to index."""
    sizes = {v.name: v.spec.capacity for v in volumes if v.spec.node_affinity.required}
    return [claim for claim in claims if sizes.get(claim.spec.volume_name) != claim.request]
