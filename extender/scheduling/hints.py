"""Queueing hints: which changes could let which refused pods fit.

A change and a pod each map to topics. A pod is judged again only after a change that shares one.
"""

from collections.abc import Iterator, Set
from typing import Any

from extender.cluster.placements import Placement
from extender.cluster.view import Cluster
from extender.objects.node import Node
from extender.objects.pod import Pod
from extender.objects.storage import (
    CSIDriver,
    CSINode,
    CSIStorageCapacity,
    StorageClass,
    VolumeAttachment,
)
from extender.objects.volumes import PersistentVolume, PersistentVolumeClaim
from extender.rules.reasons import Cause

Topic = tuple[str, str]
Hint = tuple[Topic, Set[str] | None]  # and the nodes that it concerns; None for all

ANY_POD: Topic = ("pods", "")
_VACATED: Topic = ("vacated", "")  # a node's attach slot or inline disk came free


def class_topic(name: str) -> Topic:
    return "class", name


def topics_of(cluster: Cluster, pod: Pod, causes: Set[Cause]) -> set[Topic]:
    topics = {ANY_POD}
    if causes & {Cause.ATTACH_LIMIT, Cause.DISK_CONFLICT}:
        topics.add(_VACATED)
    for key in pod.claim_keys():
        topics.add(("claim", key))
        if claim := cluster.claims.get(key):
            name = claim.spec.volume_name
            topics.add(("volume", name) if name else class_topic(claim.class_name))
            if source := claim.clone_source:
                topics.add(("claim", source))
    return topics


def hints_from(cluster: Cluster, old: Any, new: Any) -> Iterator[Hint]:
    select = cluster.topology.nodes.select
    match new or old:
        case Node() if new and (not old or old.metadata.labels != new.metadata.labels):
            yield ANY_POD, {new.name}
        case CSINode(name=name) if _differs(old, new):
            yield ANY_POD, {name}
        case CSIDriver() if _differs(old, new):
            yield ANY_POD, None
        case StorageClass(name=name) if new:
            yield class_topic(name), None
        case CSIStorageCapacity() if new and _offers_more(old, new):
            yield class_topic(new.storage_class_name), select(new.topology)
        case PersistentVolumeClaim(key=key) if _differs(old, new) or old.status != new.status:
            yield ("claim", key), None
        case PersistentVolume(name=name):
            yield ("volume", name), None
            for ref in {volume.spec.claim_ref for volume in (old, new) if volume} - {None}:
                yield ("claim", ref.key), None
            if new and new.is_available:
                yield class_topic(new.class_name), select(new.topology)
            if new is None:
                yield _VACATED, {a.spec.node_name for a in cluster.attachments_by_volume[name]}
        case VolumeAttachment() if new is None:
            yield _VACATED, {old.spec.node_name}
        case Placement() if old and (new is None or new.node != old.node) and old.pod.spec.volumes:
            yield _VACATED, {old.node}
            for key in old.pod.claim_keys():
                yield ("claim", key), None


def _differs(old: Any, new: Any) -> bool:
    """Whether an object came, went, or changed in a way that some rule reads."""
    return not (old and new) or _substance(old) != _substance(new)


def _substance(obj: Any) -> tuple[object, ...]:
    meta = obj.metadata
    return obj.spec, meta.uid, meta.annotations, meta.owner_references, meta.deletion_timestamp


def _offers_more(old: CSIStorageCapacity | None, new: CSIStorageCapacity) -> bool:
    if old is None or (old.topology, old.storage_class_name) != (
        new.topology,
        new.storage_class_name,
    ):
        return True
    return any(
        after is not None and (before is None or after.bytes > before.bytes)
        for before, after in ((old.capacity, new.capacity), (old.volume_limit, new.volume_limit))
    )
