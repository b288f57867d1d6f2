"""The control plane of `windlass sandbox`, with the benchmark's client."""

import base64
import json
import subprocess
import threading
from contextlib import ExitStack
from http.client import HTTPConnection
from pathlib import Path

from cluster import Cluster


class Plane(Cluster):
    def __init__(self, windlass: Path, folder: Path, cleanup: ExitStack) -> None:
        self.audit_log = folder / "audit.log"
        command = [str(windlass), "sandbox", "--until-stdin-closes", "--audit-log", str(self.audit_log)]
        pipe = subprocess.PIPE
        sandbox = cleanup.enter_context(subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True))
        assert sandbox.stdout
        if not (path := sandbox.stdout.readline().strip()):
            raise RuntimeError("the sandbox did not start")
        self.kubeconfig, self.ca, self._kept = Path(path), folder / "ca.crt", threading.local()
        config = json.loads(self.kubeconfig.read_text())
        address = config["clusters"][0]["cluster"]
        self.port, self.token = int(address["server"].rpartition(":")[2]), config["users"][0]["user"]["token"]
        self.ca.write_bytes(base64.b64decode(address["certificate-authority-data"]))

    def connect(self) -> HTTPConnection:
        return self._connect()

    def kubeconfig_through(self, port: int) -> str:
        config = json.loads(self.kubeconfig.read_text())
        config["clusters"][0]["cluster"] = {"server": f"http://127.0.0.1:{port}"}
        return json.dumps(config)
