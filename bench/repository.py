"""A git repository, served on loopback by `git http-backend`."""

import os
import subprocess
import threading
import time
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

Files = dict[str, str]
ENV = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
HANGING = "hanging"


class Repository(ThreadingHTTPServer):
    """It answers under any name, except that it is silent under those that start with `HANGING`."""

    request_queue_size = 512

    def __init__(self, path: Path, cleanup: ExitStack) -> None:
        super().__init__(("127.0.0.1", 0), _Backend)
        self.path, self.head, self.bytes_sent, self.closed = path, "", 0, threading.Event()
        self.seconds_spent = 0.0
        path.mkdir()
        self.git("init", "--quiet", "--initial-branch=main")
        for key, value in {"gc.auto": "0", "user.name": "bench", "user.email": "bench@example.com"}.items():
            self.git("config", key, value)
        threading.Thread(target=self.serve_forever, daemon=True).start()
        for step in (self.server_close, self.shutdown, self.closed.set):
            cleanup.callback(step)

    def url(self, name: str = "repo") -> str:
        return f"http://127.0.0.1:{self.server_port}/team/{name}.git"

    def git(self, *words: str) -> str:
        return subprocess.check_output(["git", *words], cwd=self.path, env=os.environ | ENV, text=True).strip()

    def commit(self, files: Files) -> None:
        for name, text in files.items():
            (self.path / name).parent.mkdir(parents=True, exist_ok=True)
            (self.path / name).write_text(text)
        self.git("add", "--all")
        self.git("commit", "--quiet", "--message=change")
        self.head = self.git("rev-parse", "HEAD")

    def add_history(self, commits: int, size: int) -> None:
        """Each commit replaces one file with `size` bytes that do not compress."""
        command = ["git", "fast-import", "--quiet", "--depth=0"]
        with subprocess.Popen(command, cwd=self.path, env=os.environ | ENV, stdin=subprocess.PIPE) as importer:
            assert importer.stdin
            for number in range(commits):
                importer.stdin.write(
                    b"commit refs/heads/main\ncommitter bench <bench@example.com> %d +0000\ndata 0\n"
                    b"M 644 inline bulk\ndata %d\n%b\n" % (1_700_000_000 + number, size, os.urandom(size))
                )
        self.git("reset", "--quiet", "--hard")

    def handle_error(self, request: object, client_address: object) -> None:
        """Contestants are killed in mid-request."""


class _Backend(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: Repository

    def read_body(self) -> bytes:
        if self.headers.get("Transfer-Encoding") != "chunked":
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        body = b""
        while size := int(self.rfile.readline(), 16):
            body += self.rfile.read(size + 2)[:size]
        self.rfile.readline()
        return body

    def do_GET(self) -> None:
        path, _, query = self.path.removeprefix("/team/").partition("?")
        if path.startswith(HANGING):
            self.server.closed.wait()
            return
        body, began = self.read_body(), time.monotonic()
        env = {
            "GIT_PROJECT_ROOT": str(self.server.path),
            "GIT_HTTP_EXPORT_ALL": "1",
            "GIT_PROTOCOL": self.headers.get("Git-Protocol", ""),
            "PATH_INFO": "/.git/" + path.partition("/")[2],
            "QUERY_STRING": query,
            "REQUEST_METHOD": self.command,
            "CONTENT_LENGTH": str(len(body)),
            "CONTENT_TYPE": self.headers.get("Content-Type", ""),
            "HTTP_CONTENT_ENCODING": self.headers.get("Content-Encoding", ""),
        }
        printed = subprocess.check_output(["git", "http-backend"], input=body, env=os.environ | ENV | env)
        head, _, content = printed.partition(b"\r\n\r\n")
        headers = dict(line.split(": ", 1) for line in head.decode().splitlines())
        self.send_response(int(headers.pop("Status", "200")[:3]))
        for name, value in (headers | {"Content-Length": str(len(content))}).items():
            self.send_header(name, value)
        self.end_headers()
        self.server.bytes_sent += len(content)
        self.server.seconds_spent += time.monotonic() - began
        self.wfile.write(content)

    do_POST = do_GET

    def log_message(self, format: str, *args: object) -> None:
        pass
