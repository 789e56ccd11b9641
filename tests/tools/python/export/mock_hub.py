"""A Hugging Face Hub on this machine, for its real client, and a watch on every other address."""

import hashlib
import json
import re
import socket
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

from huggingface_hub import constants

_INFO = re.compile(r"/api/models/([^/]+/[^/]+)(?:/revision/(.+))?")
_FILE = re.compile(r"/((?:datasets/)?[^/]+/[^/]+)/resolve/([^/]+)/(.+)")


class Hub(ThreadingHTTPServer):
    def __init__(self, cache):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url, self.cache = f"http://127.0.0.1:{self.server_port}", cache
        self.models = {}
        self.downloaded = []
        self.requests = 0
        self.is_down = False
        self.gated = set()

    def publish(self, name, folder, revision="main"):
        """Makes a commit of the folder's files, and gives its hash."""
        paths = sorted(path for path in folder.rglob("*") if path.is_file())
        files = {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}
        commit = hashlib.sha1(b"".join([*map(str.encode, files), *files.values()])).hexdigest()
        self.models.setdefault(name, {}).update(dict.fromkeys((revision, commit), (commit, files)))
        return commit


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        hub, path = self.server, urlsplit(self.path).path
        hub.requests += 1
        if hub.is_down:
            return self._answer(503)
        if not (match := _INFO.fullmatch(path) or _FILE.fullmatch(path)):
            return self._answer(404)
        name, revision, *file = (unquote(part or "main") for part in match.groups())
        if name in hub.gated:
            return self._answer(401, {"X-Error-Code": "GatedRepo"})
        if name not in hub.models:
            return self._answer(401, {"X-Error-Code": "RepoNotFound"})
        if revision not in hub.models[name]:
            return self._answer(404, {"X-Error-Code": "RevisionNotFound"})
        commit, files = hub.models[name][revision]
        if not file:
            info = {"id": name, "sha": commit, "siblings": [{"rfilename": each} for each in files]}
            return self._answer(200, body=json.dumps(info).encode())
        if (body := files.get(file[0])) is None:
            return self._answer(404, {"X-Error-Code": "EntryNotFound", "X-Repo-Commit": commit})
        if self.command == "GET":
            hub.downloaded += file
        etag = f'"{hashlib.sha256(body).hexdigest()}"'
        return self._answer(200, {"X-Repo-Commit": commit, "ETag": etag}, body)

    do_HEAD = do_GET

    def _answer(self, status, headers=(), body=b""):
        self.send_response(status)
        for name, value in (dict(headers) | {"Content-Length": len(body)}).items():
            self.send_header(name, value)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    def log_message(self, *_):
        pass


@contextmanager
def no_network(monkeypatch, but=None):
    """Stops each look-up and connection before it is made, and fails if there was one."""
    attempts = []

    def guard(owner, name, address_of):
        real = getattr(owner, name)

        def guarded(*arguments, **named):
            if address_of(arguments) != but:
                attempts.append(address_of(arguments))
                raise OSError("this test has no network")
            return real(*arguments, **named)

        monkeypatch.setattr(owner, name, guarded)

    guard(socket, "getaddrinfo", lambda arguments: arguments[:2])
    guard(socket.socket, "connect", lambda arguments: arguments[1])
    guard(socket.socket, "connect_ex", lambda arguments: arguments[1])
    yield
    assert attempts == []


@contextmanager
def serving(monkeypatch, home):
    """The client reads its environment when it is imported, so both are set."""
    with Hub(home / "hub") as hub, no_network(monkeypatch, but=hub.server_address):
        for name in ("http_proxy", "https_proxy", "all_proxy"):
            monkeypatch.delenv(name, raising=False)
            monkeypatch.delenv(name.upper(), raising=False)
        settings = {
            "HF_HOME": str(home),
            "HF_HUB_CACHE": str(hub.cache),
            "HF_HUB_OFFLINE": False,
            "HF_HUB_DISABLE_IMPLICIT_TOKEN": True,
            "HF_HUB_DISABLE_TELEMETRY": True,
        }
        for name, value in settings.items():
            monkeypatch.setenv(name, str(value))
            monkeypatch.setattr(constants, name, value)
        monkeypatch.setenv("HF_ENDPOINT", hub.url)
        template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, hub.url)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "ENDPOINT", hub.url)

        thread = threading.Thread(target=hub.serve_forever, args=(0.01,))
        thread.start()
        try:
            yield hub
        finally:
            hub.shutdown()
            thread.join()
