"""The pods that are waiting or returning, by the anti-affinity between them and a new pod."""

from collections.abc import Iterator

from extender.cluster.changes import Change, Changes
from extender.cluster.containers import SetIndex
from extender.cluster.pods.holds import Hold, HoldKind
from extender.cluster.pods.pending import is_pending
from extender.fit.pod_affinity import keys_apart
from extender.objects.pod import Pod
from extender.objects.selectors import labels_needed

Label = tuple[str, str] | None  # None stands for any pod


class Siblings:
    """Only pods with claims are kept, since no other can be tied to a place."""

    def __init__(self, changes: Changes) -> None:
        self._pods: dict[tuple[bool, str], Pod] = {}  # by (is returning, pod)
        self._by_label: SetIndex[Label, tuple[bool, str]] = SetIndex()
        self._by_label_repelled: SetIndex[Label, tuple[bool, str]] = SetIndex()
        changes.subscribe(Pod, self._pod_changed)
        changes.subscribe(Hold, self._hold_changed)

    def in_conflict_with(self, pod: Pod) -> Iterator[tuple[Pod, set[str]]]:
        """Each one that repels the pod or is repelled by it, with the topology keys concerned."""
        ids = set().union(
            *map(self._by_label.of, _labels_repelled(pod)),
            *map(self._by_label_repelled.of, _labels(pod) if self._by_label_repelled else ()),
        )
        for key in sorted({key for _, key in ids} - {pod.key}):
            sibling = self._pods.get((False, key)) or self._pods[True, key]
            if topology_keys := set(keys_apart(pod, sibling)):
                yield sibling, topology_keys

    def _pod_changed(self, change: Change[Pod]) -> None:
        new = change.new
        self._put((False, change.latest.key), new if new and is_pending(new) else None)

    def _hold_changed(self, change: Change[Hold]) -> None:
        for hold, is_new in ((change.old, False), (change.new, True)):
            if hold and hold.kind is HoldKind.RETURNING:
                self._put((True, hold.pod.key), hold.pod if is_new else None)

    def _put(self, id_: tuple[bool, str], pod: Pod | None) -> None:
        if old := self._pods.pop(id_, None):
            for label in _labels(old):
                self._by_label.discard(label, id_)
            for label in _labels_repelled(old):
                self._by_label_repelled.discard(label, id_)
        if pod and pod.spec.volumes:
            self._pods[id_] = pod
            for label in _labels(pod):
                self._by_label.add(label, id_)
            for label in _labels_repelled(pod):
                self._by_label_repelled.add(label, id_)


def _labels(pod: Pod) -> list[Label]:
    return [None, *pod.metadata.labels.items()]


def _labels_repelled(pod: Pod) -> Iterator[Label]:
    """Labels of which a pod must carry one to be repelled by this pod."""
    for term in pod.spec.affinity.pod_anti_affinity.required:
        yield from labels_needed(term.selector)
