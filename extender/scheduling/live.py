"""All that runs only against a live cluster: the watches, all that writes, and their threads."""

import threading
from collections.abc import Callable
from functools import partial

from extender import log
from extender.client.api import Api
from extender.client.events import Outbox
from extender.client.watches import Watches
from extender.cluster.view import Cluster
from extender.holds.binds import BindHolds
from extender.holds.decider import Decider
from extender.holds.early_nominations import EarlyNominator
from extender.holds.keeper import Keeper
from extender.holds.new_nodes import NewNodes
from extender.holds.nominations import Nominations
from extender.holds.placeholders import Placeholders
from extender.holds.rivals import Rivals
from extender.holds.trail import Trail
from extender.objects.pod import DEFAULT_SCHEDULER
from extender.scheduling.bind.binder import Binder
from extender.scheduling.wakeups.refused import RefusedPods
from extender.scheduling.wakeups.waker import Waker
from extender.settings import Settings

Task = Callable[[threading.Event], None]  # runs until the event is set

_SYNC_POLL_SECONDS = 0.05
_TICK_SECONDS = 0.5
_HANG_UP_SECONDS = 2


class Live:
    def __init__(
        self,
        cluster: Cluster,
        refused: RefusedPods,
        decider: Decider,
        rivals: Rivals,
        outbox: Outbox,
        api: Api,
        settings: Settings,
    ) -> None:
        self._cluster = cluster
        self._decider = decider
        self._stopping = threading.Event()
        self._threads: list[threading.Thread] = []
        self.api = api
        self.outbox = outbox
        self.watches = Watches(api, cluster, settings)
        self.placeholders = Placeholders(cluster, api)
        self._trail = Trail(cluster, outbox)
        # The default scheduler needs no placeholder if it asks us, and would keep the holder out.
        self._keeper = (
            None
            if DEFAULT_SCHEDULER in settings.scheduler_names
            else Keeper(cluster, self.placeholders, rivals, self._trail)
        )
        self._new_nodes = NewNodes(cluster, api, self.placeholders, outbox, settings)
        self._nominations = Nominations(cluster, api)
        self.early_nominator = EarlyNominator(cluster, self._nominations, settings)
        holds = BindHolds(decider, rivals, self._nominations, self.placeholders, self._keeper)
        self.binder = Binder(cluster, api, self.watches, holds, settings, self._stopping)
        self._waker = Waker(cluster, refused, api, settings)

    def is_current(self) -> bool:
        return self.watches.is_current

    def start(self) -> None:
        for informer in self.watches.informers:
            self.run(f"watch of {informer.kind.plural}", informer.run)
        for optional in self.watches.optional_informers:
            self.run(f"watch of {optional.kind.resource}", partial(self._once_synced, optional.run))
        self.run("wake-ups", partial(self._once_synced, self._waker.run))
        self.run("nominations", self._nominations.run)
        self.run("early nominations", partial(self.early_nominator.run, self.is_current))
        if self._keeper:
            self.run("placeholders", partial(self._keeper.run, self.is_current))
        self.run("new nodes", partial(self._new_nodes.run, self.is_current))
        self.run("events", partial(self.outbox.run, self.api))
        self.run("expiry", self._expire)
        self.run("hang-ups", self._look_for_hang_ups)

    def run(self, name: str, task: Task) -> None:
        """Start a task whose death makes the process unhealthy."""

        def logged() -> None:
            try:
                task(self._stopping)
            except Exception:
                log.exception("thread died", thread=name)

        thread = threading.Thread(target=logged, name=name, daemon=True)
        thread.start()
        self._threads.append(thread)

    def stop(self) -> None:
        self._stopping.set()
        self.binder.waiting.wake_all()
        self.placeholders.stop()

    def why_unhealthy(self) -> str | None:
        dead = [thread.name for thread in self._threads if not thread.is_alive()]
        return f"thread died: {', '.join(dead)}" if dead and not self._stopping.is_set() else None

    def why_unready(self) -> str | None:
        if self._stopping.is_set():
            return "the extender is stopping"
        return self.why_unhealthy() or self.watches.why_unready()

    def _once_synced(self, task: Task, stopping: threading.Event) -> None:
        while not self.watches.has_synced:
            if stopping.wait(_SYNC_POLL_SECONDS):
                return
        task(stopping)

    def _expire(self, stopping: threading.Event) -> None:
        while not stopping.wait(_TICK_SECONDS):
            with self._cluster.lock, log.skip_on_error("expiry", "what was overdue"):
                self.binder.unconfirmed.roll_back_overdue(self.watches.is_current)
                for hold in self._decider.tick():
                    self._trail.lapsed(hold)
                self._cluster.passed.expire()
                if self.watches.is_current:  # otherwise a newer report may have been missed
                    self._cluster.ledger.expire()
                elif self.watches.has_synced:
                    self._cluster.ledger.pause()

    def _look_for_hang_ups(self, stopping: threading.Event) -> None:
        while not stopping.wait(_HANG_UP_SECONDS):
            self.binder.waiting.wake_abandoned()
