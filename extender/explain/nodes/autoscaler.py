"""What a node autoscaler has said of a pod that no node has room for."""

from extender.explain.evidence.evidence import Evidence
from extender.explain.findings import Diagnosis, Finding, Notes, Status, Step
from extender.explain.words import duration, kubectl, quote
from extender.objects.pod import Pod

_NODE_SECONDS = 900  # cluster-autoscaler's own limit
_ADDING = ("TriggeredScaleUp", "Nominated")  # cluster-autoscaler's and Karpenter's
_NOT_ADDING = ("NotTriggerScaleUp", "FailedScaleUp")


def with_autoscaler(evidence: Evidence, pod: Pod, finding: Finding) -> Finding:
    event = evidence.history.latest(pod, (*_ADDING, *_NOT_ADDING))
    if event is None:
        return finding
    if event.reason in _NOT_ADDING:
        finding.quotes = [event]
        finding.add_notes([quote(event)])
        return finding
    waited = evidence.history.seconds_since(event.last_seen)
    notes: Notes = [
        f"{quote(event)} ({duration(waited)} ago)",
        Step("Wait for the node. If none comes in a few minutes:", kubectl("describe", pod)),
    ]
    return Finding(
        finding.cause if finding.cause is Diagnosis.STORAGE_FINE else Diagnosis.SCALING_UP,
        f"{finding.summary}; the autoscaler is adding a node",
        notes,
        Status.STUCK if waited > _NODE_SECONDS else Status.WAITING,
    )
