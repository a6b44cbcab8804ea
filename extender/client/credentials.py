"""Find the cluster as kubectl would. The official client serves here, and only as a loader."""

import logging
import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from logging.handlers import BufferingHandler
from pathlib import Path
from typing import Any


class CredentialsError(Exception):
    """No usable kubeconfig. The message is one line, and holds no secret."""


@dataclass(frozen=True, repr=False)
class Credentials:
    server: str
    namespace: str
    verify: str | bool
    client_certificate: tuple[str, str] | None
    server_name: str | None
    proxy: str | None
    # Gives the Authorization header, renewing a token that is known to have expired.
    authorization: Callable[[], str | None]


def load_credentials(kubeconfig: Path | None = None, context: str | None = None) -> Credentials:
    """From `kubeconfig`, else $KUBECONFIG, else ~/.kube/config, else the pod's service account."""
    from kubernetes.client import Configuration  # takes a quarter of a second

    search = os.environ.get("KUBECONFIG") or "~/.kube/config"
    paths = [kubeconfig] if kubeconfig else [Path(p).expanduser() for p in search.split(os.pathsep)]
    found = [path for path in paths if path.is_file()]
    if not found and (kubeconfig or context or "KUBERNETES_SERVICE_HOST" not in os.environ):
        raise CredentialsError(
            f"no cluster: there is no kubeconfig at {kubeconfig or search}; "
            "give --kubeconfig, --state or --demo"
        )
    config = Configuration()
    config.proxy = None  # it takes HTTPS_PROXY without a look at NO_PROXY
    source = ", ".join(map(str, found)) or "the service account"
    with _reading(source):
        namespace = _from_files(config, found, context) if found else _in_cluster(config)

    def authorization() -> str | None:
        with _reading(source):
            header: str = config.auth_settings().get("BearerToken", {}).get("value", "").strip()
        if not (header.isascii() and header.isprintable()):
            raise CredentialsError("the token holds characters that no token can have")
        return header or None

    return Credentials(
        server=config.host,
        namespace=namespace,
        verify=config.verify_ssl and (config.ssl_ca_cert or True),
        client_certificate=(config.cert_file, config.key_file) if config.cert_file else None,
        server_name=config.tls_server_name,
        proxy=config.proxy,
        authorization=authorization,
    )


@contextmanager
def _reading(source: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # the loader lets through whatever a malformed file provokes
        # Its messages can quote a whole user entry, token and all.
        cause = re.sub(r"/?\{.*\}", "", " ".join(str(error).split()))
        raise CredentialsError(f"cannot use {source}: {cause}") from None


def _from_files(config: Any, paths: list[Path], context: str | None) -> str:
    from kubernetes.config.kube_config import KubeConfigLoader, KubeConfigMerger

    merger = KubeConfigMerger(os.pathsep.join(map(str, paths)))
    # kubectl takes the first file's current context, where the loader would take the last.
    current = (file.get("current-context") for file in merger.config_files.values())
    context = context or next(filter(None, current), None)
    loader = KubeConfigLoader(merger.config, active_context=context, config_base_path=None)
    config.host = ""
    complaints = BufferingHandler(capacity=100)  # the loader only logs that an exec plugin failed
    logging.root.addHandler(complaints)
    try:
        loader.load_and_set(config)
    finally:
        logging.root.removeHandler(complaints)
    if not config.host:
        raise ValueError("the context's cluster has no server")
    # It would go on as nobody, which earns a 403 and not the 401 that leads to another try.
    user = loader._user or ()
    if ("exec" in user or "tokenFile" in user) and not (config.api_key or config.cert_file):
        said = [record.getMessage() for record in complaints.buffer if record.name == "root"]
        raise ValueError(said[-1] if said else "the token file is empty")
    return str(loader.current_context["context"].get("namespace") or "default")


def _in_cluster(config: Any) -> str:
    from kubernetes.config import incluster_config

    incluster_config.load_incluster_config(config)
    namespace = Path(incluster_config.SERVICE_TOKEN_FILENAME).with_name("namespace")
    return namespace.read_text().strip() if namespace.exists() else "default"
