"""The pods that have no node yet, whichever scheduler they wait for."""

from extender.cluster.changes import Change, Changes
from extender.cluster.containers import SetIndex
from extender.objects.pod import Pod


def is_pending(pod: Pod) -> bool:
    return not (pod.spec.node_name or pod.is_deleting or pod.is_finished)


class PendingPods:
    def __init__(self, changes: Changes) -> None:
        self.by_key: dict[str, Pod] = {}
        self.by_claim: SetIndex[str, Pod] = SetIndex()
        self.nominated_to: SetIndex[str, Pod] = SetIndex()  # by node; gated pods are left out
        changes.subscribe(Pod, self._pod_changed)

    def _pod_changed(self, change: Change[Pod]) -> None:
        if old := self.by_key.pop(change.latest.key, None):
            self.nominated_to.discard(old.status.nominated_node_name, old)
            for key in old.claim_keys():
                self.by_claim.discard(key, old)
        if (new := change.new) and is_pending(new):
            self.by_key[new.key] = new
            if new.status.nominated_node_name and not new.spec.scheduling_gates:
                self.nominated_to.add(new.status.nominated_node_name, new)
            for key in new.claim_keys():
                self.by_claim.add(key, new)
