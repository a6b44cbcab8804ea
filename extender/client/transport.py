"""A requests session that reaches the API server the way a kubeconfig says."""

import ipaddress
import ssl
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

import requests
import urllib3
from requests.adapters import HTTPAdapter
from requests.structures import CaseInsensitiveDict
from requests.utils import get_environ_proxies, select_proxy

from extender.client.credentials import Credentials


def new_session(current: Callable[[], Credentials], connections: int) -> requests.Session:
    """`current` is asked for each request, so that renewed certificates take effect."""
    credentials = current()
    session = requests.Session()
    # Left to itself, requests lets REQUESTS_CA_BUNDLE and ~/.netrc override the kubeconfig.
    session.trust_env = False
    if proxy := credentials.proxy or _proxy_of_environment(credentials.server):
        # Go lets a SOCKS proxy resolve the server's name, which requests spells socks5h.
        session.proxies = {"all": proxy.replace("socks5://", "socks5h://", 1)}
    # A plain list comes in a chunk for each item, and those cost twice as much to read as gzip.
    session.headers.update({"User-Agent": "volume-extender", "Accept-Encoding": "gzip"})
    adapter = _Adapter(current, connections)
    session.mount("https://", adapter)
    session.mount("http://", adapter)
    if credentials.tls.verify_mode == ssl.CERT_NONE:  # the kubeconfig asked for it
        urllib3.disable_warnings(urllib3.exceptions.InsecureRequestWarning)
    return session


def _proxy_of_environment(server: str) -> str | None:
    """Like kubectl, this never sends loopback through HTTPS_PROXY."""
    host = urlsplit(server).hostname or ""
    with suppress(ValueError):
        if host == "localhost" or ipaddress.ip_address(host).is_loopback:
            return None
    return select_proxy(server, get_environ_proxies(server))


def send(
    session: requests.Session,
    method: str,
    url: str,
    headers: Mapping[str, str | None],
    body: bytes | None,
    timeouts: tuple[float, float],
) -> requests.Response:
    """`Session.request` without its cookies, redirects and parsing, which take half of its time.

    The caller reads the body.
    """
    request = requests.PreparedRequest()
    request.method, request.url, request.body = method, url, body
    request.headers = CaseInsensitiveDict(session.headers)  # type: ignore[arg-type]
    request.headers.update({name: value for name, value in headers.items() if value})
    request.prepare_content_length(body)
    adapter = session.get_adapter(url)
    return adapter.send(request, stream=True, timeout=timeouts, proxies=session.proxies)


class _Adapter(HTTPAdapter):
    def __init__(self, current: Callable[[], Credentials], connections: int) -> None:
        super().__init__(pool_maxsize=connections)
        self._current = current

    def build_connection_pool_key_attributes(self, *args: Any, **options: Any) -> Any:
        """These options reach direct and proxied connections alike."""
        host, _ = super().build_connection_pool_key_attributes(*args, **options)
        if host["scheme"] != "https":
            return host, {}
        credentials = self._current()
        return host, {
            "ssl_context": credentials.tls,
            "cert_reqs": credentials.tls.verify_mode,
            "server_hostname": credentials.server_name,
        }

    def proxy_manager_for(self, proxy: str, **options: Any) -> Any:
        if proxy.startswith("https://"):  # kubectl checks it against the cluster's authority too
            options["proxy_ssl_context"] = self._current().tls
        return super().proxy_manager_for(proxy, **options)

    def cert_verify(self, *args: Any, **options: Any) -> None:
        """requests would add the public authorities to those of the kubeconfig."""

    def add_headers(self, request: Any, **options: Any) -> None:
        """Each group to impersonate is a header of its own, which requests cannot express."""
        if impersonation := self._current().impersonation:
            request.headers = urllib3.HTTPHeaderDict([*request.headers.items(), *impersonation])
