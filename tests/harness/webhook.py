"""An admission webhook on loopback, which the real API server calls."""

import base64
import json
import ssl
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import trustme

from tests.harness.api import path_of
from tests.harness.process import wait_for

_CONFIGURATIONS = "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations"


class Webhook(ThreadingHTTPServer):
    """In force for the length of a `with` block, for writes to resources such as `pods/binding`.

    `review` gets each AdmissionRequest, and may take its time. It returns None to admit the write,
    a JSON patch to change the object, or an HTTP status with which to fail. A test may replace it.
    """

    daemon_threads = True
    request_queue_size = 1024

    def __init__(self, plane, review, *resources, operations=("CREATE", "UPDATE")):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.review = review
        self.requests = []
        self.probes = 0
        self._api = plane.api
        self._name = f"webhook-{self.server_port}"
        self._rule = {"resources": resources, "operations": operations}
        self._authority = trustme.CA()
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self._authority.issue_cert("127.0.0.1").configure_cert(tls)
        self.socket = tls.wrap_socket(self.socket, server_side=True, do_handshake_on_connect=False)

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()
        # The API server takes a moment to notice a configuration. The probe shows when it has.
        probe = self._hook("probe", {"resources": ["configmaps"], "operations": ["CREATE"]})
        probe["objectSelector"] = {"matchLabels": {"probe": self._name}}
        hooks = [self._hook("review", self._rule), probe]
        self._api.call(
            "POST", _CONFIGURATIONS, {"metadata": {"name": self._name}, "webhooks": hooks}
        )
        wait_for(self._is_called, "the webhook to take effect")
        return self

    def __exit__(self, *_):
        self._api.call("DELETE", f"{_CONFIGURATIONS}/{self._name}")
        wait_for(lambda: not self._is_called(), "the webhook to be forgotten")
        self.shutdown()
        self.server_close()

    def handle_error(self, request, client_address):
        """The API server hangs up on a review that takes too long."""

    def _hook(self, path, rule):
        return {
            "name": f"{path}.example.com",
            "clientConfig": {
                "url": f"https://127.0.0.1:{self.server_port}/{path}",
                "caBundle": base64.b64encode(self._authority.cert_pem.bytes()).decode(),
            },
            "rules": [{"apiGroups": [""], "apiVersions": ["v1"], **rule}],
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "timeoutSeconds": 30,
        }

    def _is_called(self):
        before = self.probes
        probe = {"metadata": {"name": "probe", "labels": {"probe": self._name}}}
        self._api.call("POST", path_of("ConfigMap"), probe, dryRun="All")
        return self.probes > before


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def do_POST(self):
        review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        request, outcome = review.pop("request"), None
        if self.path.startswith("/probe"):
            self.server.probes += 1
        else:
            self.server.requests.append(request)
            outcome = self.server.review(request)
        review["response"] = {"uid": request["uid"], "allowed": True}
        if isinstance(outcome, list):
            patch = base64.b64encode(json.dumps(outcome).encode()).decode()
            review["response"] |= {"patchType": "JSONPatch", "patch": patch}
        body = json.dumps(review).encode()
        self.send_response(outcome if isinstance(outcome, int) else 200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)
