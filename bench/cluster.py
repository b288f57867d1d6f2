"""etcd and kube-apiserver on loopback, with no controllers, so that only the contestant gives them work."""

import json
import re
import secrets
import socket
import ssl
import subprocess
import threading
from collections import Counter
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from http.client import HTTPException, HTTPSConnection
from pathlib import Path

from system import Json, Process, free_port, until


def manifest(api_version: str, kind: str, namespace: str, name: str, **fields: object) -> Json:
    metadata = {"name": name} | ({"namespace": namespace} if namespace else {})
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **fields}


class Cluster:
    def __init__(self, folder: Path, cleanup: ExitStack) -> None:
        folder.mkdir()
        self.port, self.token = free_port(), secrets.token_hex(16)
        self.ca, self.kubeconfig = folder / "apiserver.crt", folder / "kubeconfig"
        self._kept = threading.local()
        key, tokens = folder / "accounts.key", folder / "tokens.csv"
        subprocess.run(["openssl", "genrsa", "-out", key, "2048"], check=True, capture_output=True)
        tokens.write_text(f"{self.token},admin,admin,system:masters\n")
        store = f"http://127.0.0.1:{free_port()}"
        etcd = [
            "etcd",
            f"--data-dir={folder}/etcd",
            f"--listen-client-urls={store}",
            f"--advertise-client-urls={store}",
            f"--listen-peer-urls=http://127.0.0.1:{free_port()}",
        ]
        server = [
            "kube-apiserver",
            f"--etcd-servers={store}",
            f"--cert-dir={folder}",
            f"--secure-port={self.port}",
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",
            "--enable-aggregator-routing",
            "--enable-garbage-collector=false",
            "--authorization-mode=RBAC",
            f"--token-auth-file={tokens}",
            f"--service-account-key-file={key}",
            f"--service-account-signing-key-file={key}",
            "--service-account-issuer=https://kubernetes.default.svc",
            "--service-cluster-ip-range=10.0.0.0/16",
        ]
        self.processes = []
        for command in (etcd, server):
            self.processes.append(process := Process(command, folder / f"{command[0]}.log"))
            cleanup.callback(process.kill)
        until("the API server", self._is_ready, 120, 0.2)
        address = {"server": f"https://127.0.0.1:{self.port}", "certificate-authority": str(self.ca)}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "bench",
            "clusters": [{"name": "bench", "cluster": address}],
            "users": [{"name": "bench", "user": {"token": self.token}}],
            "contexts": [{"name": "bench", "context": {"cluster": "bench", "user": "bench", "namespace": "argocd"}}],
        }
        self.kubeconfig.write_text(json.dumps(config))

    def _is_ready(self) -> bool:
        for process in self.processes:
            process.check()
        with suppress(OSError):
            return self._send("GET", "/readyz")[0] == 200
        return False

    def _connect(self) -> HTTPSConnection:
        connection = HTTPSConnection("127.0.0.1", self.port, context=ssl.create_default_context(cafile=self.ca))
        connection.connect()
        connection.sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return connection

    def _send(self, method: str, path: str, body: object = None, media: str = "json") -> tuple[int, bytes]:
        def exchange(connection: HTTPSConnection) -> tuple[int, bytes]:
            headers = {"Authorization": f"Bearer {self.token}", "Content-Type": f"application/{media}"}
            connection.request(method, path, None if body is None else json.dumps(body), headers)
            answer = connection.getresponse()
            self._kept.connection = connection
            return answer.status, answer.read()

        if kept := vars(self._kept).pop("connection", None):
            # The server closes a connection that has been idle.
            with suppress(OSError):
                return exchange(kept)
        return exchange(self._connect())

    def _call(self, method: str, path: str, body: object = None, media: str = "json") -> Json:
        status, content = self._send(method, path, body, media)
        if status >= 300 and (method, status) != ("GET", 404):
            raise RuntimeError(f"{method} {path}: {status} {content.decode()[:300]}")
        return dict(json.loads(content)) if status < 300 else {}

    def get(self, path: str) -> Json:
        """Empty if there is no such thing."""
        return self._call("GET", path)

    def is_empty(self, collection: str) -> bool:
        return not self.get(f"{collection}?limit=1")["items"]

    def delete(self, path: str) -> None:
        self._call("DELETE", path)

    def edit(self, path: str, change: Json) -> Json:
        return self._call("PATCH", f"{path}?fieldManager=by-hand", change, "merge-patch+json")

    def apply(self, wanted: Json) -> None:
        """For kinds whose plural just adds an s."""
        version, metadata = wanted["apiVersion"], wanted["metadata"]
        root = f"/apis/{version}" if "/" in version else f"/api/{version}"
        scope = f"/namespaces/{metadata['namespace']}" if "namespace" in metadata else ""
        path = f"{root}{scope}/{wanted['kind'].lower()}s/{metadata['name']}"
        self._call("PATCH", f"{path}?fieldManager=bench&force=true", wanted, "apply-patch+yaml")

    def apply_all(self, objects: Iterable[Json]) -> None:
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(self.apply, objects))

    def watch(self, collection: str, take: Callable[[Json], None]) -> None:
        """Hands each version of each object to `take`, on another thread, until the cluster ends."""

        def follow() -> None:
            with suppress(OSError, HTTPException, ValueError):
                while True:
                    connection = self._connect()
                    connection.request("GET", f"{collection}?watch=1", None, {"Authorization": f"Bearer {self.token}"})
                    for event in map(json.loads, connection.getresponse()):
                        if event.get("type") in ("ADDED", "MODIFIED"):
                            take(event["object"])

        threading.Thread(target=follow, daemon=True).start()

    def cpu_seconds(self) -> float:
        return sum(process.cpu_seconds() for process in self.processes)

    def requests(self) -> Counter[str]:
        """By verb and resource, as the server counts them: its own too, but neither leases nor watches."""
        text, counts = self._send("GET", "/metrics")[1].decode(), Counter[str]()
        series = r'^apiserver_request_total\{.*\bresource="(\w+)".*verb="(\w+)".*\} (\S+)$'
        for resource, verb, count in re.findall(series, text, re.MULTILINE):
            if resource != "leases" and verb != "WATCH":
                counts[f"{verb} {resource}"] += int(float(count))
        return counts
