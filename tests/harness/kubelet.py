"""The kubelet's part in one replica: the shipped liveness probe of the scheduler's container."""

import signal

from tests.harness.process import Background, answers_ok, local_session
from tests.harness.stage import shipped_pod_spec

_SPEED_UP = 10
_FIRST_BACK_OFF = 10  # seconds; the very first restart has none


class Kubelet(Background):
    """Restarts the scheduler when the probe fails. It never restarts the extender."""

    def __init__(self, extender, scheduler):
        super().__init__()
        pod = shipped_pod_spec()
        self._probe = pod["containers"][0]["livenessProbe"]
        listeners = {pod["initContainers"][0]["ports"][0]["containerPort"]: extender.probe_url}
        self._url = listeners[self._probe["httpGet"]["port"]] + self._probe["httpGet"]["path"]
        self._scheduler = scheduler
        self.kills = 0
        self.probes = 0

    def run(self):
        while self._watch_until_dead():
            self.kills += 1
            self._scheduler.stop(signal.SIGTERM)
            if not self.stopping.wait((self.kills - 1) * _FIRST_BACK_OFF):
                self._scheduler.start()

    def _watch_until_dead(self):
        failures = 0
        with local_session() as session:
            while not self.stopping.wait(self._probe["periodSeconds"] / _SPEED_UP):
                is_alive = answers_ok(session, self._url, self._probe["timeoutSeconds"])
                self.probes += 1
                failures = 0 if is_alive else failures + 1
                if failures == self._probe["failureThreshold"]:
                    return True
        return False
