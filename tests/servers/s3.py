"""An S3 server: MinIO if it is on the PATH, else moto.

    from servers.s3 import bucket, s3_server

Clients reach it through a relay, which can answer 503 or 501, be slow, go away, and count what
passes.
"""

import http.client
import json
import os
import shutil
import socket
import subprocess
import sys
import threading
import time
import uuid
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler

import botocore.session
import fsspec
import pytest
from s3fs import S3FileSystem

from servers.listener import Listener

KEY, SECRET = "testkey", "testsecret"
NOT_IMPLEMENTED = (
    b"<Error><Code>NotImplemented</Code><Message>A header you provided implies functionality "
    b"that is not implemented</Message></Error>"
)


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class _Relay(BaseHTTPRequestHandler):
    """One request a connection, so that a closed port cuts off every client at once."""

    def relay(self):
        store = self.server.store
        if self.headers.get("Expect") == "100-continue":
            self.wfile.write(b"HTTP/1.1 100 Continue\r\n\r\n")
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        store.requests.append((self.command, self.path))
        time.sleep(store.delay)
        if ("conditional writes" in store.lacks and "If-None-Match" in self.headers) or (
            "bulk deletes" in store.lacks and self.path.endswith("?delete")
        ):
            self.answer(501, [("Content-Length", len(NOT_IMPLEMENTED))], NOT_IMPLEMENTED)
            return
        if "real deletes" in store.lacks and self.command == "DELETE":
            self.answer(204, [], b"")
            return
        if store.refuse(self.command, self.path):
            self.answer(503, [("Content-Length", "0")], b"")
            return
        upstream = http.client.HTTPConnection("127.0.0.1", store.backend_port)
        upstream.request(self.command, self.path, body, dict(self.headers))
        response = upstream.getresponse()
        data = response.read()
        upstream.close()
        store.bytes_sent += len(data)
        self.answer(response.status, response.getheaders(), data)

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = relay

    def answer(self, status, headers, data):
        with suppress(ConnectionError):  # the client was killed
            self.send_response_only(status)
            for name, value in headers:
                if name.lower() not in ("connection", "transfer-encoding"):
                    self.send_header(name, value)
            self.send_header("Connection", "close")
            self.end_headers()
            self.wfile.write(data)

    def log_message(self, *_):
        pass


class S3Server:
    def __init__(self, folder):
        self.is_minio = shutil.which("minio") is not None  # moto accepts any secret
        self.port, self.backend_port = free_port(), free_port()
        self.endpoint = f"http://127.0.0.1:{self.port}"
        self.environment = {
            "AWS_ACCESS_KEY_ID": KEY,
            "AWS_SECRET_ACCESS_KEY": SECRET,
            "AWS_ENDPOINT_URL": self.endpoint,
        }
        self.requests, self.bytes_sent = [], 0
        self.reset()
        self._process = self._start(folder)
        self._listen()

    def reset(self):
        self.refuse = lambda method, path: False  # which requests get a 503
        self.delay = 0.0  # seconds added to each request
        self.lacks = set()  # of "conditional writes", "bulk deletes" and "real deletes"

    def _start(self, folder):
        if self.is_minio:
            address = ["--address", f"127.0.0.1:{self.backend_port}"]
            command = ["minio", "server", str(folder), *address]
        else:
            address = ["-H", "127.0.0.1", "-p", str(self.backend_port)]
            command = [sys.executable, "-m", "moto.server", *address]
        settings = {"MINIO_ROOT_USER": KEY, "MINIO_ROOT_PASSWORD": SECRET}
        settings |= dict.fromkeys(("MINIO_UPDATE", "MINIO_BROWSER", "MINIO_CALLHOME_ENABLE"), "off")
        process = subprocess.Popen(
            command, env=os.environ | settings, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        )
        deadline = time.monotonic() + 60
        while process.poll() is None and time.monotonic() < deadline:
            with suppress(OSError):
                probe = http.client.HTTPConnection("127.0.0.1", self.backend_port)
                probe.request("GET", "/minio/health/cluster" if self.is_minio else "/")
                if probe.getresponse().status == 200:
                    return process
            time.sleep(0.05)
        process.kill()
        raise RuntimeError(f"{command} did not start")

    def _listen(self):
        self._relay = Listener(("127.0.0.1", self.port), _Relay)
        self._relay.store = self
        threading.Thread(target=self._relay.serve_forever, args=(0.02,), daemon=True).start()

    def _stop_listening(self):
        self._relay.shutdown()
        self._relay.server_close()

    def new_bucket(self):
        name = f"test-{uuid.uuid4().hex[:12]}"
        direct = f"http://127.0.0.1:{self.backend_port}"
        fsspec.filesystem("s3", key=KEY, secret=SECRET, endpoint_url=direct).mkdir(name)
        return f"s3://{name}"

    def credentials(self, policy):
        """The environment of a user who may do only what this IAM policy allows. Needs MinIO."""
        tokens = botocore.session.Session().create_client(
            "sts",
            "us-east-1",
            endpoint_url=f"http://127.0.0.1:{self.backend_port}",
            aws_access_key_id=KEY,
            aws_secret_access_key=SECRET,
        )
        given = tokens.assume_role(
            RoleArn="arn:aws:iam::0:role/test", RoleSessionName="test", Policy=json.dumps(policy)
        )["Credentials"]
        return {
            "AWS_ACCESS_KEY_ID": given["AccessKeyId"],
            "AWS_SECRET_ACCESS_KEY": given["SecretAccessKey"],
            "AWS_SESSION_TOKEN": given["SessionToken"],
        }

    @contextmanager
    def overloaded(self):
        """Every request gets a 503."""
        before, self.refuse = self.refuse, lambda method, path: True
        try:
            yield
        finally:
            self.refuse = before

    @contextmanager
    def down(self):
        """Connections are refused."""
        self._stop_listening()
        try:
            yield
        finally:
            self._listen()

    def close(self):
        self._stop_listening()
        self._process.kill()
        self._process.wait()


@pytest.fixture(scope="session")
def s3_server(tmp_path_factory):
    """Give `s3_server.environment` to processes that outlive a test, such as a Ray cluster."""
    server = S3Server(tmp_path_factory.mktemp("s3"))
    yield server
    server.close()


@pytest.fixture
def bucket(s3_server, monkeypatch):
    """The URL of an empty bucket, with the environment set for this process and its children."""
    for name, value in s3_server.environment.items():
        monkeypatch.setenv(name, value)
    S3FileSystem.clear_instance_cache()  # clients read the environment once
    yield s3_server.new_bucket()
    s3_server.reset()
    S3FileSystem.clear_instance_cache()
