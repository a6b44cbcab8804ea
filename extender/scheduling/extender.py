"""Filter, prioritize, preempt and bind, free of HTTP."""

from collections.abc import Iterator, Set
from contextlib import contextmanager

from extender import log, metrics
from extender.client.api import Api, ApiError
from extender.client.events import Outbox
from extender.cluster.view import Cluster
from extender.holds.decider import Decider
from extender.holds.lost_nominations import LostNominations
from extender.holds.rivals import Rivals
from extender.objects.meta import key_of
from extender.objects.pod import Pod
from extender.rules.evaluate import evaluate
from extender.rules.model import Undecided, Victims
from extender.rules.scoring import Scores, score
from extender.scheduling.bind.binder import BindRequest
from extender.scheduling.bind.reservation import BindError
from extender.scheduling.filter.filter import Candidates, Filter
from extender.scheduling.live import Live
from extender.scheduling.wakeups.refused import RefusedPods
from extender.settings import Settings

_MOST_SCORED = 64  # a pod's bind call follows its prioritize call at once
# The scheduler gates a pod while it preempts. If the victim left during our calls, no deletion
# follows to lift the gate, and only a write to the pod does (kubernetes/kubernetes#141694).
_AFTER_PREEMPTION_SECONDS = 2


class Extender:
    """With no `api` the view is a fixed one, and nothing is ever written.

    Each verb raises `Undecided` while the view cannot be trusted.
    """

    def __init__(self, cluster: Cluster, settings: Settings, api: Api | None = None) -> None:
        self.cluster = cluster
        self.settings = settings
        self.refused = RefusedPods(cluster, settings)
        self.decider = Decider(cluster, settings, api.credentials.namespace if api else None)
        self.rivals, outbox = Rivals(cluster, settings), Outbox()
        self._lost_nominations = LostNominations(cluster, self.rivals, outbox)
        self._scored: dict[str, Scores] = {}  # by pod UID, until its bind
        self.live: Live | None = None
        if api:
            self.live = Live(
                cluster, self.refused, self.decider, self.rivals, outbox, api, settings
            )
        cluster.once_started(self.decider.start)
        self._filter = Filter(cluster, self.refused, bool(api) and not settings.serve_bind)

    def why_unready(self) -> str | None:
        return self.live.why_unready() if self.live else None

    def why_unhealthy(self) -> str | None:
        return self.live.why_unhealthy() if self.live else None

    def filter(
        self, pod: Pod, candidates: Candidates, shortlist: bool = False
    ) -> tuple[list[str], dict[str, str]]:
        """The nodes that pass, and a reason for each other one.

        A shortlist leaves out what the scheduler would throw away: nodes beyond those that it
        would have scored, and all reasons if any node passes.
        """
        names = candidates.names
        with self._deciding():
            self._scored.pop(pod.uid, None)
            passed, verdicts = self._filter.run(pod, candidates, shortlist)
            if self.live:
                self.live.early_nominator.note_filter(pod)

        refusals = [] if shortlist and passed else [r for v in verdicts for r in v.refusals]
        reasons: dict[str, str] = {}
        for reason, nodes, _ in refusals:
            reasons.update(dict.fromkeys(nodes, reason.text))
        causes = sorted({refusal.reason.cause for refusal in refusals})
        for cause in causes:
            metrics.REFUSALS.labels(cause).inc()
        log.info("filter", pod=pod.key, nodes=len(names), passed=len(passed), causes=causes)
        return passed, reasons

    def prioritize(self, pod: Pod, candidates: Candidates) -> dict[str, int]:
        """Scores from 0 to 10. A node that is left out scores 0."""
        with self._deciding():
            verdict = self._filter.verdict_for_scoring(pod, candidates)
            self._scored[pod.uid] = scored = score(verdict, pack=self.settings.scoring == "pack")
            if len(self._scored) > _MOST_SCORED:
                del self._scored[next(iter(self._scored))]
        scores = scored.by_node
        log.debug("prioritize", pod=pod.key, nodes=len(candidates.names), scored=len(scores))
        return scores

    def preempt(self, pod: Pod, nodes: set[str], victims: Victims) -> Set[str]:
        """The candidates on which evicting the victims would let the pod have its volumes."""
        with self._deciding():
            is_held = self._must_not_preempt(pod)
            verdict = evaluate(self.cluster, pod, set() if is_held else nodes, victims=victims)
            kept = verdict.without_avoided().fits or verdict.fits
            if kept:
                self._lost_nominations.note_preemption(pod)
                self.refused.wake_after(pod, _AFTER_PREEMPTION_SECONDS)
        log.info("preempt", pod=pod.key, nodes=len(nodes), kept=len(kept), held=is_held)
        return kept

    def bind(self, request: BindRequest) -> str:
        """Returns why the pod was not bound, or nothing if it was."""
        outcome, message = "bound", ""
        with self.cluster.lock:
            self._filter.note_bind()
            scored = self._scored.pop(request.uid, None)
        why = scored.explain(request.node) if scored else "not scored, as when one node fits"
        try:
            if self.live is None:
                raise BindError("denied", "bind needs a live cluster, not --state or --demo")
            if problem := self.why_unready():
                raise BindError("unavailable", problem)
            self.live.binder.bind(request)
        except BindError as error:
            outcome, message = error.outcome, str(error)
        except ApiError as error:
            outcome, message = "failed", str(error)
        pod = key_of(request.namespace, request.name)
        if message:  # whatever it has taken is in the view, so no later pod need wait for it
            with self.cluster.lock:
                self.cluster.passed.forget(pod)
        metrics.BINDS.labels(outcome).inc()
        log.info("bind", pod=pod, node=request.node, outcome=outcome, error=message, score=why)
        return message

    def _must_not_preempt(self, pod: Pod) -> bool:
        if pause := self._lost_nominations.pause_left(pod):
            self.refused.wake_after(pod, pause)
            return True
        return self.refused.delays_preemption(pod)

    @contextmanager
    def _deciding(self) -> Iterator[None]:
        if problem := self.why_unready():
            raise Undecided(problem)
        with self.cluster.lock:
            yield
