"""The extender and kube-scheduler, as the processes that users run."""

import json
import secrets
import signal

import yaml

from tests.harness.forked import Fork
from tests.harness.plane import ROOT
from tests.harness.process import Process, answers_ok, free_port, local_session, metric

SHIPPED_URL = "http://127.0.0.1:8888"


def binding_args(pod, node):
    meta = pod["metadata"]
    ids = {"PodName": meta["name"], "PodNamespace": meta["namespace"], "PodUID": meta["uid"]}
    return {**ids, "Node": node}


class Server(Process):
    def __exit__(self, *_):
        self.session.close()
        super().__exit__()

    def wait_ready(self, timeout=90):
        try:
            self.wait_until(self.is_ready, timeout)
        except BaseException:
            self.__exit__()
            raise
        return self


class ExtenderProcess(Server):
    """Runs `command`, or by default a fork."""

    default_command = None

    def __init__(self, directory, *source, settings=None, command=None, **options):
        self.session = local_session()
        self.port, self.probe_port = free_port(), free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.probe_url = f"http://127.0.0.1:{self.probe_port}"
        config = directory / f"settings-{self.port}.yaml"
        config.write_text(json.dumps(settings or {}))
        flags = [
            f"--config={config}",
            f"--listen=127.0.0.1:{self.port}",
            f"--probe-listen=127.0.0.1:{self.probe_port}",
        ]
        log = directory / f"extender-{self.port}.log"
        self._program = command or self.default_command
        line = [*(self._program or ["volume-extender"]), "serve", *source, *flags]
        super().__init__(line, log, **{"cwd": ROOT} | options)

    def start(self):
        if self._program:
            super().start()
        else:
            self.child = Fork(self.command[1:], self.log, self.log)

    def is_ready(self):
        return answers_ok(self.session, f"{self.url}/readyz")

    def probe(self, path):
        """The status and the text, from the probe listener."""
        response = self.session.get(self.probe_url + path, timeout=30)
        return response.status_code, response.text

    def post(self, verb, body, timeout=60):
        return self.session.post(f"{self.url}/{verb}", json=body, timeout=timeout)

    def filter(self, pod, names):
        return self.post("filter", {"Pod": pod, "NodeNames": names}).json()

    def bind(self, pod, node, timeout=60):
        """The error, which is empty on success."""
        return self.post("bind", binding_args(pod, node), timeout).json()["Error"]

    def metric(self, name):
        page = self.session.get(f"{self.url}/metrics", timeout=10).text
        return metric(page, f"volume_extender_{name}")

    def logged(self, message=None):
        entries = map(json.loads, self.log.read_text().split("\n")[:-1])
        return [entry for entry in entries if message in (None, entry["msg"])]

    @property
    def worker_pid(self):
        *_, booted = (line["msg"] for line in self.logged() if "Booting" in line["msg"])
        return int(booted.split()[-1])

    def terminate(self):
        return self.stop(signal.SIGTERM)


def shipped_config(name, extender_url):
    text = (ROOT / "config" / name).read_text()
    return yaml.load(text.replace(SHIPPED_URL, extender_url), yaml.CSafeLoader)


def stock_config(**more):
    """The stock scheduler, under the profile name that the tests' pods ask for."""
    return {
        "apiVersion": "kubescheduler.config.k8s.io/v1",
        "kind": "KubeSchedulerConfiguration",
        "profiles": [{"schedulerName": "volume-scheduler"}],
        **more,
    }


class SchedulerProcess(Server):
    """Of the configuration, only the kubeconfig and leader election are changed."""

    has_port = False  # which serves its metrics, but triples the CPU time of its start

    def __init__(self, plane, config, *flags, token=None, elect=False):
        self.session = local_session()
        self.session.verify = str(plane.ca)
        self._port = free_port() if self.has_port else 0
        kubeconfig = str(plane.kubeconfig(token or plane.scheduler_token))
        config = {**config, "clientConnection": {"kubeconfig": kubeconfig}}
        config["leaderElection"] = {**config.get("leaderElection", {}), "leaderElect": elect}
        path = plane.directory / f"scheduler-{secrets.token_hex(4)}.yaml"
        path.write_text(json.dumps(config))
        command = [
            plane.bin / "kube-scheduler",
            f"--config={path}",
            "--vmodule=server=3",
            "--bind-address=127.0.0.1",
            f"--secure-port={self._port}",
            *plane.tls_flags,
            "--authorization-always-allow-paths=/metrics",
            *flags,
        ]
        super().__init__(command, path.with_suffix(".log"))

    def is_ready(self):
        return b"Handlers synced" in self.log.read_bytes()

    def metrics(self):
        return self.session.get(f"https://127.0.0.1:{self._port}/metrics", timeout=30).text
