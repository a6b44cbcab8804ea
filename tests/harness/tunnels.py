"""HTTP, HTTPS and SOCKS5 proxies, which lead to the test API server whatever they are asked for."""

import select
import socket
import ssl
import threading
from contextlib import suppress
from socketserver import StreamRequestHandler, ThreadingTCPServer


class Tunnel(ThreadingTCPServer):
    daemon_threads = True

    def __init__(self, scheme, plane):
        super().__init__(("127.0.0.1", 0), _Socks if scheme == "socks5" else _Connect)
        if scheme == "https":
            tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            tls.load_cert_chain(plane.certificate, plane.key)
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"{scheme}://127.0.0.1:{self.server_address[1]}"
        self.port = plane.port
        self.hosts = []  # those that clients asked for

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.05]).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Relay(StreamRequestHandler):
    def handle(self):
        self.server.hosts.append(self.greet())
        with suppress(OSError), socket.create_connection(("127.0.0.1", self.server.port)) as far:
            other = {far: self.connection, self.connection: far}
            while data := (ready := select.select(other, [], [])[0][0]).recv(1 << 16):
                other[ready].sendall(data)


class _Connect(_Relay):
    def greet(self):
        target = self.rfile.readline().split()[1].decode()
        while self.rfile.readline().strip():
            pass
        self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
        return target.rpartition(":")[0]


class _Socks(_Relay):
    def greet(self):
        read = self.rfile.read
        read(read(2)[1])  # the methods on offer
        self.wfile.write(b"\x05\x00")
        assert read(4)[3] == 3, "expected a host name"
        host = read(read(1)[0]).decode()
        read(2)  # the port
        self.wfile.write(b"\x05\x00\x00\x01" + bytes(6))
        return host
