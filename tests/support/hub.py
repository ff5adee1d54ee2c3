"""A Hugging Face Hub on the loopback interface, for the real clients to talk to.

The fixture `hub` is a fresh one, which this process uses, logged in.

`hub.environment()` points a subprocess at it. `hub.files("org/name")` shows what was pushed.
"""

import base64
import hashlib
import json
import re
import sys
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlsplit

import pytest
import yaml

TOKEN = "hf_loopback_writer"
READ_TOKEN = "hf_loopback_reader"
_DATE = "2026-01-01T00:00:00.000Z"
_LFS_SUFFIXES = (".safetensors", ".parquet", ".onnx", ".bin")
_API = re.compile(r"/api/(model|dataset)s/([^/]+/[^/]+)(?:/([\w-]+)(?:/([^/]+))?(?:/(.*))?)?")
_RESOLVE = re.compile(r"/(?:(dataset)s/)?([^/]+/[^/]+)/(resolve)/([^/]+)/(.*)")
_LFS = re.compile(r"/(?:(dataset)s/)?([^/]+/[^/]+)\.git/info/lfs/objects/(batch)()()")


class _Refusal(Exception):
    """Its arguments are a status and the Hub's error code."""


@dataclass
class Repo:
    private: bool
    commits: dict = field(default_factory=dict)  # Oldest first: commit -> (title, {path: content}).
    refs: dict = field(default_factory=dict)  # Branch or tag -> commit.

    def commit(self, files, title, branch="main"):
        sha = hashlib.sha1(repr((id(self), len(self.commits), sorted(files))).encode()).hexdigest()
        self.commits[sha], self.refs[branch] = (title, files), sha
        return sha

    def at(self, revision):
        sha = self.refs.get(revision, revision)
        if sha not in self.commits:
            raise _Refusal(404, "RevisionNotFound")
        return sha, self.commits[sha][1]


class LoopbackHub(ThreadingHTTPServer):
    """Writes need `TOKEN`; private repositories need it or `READ_TOKEN`.

    Attributes:
        drop: A regular expression. Requests whose "METHOD path" it finds lose their connection.
        requests: Every "METHOD path" so far.
    """

    def __init__(self, home):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.home = home
        self.repos, self.blobs, self.requests, self.drop = {}, {}, [], None

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *failure):
        self.shutdown()
        self.server_close()

    def files(self, repo_id, kind="model", revision="main"):
        return self.repos[kind, repo_id].at(revision)[1]

    def environment(self, token=TOKEN):
        """Variables for a subprocess. `token=""` logs it out."""
        return {
            "HF_ENDPOINT": self.url,
            "HF_HOME": str(self.home),
            "HF_TOKEN": token,
            "HF_HUB_OFFLINE": "0",
            "HF_HUB_DISABLE_XET": "1",
            "HF_HUB_DISABLE_TELEMETRY": "1",
            "HF_UPDATE_DOWNLOAD_COUNTS": "0",
            "NO_PROXY": "127.0.0.1",
        }

    def use(self, monkeypatch):
        """Point this process here. The clients read their variables on import, so set what they stored."""
        import datasets
        from huggingface_hub import constants, hf_api

        for name, value in self.environment().items():
            monkeypatch.setenv(name, value)
        for module, name, value in [
            (constants, "ENDPOINT", self.url),
            (constants, "HUGGINGFACE_CO_URL_TEMPLATE", self.url + "/{repo_id}/resolve/{revision}/{filename}"),
            (constants, "HF_HUB_CACHE", str(self.home / "hub")),
            (constants, "HF_TOKEN_PATH", str(self.home / "token")),
            (constants, "HF_HUB_OFFLINE", False),
            (constants, "HF_HUB_DISABLE_XET", True),
            (constants, "HF_HUB_DISABLE_TELEMETRY", True),
            (hf_api.api, "endpoint", self.url),
            (datasets.config, "HF_ENDPOINT", self.url),
            (datasets.config, "HUB_DATASETS_URL", self.url + "/datasets/{repo_id}/resolve/{revision}/{path}"),
            (datasets.config, "HF_DATASETS_CACHE", self.home / "datasets"),
            (datasets.config, "HF_HUB_OFFLINE", False),
            (datasets.config, "HF_UPDATE_DOWNLOAD_COUNTS", False),
            (datasets.config, "USE_PARQUET_EXPORT", False),
        ]:
            monkeypatch.setattr(module, name, value)
        if "transformers" in sys.modules:  # It keeps a client of its own.
            monkeypatch.setattr("transformers.utils.hub._hf_api", None, raising=False)


@pytest.fixture
def hub(tmp_path_factory, monkeypatch):
    with LoopbackHub(tmp_path_factory.mktemp("hub-home")) as server:
        server.use(monkeypatch)
        yield server


def _card_data(text):
    match = re.match(r"\s*---\r?\n(.*?)\n---", text, re.S)
    return (yaml.safe_load(match[1]) if match else None) or {}


def _entries(files):
    folders = {path[: slash.start()] for path in files for slash in re.finditer("/", path)}
    entries = [{"type": "directory", "path": path, "oid": "0" * 40, "size": 0} for path in sorted(folders)]
    return entries + [{"type": "file", "path": p, "oid": _oid(c), "size": len(c)} for p, c in files.items()]


def _oid(content):
    return hashlib.sha1(b"blob %d\0" % len(content) + content).hexdigest()


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *arguments):
        pass

    def do_GET(self):
        request = f"{self.command} {self.path}"
        self.server.requests.append(request)
        self.body = self._read_body()
        if self.server.drop and re.search(self.server.drop, request):
            return
        self.token = self.headers.get("Authorization", "").removeprefix("Bearer ")
        self.status, self.extra = 200, {}
        try:
            answer = self._route(urlsplit(self.path).path)
        except _Refusal as refusal:
            self.status, self.extra["X-Error-Code"] = refusal.args
            answer = {"error": refusal.args[1]}
        content = answer if isinstance(answer, bytes) else json.dumps(answer).encode()
        self.send_response(self.status)
        for name, value in {"Content-Length": len(content), **self.extra}.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(content)

    do_HEAD = do_POST = do_PUT = do_GET

    def _read_body(self):
        if "chunked" not in self.headers.get("Transfer-Encoding", ""):
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        chunks = []
        while chunk := self.rfile.read(int(self.rfile.readline(), 16) + 2)[:-2]:
            chunks.append(chunk)
        return b"".join(chunks)

    def _require_writer(self):
        if self.token != TOKEN:
            raise _Refusal(403, "Forbidden") if self.token == READ_TOKEN else _Refusal(401, "Unauthorized")

    def _route(self, path):
        if path == "/api/repos/create":
            return self._create(json.loads(self.body))
        if path == "/api/validate-yaml":
            try:
                return {"errors": [], "warnings": [], "data": _card_data(json.loads(self.body)["content"])}
            except yaml.YAMLError:
                self.status = 400
                return {"errors": [{"message": "Invalid YAML"}]}
        if path == "/api/whoami-v2":
            if self.token not in (TOKEN, READ_TOKEN):
                raise _Refusal(401, "Unauthorized")
            role = "write" if self.token == TOKEN else "read"
            return {"name": "user", "type": "user", "orgs": [], "auth": {"accessToken": {"role": role}}}
        if path.startswith("/lfs/"):
            self.server.blobs[hashlib.sha256(self.body).hexdigest()] = self.body
            return {}
        match = _API.fullmatch(path) or _RESOLVE.fullmatch(path) or _LFS.fullmatch(path)
        if not match:
            raise _Refusal(404, "NoRoute")
        kind, self.repo_id, verb, revision, rest = (unquote(part or "") for part in match.groups())
        self.kind = kind or "model"
        repo = self.server.repos.get((self.kind, self.repo_id))
        known = self.token in (TOKEN, READ_TOKEN)
        if repo is None or (repo.private and not known):
            raise _Refusal(404 if known else 401, "RepoNotFound")
        if verb in ("preupload", "batch", "commit", "branch", "tag"):
            self._require_writer()
        action = getattr(self, "_" + (verb or "revision").replace("-", "_"), None)
        if action is None:
            raise _Refusal(404, "NoRoute")
        return action(repo, revision or "main", rest)

    def _address(self):
        return f"{self.server.url}/{'datasets/' if self.kind == 'dataset' else ''}{self.repo_id}"

    def _create(self, request):
        self._require_writer()
        self.kind = request.get("type") or "model"
        self.repo_id = f"{request.get('organization') or 'user'}/{request['name']}"
        if (self.kind, self.repo_id) in self.server.repos:
            self.status = 409
        else:
            repo = Repo(private=bool(request.get("private")) or request.get("visibility") == "private")
            repo.commit({".gitattributes": b""}, "initial commit")
            self.server.repos[self.kind, self.repo_id] = repo
        return {"url": self._address()}

    def _revision(self, repo, revision, path):
        sha, files = repo.at(revision)
        card = _card_data(files.get("README.md", b"").decode())
        return {
            **{"id": self.repo_id, "sha": sha, "private": repo.private, "tags": [], "cardData": card},
            **{"pipeline_tag": card.get("pipeline_tag"), "library_name": card.get("library_name")},
            "siblings": [{"rfilename": name} for name in files],
        }

    def _auth_check(self, repo, access, path):
        if access == "write":
            self._require_writer()
        return {}

    def _tree(self, repo, revision, path):
        prefix = path + "/" if path else ""
        entries = [entry for entry in _entries(repo.at(revision)[1]) if entry["path"].startswith(prefix)]
        if path and not entries:
            raise _Refusal(404, "EntryNotFound")
        recursive = "recursive=true" in self.path.lower()
        return [entry for entry in entries if recursive or "/" not in entry["path"][len(prefix) :]]

    def _paths_info(self, repo, revision, path):
        text = self.body.decode()
        wanted = (json.loads(text) if text.startswith("{") else parse_qs(text))["paths"]
        return [entry for entry in _entries(repo.at(revision)[1]) if entry["path"] in wanted]

    def _resolve(self, repo, revision, path):
        self.extra["X-Repo-Commit"], files = repo.at(revision)
        if path not in files:
            raise _Refusal(404, "EntryNotFound")
        content = files[path]
        self.extra["ETag"] = f'"{_oid(content)}"'
        if span := re.fullmatch(r"bytes=(\d+)-(\d*)", self.headers.get("Range", "")):
            start, end = int(span[1]), min(int(span[2] or len(content)), len(content) - 1)
            self.status, self.extra["Content-Range"] = 206, f"bytes {start}-{end}/{len(content)}"
            return content[start : end + 1]
        return content

    def _preupload(self, repo, revision, path):
        names = [file["path"] for file in json.loads(self.body)["files"]]
        modes = {name: "lfs" if name.endswith(_LFS_SUFFIXES) else "regular" for name in names}
        return {"files": [{"path": name, "uploadMode": modes[name], "shouldIgnore": False} for name in names]}

    def _batch(self, repo, revision, path):
        upload = {"actions": {"upload": {"href": f"{self.server.url}/lfs/"}}}
        return {"transfer": "basic", "objects": [item | upload for item in json.loads(self.body)["objects"]]}

    def _commit(self, repo, revision, path):
        files, title = dict(repo.at(revision)[1]), ""
        for line in self.body.splitlines():
            key, value = (json.loads(line)[name] for name in ("key", "value"))
            if key == "header":
                title = value["summary"]
            elif key == "file":
                files[value["path"]] = base64.b64decode(value["content"])
            elif key == "lfsFile":
                files[value["path"]] = self.server.blobs[value["oid"]]
            else:
                gone = value["path"].rstrip("/") + "/"
                files = {name: data for name, data in files.items() if not (name + "/").startswith(gone)}
        sha = repo.commit(files, title, revision)
        return {"commitOid": sha, "commitUrl": f"{self._address()}/commit/{sha}"}

    def _branch(self, repo, name, path):
        if name in repo.refs:
            raise _Refusal(409, "Exists")
        repo.refs[name] = repo.at(json.loads(self.body or "{}").get("startingPoint", "main"))[0]
        return {}

    def _tag(self, repo, revision, path):
        repo.refs[json.loads(self.body)["tag"]] = repo.at(revision)[0]
        return {}

    def _commits(self, repo, revision, path):
        common = {"message": "", "date": _DATE, "authors": [{"user": "user"}]}
        return [{"id": sha, "title": title, **common} for sha, (title, _) in reversed(repo.commits.items())]
