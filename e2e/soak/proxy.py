"""An HTTP proxy on loopback, for one server, that misbehaves on request."""

import json
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from http.client import HTTPConnection, HTTPException, HTTPResponse
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from random import Random
from typing import Literal

INJECTED = "injected by the soak test"
OF_ONE_HOP = {"connection", "content-length", "host", "transfer-encoding", "accept-encoding"}


@dataclass
class Request:
    method: str
    path: str
    headers: dict[str, str]
    body: bytes


@dataclass(eq=False)
class Rule:
    """`refuse` and `drop` keep a request from the server. `disown` and `cut` spoil only the reply."""

    action: Literal["refuse", "drop", "disown", "cut"]
    share: float
    random: Random
    codes: tuple[int, ...] = ()
    hits: int = 0


@dataclass(eq=False)
class Watch:
    upstream: socket.socket
    is_deaf: bool = False
    last_words: bytes = b""

    def end(self, last_words: bytes) -> None:
        self.last_words = last_words
        with suppress(OSError):
            # Beneath TLS, whose state belongs to the thread that reads.
            socket.socket.shutdown(self.upstream, socket.SHUT_RDWR)


def chunk(data: bytes) -> bytes:
    return b"%x\r\n%b\r\n" % (len(data), data)


def status(code: int) -> dict[str, object]:
    return {"kind": "Status", "apiVersion": "v1", "status": "Failure", "code": code, "message": f"{code} {INJECTED}"}


def send(connection: HTTPConnection, request: Request) -> HTTPResponse:
    connection.request(request.method, request.path, request.body or None, request.headers)
    return connection.getresponse()


Exchange = Callable[[HTTPConnection, Request], tuple[HTTPResponse, bytes]]


def plainly(connection: HTTPConnection, request: Request) -> tuple[HTTPResponse, bytes]:
    answer = send(connection, request)
    return answer, answer.read()


class Proxy(ThreadingHTTPServer):
    request_queue_size = 512

    def __init__(self, connect: Callable[[], HTTPConnection], cleanup: ExitStack, exchange: Exchange = plainly) -> None:
        super().__init__(("127.0.0.1", 0), _Relay)
        self.connect, self.exchange = connect, exchange
        self.rules: list[Rule] = []
        self.watches: list[Watch] = []
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()
        cleanup.callback(self.server_close)
        cleanup.callback(self.shutdown)

    @contextmanager
    def obeying(self, rule: Rule) -> Iterator[None]:
        self.rules.append(rule)
        try:
            yield
        finally:
            self.rules.remove(rule)


class _Relay(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: Proxy
    upstream: HTTPConnection | None = None

    def handle(self) -> None:
        # Clients are killed in mid-request.
        with suppress(OSError, HTTPException):
            super().handle()
        if self.upstream:
            self.upstream.close()

    def read_request(self) -> Request:
        if self.headers.get("Transfer-Encoding") == "chunked":
            body = b""
            while size := int(self.rfile.readline() or b"0", 16):
                body += self.rfile.read(size + 2)[:size]
            self.rfile.readline()
        elif len(body := self.rfile.read(size := int(self.headers.get("Content-Length", 0)))) < size:
            raise ConnectionError
        headers = {name.lower(): value for name, value in self.headers.items() if name.lower() not in OF_ONE_HOP}
        return Request(self.command, self.path, headers, body)

    def do_GET(self) -> None:
        request = self.read_request()
        rule = next((it for it in list(self.server.rules) if it.random.random() < it.share), None)
        is_watch = "watch=" in request.path
        if rule:
            rule.hits += 1
            if rule.action == "drop" or (is_watch and rule.action == "cut"):
                raise ConnectionError
            if rule.action == "refuse" or is_watch:
                return self.refuse(rule)
        self.upstream = self.upstream or self.server.connect()
        if is_watch:
            answer = send(self.upstream, request)
            if answer.status == 200:
                return self.stream(answer, Watch(self.upstream.sock))
            content = answer.read()
        else:
            answer, content = self.server.exchange(self.upstream, request)
        if rule and rule.action == "disown":
            return self.refuse(rule)
        headers = {name: value for name, value in answer.getheaders() if name.lower() not in OF_ONE_HOP}
        self.begin(answer.status, headers | {"Content-Length": str(len(content))})
        self.wfile.write(content[: int(len(content) * rule.random.random())] if rule else content)
        self.close_connection |= bool(rule)

    do_POST = do_PUT = do_PATCH = do_DELETE = do_GET

    def begin(self, code: int, headers: dict[str, str]) -> None:
        self.send_response_only(code)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()

    def refuse(self, rule: Rule) -> None:
        code = rule.random.choice(rule.codes)
        content = json.dumps(status(code)).encode()
        headers = {"Content-Type": "application/json", "Content-Length": str(len(content))}
        self.begin(code, headers | ({"Retry-After": "1"} if code == 429 else {}))
        self.wfile.write(content)

    def stream(self, answer: HTTPResponse, watch: Watch) -> None:
        self.begin(200, {"Content-Type": "application/json", "Transfer-Encoding": "chunked"})
        self.close_connection = True
        self.server.watches.append(watch)
        try:
            with suppress(OSError, HTTPException):
                while (event := answer.readline()).endswith(b"\n"):
                    if not watch.is_deaf:
                        self.wfile.write(chunk(event))
            self.wfile.write(watch.last_words or chunk(b""))
        finally:
            self.server.watches.remove(watch)

    def log_message(self, format: str, *args: object) -> None:
        pass
