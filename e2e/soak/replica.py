"""A daemon with its sidecar, its proxy and its small disk. Both are restarted when they end, as in a Pod."""

import json
import os
import signal
import subprocess
import threading
import time
from contextlib import ExitStack
from functools import partial
from http.client import HTTPConnection, HTTPResponse
from pathlib import Path

from judge import Violation
from ledger import Ledger
from manifests import PLUGIN
from plane import Plane
from proxy import Proxy, Request
from system import Process, until

DISK_MIB = 48
LEASES = "/apis/coordination.k8s.io/v1/namespaces/argocd/leases"


class Container:
    def __init__(self, command: list[object], log: Path, env: dict[str, str], cleanup: ExitStack) -> None:
        self._start = partial(Process, command, log, env)
        self.process = self._start()
        self.crashes: list[Violation] = []
        # Held by a fault for as long as the process is to stay down or frozen.
        self.turn = threading.Lock()
        cleanup.callback(lambda: self.process.kill())

    def send(self, number: signal.Signals) -> None:
        self.process.child.send_signal(number)

    def restart(self) -> None:
        self.process.kill()
        self.process = self._start()

    def revive(self) -> None:
        """If it has ended by itself."""
        if not self.turn.acquire(blocking=False):
            return
        if (code := self.process.child.poll()) is not None:
            last = self.process.log.read_text(errors="replace").strip().rpartition("\n")[2]
            # It is right to refuse to start on a disk that has no room for its identity.
            if "cannot use the cache folder" not in last:
                self.crashes.append(Violation("crash", f"{self.process.log} ended with {code}: {last}"))
            self.restart()
        self.turn.release()

    def panics(self) -> list[Violation]:
        lines = self.process.log.read_text(errors="replace").splitlines()
        return [Violation("crash", f"{self.process.log}: {line}") for line in lines if "panicked" in line]


class Replica:
    def __init__(self, windlass: Path, folder: Path, plane: Plane, ledger: Ledger, cleanup: ExitStack) -> None:
        self.name, self.disk, self.temporary = folder.name, folder / "disk", folder / "tmp"
        self.cache, sockets = self.disk / "cache", folder / "sockets"
        for path in (self.disk, self.temporary, sockets):
            path.mkdir(parents=True)
        subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={DISK_MIB}m", "soak", self.disk], check=True)
        cleanup.callback(lambda: subprocess.run(["umount", "--lazy", self.disk], check=True))
        self._ledger, self.renewed = ledger, 0.0
        self.proxy = Proxy(plane.connect, cleanup, self._exchange)
        kustomize = subprocess.check_output([windlass, "sandbox", "locate", "kustomize"], text=True).strip()
        config = {
            "listen": "127.0.0.1:0",
            "cacheDir": str(self.cache),
            "git": {"pollInterval": "1s"},
            "plugins": {"socketDir": str(sockets)},
            "render": {"kustomize": {"path": kustomize}},
            # The apps are small, and some prunes are to be held.
            "prune": {"holdAtLeast": 4},
        }
        (folder / "windlass.yaml").write_text(json.dumps(config))
        (folder / "plugin.yaml").write_text(json.dumps(PLUGIN))
        (folder / "kubeconfig").write_text(plane.kubeconfig_through(self.proxy.server_port))
        env = {"TMPDIR": str(self.temporary), "ARGOCD_PLUGINSOCKFILEPATH": str(sockets)}
        serve: list[object] = [windlass, "plugin", "serve", "--config-dir-path", folder]
        self.sidecar = Container(serve, folder / "sidecar.log", env, cleanup)
        until("the sidecar's socket", lambda: self.sidecar.process.read("stat") and os.listdir(sockets), 120)
        run: list[object] = [
            windlass,
            "run",
            "--config",
            folder / "windlass.yaml",
            "--kubeconfig",
            folder / "kubeconfig",
        ]
        self.daemon = Container(run, folder / "daemon.log", env, cleanup)
        self.containers = [self.daemon, self.sidecar]

    def _exchange(self, connection: HTTPConnection, request: Request) -> tuple[HTTPResponse, bytes]:
        answer, content = self._ledger.exchange(connection, request)
        if request.method != "GET" and request.path.startswith(LEASES) and answer.status < 300:
            self.renewed = time.monotonic()
        return answer, content
