"""A stand-in for the Hugging Face Hub, with commits, paged listings and gated repositories.

from servers.hub import hub

hub.publish("datasets/owner/name", {"README.md": b"...", "fr/train-0.parquet": b"..."})
hub.publish("owner/model", {"tokenizer.json": b"..."})
"""

import hashlib
import json
import re
import threading
from http.server import BaseHTTPRequestHandler
from urllib.parse import parse_qs, unquote, urlsplit

import pytest

from servers.listener import Listener

PAGE = 50
_API = re.compile(r"/api/(?:models/)?((?:datasets/)?[^/]+/[^/]+)(?:/([\w-]+)/([^/]+)/?(.*))?")
_FILE = re.compile(r"/((?:datasets/)?[^/]+/[^/]+)/(resolve)/([^/]+)/(.*)")


def card(subsets):
    """A README.md for `{subset: {split: pattern}}`."""
    lines = ["---", "configs:"]
    for name, splits in subsets.items():
        lines += [f"- config_name: {name}", "  data_files:"]
        lines += [f"  - {{split: {split}, path: '{path}'}}" for split, path in splits.items()]
    return "\n".join([*lines, "---", "Stand-in data.", ""]).encode()


def _entry(path, data):
    kind = "directory" if data is None else "file"
    oid = hashlib.sha1(data or b"").hexdigest()
    return {"type": kind, "path": path, "size": len(data or b""), "oid": oid}


def _tree(files):
    """Files and folders by path; a folder's content is None."""
    folders = {path[: slash.start()] for path in files for slash in re.finditer("/", path)}
    return dict.fromkeys(folders) | files


class _Handler(BaseHTTPRequestHandler):
    def handle_request(self):
        hub, url = self.server.hub, urlsplit(self.path)
        hub.requests.append((self.command, self.path))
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
            return self.send_file(files.get(path), commit)
        if action == "tree":
            return self.send_tree(_tree(files), path, parse_qs(url.query.lower()), url.path)
        if action == "paths-info":
            form = parse_qs(self.rfile.read(int(self.headers["Content-Length"])).decode())
            tree = _tree(files)
            return self.send_json([_entry(p, tree[p]) for p in form["paths"] if p in tree])
        return self.send_json({"id": name.removeprefix("datasets/"), "sha": commit})

    do_GET = do_HEAD = do_POST = handle_request

    def send_file(self, data, commit):
        if data is None:
            return self.answer(404, {"X-Error-Code": "EntryNotFound", "X-Repo-Commit": commit})
        headers = {"ETag": f'"{hashlib.sha1(data).hexdigest()}"', "X-Repo-Commit": commit}
        wanted = re.fullmatch(r"bytes=(\d+)-(\d*)", self.headers.get("Range", ""))
        if wanted:
            data = data[int(wanted[1]) : int(wanted[2] or len(data)) + 1]
        return self.answer(206 if wanted else 200, headers, data)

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
        for name, value in {**headers, "Content-Length": len(data)}.items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(data)

    def log_message(self, *_):
        pass


class Hub:
    def __init__(self):
        self.repositories, self.gates, self.requests = {}, {}, []
        self._server = Listener(("127.0.0.1", 0), _Handler)
        self._server.hub = self
        self.endpoint = f"http://127.0.0.1:{self._server.server_port}"
        self.environment = {"HF_ENDPOINT": self.endpoint}
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()

    def publish(self, name, files, token=None):
        """Make these files the head of `main`, and return the commit. A token gates them."""
        commit = hashlib.sha1(repr((name, sorted(files.items()))).encode()).hexdigest()
        self.repositories.setdefault(name, {})[commit] = dict(files)
        self.gates[name] = token
        return commit

    def close(self):
        self._server.shutdown()
        self._server.server_close()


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
    HfFileSystem.clear_instance_cache()
    yield server
    HfFileSystem.clear_instance_cache()
    server.close()
