"""Stands between the extender and the real API server, to cause faults that it will not."""

import http.client
import json
import socket
import ssl
import threading
import time
from contextlib import closing, suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class FaultProxy(ThreadingHTTPServer):
    daemon_threads = True
    request_queue_size = 128

    def __init__(self, plane):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.plane = plane
        self.tls = ssl.create_default_context(cafile=plane.ca)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests = []  # (method, path)
        self.watch_delay = 0
        self.retry_after = 1
        self.flowing = threading.Event()  # while clear, watch events are held back
        self.flowing.set()
        self.answer = lambda method, path: None  # a status to give in the API server's place
        self.lose_answer = lambda method, path: False  # pass the request on, then hang up
        self.fate_of_new_watches = None  # see `end_watches`
        self.watches = set()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, kwargs={"poll_interval": 0.05}).start()
        return self

    def __exit__(self, *_):
        self.flowing.set()
        self.shutdown()
        self.end_watches("cut")
        self.server_close()

    def end_watches(self, how):
        """`end` or `cut` the open watches, let them `expire` with a 410, or make them `silent`."""
        for watch in list(self.watches):
            watch.fate = how
            with suppress(OSError):
                watch.upstream_socket.shutdown(socket.SHUT_RDWR)

    def handle_error(self, request, client_address):
        """Connections break here on purpose."""


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    fate = None

    def log_message(self, *_):
        pass

    def do_GET(self):
        proxy = self.server
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        proxy.requests.append((self.command, self.path))
        if status := proxy.answer(self.command, self.path):
            self._reply(status, HTTPStatus(status).phrase.encode())  # a real 429 is plain text too
            return
        up = http.client.HTTPSConnection("127.0.0.1", proxy.plane.port, context=proxy.tls)
        with closing(up):
            up.request(self.command, self.path, body, dict(self.headers))
            self.upstream_socket = up.sock
            with up.getresponse() as response:
                if proxy.lose_answer(self.command, self.path):
                    self.close_connection = True
                elif "watch=true" in self.path and response.status == 200:
                    self._stream(response)
                else:
                    self._reply(
                        response.status, response.read(), response.headers["Content-Encoding"]
                    )

    do_POST = do_PATCH = do_DELETE = do_GET

    def _reply(self, status, body, encoding=None):
        self.send_response(status)
        self.send_header("Content-Encoding", encoding or "identity")
        self.send_header("Retry-After", self.server.retry_after)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def _stream(self, response):
        self.send_response(200)
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        self.fate = self.server.fate_of_new_watches
        self.server.watches.add(self)
        with suppress(OSError, http.client.HTTPException):
            for line in () if self.fate else response:
                time.sleep(self.server.watch_delay)
                self.server.flowing.wait()
                if self.fate or not line.endswith(b"\n"):
                    break
                self._chunk(line)
        self.server.watches.discard(self)
        if self.fate == "expire":
            status = {"kind": "Status", "code": 410, "message": "too old resource version"}
            self._chunk(json.dumps({"type": "ERROR", "object": status}).encode() + b"\n")
        if self.fate == "silent":
            self.rfile.read(1)  # until the client gives up
        if self.fate in ("cut", "silent"):
            self.close_connection = True
        else:
            self._chunk(b"")

    def _chunk(self, data):
        self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))
