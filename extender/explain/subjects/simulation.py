"""Play the scheduler and the controllers in a private view, to judge pods one after another."""

from msgspec.structs import replace

from extender.explain.evidence.evidence import Evidence
from extender.explain.evidence.mounts import context_of, mounts_of
from extender.explain.storage.giving_up import emptied
from extender.objects import kinds
from extender.objects.meta import Object, OwnerReference
from extender.objects.pod import Pod, PodStatus
from extender.objects.volumes import PersistentVolumeClaim, Phase
from extender.rules.static_volumes import StaticMatcher
from extender.state.defaults import bound_pair


def place(evidence: Evidence, pod: Pod, node: str) -> None:
    """Put the pod on the node, where its new claims take volumes or room."""
    context = context_of(evidence, pod, mounts_of(evidence, pod))
    matches = StaticMatcher(context).match({node})
    changed: list[Object] = [replace(pod, spec=replace(pod.spec, node_name=node))]
    for claim, _ in context.delayed:
        _, name = matches.get(claim, {}).get(node, (0, ""))
        if volume := evidence.held(kinds.VOLUMES, name):
            changed += bound_pair(claim, volume)
        else:
            annotations = replace(claim.metadata.annotations, selected_node=node)
            changed.append(
                replace(claim, metadata=replace(claim.metadata, annotations=annotations))
            )
    evidence.reader.suppose(*changed)
    evidence.given_pods[node] += 1


def evict(evidence: Evidence, pod: Pod) -> Pod:
    """Take the pod off its node, and return the pod that replaces it."""
    uid = f"after {pod.uid or pod.key}"
    metadata = replace(pod.metadata, uid=uid, creation_timestamp=None, deletion_timestamp=None)
    successor = Pod(metadata, replace(pod.spec, node_name=""), PodStatus())
    evidence.reader.suppose(successor)
    owner = OwnerReference("Pod", pod.name, successor.uid, controller=True)
    for key, is_ephemeral in zip(pod.claim_keys(), pod.claim_names().values(), strict=True):
        if is_ephemeral and (claim := evidence.held(kinds.CLAIMS, key)):
            recreate_empty(evidence, claim, (owner,))
    return successor


def recreate_empty(
    evidence: Evidence,
    claim: PersistentVolumeClaim,
    owners: tuple[OwnerReference, ...] | None = None,
) -> None:
    """Replace the claim with a new one of the same name, class and size."""
    new = emptied(claim)
    new.metadata.owner_references = claim.metadata.owner_references if owners is None else owners
    volume = evidence.held(kinds.VOLUMES, claim.spec.volume_name)
    if volume and volume.spec.claim_ref:
        earlier = replace(volume.spec.claim_ref, uid=claim.uid or "earlier")
        released = replace(volume, spec=replace(volume.spec, claim_ref=earlier))
        evidence.reader.suppose(replace(released, status=Phase("Released")))
    evidence.reader.suppose(new)
