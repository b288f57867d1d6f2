"""Windlass and Argo CD behind one interface."""

import hmac
import json
import os
import secrets
import subprocess
import time
from http.client import HTTPConnection
from pathlib import Path

from cluster import Cluster, manifest
from fleet import ARGO, HOME
from system import MIB, Process, free_port, is_listening, until

OWN = f"/apis/{ARGO}/namespaces/{HOME}"


class Contestant:
    is_tuned = False

    def __init__(self, binary: Path, cluster: Cluster, folder: Path) -> None:
        folder.mkdir()
        self.binary, self.cluster, self.folder = binary, cluster, folder
        self.port, self.secret = free_port(), secrets.token_hex(16)
        self.processes: list[Process] = []

    def start(self) -> None:
        raise NotImplementedError

    def crash(self) -> None:
        """Its caches are kept."""
        self.kill()

    def kill(self) -> None:
        while self.processes:
            self.processes.pop().kill()

    def cpu_seconds(self) -> float:
        return sum(process.cpu_seconds() for process in self.processes)

    def memory_mib(self, with_tools: bool = False) -> float:
        return sum(process.memory_mib(with_tools) for process in self.processes)

    def settle(self) -> None:
        """Waits, for two minutes at most, for two seconds in which it uses under a tenth of a core."""
        for _ in range(60):
            before = self.cpu_seconds()
            time.sleep(2)
            if self.cpu_seconds() - before < 0.2:
                return

    def await_rest(self) -> None:
        """Until it has done all that it put off, too."""
        self.settle()

    def await_port(self, port: int) -> None:
        until("a port to open", lambda: self.processes[-1].read("stat") and is_listening(port), 120)

    def call(self, method: str, path: str, body: bytes | None = None, headers: dict[str, str] | None = None) -> str:
        connection = HTTPConnection("127.0.0.1", self.port)
        connection.request(method, path, body, headers or {})
        answer = connection.getresponse()
        if answer.status >= 300:
            raise RuntimeError(f"{path} answered {answer.status}")
        return answer.read().decode()

    def tell_of_push(self, url: str, before: str, after: str, changed: list[str]) -> None:
        event = {
            "ref": "refs/heads/main",
            "before": before,
            "after": after,
            "repository": {"html_url": url.removesuffix(".git"), "clone_url": url, "default_branch": "main"},
            "commits": [{"id": after, "added": [], "removed": [], "modified": changed}],
        }
        body = json.dumps(event).encode()
        headers = {"Content-Type": "application/json", "X-GitHub-Event": "push"}
        for name, digest in {"X-Hub-Signature": "sha1", "X-Hub-Signature-256": "sha256"}.items():
            headers[name] = f"{digest}={hmac.new(self.secret.encode(), body, digest).hexdigest()}"
        self.call("POST", "/api/webhook", body, headers)


class Windlass(Contestant):
    """On its defaults, but for `settings`."""

    settings = ""

    def start(self) -> None:
        (self.folder / "secret").write_text(self.secret)
        config = self.folder / "windlass.yaml"
        config.write_text(
            f"listen: 127.0.0.1:{self.port}\ncacheDir: ./cache\nwebhook: {{secretFile: ./secret}}\n{self.settings}"
        )
        command = [self.binary, "run", "--config", config, "--kubeconfig", self.cluster.kubeconfig]
        self.processes = [Process(command, self.folder / "windlass.log")]
        self.await_port(self.port)
        until("the default project", lambda: self.cluster.get(f"{OWN}/appprojects/default"), 120)

    def metric(self, name: str) -> float:
        lines = self.call("GET", "/metrics").splitlines()
        return sum(float(line.split()[-1]) for line in lines if line.startswith((name + "{", name + " ")))

    def await_rest(self) -> None:
        until("the queue to empty", lambda: not self.metric("windlass_queue_depth"), pause=2)
        self.settle()

    def disk_mib(self) -> float:
        """Fetched packs are mapped and unlinked, so only the memory map shows them."""
        maps = [line.split() for line in self.processes[0].read("maps").splitlines() if line.endswith("(deleted)")]
        ranges = [fields[0].split("-") for fields in maps if str(self.folder) in fields[5]]
        # It complains of files that go while it counts.
        usage = subprocess.run(
            ["du", "--summarize", "--bytes", self.folder / "cache"], capture_output=True, check=False
        )
        named = int(usage.stdout.split()[0])
        return (named + sum(int(end, 16) - int(start, 16) for start, end in ranges)) / MIB


class ArgoCd(Contestant):
    """With the workers and client limits that suit a large fleet. The cluster must have its kinds."""

    is_tuned = True

    def start(self) -> None:
        if not self.processes:
            self._install()
        renderer = free_port()
        self._run("repo-server", f"--port={renderer}", "--disable-tls", "--client-ca-path=")
        self.await_port(renderer)
        client = [f"--repo-server=127.0.0.1:{renderer}", "--repo-server-plaintext"]
        self._run("server", *client, "--insecure", f"--port={self.port}")
        self.await_port(self.port)
        workers = ["--status-processors=50", "--operation-processors=25", "--repo-server-timeout-seconds=300"]
        self._run("application-controller", *client, *workers, "--enable-k8s-event=none")
        self._run(
            "applicationset-controller",
            f"--argocd-repo-server=127.0.0.1:{renderer}",
            "--repo-server-plaintext",
            "--concurrent-application-updates=20",
            *(f"--{name}-addr=127.0.0.1:{free_port()}" for name in ("metrics", "probe", "webhook")),
        )

    def crash(self) -> None:
        while len(self.processes) > 1:
            self.processes.pop().kill()

    def _install(self) -> None:
        unwatched = "[{apiGroups: [coordination.k8s.io, discovery.k8s.io], kinds: ['*']}]"
        keys = {"webhook.github.secret": self.secret, "server.secretkey": secrets.token_hex(16)}
        for it in (
            manifest("v1", "ConfigMap", HOME, "argocd-cm", data={"resource.exclusions": unwatched}),
            manifest("v1", "Secret", HOME, "argocd-secret", stringData=keys),
        ):
            it["metadata"]["labels"] = {"app.kubernetes.io/part-of": "argocd"}
            self.cluster.apply(it)
        # Its image has a script of this name, which prints nothing for a commit that is not signed.
        (self.folder / "git-verify-wrapper.sh").write_text("#!/bin/sh\n")
        (self.folder / "git-verify-wrapper.sh").chmod(0o755)
        self.redis = free_port()
        command = ["redis-server", "--bind", "127.0.0.1", "--port", self.redis, "--save", ""]
        self.processes = [Process(command, self.folder / "redis.log")]
        self.await_port(self.redis)

    def _run(self, role: str, *flags: str) -> None:
        home = self.folder / role
        home.mkdir(exist_ok=True)
        if role != "applicationset-controller":
            flags += (f"--redis=127.0.0.1:{self.redis}", f"--metrics-port={free_port()}")
        folders = ("TMPDIR", "HOME", "ARGOCD_PLUGINSOCKFILEPATH", "ARGOCD_SSH_DATA_PATH", "ARGOCD_TLS_DATA_PATH")
        env = dict.fromkeys(folders, str(home)) | {
            "ARGOCD_BINARY_NAME": f"argocd-{role}",
            "ARGOCD_FAKE_IN_CLUSTER": "true",
            "ARGOCD_GPG_ENABLED": "false",
            "ARGOCD_K8S_CLIENT_QPS": "1000",
            "ARGOCD_K8S_CLIENT_BURST": "2000",
            "KUBECONFIG": str(self.cluster.kubeconfig),
            "PATH": os.pathsep.join([os.environ["PATH"], str(self.folder)]),
        }
        self.processes.append(Process([self.binary, "--loglevel=warn", *flags], self.folder / f"{role}.log", env))
