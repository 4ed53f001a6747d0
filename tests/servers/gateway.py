"""A reverse proxy, such as the ingress in front of a cluster's job server."""

import select
import socket
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler

from servers.listener import Listener


class _Relay(BaseHTTPRequestHandler):
    def relay(self):
        gateway, request = self.server, f"{self.command} {self.path}"
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        gateway.requests.append(request)
        if not gateway.passes_websockets:
            del self.headers["Upgrade"]
        if "Upgrade" not in self.headers:
            del self.headers["Connection"]
            self.headers["Connection"] = "close"
        fault = gateway.fault(request)
        if fault == "502":
            self.send_error(502)
        if fault in ("502", "hang up"):
            return
        with socket.create_connection(("127.0.0.1", gateway.upstream_port)) as upstream:
            headers = [f"{name}: {value}" for name, value in self.headers.items()]
            upstream.sendall("\r\n".join([self.requestline, *headers, "", ""]).encode() + body)
            if fault == "504 after passing it on":
                upstream.recv(1)
                self.send_error(504)
            else:
                self.pump(upstream)

    do_GET = do_PUT = do_POST = do_DELETE = relay

    def pump(self, upstream):
        other = {upstream: self.connection, self.connection: upstream}
        idle = self.server.idle_seconds if "Upgrade" in self.headers else None
        with suppress(ConnectionError):
            while ready := select.select(list(other), [], [], idle)[0]:
                if not (data := ready[0].recv(65536)):
                    return
                other[ready[0]].sendall(data)

    def log_message(self, *_):
        pass


class Gateway(Listener):
    def __init__(self, upstream_port):
        super().__init__(("127.0.0.1", 0), _Relay)
        self.upstream_port, self.url = upstream_port, f"http://127.0.0.1:{self.server_port}"
        self.requests = []
        self.fault = lambda request: None  # or "502", "hang up" or "504 after passing it on"
        self.passes_websockets = True
        self.idle_seconds = None  # after which it drops a silent WebSocket
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def close(self):
        self.shutdown()
        self.server_close()
