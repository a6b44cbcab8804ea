"""What `kubectl apply` and the controllers would make of manifests, over the objects that exist."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from copy import copy
from dataclasses import dataclass, field

import msgspec
from msgspec.structs import replace

from extender.objects import kinds
from extender.objects.meta import Object
from extender.objects.node import Node
from extender.objects.pod import Pod, PodStatus
from extender.objects.volumes import PersistentVolume, PersistentVolumeClaim
from extender.objects.workloads import Job, StatefulSet, Workload
from extender.state import defaults, templates
from extender.state.defaults import ByType
from extender.state.templates import Document

# What matters of these is immutable, or is written by a controller.
_KEPT = PersistentVolumeClaim, PersistentVolume, Pod, Job, Node


class TemplateError(Exception):
    pass


@dataclass
class Applied:
    objects: list[Object] = field(default_factory=list)  # each replaces any of its name
    unapplied: set[Object] = field(default_factory=set)  # those that would start something
    pods: dict[Object, list[Pod]] = field(default_factory=dict)  # to be placed, by manifest
    before: dict[Object, Object] = field(default_factory=dict)  # by manifest


def apply(manifests: Mapping[Object, Document], existing: ByType) -> Applied:
    try:
        return _Applier(existing).apply(manifests)
    except (ValueError, msgspec.DecodeError) as error:
        raise TemplateError(f"a template is at fault: {error}") from error


class _Applier:
    def __init__(self, existing: ByType) -> None:
        self._current = defaultdict(dict, {type_: dict(each) for type_, each in existing.items()})
        self._pods: list[Pod] = list(self._current[Pod].values())
        self._result = Applied()

    def apply(self, manifests: Mapping[Object, Document]) -> Applied:
        result, latest = self._result, {(type(obj), obj.key): obj for obj in manifests}
        for (type_, key), manifest in latest.items():
            if old := self._current[type_].get(key):
                result.before[manifest] = old
            if not (old and isinstance(old, (*_KEPT, Workload))):
                self._put(manifest)
        for manifest in latest.values():
            document, old = manifests[manifest], result.before.get(manifest)
            if isinstance(manifest, Workload):
                self._roll_out(manifest, document, old if isinstance(old, Workload) else None)
            elif isinstance(manifest, Job) and not (old or any(map(manifest.owns, self._pods))):
                self._start(manifest, templates.pods_and_claims(manifest, document))
            elif isinstance(manifest, Pod) and not old:
                self._start_pod(manifest, manifest, document)
        # Binding changes a volume in place, and those that exist may be in a view.
        volumes = self._current[PersistentVolume]
        copies = {copy(v): v for v in volumes.values() if v.status.phase not in ("", "Bound")}
        volumes.update((volume.key, volume) for volume in copies)
        defaults.settle(result.objects, self._current)
        result.objects += (new for new, old in copies.items() if new.status != old.status)
        return result

    def _roll_out(self, new: Workload, document: Document, old: Workload | None) -> None:
        own = [pod for pod in self._pods if (old or new).owns(pod) and not pod.is_finished]
        if old and "replicas" not in (document.get("spec") or {}):  # left to an autoscaler
            new.spec.replicas = old.spec.replicas
        kept = min(old.spec.replicas if old else len(own), new.spec.replicas)
        if old and _needs(old) != _needs(new):
            kept = 0
        staying = set(new.pod_names[:kept] if isinstance(new, StatefulSet) else ())
        staying = staying or {pod.name for pod in own[:kept]}
        if old and kept < old.spec.replicas:
            for pod in (pod for pod in own if pod.name not in staying):
                self._put(replace(pod, status=PodStatus("Succeeded")))
        made = templates.pods_and_claims(new, document, range(kept, new.spec.replicas))
        self._start(new, made)
        if old:
            self._put(merged := replace(old, spec=new.spec))
            self._result.unapplied.update([merged] if new in self._result.pods else ())

    def _start(self, owner: Object, documents: Iterable[Document]) -> None:
        self._result.unapplied.add(owner)
        for document in documents:
            if document["kind"] == "Pod":
                self._put(pod := defaults.decode(kinds.PODS, document))
                self._start_pod(owner, pod, document)
            else:
                self._add_claim(document)

    def _start_pod(self, owner: Object, pod: Pod, document: Document) -> None:
        self._result.unapplied.add(pod)
        self._result.pods.setdefault(owner, []).append(pod)
        for claim in templates.ephemeral_claims(pod, document):
            self._add_claim(claim)

    def _add_claim(self, document: Document) -> None:
        claim = defaults.decode(kinds.CLAIMS, document)
        if claim.key not in self._current[PersistentVolumeClaim]:
            self._put(claim)

    def _put(self, obj: Object) -> None:
        self._current[type(obj)][obj.key] = obj
        self._result.objects.append(obj)


def _needs(workload: Workload) -> object:
    """What of its template decides where a pod fits."""
    pod = Pod(spec=(spec := workload.spec.template.spec))
    placing = spec.node_selector or {}, spec.affinity, spec.topology_spread_constraints
    return pod.requests(), pod.host_ports(), pod.claim_names(), spec.tolerations, placing
