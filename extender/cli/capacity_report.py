"""What `capacity` has to say, in the shape of its JSON output. Sizes are in bytes."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Set

import msgspec

from extender.cluster.capacity.budgets import parse_budget
from extender.cluster.capacity.summary import PoolSummary, SizeSource, Totals, pools_of
from extender.cluster.view import Cluster
from extender.drivers import driver_of
from extender.objects import kinds
from extender.objects.meta import BUDGET
from extender.objects.selectors import EVERYTHING
from extender.objects.storage import StorageClass


class _Row(msgspec.Struct, rename="camel"):
    pass


class PoolRow(_Row):
    classes: list[str]
    nodes: list[str]
    size_bytes: int
    used_bytes: int
    in_flight_bytes: int
    free_bytes: int
    largest_volume_bytes: int
    size_source: SizeSource
    is_estimate: bool


class ClassRow(_Row):
    name: str
    provisioner: str
    size_bytes: int
    used_bytes: int
    in_flight_bytes: int
    free_bytes: int
    largest_volume_bytes: int
    is_estimate: bool
    note: str  # why there are no pools, for a class that can provision


class VolumeRow(_Row):
    name: str
    class_name: str = msgspec.field(name="class")
    size_bytes: int
    nodes: list[str] | None  # None if every node reaches it


class CapacityReport(_Row):
    classes: list[ClassRow]
    pools: list[PoolRow]  # the fullest first
    free_volumes: list[VolumeRow]  # the largest first
    warnings: list[str]


def build_report(cluster: Cluster, classes: Set[str], nodes: Set[str]) -> CapacityReport:
    """Empty sets stand for all classes and all nodes."""
    volumes = sorted(_free_volumes(cluster, classes, nodes), key=lambda v: (-v.size_bytes, v.name))
    class_rows: list[ClassRow] = []
    sharing: dict[object, list[PoolSummary]] = defaultdict(list)
    for name, storage_class in sorted(cluster.classes.items()):
        pools = [p for p in pools_of(cluster.ledger, storage_class) if not nodes or nodes & p.nodes]
        for pool in pools:
            pool.largest_volume = _largest_request(storage_class, pool.largest_volume)
            sharing[pool.identity].append(pool)
        if not classes or name in classes:
            class_rows.append(_class_row(cluster, storage_class, pools))
    class_rows += [  # a static volume's class need not exist
        ClassRow(name, "", 0, 0, 0, 0, 0, False, "")
        for name in sorted({volume.class_name for volume in volumes} - cluster.classes.keys())
    ]
    rows = [_pool_row(shared) for shared in sharing.values()]
    rows = [row for row in rows if not classes or not classes.isdisjoint(row.classes)]
    rows.sort(key=lambda row: (_share_free(row), row.nodes, row.classes))
    return CapacityReport(class_rows, rows, volumes, [*_warnings(cluster)])


def _share_free(row: PoolRow) -> float:
    return row.free_bytes / row.size_bytes if row.size_bytes else 1


def _class_row(cluster: Cluster, storage_class: StorageClass, pools: list[PoolSummary]) -> ClassRow:
    note = ""
    if storage_class.can_provision and not pools:
        note = (
            "Its driver has published no CSIStorageCapacity here, so no new volume fits."
            if cluster.tracks_capacity(storage_class)
            else f"Its provisioner reports no capacity. To set a limit, annotate it with {BUDGET}."
        )
    largest = max((pool.largest_volume for pool in pools), default=0)
    is_estimate = any(pool.is_estimate for pool in pools)
    name, provisioner = storage_class.name, storage_class.provisioner
    return ClassRow(name, provisioner, *Totals.of(pools), largest, is_estimate, note)


def _pool_row(shared: list[PoolSummary]) -> PoolRow:
    """Each class has a report of its own. The one that leaves least is shown."""
    pool = min(shared, key=lambda pool: pool.free)
    return PoolRow(
        classes=[pool.class_name for pool in shared],
        nodes=sorted(pool.nodes),
        size_bytes=pool.size,
        used_bytes=pool.used,
        in_flight_bytes=pool.in_flight,
        free_bytes=pool.free,
        largest_volume_bytes=pool.largest_volume,
        size_source=pool.source,
        is_estimate=pool.is_estimate,
    )


def _largest_request(storage_class: StorageClass, room: int) -> int:
    """The largest request that still fits once the driver has rounded it up."""

    def taken(request: int) -> int:
        driver = driver_of(storage_class.provisioner)
        return driver.volume_size(request, storage_class.parameters, is_block=False)

    return room if taken(room) <= room else max(0, bisect_right(range(room), room, key=taken) - 1)


def _free_volumes(cluster: Cluster, classes: Set[str], nodes: Set[str]) -> Iterator[VolumeRow]:
    for volume in cluster.volumes.values():
        if volume.is_available and (not classes or volume.class_name in classes):
            is_anywhere = volume.topology == EVERYTHING
            reaching = None if is_anywhere else cluster.topology.nodes.select(volume.topology)
            if not nodes or reaching is None or nodes & reaching:
                names = None if reaching is None else sorted(reaching)
                yield VolumeRow(volume.name, volume.class_name, volume.spec.capacity.bytes, names)


def _warnings(cluster: Cluster) -> Iterator[str]:
    for kind in (kinds.NODES, kinds.CLASSES, kinds.VOLUMES, kinds.CLAIMS):
        if kind not in cluster.known:
            yield f"The files hold no {kind.plural}, so the figures may be incomplete."
    stated = {
        f"storageclass/{n}": c.metadata.annotations.budget for n, c in cluster.classes.items()
    }
    for name, node in cluster.nodes.items():
        stated |= {f"node/{name} for {c}": text for c, text in node.metadata.budgets.items()}
    faults: dict[str, str] = {}  # one mistake is often made on every node
    for where, text in stated.items():
        try:
            parse_budget(text or "0")
        except ValueError as error:
            faults.setdefault(text, f"The budget on {where} is ignored: {error}.")
    yield from faults.values()
