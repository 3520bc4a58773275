"""A loopback stand-in for as much of the Hugging Face hub as a push and a download use."""

import base64
import hashlib
import json
import re
import socket
import threading
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

from huggingface_hub import constants

TOKEN = "hf_not_a_real_token"
REPOSITORY = "([^/]+/[^/]+)"


@dataclass
class Repository:
    private: bool
    gated: bool = False
    commits: dict = field(default_factory=dict)  # the files of each, the newest last

    def commit(self, files):
        self.commits[hashlib.sha1(repr((len(self.commits), files)).encode()).hexdigest()] = files

    @property
    def head(self):
        return list(self.commits)[-1]

    @property
    def files(self):
        return self.commits[self.head]


class Refusal(Exception):
    """A status, and the hub's code for the error."""


class Hub:
    def __init__(self):
        self.url, self.repositories, self.large, self.requests = "", {}, {}, []
        self.limited = 0  # how many more requests meet the rate limit

    def add(self, name, files, private=False, gated=False):
        self.repositories[name] = Repository(private, gated)
        self.repositories[name].commit({".gitattributes": b"", **files})

    def answer(self, method, path, body, is_known):
        """The body, as bytes or as a value for JSON, and further headers."""
        self.requests.append((method, path))
        if self.limited and path.startswith(("/api/models/", "/lab/")):
            self.limited -= 1
            raise Refusal(429, "")

        def find(name, revision=None):
            found = self.repositories.get(name)
            if found is None or (found.private and not is_known):
                raise Refusal(404 if is_known else 401, "RepoNotFound")
            commit = found.head if revision in (None, "main") else revision
            if commit not in found.commits:
                raise Refusal(404, "RevisionNotFound")
            return found, commit, found.commits[commit]

        if method == "POST" and not is_known:
            raise Refusal(401, "")
        if path == "/api/repos/create":
            asked = json.loads(body)
            name = f"{asked['organization']}/{asked['name']}"
            if name in self.repositories:
                raise Refusal(409, "", {"url": f"{self.url}/{name}"})
            self.add(name, {}, asked.get("visibility") == "private" or asked.get("private", False))
            return {"url": f"{self.url}/{name}"}, {}
        if path == "/api/validate-yaml":
            return {}, {}
        if re.fullmatch(f"/api/models/{REPOSITORY}/preupload/main", path):
            names = [file["path"] for file in json.loads(body)["files"]]
            modes = {n: "lfs" if n.endswith(".safetensors") else "regular" for n in names}
            files = [{"path": n, "uploadMode": m, "shouldIgnore": False} for n, m in modes.items()]
            return {"files": files}, {}
        if path.endswith(".git/info/lfs/objects/batch"):
            objects = json.loads(body)["objects"]
            for each in objects:
                each["actions"] = {"upload": {"href": f"{self.url}/large/{each['oid']}"}}
            return {"objects": objects}, {}
        if method == "PUT":
            self.large[hashlib.sha256(body).hexdigest()] = body
            return {}, {}
        if match := re.fullmatch(f"/api/models/{REPOSITORY}/commit/main", path):
            found, _, files = find(match[1])
            found.commit(self._changed(files, body))
            url = f"{self.url}/{match[1]}/commit/{found.head}"
            return {"commitUrl": url, "commitOid": found.head}, {}
        if match := re.fullmatch(f"/api/models/{REPOSITORY}(?:/revision/(.+))?", path):
            found, commit, files = find(*match.groups())
            listed = [{"rfilename": name} for name in files]
            return {"id": match[1], "sha": commit, "private": found.private, "siblings": listed}, {}
        if match := re.fullmatch(f"/api/models/{REPOSITORY}/tree/([^/]+)", path):
            files = find(*match.groups())[2].items()
            return [
                {"type": "file", "path": n, "size": len(c), "oid": _id(c)} for n, c in files
            ], {}
        if match := re.fullmatch(f"/{REPOSITORY}/resolve/([^/]+)/(.+)", path):
            found, commit, files = find(match[1], match[2])
            if found.gated:  # anyone may list its files
                raise Refusal(403 if is_known else 401, "GatedRepo")
            if (content := files.get(match[3])) is not None:
                return content, {"X-Repo-Commit": commit, "ETag": f'"{_id(content)}"'}
        raise Refusal(404, "EntryNotFound")

    def _changed(self, files, body):
        files = dict(files)
        for line in map(json.loads, body.splitlines()):
            kind, value = line["key"], line["value"]
            if kind == "file":
                files[value["path"]] = base64.b64decode(value["content"])
            elif kind == "lfsFile":
                files[value["path"]] = self.large[value["oid"]]
            elif kind == "deletedFile":
                del files[value["path"]]
        return files


def _id(content):
    return hashlib.sha1(content).hexdigest()


@contextmanager
def serve_hub():
    hub = Hub()

    class Handler(BaseHTTPRequestHandler):
        def respond(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            is_known = self.headers.get("Authorization") == f"Bearer {TOKEN}"
            path, status = unquote(urlsplit(self.path).path), 200
            try:
                content, headers = hub.answer(self.command, path, body, is_known)
            except Refusal as refusal:
                status, code, *more = refusal.args
                content, headers = {"error": "refused", **dict(*more)}, {"X-Error-Code": code}
                if status == 429:
                    headers["RateLimit"] = '"resolvers";r=0;t=299'
            content = content if isinstance(content, bytes) else json.dumps(content).encode()
            self.send_response(status)
            for name, value in {**headers, "Content-Length": len(content)}.items():
                self.send_header(name, str(value))
            self.end_headers()
            if self.command != "HEAD":
                self.wfile.write(content)

        do_GET = do_HEAD = do_POST = do_PUT = respond

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        thread = threading.Thread(target=server.serve_forever, kwargs={"poll_interval": 0.01})
        thread.start()
        hub.url = f"http://127.0.0.1:{server.server_port}"
        try:
            yield hub
        finally:
            server.shutdown()
            thread.join()


@contextmanager
def as_the_hub(home, monkeypatch):
    """It is the only hub for this process and its children, with `home` as HF_HOME."""

    def only_loopback(host, *rest, resolve=socket.getaddrinfo, **options):
        assert host == "127.0.0.1"
        return resolve(host, *rest, **options)

    monkeypatch.setattr(socket, "getaddrinfo", only_loopback)
    with serve_hub() as hub:
        variables = {"HF_ENDPOINT": hub.url, "HF_HOME": home, "HF_HUB_CACHE": home / "hub"}
        variables |= {"HF_TOKEN": TOKEN, "HF_HUB_DISABLE_XET": 1, "HF_HUB_OFFLINE": 0}
        for key, value in (variables | {"HF_HUB_DISABLE_TELEMETRY": 1}).items():
            monkeypatch.setenv(key, str(value))
        # This process has read its variables already.
        for key, value in {
            "ENDPOINT": hub.url,
            "HUGGINGFACE_CO_URL_TEMPLATE": hub.url + "/{repo_id}/resolve/{revision}/{filename}",
            "HF_HOME": str(home),
            "HF_HUB_CACHE": str(home / "hub"),
            "HF_TOKEN_PATH": str(home / "token"),
            "HF_STORED_TOKENS_PATH": str(home / "stored_tokens"),
            "HF_HUB_DISABLE_XET": True,
            "HF_HUB_DISABLE_TELEMETRY": True,
            "HF_HUB_OFFLINE": False,
        }.items():
            monkeypatch.setattr(constants, key, value)
        yield hub
