"""What `capacity` has to say, in the shape of its JSON output. Sizes are in bytes."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Set

import msgspec

from extender.cluster.capacity.budgets import parse_budget
from extender.cluster.capacity.summary import PoolSummary, SizeSource, Totals, pools_of
from extender.cluster.view import Cluster
from extender.drivers import driver_of
from extender.objects import kinds
from extender.objects.meta import BUDGET
from extender.objects.pod import Pod
from extender.objects.selectors import EVERYTHING
from extender.objects.storage import StorageClass
from extender.objects.volumes import PersistentVolume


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
    name: str
    state: str  # "open", or why no pod can use it: "cordoned", "not ready" or "gone"
    free_bytes_at_best: int
    largest_volume_bytes_at_best: int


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
    free_bytes_at_best: int = 0
    largest_volume_bytes_at_best: int = 0


class VolumeRow(_Row):
    name: str
    class_name: str = msgspec.field(name="class")
    size_bytes: int
    nodes: list[str] | None  # None if every node reaches it


class UnusedRow(_Row):
    """A volume that takes room, and that no pod uses."""

    name: str
    class_name: str = msgspec.field(name="class")
    size_bytes: int
    nodes: list[str] | None
    claim: str
    state: str  # "idle" while its claim exists, and then "released"


class CapacityReport(_Row):
    classes: list[ClassRow]
    pools: list[PoolRow]  # the fullest first
    free_volumes: list[VolumeRow]  # the largest first
    unused_volumes: list[UnusedRow]  # likewise
    warnings: list[str]


def build_report(
    cluster: Cluster, pods: list[Pod] | None, classes: Set[str], nodes: Set[str]
) -> CapacityReport:
    """Empty sets stand for all classes and all nodes."""
    volumes = sorted(_free_volumes(cluster, classes, nodes), key=_largest_first)
    class_rows: list[ClassRow] = []
    sharing: dict[object, list[PoolSummary]] = defaultdict(list)
    for name, storage_class in sorted(cluster.classes.items()):
        pools = [p for p in pools_of(cluster.ledger, storage_class) if not nodes or nodes & p.nodes]
        for pool in pools:
            at_best = max(pool.largest_volume, pool.largest_at_best)
            pool.largest_volume = _largest_request(storage_class, pool.largest_volume)
            pool.largest_at_best = _largest_request(storage_class, at_best)
            sharing[pool.identity].append(pool)
        if not classes or name in classes:
            class_rows.append(_class_row(cluster, storage_class, pools))
    class_rows += [  # a static volume's class need not exist
        ClassRow(name, "", 0, 0, 0, 0, 0, False, "")
        for name in sorted({volume.class_name for volume in volumes} - cluster.classes.keys())
    ]
    rows = [_pool_row(cluster, shared) for shared in sharing.values()]
    rows = [row for row in rows if not classes or not classes.isdisjoint(row.classes)]
    rows.sort(key=lambda row: (_share_free(row), row.nodes, row.classes))
    unused = sorted(_unused_volumes(cluster, pods, classes, nodes), key=_largest_first)
    warnings = [*_warnings(cluster)]
    if pods is None and cluster.volumes:
        warnings.append("Pods were not read, so idle claims are not shown.")
    return CapacityReport(class_rows, rows, volumes, unused, warnings)


def _largest_first(volume: VolumeRow | UnusedRow) -> tuple[int, str]:
    return -volume.size_bytes, volume.name


def _state(cluster: Cluster, pool: PoolSummary) -> str:
    """A pool is open while any of its nodes is."""
    state = "gone"
    for node in (cluster.nodes[name] for name in pool.nodes):
        if not (node.is_down or node.spec.unschedulable):
            return "open"
        state = "not ready" if node.is_down else "cordoned"
    return state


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
    usable = [pool for pool in pools if _state(cluster, pool) == "open"]
    largest = max((pool.largest_volume for pool in usable), default=0)
    at_best = max((pool.largest_at_best for pool in usable), default=0)
    free_at_best = sum(pool.free + pool.in_doubt for pool in pools if pool.nodes)
    is_estimate = any(pool.is_estimate for pool in pools)
    name, provisioner = storage_class.name, storage_class.provisioner
    return ClassRow(
        name, provisioner, *Totals.of(pools), largest, is_estimate, note, free_at_best, at_best
    )


def _pool_row(cluster: Cluster, shared: list[PoolSummary]) -> PoolRow:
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
        name=pool.name,
        state=_state(cluster, pool),
        free_bytes_at_best=pool.free + pool.in_doubt,
        largest_volume_bytes_at_best=pool.largest_at_best,
    )


def _largest_request(storage_class: StorageClass, room: int) -> int:
    """The largest request that still fits once the driver has rounded it up."""

    def taken(request: int) -> int:
        driver = driver_of(storage_class.provisioner)
        return driver.volume_size(request, storage_class.parameters, is_block=False)

    return room if taken(room) <= room else max(0, bisect_right(range(room), room, key=taken) - 1)


def _free_volumes(cluster: Cluster, classes: Set[str], nodes: Set[str]) -> Iterator[VolumeRow]:
    available = (volume for volume in cluster.volumes.values() if volume.is_available)
    for volume, names in _with_nodes(cluster, available, classes, nodes):
        yield VolumeRow(volume.name, volume.class_name, volume.spec.capacity.bytes, names)


def _unused_volumes(
    cluster: Cluster, pods: list[Pod] | None, classes: Set[str], nodes: Set[str]
) -> Iterator[UnusedRow]:
    used = {key for pod in pods or () if not pod.is_finished for key in pod.claim_keys()}
    states = {}
    for volume in cluster.volumes.values():
        if volume.spec.claim_ref and volume.status.phase in ("Released", "Failed"):
            states[volume] = volume.spec.claim_ref.key, "released"
        elif volume.spec.claim_ref and pods is not None and volume.spec.claim_ref.key not in used:
            states[volume] = volume.spec.claim_ref.key, "idle"
    for volume, names in _with_nodes(cluster, states, classes, nodes):
        charges = cluster.ledger.charges.of_volume(volume.name)
        size = sum(charge.size for charge in charges) or volume.spec.capacity.bytes
        yield UnusedRow(volume.name, volume.class_name, size, names, *states[volume])


def _with_nodes(
    cluster: Cluster, volumes: Iterable[PersistentVolume], classes: Set[str], nodes: Set[str]
) -> Iterator[tuple[PersistentVolume, list[str] | None]]:
    """Those that were asked for, each with the nodes that reach it."""
    for volume in volumes:
        if not classes or volume.class_name in classes:
            is_anywhere = volume.topology == EVERYTHING
            reaching = None if is_anywhere else cluster.topology.nodes.select(volume.topology)
            if not nodes or reaching is None or nodes & reaching:
                yield volume, None if reaching is None else sorted(reaching)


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
