"""What to fetch before the rules judge a pod.

A large cluster takes many seconds to read, mostly for its pods and claims. A pod whose claims are
bound needs neither in full, and a pod with a new claim needs no pods but those on a few nodes.
"""

from collections.abc import Collection, Iterable, Iterator, Set
from typing import Any

from extender.drivers import driver_of, longhorn
from extender.explain.evidence.evidence import Evidence
from extender.explain.evidence.reader import Read
from extender.objects import kinds
from extender.objects.kinds import Kind
from extender.objects.pod import Pod
from extender.objects.storage import StorageClass
from extender.rules.model import PodContext
from extender.rules.shared_claims import claims_to_join

_MANY_VOLUMES = 1000
_OF_CLAIMS: tuple[Kind[Any], ...] = kinds.CLAIMS, kinds.VOLUMES, kinds.CLASSES


def prefetch_for_simulation(evidence: Evidence) -> None:
    """What new claims will need. Long lists are quickest side by side."""
    evidence.reader.shelve(
        Read(kinds.NODES),
        Read(kinds.CSI_NODES),
        Read(kinds.CAPACITIES),
        Read(kinds.CLASSES),
        Read(kinds.DRIVERS),
    )


def fetch_claims_of(evidence: Evidence, pods: Iterable[Pod]) -> None:
    """With their volumes and classes. Asking for many pods at once saves round trips."""
    if all(evidence.reader.has_all(kind) for kind in _OF_CLAIMS):
        return
    names = {(pod.namespace, name) for pod in pods for name in pod.claim_names()}
    evidence.reader.fetch(*(Read(kinds.CLAIMS, *name) for name in names))
    claims = list(filter(None, (evidence.held(kinds.CLAIMS, "/".join(name)) for name in names)))
    evidence.reader.fetch(
        *(Read(kinds.VOLUMES, name=c.spec.volume_name) for c in claims if c.spec.volume_name),
        *(Read(kinds.CLASSES) for claim in claims if not claim.is_bound),
    )


def fetch_for_judging(
    evidence: Evidence, context: PodContext, nodes: Set[str], *more: Read
) -> None:
    """`nodes` are those whose pods count. Among many volumes this leaves out `fetch_usage`."""
    reader = evidence.reader
    if any(storage_class.can_provision for _, storage_class in context.delayed):
        reader.fetch(Read(kinds.DRIVERS))  # they say which classes have capacity reports
    reader.fetch(*more, *_lists_for(context))
    for claim, _ in context.delayed:
        if claim.clone_source:
            namespace, name = claim.clone_source.split("/", 1)
            reader.fetch(Read(kinds.CLAIMS, namespace, name))
    if not reader.is_complete:
        _fetch_other_users(evidence, context, nodes)
    has_claims = reader.has(Read(kinds.CLAIMS, unsettled=True))
    if has_claims or len(evidence.cluster.volumes) < _MANY_VOLUMES or not reader.lacks_usage:
        fetch_usage(evidence, [storage_class for _, storage_class in context.delayed])


def fetch_usage(evidence: Evidence, classes: Iterable[StorageClass]) -> None:
    """What the ledger needs to tell how much is in flight, if these classes have a limit."""
    reader, cluster = evidence.reader, evidence.cluster
    classes = [storage_class for storage_class in classes if storage_class.can_provision]
    with cluster.lock:
        has_budget = any(cluster.ledger.budgets[c.name].is_enforced for c in classes)
    drivers = [driver_of(storage_class.provisioner) for storage_class in classes]
    # With no report, every volume counts. A simulation also says what is left of a node's disk.
    is_summed = has_budget or (
        reader.is_supposing and any(d.uses_node_file_system for d in drivers)
    )
    if is_summed or any(map(cluster.tracks_capacity, classes)) or any(d.has_disks for d in drivers):
        counted = (Read(kind, unsettled=not is_summed) for kind in (kinds.CLAIMS, kinds.VOLUMES))
        reader.fetch(Read(kinds.NODES), *counted)
        reader.prefetch(Read(kinds.CAPACITIES), Read(kinds.PODS, fields="spec.nodeName="))
        reader.start_ledger()


def _lists_for(context: PodContext) -> Iterator[Read]:
    pod, bound, delayed = context.pod, context.bound, context.delayed
    if (
        any(storage_class.can_provision for _, storage_class in delayed)
        or any(volume.spec.csi or volume.spec.in_tree_disk for _, volume in bound)
        or any(inline.migrated_plugin for inline in pod.spec.volumes)
    ):
        yield from (Read(kinds.DRIVERS), Read(kinds.CSI_NODES))
    is_exclusive = any("ReadWriteOncePod" in c.spec.access_modes for c, _ in (*bound, *delayed))
    if is_exclusive or any(claims_to_join(context.cluster, pod)):
        yield Read(kinds.PODS, pod.namespace)
    for claim, storage_class in delayed:
        is_copy = claim.clone_source or claim.snapshot_source
        if is_copy or claim.selected_node is None:
            yield from (Read(kinds.NODES), Read(kinds.VOLUMES, unsettled=not is_copy))
        if context.cluster.tracks_capacity(storage_class):
            yield Read(kinds.CAPACITIES)
        if driver_of(storage_class.provisioner).has_disks:
            yield from (Read(longhorn.NODES), Read(longhorn.SETTINGS))
        if claim.snapshot_source:
            yield from (Read(kinds.SNAPSHOTS), Read(kinds.SNAPSHOT_CONTENTS))
            yield from map(Read, filter(None, [driver_of(storage_class.provisioner).snapshot_kind]))


def _fetch_other_users(evidence: Evidence, context: PodContext, nodes: Collection[str]) -> None:
    """The pods that may share the pod's inline disks, or take its attach slots."""
    reader, cluster = evidence.reader, evidence.cluster
    if context.pod.exclusive_disks():
        evidence.fetch_pods_on(nodes)
    drivers = {slot.driver for slot in cluster.slots.of_pod(context.pod, True)}
    csi_nodes = filter(None, map(cluster.csi_nodes.get, nodes))
    if limited := [node.name for node in csi_nodes if drivers & node.attach_limits.keys()]:
        reader.fetch(Read(kinds.ATTACHMENTS))
        evidence.fetch_pods_on(limited)
        fetch_claims_of(evidence, (pod for node in limited for pod in evidence.pods_on(node)))
        attachments = (each for node in limited for each in cluster.attachments_by_node[node])
        names = {attachment.spec.source.persistent_volume_name for attachment in attachments}
        reader.fetch(*(Read(kinds.VOLUMES, name=name) for name in names if name))
