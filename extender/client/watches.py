"""The informers of all kinds, and whether the view that they fill is up to date."""

import gc

from extender import drivers, log
from extender.client.api import Api
from extender.client.informer import Informer
from extender.client.optional_informer import OptionalInformer
from extender.cluster.changes import Change
from extender.cluster.custom_resources import OPTIONAL_KINDS
from extender.cluster.view import Cluster
from extender.objects.kinds import SNAPSHOT_CONTENTS, SNAPSHOTS, VIEW_KINDS
from extender.objects.volumes import PersistentVolumeClaim
from extender.settings import Settings


class Watches:
    def __init__(self, api: Api, cluster: Cluster, settings: Settings) -> None:
        self._cluster = cluster
        self._stale_after = settings.stale_after
        self.has_synced = False
        self.informers = [
            Informer(api, cluster, kind, settings.watch_timeout, self._on_up) for kind in VIEW_KINDS
        ]
        # These have no say in whether the view is ready or current.
        self.optional_informers = [
            OptionalInformer(api, cluster, kind, settings.watch_timeout) for kind in OPTIONAL_KINDS
        ]
        cluster.changes.subscribe(PersistentVolumeClaim, self._claim_changed)

    @property
    def is_current(self) -> bool:
        """Whether every watch is open. Filter tolerates a short gap, but writes wait for this."""
        return self.has_synced and self._are_all_up()

    def why_unready(self) -> str | None:
        if self.is_current:
            return None
        worst = min(self.informers, key=lambda informer: informer.up_until)
        problem = f"{worst.kind.plural}: {worst.problem}"
        if not self.has_synced:
            return f"the cluster view has not synced yet ({problem})"
        if worst.downtime > self._stale_after:
            return f"the cluster view is stale, cut off for over {self._stale_after:g}s ({problem})"
        return None

    def _claim_changed(self, change: Change[PersistentVolumeClaim]) -> None:
        old, new = change
        if new and not old and not new.spec.volume_name and new.snapshot_source:
            for informer in self.optional_informers:
                if informer.kind in (SNAPSHOTS, SNAPSHOT_CONTENTS, *drivers.SNAPSHOT_KINDS):
                    informer.look_again()

    def _are_all_up(self) -> bool:
        now = self._cluster.clock.monotonic()
        return all(informer.up_until > now for informer in self.informers)

    def _on_up(self) -> None:
        with self._cluster.lock:
            if not self.has_synced and self._are_all_up():
                self._cluster.start()
                self._cluster.warm()
                gc.freeze()  # or each full collection would walk the indexes and stall a call
                self.has_synced = True
                sizes = {kind.plural: len(held) for kind, held in self._cluster.by_kind.items()}
                log.info("synced", **sizes)
