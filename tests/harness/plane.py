"""A real control plane on loopback: etcd, kube-apiserver and kube-controller-manager."""

import json
import secrets
import shutil
import signal
import subprocess
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

import trustme

from tests.harness import binaries
from tests.harness.api import Client, path_of
from tests.harness.etcd import Etcd
from tests.harness.manifests import flatten
from tests.harness.process import Process, answers_ok, free_port, wait_for

ROOT = Path(__file__).parents[2]
VOLUME_CONTROLLERS = "persistentvolume-binder,ephemeral-volume,pvc-protection,pv-protection"
WORKLOAD_CONTROLLERS = (
    f"{VOLUME_CONTROLLERS},statefulset,replicaset,deployment,job,daemonset,disruption,"
    "garbagecollector,resourcequota"
)
NAMESPACE = "volume-scheduler"  # where deploy/ installs to

_OWNERS = ["Deployment", "StatefulSet", "DaemonSet", "Job", "ReplicaSet"]
# What could refuse or slow a deletion.
_GUARDS = [
    "MutatingWebhookConfiguration",
    "ValidatingWebhookConfiguration",
    "ResourceQuota",
    "LimitRange",
    "PodDisruptionBudget",
]
_WIPED = [
    "Pod",
    "PersistentVolumeClaim",
    "PersistentVolume",
    "VolumeAttachment",
    "CSIStorageCapacity",
    "CSINode",
    "CSIDriver",
    "StorageClass",
    "Node",
]


def _is_owned(pod):
    owners = pod["metadata"].get("ownerReferences", [])
    return "deletionTimestamp" not in pod["metadata"] and any(o["kind"] in _OWNERS for o in owners)


def _write_certificates(directory):
    """With elliptic curves, since RSA would take a sixteenth of the API server's time."""
    authority = trustme.CA()
    issued = authority.issue_cert("127.0.0.1", "kubernetes")
    pems = authority.cert_pem, issued.cert_chain_pems[0], issued.private_key_pem
    paths = [directory / name for name in ("ca.crt", "server.crt", "server.key")]
    for pem, path in zip(pems, paths, strict=True):
        pem.write_to_path(path)
    return paths


class ControlPlane:
    """With `controllers=None` nothing changes the objects that a test writes."""

    def __init__(
        self, directory, controllers=VOLUME_CONTROLLERS, resync="2s", api_flags=(), objects=()
    ):
        self.directory = directory
        self.bin = binaries.directory()
        self.port = free_port()
        self.ca, self.certificate, self.key = _write_certificates(directory)
        self.tls_flags = f"--tls-cert-file={self.certificate}", f"--tls-private-key-file={self.key}"
        self.admin_token = secrets.token_hex(16)
        self.stock_scheduler_token = secrets.token_hex(16)
        self.api = Client(f"https://127.0.0.1:{self.port}", self.admin_token, self.ca)
        self._controllers = controllers
        self._resync = resync
        self._api_flags = api_flags
        self._objects = objects
        self._processes = []

    def __enter__(self):
        try:
            self._start_etcd()
            self._start_apiserver()
            if self._controllers:
                self._start_controllers()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.api.session.close()
        for process in reversed(self._processes):
            process.stop()

    def kubeconfig(self, token=None, *, server=None, namespace="default", cluster=(), **user):
        """A new file. The user is the admin, unless a token or other credentials are given."""
        reached = {"server": server or self.api.url, "certificate-authority": str(self.ca)}
        cluster = reached | dict(cluster)
        context = {"cluster": "test", "user": "test", "namespace": namespace}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "test",
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": "test", "user": user or {"token": token or self.admin_token}}],
            "contexts": [{"name": "test", "context": context}],
        }
        path = self.directory / f"kubeconfig-{secrets.token_hex(4)}"
        path.write_text(json.dumps(config))
        return path

    def kubectl(self, *arguments):
        options = [f"--kubeconfig={self.kubeconfig()}", f"--cache-dir={self.directory / 'kubectl'}"]
        done = subprocess.run(
            [self.bin / "kubectl", *options, *arguments],
            capture_output=True,
            text=True,
            timeout=120,
        )
        assert done.returncode == 0, done.stderr
        return done

    def token_of(self, account, namespace, **spec):
        path = path_of("ServiceAccount", account, namespace) + "/token"
        return self.api.call("POST", path, {"spec": {"expirationSeconds": 86400, **spec}})[
            "status"
        ]["token"]

    @cached_property
    def scheduler_token(self):
        """That of the shipped service account, so that every test proves the shipped rights."""
        self.kubectl("apply", "-k", ROOT / "deploy")
        if "deployment" in (self._controllers or ""):
            # The tests run the replicas as processes. As pods they would take the nodes' CPU.
            self.api.patch("Deployment", "volume-scheduler", {"spec": {"replicas": 0}}, NAMESPACE)
            wait_for(lambda: not self.api.list("Pod", NAMESPACE), "the Deployment's pods to go")
        return self.token_of("volume-scheduler", NAMESPACE)

    def store(self, *objects):
        """As they are, status and times included, and far quicker than creating them."""
        self.etcd.put(objects := list(flatten(objects)))
        for kind in {obj["kind"] for obj in objects}:
            self.api.list(kind)  # a consistent read, which waits for the server's cache

    def wipe(self):
        """Empty the default namespace, and delete nodes, storage and the extender's own pods."""
        if "garbagecollector" in (self._controllers or "") and self.etcd.clear(_GUARDS + _OWNERS):
            # Until a controller has seen its object go, it would replace the pods and claims.
            wait_for(lambda: not any(map(_is_owned, self.api.list("Pod"))), "garbage collection")
        self.etcd.clear(_GUARDS + _OWNERS + _WIPED, pods_of=[NAMESPACE])
        self.etcd.clear_events()

    def restart_apiserver(self):
        with self.outage():
            pass

    @contextmanager
    def outage(self):
        """The API server is down for the length of the block."""
        self.apiserver.stop()
        try:
            yield
        finally:
            self.apiserver.start()
            self._wait_for_apiserver()

    def back_up_etcd(self):
        self._copy_while_stopped("etcd", "etcd-backup")

    def restore_etcd(self):
        self._copy_while_stopped("etcd-backup", "etcd")

    def _copy_while_stopped(self, source, target):
        with self.outage():
            self._etcd_process.stop(signal.SIGTERM)
            shutil.rmtree(self.directory / target, ignore_errors=True)
            shutil.copytree(self.directory / source, self.directory / target)
            self._etcd_process.start()

    def _run(self, name, *flags):
        process = Process([self.bin / name, *flags], self.directory / f"{name}.log")
        self._processes.append(process)
        return process

    def _start_etcd(self):
        client, peer = (f"http://127.0.0.1:{free_port()}" for _ in range(2))
        self._etcd_process = self._run(
            "etcd",
            f"--data-dir={self.directory / 'etcd'}",
            "--unsafe-no-fsync",
            f"--quota-backend-bytes={8 << 30}",
            f"--listen-client-urls={client}",
            f"--advertise-client-urls={client}",
            f"--listen-peer-urls={peer}",
            f"--initial-advertise-peer-urls={peer}",
            f"--initial-cluster=default={peer}",
        )
        self._etcd_process.wait_until(lambda: answers_ok(self.api.session, f"{client}/health"))
        self.etcd = Etcd(client)
        self.etcd.fill(self._objects)

    def _start_apiserver(self):
        tokens = self.directory / "tokens.csv"
        tokens.write_text(
            f"{self.admin_token},admin,admin,system:masters\n"
            f"{self.stock_scheduler_token},system:kube-scheduler,scheduler\n"
        )
        self.apiserver = self._run(
            "kube-apiserver",
            f"--etcd-servers={self.etcd.url}",
            *self.tls_flags,
            f"--secure-port={self.port}",
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",
            "--service-cluster-ip-range=10.0.0.0/24",
            f"--token-auth-file={tokens}",
            "--authorization-mode=RBAC",
            "--service-account-issuer=https://kubernetes.default.svc",
            f"--service-account-key-file={self.key}",
            f"--service-account-signing-key-file={self.key}",
            "--disable-admission-plugins=ServiceAccount,TaintNodesByCondition",
            "--delete-collection-workers=8",
            *self._api_flags,
        )
        self._wait_for_apiserver()

    def _wait_for_apiserver(self):
        self.apiserver.wait_until(lambda: answers_ok(self.api.session, f"{self.api.url}/readyz"))
        self.apiserver.wait_until(lambda: self.api.get("Namespace", "default"))

    def _start_controllers(self):
        self._run(
            "kube-controller-manager",
            f"--kubeconfig={self.kubeconfig()}",
            f"--controllers={self._controllers}",
            f"--pvclaimbinder-sync-period={self._resync}",
            "--leader-elect=false",
            "--secure-port=0",
            "--kube-api-qps=2000",
            "--kube-api-burst=2000",
        )
