"""The pods and claims that controllers would make of a manifest that was never applied."""

from collections.abc import Iterator
from typing import Any

from msgspec import field

from extender.objects.decoding import convert
from extender.objects.meta import Labels, Object, Struct

Document = dict[str, Any]

MAX_REPLICAS = 1000


class _Meta(Struct):
    name: str = ""
    labels: Labels = field(default_factory=dict)
    annotations: Document = field(default_factory=dict)


class _Template(Struct):
    metadata: _Meta = field(default_factory=_Meta)
    spec: Document = field(default_factory=dict)


class _Ephemeral(Struct):
    volume_claim_template: _Template = field(default_factory=_Template)


class _Volume(Struct):
    name: str = ""
    ephemeral: _Ephemeral | None = None


class _Ordinals(Struct):
    start: int = 0


class _Spec(Struct):
    """Of a workload, a job or a pod."""

    parallelism: int = 1
    completions: int | None = None
    ordinals: _Ordinals = field(default_factory=_Ordinals)
    template: _Template | None = None
    volume_claim_templates: list[_Template] = field(default_factory=list)
    volumes: list[_Volume] = field(default_factory=list)


class _Manifest(Struct):
    spec: _Spec = field(default_factory=_Spec)


def pods_and_claims(
    owner: Object, manifest: Document, replicas: range | None = None
) -> Iterator[Document]:
    """For these replicas of a Deployment or a StatefulSet, or for a Job."""
    kind = type(owner).__name__
    spec = convert(manifest, _Manifest).spec
    if spec.template is None:
        return
    if replicas is None:
        replicas = range(min(spec.parallelism, spec.completions or spec.parallelism))
    if replicas.stop - replicas.start > MAX_REPLICAS:
        raise ValueError(f"{kind} {owner.name!r}: at most {MAX_REPLICAS:,} replicas are judged")
    for ordinal in (spec.ordinals.start + index for index in replicas):
        name, controller = f"{owner.name}-{ordinal}", (kind, owner.name)
        labels, pod_spec = dict(spec.template.metadata.labels), dict(spec.template.spec)
        if kind == "StatefulSet":
            labels["statefulset.kubernetes.io/pod-name"] = name
            labels["controller-revision-hash"] = f"{owner.name}-new"
            claims = {t.metadata.name: t for t in spec.volume_claim_templates}
            pod_spec["volumes"] = _volumes_with(claims, name, pod_spec.get("volumes"))
            yield from (_claim(owner, f"{key}-{name}", t) for key, t in claims.items())
        elif kind == "Deployment":
            labels["pod-template-hash"] = "new"
            name, controller = f"{owner.name}-new-{ordinal}", ("ReplicaSet", f"{owner.name}-new")
        else:
            labels |= dict.fromkeys(("job-name", "batch.kubernetes.io/job-name"), owner.name)
            name = f"{owner.name}-job-{ordinal}"
        metadata = {"name": name, "namespace": owner.namespace, "labels": labels}
        yield {"kind": "Pod", "metadata": metadata | _owned_by(*controller), "spec": pod_spec}


def ephemeral_claims(pod: Object, manifest: Document) -> Iterator[Document]:
    for volume in convert(manifest, _Manifest).spec.volumes:
        if volume.ephemeral:
            claim = _claim(pod, f"{pod.name}-{volume.name}", volume.ephemeral.volume_claim_template)
            yield claim | {"metadata": claim["metadata"] | _owned_by("Pod", pod.name)}


def _volumes_with(claims: dict[str, _Template], pod: str, volumes: Any) -> list[Any]:
    """A claim template takes the place of a volume of the same name."""
    own = volumes if isinstance(volumes, list) else []
    return [
        *({"name": key, "persistentVolumeClaim": {"claimName": f"{key}-{pod}"}} for key in claims),
        *(v for v in own if not (isinstance(v, dict) and v.get("name") in list(claims))),
    ]


def _claim(owner: Object, name: str, template: _Template) -> Document:
    metadata = {
        "name": name,
        "namespace": owner.namespace,
        "annotations": template.metadata.annotations,
    }
    return {"kind": "PersistentVolumeClaim", "metadata": metadata, "spec": template.spec}


def _owned_by(kind: str, name: str) -> Document:
    return {"ownerReferences": [{"kind": kind, "name": name, "controller": True}]}
