"""A stand-in for the Hugging Face Hub, with commits, paged listings and gated repositories.

Like the Hub, it limits requests in fixed windows, and redirects large files to another host.

from servers.hub import hub

hub.publish("datasets/owner/name", {"README.md": b"...", "fr/train-0.parquet": b"..."})
hub.publish("owner/model", {"tokenizer.json": b"..."})
"""

import hashlib
import json
import math
import re
import threading
import time
from collections import Counter
from http.server import BaseHTTPRequestHandler
from urllib.parse import parse_qs, unquote, urlsplit

import pytest

from internals import storage_hub
from servers.listener import Listener

PAGE = 1000
LIMITS = {"api": 1000, "resolvers": 5000}  # of a free account
WINDOW_SECONDS = 300
_LARGE = (".parquet", ".arrow", ".gz", ".zst")
_API = re.compile(r"/api/(?:models/)?((?:datasets/)?[^/]+/[^/]+)(?:/([\w-]+)/([^/]+)/?(.*))?")
_FILE = re.compile(r"/((?:datasets/)?[^/]+/[^/]+)/(resolve)/([^/]+)/(.*)")


def card(subsets):
    """A README.md for `{subset: {split: pattern}}`."""
    lines = ["---", "configs:"]
    for name, splits in subsets.items():
        lines += [f"- config_name: {name}", "  data_files:"]
        lines += [f"  - {{split: {split}, path: '{path}'}}" for split, path in splits.items()]
    return "\n".join([*lines, "---", "Stand-in data.", ""]).encode()


def _oid(data):
    """A file is bytes, or else has a length, slices and an `oid`."""
    return getattr(data, "oid", None) or hashlib.sha1(data).hexdigest()


def _entry(path, data):
    kind = "directory" if data is None else "file"
    return {"type": kind, "path": path, "size": len(data or b""), "oid": _oid(data or b"")}


def _tree(files):
    """Files and folders by path; a folder's content is None."""
    folders = {path[: slash.start()] for path in files for slash in re.finditer("/", path)}
    return dict.fromkeys(folders) | files


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle_request(self):
        hub, url = self.server.hub, urlsplit(self.path)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.limit_headers = {}
        time.sleep(hub.delay)
        if self.server is hub.cdn:
            return self.send_range(hub.blobs[url.path[1:]], {})
        hub.requests.append((self.command, self.path))
        is_allowed, self.limit_headers = hub.admit(
            "api" if url.path[:5] == "/api/" else "resolvers"
        )
        if not is_allowed:
            return self.answer(429, {})
        match = _API.fullmatch(url.path) or _FILE.fullmatch(url.path)
        if not match or match[1] not in hub.repositories:
            return self.answer(404, {"X-Error-Code": "RepoNotFound"})
        name, action, revision, path = (unquote(part or "") for part in match.groups())
        commits = hub.repositories[name]
        commit = list(commits)[-1] if revision in ("", "main") else revision
        if commit not in commits:
            return self.answer(404, {"X-Error-Code": "RevisionNotFound"})
        files = commits[commit]
        if action == "resolve":
            token = hub.gates.get(name)
            if token and self.headers.get("Authorization") != f"Bearer {token}":
                return self.answer(401, {"X-Error-Code": "GatedRepo"})
            return self.send_file(files.get(path), commit, path.endswith(_LARGE))
        if action == "tree":
            return self.send_tree(hub.trees[commit], path, parse_qs(url.query.lower()), url.path)
        if action == "paths-info":
            form = parse_qs(body.decode())
            tree = hub.trees[commit]
            return self.send_json([_entry(p, tree[p]) for p in form["paths"] if p in tree])
        return self.send_json({"id": name.removeprefix("datasets/"), "sha": commit})

    do_GET = do_HEAD = do_POST = handle_request

    def send_file(self, data, commit, is_large):
        if data is None:
            return self.answer(404, {"X-Error-Code": "EntryNotFound", "X-Repo-Commit": commit})
        oid, hub = _oid(data), self.server.hub
        if not is_large:
            return self.send_range(data, {"ETag": f'"{oid}"', "X-Repo-Commit": commit})
        hub.blobs[oid] = data
        linked = {"X-Linked-ETag": f'"{oid}"', "X-Linked-Size": len(data), "X-Repo-Commit": commit}
        location = f"http://127.0.0.1:{hub.cdn.server_port}/{oid}"
        return self.answer(302, {**linked, "Location": location})

    def send_range(self, data, headers):
        wanted = re.fullmatch(r"bytes=(\d+)-(\d*)", self.headers.get("Range", ""))
        if not wanted:
            return self.answer(200, headers, data[:])
        start, last = int(wanted[1]), min(int(wanted[2] or len(data)), len(data) - 1)
        if start > last:
            return self.answer(416, headers)
        headers["Content-Range"] = f"bytes {start}-{last}/{len(data)}"
        return self.answer(206, headers, data[start : last + 1])

    def send_tree(self, tree, folder, query, address):
        if folder and tree.get(folder, b"") is not None:
            return self.answer(404, {"X-Error-Code": "EntryNotFound"})
        prefix = f"{folder}/" if folder else ""
        recursive = query.get("recursive") == ["true"]
        paths = sorted(path for path in tree if path.startswith(prefix))
        paths = [path for path in paths if recursive or "/" not in path[len(prefix) :]]
        start = int(query.get("cursor", [0])[0])
        following = f"{self.server.hub.endpoint}{address}?recursive={recursive}&cursor="
        more = {"Link": f'<{following}{start + PAGE}>; rel="next"'} if paths[start + PAGE :] else {}
        return self.send_json([_entry(path, tree[path]) for path in paths[start:][:PAGE]], more)

    def send_json(self, value, headers=()):
        self.answer(200, dict(headers), json.dumps(value).encode())

    def answer(self, status, headers, data=b""):
        self.send_response(status)
        for name, value in {**headers, **self.limit_headers, "Content-Length": len(data)}.items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.server.hub.count("bytes", len(data))
            self.wfile.write(data)

    def log_message(self, *_):
        pass


class Hub:
    def __init__(self):
        self.repositories, self.gates, self.requests = {}, {}, []
        self.trees, self.blobs = {}, {}
        self.delay, self.limits, self.window = 0, dict(LIMITS), WINDOW_SECONDS
        self.counts = Counter()  # requests of each kind, those "refused", and "bytes" sent
        self._used, self._started, self._lock = Counter(), time.monotonic(), threading.Lock()
        self._server, self.cdn = (Listener(("127.0.0.1", 0), _Handler) for _ in range(2))
        self.endpoint = f"http://127.0.0.1:{self._server.server_port}"
        self.environment = {"HF_ENDPOINT": self.endpoint}
        for server in (self._server, self.cdn):
            server.hub = self
            threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()

    def count(self, name, amount=1):
        with self._lock:
            self.counts[name] += amount

    def admit(self, kind):
        """Count a request. Returns whether it is within the limit, and the headers that say so."""
        window, elapsed = divmod(time.monotonic() - self._started, self.window)
        with self._lock:
            self._used[kind, window] += 1
            left = self.limits[kind] - self._used[kind, window]
        self.count(kind if left >= 0 else "refused")
        return left >= 0, {
            "RateLimit": f'"{kind}";r={max(left, 0)};t={math.floor(self.window - elapsed)}',
            "RateLimit-Policy": f'"fixed window";"{kind}";q={self.limits[kind]};w={self.window}',
        }

    def publish(self, name, files, token=None):
        """Make these files the head of `main`, and return the commit. A token gates them."""
        content = sorted((path, _oid(data)) for path, data in files.items())
        commit = hashlib.sha1(repr((name, content)).encode()).hexdigest()
        self.trees[commit] = _tree(files)
        self.repositories.setdefault(name, {})[commit] = dict(files)
        self.gates[name] = token
        return commit

    def close(self):
        for server in (self._server, self.cdn):
            server.shutdown()
            server.server_close()


@pytest.fixture
def hub(monkeypatch, tmp_path):
    """An empty Hub, which this process and its children use instead of the real one."""
    from huggingface_hub import HfFileSystem, constants

    server = Hub()
    monkeypatch.setenv("HF_ENDPOINT", server.endpoint)
    monkeypatch.setenv("HF_HOME", str(tmp_path / "hf"))
    monkeypatch.delenv("HF_TOKEN", raising=False)
    # The libraries read the environment when they are imported.
    template = server.endpoint + "/{repo_id}/resolve/{revision}/{filename}"
    monkeypatch.setattr(constants, "ENDPOINT", server.endpoint)
    monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hf" / "hub"))
    monkeypatch.setattr("datasets.config.HF_ENDPOINT", server.endpoint)
    monkeypatch.setattr(storage_hub, "_resume_at", 0.0)
    HfFileSystem.clear_instance_cache()
    yield server
    HfFileSystem.clear_instance_cache()
    server.close()
