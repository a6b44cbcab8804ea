"""Phrases and commands that findings share. None grows with the size of the cluster."""

import heapq
from collections.abc import Collection, Sequence

from extender.objects.event import Event
from extender.objects.meta import Condition, Object
from extender.objects.node import Node
from extender.objects.pod import Pod
from extender.objects.volumes import PersistentVolume, PersistentVolumeClaim

RETAIN = '{"spec":{"persistentVolumeReclaimPolicy":"Retain"}}'
HAND_BACK = '{"spec":{"claimRef":{"uid":null}}}'  # to the next claim of the same name
NO_FINALIZERS = '{"metadata":{"finalizers":null}}'
SHOWN = 5  # how many nodes or volumes get a line of their own

_RESOURCES = {Pod: "pod", Node: "node", PersistentVolume: "pv", PersistentVolumeClaim: "pvc"}


def some(names: Collection[str], limit: int = 3) -> str:
    """`a, b, c and 97 more`."""
    rest = f" and {len(names) - limit:,} more" if len(names) > limit else ""
    return (", ".join(heapq.nsmallest(limit, names)) or "none") + rest


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def claims_named(names: Collection[str]) -> str:
    return ("claim " if len(names) == 1 else "claims ") + some([f'"{name}"' for name in names])


def duration(seconds: float) -> str:
    for unit, size in (("day", 86400), ("hour", 3600), ("minute", 60)):
        if seconds >= 2 * size:
            return count(int(seconds // size), unit)
    return count(max(int(seconds), 0), "second")


def kubectl(verb: str, obj: Object, *arguments: str) -> tuple[str, ...]:
    """In the form `pvc/NAME`, no name can be taken for a flag."""
    return verb, *_scope(obj.namespace), f"{_RESOURCES[type(obj)]}/{obj.name}", *arguments


def deletion(obj: Object) -> tuple[str, ...]:
    return deletion_by_name(obj.namespace, _RESOURCES[type(obj)], obj.name)


def deletion_by_name(namespace: str, resource: str, *names: str) -> tuple[str, ...]:
    """Without a wait: finalizers outlast it, and kubectl can take a pod's successor for the pod."""
    return "delete", *_scope(namespace), *(f"{resource}/{name}" for name in names), "--wait=false"


def _scope(namespace: str) -> tuple[str, ...]:
    return ("-n", namespace) if namespace else ()


def quote(said: Event | Condition) -> str:
    if isinstance(said, Event):
        return f"{said.reason}: {said.message}"
    return f"{said.type}: {said.message or said.reason or said.status}"


def listed(phrases: Sequence[str]) -> str:
    """`a, b and c`."""
    return " and ".join(filter(None, (", ".join(phrases[:-1]), *phrases[-1:])))


def nodes_named(names: Collection[str]) -> str:
    return ("node " if len(names) == 1 else "nodes ") + some(names)
