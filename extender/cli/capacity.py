"""`volume-extender capacity`."""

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
from extender.drivers import driver_of, longhorn
from extender.explain.evidence.api_reader import as_served
from extender.objects import kinds
from extender.objects.kinds import VIEW_KINDS, Kind
from extender.objects.pod import Pod
from extender.objects.volumes import PersistentVolume, PersistentVolumeClaim
from extender.state.files import State

_MANY_NODES = 500  # their pods would take longer to read than all the rest
_DISK_KINDS = longhorn.NODES, longhorn.SETTINGS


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
        stack.enter_context(progress())
        opened = source.open()
        if isinstance(opened, State):
            cluster = opened.as_cluster()
            pods = list(cluster.pods.values()) if kinds.PODS in cluster.known else None
        else:
            cluster, pods = _read_cluster(
                stack.enter_context(closing(opened)), in_full=output == "json" or bool(nodes)
            )
        for name in set(classes) - cluster.classes.keys():
            if all(volume.class_name != name for volume in cluster.volumes.values()):
                raise Failure(f'storageclass "{name}" not found')
        for name in set(nodes) - cluster.nodes.keys():
            raise Failure(f'node "{name}" not found')
        report = build_report(cluster, pods, set(classes), set(nodes))
    if output == "json":
        click.echo(msgspec.json.format(msgspec.json.encode(report)))
    else:
        render(report, show_all=bool(nodes))


def _read_cluster(api: Api, in_full: bool) -> tuple[Cluster, list[Pod] | None]:
    """From the API server's cache, with the large kinds side by side."""

    def read(kind: Kind[Any]) -> list[Any] | None:
        """None for a kind that only adds to the answer, and is absent or forbidden."""
        try:
            served = as_served(api, kind)
            return api.list(served, "", resourceVersion=0) if served else None
        except ApiError as error:
            if error.status == 403 and kind in (kinds.PODS, *_DISK_KINDS):
                return None
            raise Failure(str(error)) from error

    classes = read(kinds.CLASSES) or []
    needed: list[Kind[Any]] = [kinds.VOLUMES, kinds.NODES]
    if any(storage_class.can_provision for storage_class in classes):
        needed += [kinds.CLAIMS, kinds.CAPACITIES, kinds.DRIVERS]
    if any(driver_of(storage_class.provisioner).has_disks for storage_class in classes):
        needed += _DISK_KINDS
    with ThreadPoolExecutor(len(needed)) as pool:
        answers = zip(needed, pool.map(read, needed), strict=True)
        listed = {kind: items for kind, items in answers if items is not None}
    pods = read(kinds.PODS) if in_full or len(listed[kinds.NODES]) <= _MANY_NODES else None
    claims = _informative(listed.pop(kinds.CLAIMS, []), listed[kinds.VOLUMES])
    objects = chain(classes, *listed.values(), claims)
    return Cluster.of(objects, {*VIEW_KINDS, *listed}, clock=api.clock), pods


def _informative(
    claims: list[PersistentVolumeClaim], volumes: list[PersistentVolume]
) -> list[PersistentVolumeClaim]:
    """Most claims say nothing that their volume does not, and would only take time to index."""
    sizes = {v.name: v.spec.capacity for v in volumes if v.spec.node_affinity.required}
    return [claim for claim in claims if sizes.get(claim.spec.volume_name) != claim.request]
