"""What the API server and the volume controller would make of a hand-written manifest.

Plain defaults are those of the object types. Here are the ones that depend on something else.
"""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from copy import copy, deepcopy
from typing import Any, TypeVar

from msgspec.structs import replace

from extender.cluster.indexes.available import Criteria
from extender.objects import kinds
from extender.objects.decoding import convert
from extender.objects.kinds import Kind
from extender.objects.meta import Object
from extender.objects.quantity import Amount
from extender.objects.selectors import EVERYTHING
from extender.objects.storage import StorageClass
from extender.objects.volumes import ObjectReference, PersistentVolume, PersistentVolumeClaim, Phase

Claim = PersistentVolumeClaim
ByType = Mapping[type, Mapping[str, Any]]  # objects by type, and then by key
T = TypeVar("T", bound=Object)


def decode(kind: Kind[T], document: Any) -> T:
    return convert(_with_defaults(kind, document), kind.type)


def _with_defaults(kind: Kind[Any], document: Any) -> Any:
    """Defaults that come from fields which the types leave out."""
    with suppress(AttributeError, KeyError, TypeError):  # decoding names a wrong shape
        if kind is kinds.NODES:
            document["status"].setdefault("allocatable", document["status"]["capacity"])
        elif kind is kinds.PODS:
            document = deepcopy(document)  # replicas, and YAML's aliases, share their parts
            _default_containers(document["spec"])
            _merge_label_keys(document["spec"], document["metadata"].get("labels") or {})
    return document


def _default_containers(spec: Any) -> None:
    for container in (*(spec.get("containers") or ()), *(spec.get("initContainers") or ())):
        if limits := (resources := container.get("resources") or {}).get("limits"):
            resources["requests"] = limits | (resources.get("requests") or {})
        for port in (container.get("ports") or ()) if spec.get("hostNetwork") else ():
            port["hostPort"] = port.get("hostPort") or port.get("containerPort")


def _merge_label_keys(spec: Any, labels: dict[str, str]) -> None:
    for side in ("podAffinity", "podAntiAffinity"):
        affinity = (spec.get("affinity") or {}).get(side) or {}
        for term in affinity.get("requiredDuringSchedulingIgnoredDuringExecution") or ():
            own = [
                {"key": key, "operator": operator, "values": [labels[key]]}
                for field, operator in (("matchLabelKeys", "In"), ("mismatchLabelKeys", "NotIn"))
                for key in term.get(field) or ()
                if key in labels
            ]
            if (selector := term.get("labelSelector")) is not None:
                expressions = [*(selector.get("matchExpressions") or ()), *own]
                term["labelSelector"] = selector | {"matchExpressions": expressions}


def default_class(classes: Iterable[StorageClass]) -> StorageClass | None:
    """Of several defaults the newest counts, and then the first by name."""

    def precedence(storage_class: StorageClass) -> tuple[float, str]:
        created = storage_class.metadata.creation_timestamp
        return -created.timestamp() if created else 0, storage_class.name

    defaults = (c for c in classes if c.metadata.annotations.is_default_class == "true")
    return min(defaults, key=precedence, default=None)


def volume_for(claim: Claim, volumes: Iterable[PersistentVolume]) -> PersistentVolume | None:
    """The one that the volume controller would bind the claim to, wherever it is."""
    criteria, name = Criteria.of(claim), claim.spec.volume_name
    if name:  # a selector means nothing to a claim that names its volume
        criteria = criteria._replace(selector=EVERYTHING)

    def suits(volume: PersistentVolume) -> bool:
        is_reserved = volume.is_reserved_for(claim)
        if name and (volume.name != name or is_reserved):
            return volume.name == name
        return (
            (volume.is_available or (is_reserved and not volume.is_deleting))
            and volume.spec.capacity.value >= claim.request.value
            and (
                is_reserved or (volume.class_name == claim.class_name and criteria.accepts(volume))
            )
        )

    def precedence(volume: PersistentVolume) -> tuple[bool, Amount, str]:
        return not volume.is_reserved_for(claim), volume.spec.capacity.value, volume.name

    return min(filter(suits, volumes), key=precedence, default=None)


def bound_pair(claim: Claim, volume: PersistentVolume) -> tuple[Claim, PersistentVolume]:
    """Copies of the two that are bound to each other. The claim's phase is left as it is."""
    claim, volume = replace(claim, metadata=copy(claim.metadata)), copy(volume)
    _bind(claim, volume)
    return claim, volume


def settle(unsubmitted: Sequence[Object], everything: ByType) -> None:
    """Give volumes a phase, and claims the default class and any volume that they get at once.

    An object that states its own phase is taken at its word. A claim that was matched to a volume
    is left without a phase, so that it can be told from one that says it is bound.
    """
    classes, volumes = everything.get(StorageClass, {}), everything.get(PersistentVolume, {})
    default = default_class(classes.values())
    for obj in unsubmitted:
        if isinstance(obj, PersistentVolume) and not obj.status.phase:
            obj.status = Phase("Available")

    claims = [obj for obj in unsubmitted if isinstance(obj, Claim)]
    for claim in sorted(claims, key=lambda claim: not claim.spec.volume_name):
        named = volumes.get(claim.spec.volume_name)
        if claim.status.phase:
            if claim.status.phase == "Bound":
                _bind(claim, named)
            continue
        if default and claim.spec.storage_class_name is None:
            claim.spec.storage_class_name = default.name
        storage_class = classes.get(claim.class_name)
        if claim.spec.volume_name:
            if named and volume_for(claim, [named]):
                _bind(claim, named)
                claim.status = Phase("Bound")
        elif not (storage_class and storage_class.delays_binding) and (
            volume := volume_for(claim, volumes.values())
        ):
            _bind(claim, volume)


def _bind(claim: Claim, volume: PersistentVolume | None) -> None:
    claim.metadata.annotations = replace(claim.metadata.annotations, bind_completed="yes")
    if volume:
        claim.spec = replace(claim.spec, volume_name=volume.name)
    if volume and (not volume.spec.claim_ref or volume.is_reserved_for(claim)):
        reference = ObjectReference(namespace=claim.namespace, name=claim.name, uid=claim.uid)
        volume.spec = replace(volume.spec, claim_ref=volume.spec.claim_ref or reference)
        volume.status = Phase("Bound")
