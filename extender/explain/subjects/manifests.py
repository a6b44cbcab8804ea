"""What applying manifests would do, worked out by playing it through in a private view."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from msgspec.structs import replace

from extender.cluster.capacity.summary import PoolSummary, pools_of
from extender.explain.evidence.evidence import Evidence
from extender.explain.evidence.needs import fetch_usage, prefetch_for_simulation
from extender.explain.evidence.reader import Read
from extender.explain.findings import Diagnosis, Explanation, Finding, Status, Step, worst
from extender.explain.storage.expansion import why_not_expandable
from extender.explain.subjects.claim import explain_claim
from extender.explain.subjects.pod import explain_pods
from extender.explain.words import count
from extender.objects import kinds
from extender.objects.meta import Object, key_of
from extender.objects.pod import Pod
from extender.objects.volumes import PersistentVolumeClaim
from extender.objects.workloads import Job, StatefulSet, Workload
from extender.state.apply import Applied, apply
from extender.state.files import KINDS
from extender.state.templates import Document

Claim = PersistentVolumeClaim


@dataclass
class Judged:
    manifest: Object
    change: str = ""  # in a few words, if it exists already
    pods: list[Explanation] = field(default_factory=list)  # that would have to be placed
    findings: list[Finding] = field(default_factory=list)  # about the object itself

    @property
    def status(self) -> Status:
        status = worst([*(e.status for e in self.pods), *(f.status for f in self.findings)])
        return Status.OK if status is Status.WAITING else status

    @property
    def verdict(self) -> str:
        fitting = sum(e.status in (Status.OK, Status.WAITING) for e in self.pods)
        tally = f"{fitting:,} of {count(len(self.pods), 'new pod')} would fit" if self.pods else ""
        parts = self.change, tally, *(finding.summary for finding in self.findings[:1])
        return "; ".join(filter(None, parts)) or "nothing has to be placed"


@dataclass
class Preview:
    judged: list[Judged]
    room: list[PoolSummary]  # of the pools that would be drawn on, afterwards


def explain_manifests(evidence: Evidence, manifests: Mapping[Object, Document]) -> Preview:
    """May raise `TemplateError`."""
    _fetch_what_exists(evidence, manifests)
    applied = apply(manifests, {k.type: evidence.reader.objects(k) for k in KINDS.values()})
    evidence.reader.suppose(*applied.objects)
    evidence.unapplied = applied.unapplied

    subjects = [obj for obj in manifests if isinstance(obj, Claim | Pod | Workload | Job)]
    judged = list({(type(obj), obj.key): Judged(obj) for obj in subjects}.values())
    grown: list[Claim] = []
    for each in judged:  # what exists grows before anything new is placed
        _judge_change(evidence, each, applied.before.get(each.manifest), grown)
    for each in judged:
        each.pods = explain_pods(evidence, applied.pods.get(each.manifest, []), with_notes=True)
    pods = [explanation.pod for each in judged for explanation in each.pods]
    mounted = {key for pod in pods for key in pod.claim_keys()}
    for each in judged:
        claim = each.manifest
        if isinstance(claim, Claim) and claim not in applied.before and claim.key not in mounted:
            each.findings = explain_claim(evidence, claim).findings
    judged = [e for e in judged if e.change or e.manifest.key not in mounted or e.pods]
    return Preview(judged, list(_room_left(evidence, applied, grown)))


def _fetch_what_exists(evidence: Evidence, manifests: Mapping[Object, Document]) -> None:
    named = (Read(KINDS[type(obj).__name__], obj.namespace, obj.name) for obj in manifests)
    namespaces = {obj.namespace for obj in manifests if isinstance(obj, Pod | Workload | Job)}
    around = (Read(kind, name) for name in namespaces for kind in (kinds.PODS, kinds.CLAIMS))
    prefetch_for_simulation(evidence)
    evidence.reader.fetch(*named, *around, Read(kinds.CLASSES), Read(kinds.VOLUMES, unsettled=True))
    claims = (*evidence.all_held(kinds.CLAIMS), *(c for c in manifests if isinstance(c, Claim)))
    bound_to = {claim.spec.volume_name for claim in claims} - {""}
    evidence.reader.fetch(*(Read(kinds.VOLUMES, name=name) for name in bound_to))


def _judge_change(
    evidence: Evidence, judged: Judged, old: Object | None, grown: list[Claim]
) -> None:
    new = judged.manifest
    if isinstance(new, Claim) and isinstance(old, Claim):
        judged.change = "it exists"
        if finding := _refusal(new, old) or _grow(evidence, old, new, grown):
            judged.change, judged.findings = f"from {old.request.storage}", [finding]
    elif isinstance(new, Workload) and isinstance(old, Workload):
        before, after = old.spec.replicas, new.spec.replicas
        judged.change = "it exists" if before == after else f"from {before} to {after} replicas"
        if _templates_of(new) != _templates_of(old):
            judged.findings = [_templates_changed(), *_grow_replicas(evidence, new, grown)]
    elif old:
        judged.change = "it exists"


def _refusal(new: Claim, old: Claim) -> Finding | None:
    if new.spec.storage_class_name is not None and old.class_name not in ("", new.class_name):
        why = f'its class is "{old.class_name}", which cannot be changed'
    elif new.spec.access_modes != old.spec.access_modes:
        why = "its accessModes cannot be changed"
    elif new.request.value < min(old.request.value, old.status.capacity.value or old.request.value):
        why = f"it cannot shrink to {new.request.storage}"
    elif new.request.value != old.request.value and not old.is_bound:
        why = "its size cannot be changed until it is bound"
    else:
        return None
    return Finding(
        Diagnosis.CHANGE_REFUSED, f'the API server would refuse claim "{new.name}": {why}'
    )


def _grow(evidence: Evidence, old: Claim, new: Claim, grown: list[Claim]) -> Finding | None:
    volume = evidence.held(kinds.VOLUMES, old.spec.volume_name)
    if volume is None or new.request.value <= old.request.value:
        return None
    claim = replace(old, spec=replace(old.spec, resources=new.spec.resources))
    name, size = f'claim "{old.name}"', new.request.storage
    if obstacle := why_not_expandable(evidence, claim, volume, is_asked=False):
        return Finding(Diagnosis.EXPANSION_FAILING, f"{name} cannot grow to {size}: {obstacle}")
    evidence.reader.suppose(claim)
    grown.append(claim)
    return Finding(Diagnosis.EXPANDING, f"{name} can grow to {size}", status=Status.OK)


def _templates_of(workload: Workload) -> object:
    templates = workload.spec.volume_claim_templates
    return [
        (t.name, t.request.value, t.spec.storage_class_name, t.spec.access_modes) for t in templates
    ]


def _templates_changed() -> Finding:
    step = Step(
        "Grow each claim itself, delete the StatefulSet with --cascade=orphan, which leaves its "
        "pods running, and then apply this."
    )
    summary = "the API server would refuse it: volumeClaimTemplates cannot be changed"
    return Finding(Diagnosis.CHANGE_REFUSED, summary, [step])


def _grow_replicas(evidence: Evidence, workload: Workload, grown: list[Claim]) -> Iterator[Finding]:
    for pod in workload.pod_names if isinstance(workload, StatefulSet) else ():
        for template in workload.spec.volume_claim_templates:
            old = evidence.held(kinds.CLAIMS, key_of(workload.namespace, f"{template.name}-{pod}"))
            if old and (finding := _grow(evidence, old, template, grown)):
                yield finding


def _room_left(evidence: Evidence, applied: Applied, grown: list[Claim]) -> Iterator[PoolSummary]:
    cluster = evidence.cluster
    nodes: dict[str, set[str]] = {}  # by class
    for new in (obj for obj in applied.objects if isinstance(obj, Claim)):
        if node := cluster.claims[new.key].selected_node:
            nodes.setdefault(new.class_name, set()).add(node)
    for claim in grown:
        reach = evidence.select_nodes(cluster.volumes[claim.spec.volume_name].topology)
        nodes.setdefault(claim.class_name, set()).update(reach)
    for storage_class in filter(None, map(cluster.classes.get, sorted(nodes))):
        fetch_usage(evidence, [storage_class])
        pools = pools_of(cluster.ledger, storage_class)
        drawn_on = (pool for pool in pools if not nodes[storage_class.name].isdisjoint(pool.nodes))
        yield from sorted(drawn_on, key=lambda pool: pool.name)
