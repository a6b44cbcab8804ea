"""A claim that asks for more than it has."""

from extender.drivers import is_additive
from extender.explain.evidence.evidence import Evidence
from extender.explain.evidence.needs import fetch_usage
from extender.explain.evidence.reader import Read
from extender.explain.findings import Diagnosis, Finding, Notes, Status, Step
from extender.explain.storage.driver_logs import node_plugin_logs
from extender.explain.words import kubectl, quote
from extender.objects import kinds
from extender.objects.event import Event
from extender.objects.quantity import format_bytes
from extender.objects.volumes import PersistentVolume, PersistentVolumeClaim

RESIZE_WARNINGS = ("VolumeResizeFailed", "FileSystemResizeFailed")
RESIZE_CONDITIONS = (
    "Resizing",
    "FileSystemResizePending",
    "ControllerResizeError",
    "NodeResizeError",
)

_EXPANSION_SECONDS = 600


def expansion(
    evidence: Evidence, claim: PersistentVolumeClaim, volume: PersistentVolume
) -> Finding | None:
    if not claim.is_expanding:
        return None
    has = claim.status.capacity.storage
    asks = f'claim "{claim.name}" asks for {claim.request.storage} and has {has}'
    conditions = [c for c in claim.status.conditions if c.type in RESIZE_CONDITIONS]
    warnings = _warnings(evidence, claim)
    notes: list[str | Step] = [*map(quote, conditions), *map(quote, warnings[:2])]
    if obstacle := why_not_expandable(evidence, claim, volume, is_asked=True):
        summary = f"{asks}, and the expansion cannot happen: {obstacle}"
        return Finding(
            Diagnosis.EXPANSION_FAILING, summary, [*notes, Step("Make room there."), _lower(claim)]
        )

    is_on_node = volume.spec.capacity.value >= claim.request.value
    has_failed = bool(warnings) or any(c.type.endswith("Error") for c in conditions)
    if is_on_node and not (has_failed or evidence.users_of(claim)):
        summary = f"{asks}; its file system is grown when a pod next mounts it"
        return Finding(Diagnosis.EXPANDING, summary, status=Status.WAITING)
    times = [c.last_transition_time.timestamp() for c in conditions if c.last_transition_time]
    since = min(times, default=claim.asked_at)
    if not (has_failed or (since and evidence.cluster.clock.wall() - since > _EXPANSION_SECONDS)):
        return Finding(Diagnosis.EXPANDING, f"{asks}, and is being expanded", notes, Status.WAITING)
    part = "growing its file system" if is_on_node else "growing its volume"
    finding = Finding(
        Diagnosis.EXPANSION_FAILING, f"{asks}: {part} {'fails' if has_failed else 'hangs'}", notes
    )
    finding.add_notes(_steps(evidence, claim, volume, is_on_node))
    return finding


def why_not_expandable(
    evidence: Evidence, claim: PersistentVolumeClaim, volume: PersistentVolume, is_asked: bool
) -> str | None:
    """With `is_asked` the cluster has the request already, so the ledger may have counted it."""
    more, cluster = claim.request.bytes - volume.spec.capacity.bytes, evidence.cluster
    evidence.reader.fetch(Read(kinds.CLASSES), Read(kinds.DRIVERS))
    storage_class = evidence.held(kinds.CLASSES, claim.class_name)
    if more <= 0 or storage_class is None:
        return None
    if not storage_class.can_provision:
        return f'class "{storage_class.name}" has no driver that could grow a volume'
    if not (is_asked or storage_class.allow_volume_expansion):
        return f'class "{storage_class.name}" does not allow expansion'
    if not (cluster.tracks_capacity(storage_class) and is_additive(storage_class)):
        return None
    fetch_usage(evidence, [storage_class])
    with cluster.lock:
        nodes = cluster.topology.nodes.select(volume.topology)
        pools = cluster.ledger.pools(storage_class, cluster.topology).at(min(nodes, default=""))
        free = [p.reported if is_asked else p.room_at_best for p in pools if p.reported is not None]
    if free and (room := max(0, *filter(None, free), 0)) < more:
        where = f"on node {min(nodes)}" if len(nodes) == 1 else "in its pool"
        return f"it needs {format_bytes(more)} more, and {format_bytes(int(room))} is free {where}"
    return None


def _lower(claim: PersistentVolumeClaim) -> Step:
    has = claim.status.capacity.storage
    return Step(
        f"Or lower the request, to anything over {has}. Kubernetes 1.32 and later allow it."
    )


def _warnings(evidence: Evidence, claim: PersistentVolumeClaim) -> list[Event]:
    """The kubelet reports to the pod, and names the volume."""
    live = evidence.history.live_warnings
    of_pods = (w for pod in evidence.users_of(claim) for w in live(pod))
    about_it = [*live(claim), *(w for w in of_pods if claim.spec.volume_name in w.message)]
    return [warning for warning in about_it if warning.reason in RESIZE_WARNINGS]


def _steps(
    evidence: Evidence, claim: PersistentVolumeClaim, volume: PersistentVolume, is_on_node: bool
) -> Notes:
    if not is_on_node:
        text = (
            "Check that the driver's csi-resizer runs, and read its logs. Some drivers grow only "
        )
        yield Step(
            f"{text}a volume that no pod uses. The claim's events:", kubectl("describe", claim)
        )
        yield _lower(claim)
        return
    for pod, node in list(evidence.users_of(claim).items())[:1]:
        if volume.spec.csi:
            yield from node_plugin_logs(evidence, volume.spec.csi.driver, node)
        yield Step(f'Restart pod "{pod.name}": some drivers grow a file system only when mounting.')
