"""Reads the audit log, which says what reached the API server and when, but has neither bodies nor answers.

The proxy notes those, and gives each write the id under which the server logs it.
"""

import json
import uuid
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from http.client import HTTPConnection, HTTPResponse
from pathlib import Path

from judge import Write
from manifests import COLLECTIONS, HOOK, HOOKS, NAMESPACE, VALUE, app_of, value_of
from proxy import Request, plainly
from system import Json

# The daemon's own records, which are not git's to drop.
ITS_OWN = {"leases", "applicationstates", "events"}


@dataclass
class Note:
    request: Request
    # 0 until the server has answered.
    code: int = 0

    @property
    def is_apply(self) -> bool:
        return "apply-patch" in self.request.headers.get("content-type", "") or self.request.method in ("POST", "PUT")

    @property
    def makes_hook(self) -> bool:
        return self.request.path.startswith(tuple(HOOKS.values())) and self.code == 201


class Ledger:
    def __init__(self) -> None:
        self.notes: dict[str, Note] = {}
        # Each is called once a write to an app's object has taken effect, and before the daemon learns of it.
        self.traps: list[Callable[[Note], None]] = []

    def exchange(self, connection: HTTPConnection, request: Request) -> tuple[HTTPResponse, bytes]:
        is_of_an_app = f"/namespaces/{NAMESPACE}/" in request.path
        is_dry = "dryRun=" in request.path
        if request.method == "GET" or is_dry or not is_of_an_app:
            return plainly(connection, request)
        request = replace(request, headers=request.headers | {"audit-id": str(uuid.uuid4())})
        note = self.notes[request.headers["audit-id"]] = Note(request)
        answer, content = plainly(connection, request)
        note.code = answer.status
        for trap in list(self.traps) if is_of_an_app else []:
            trap(note)
        return answer, content

    def writes(self, audit_log: Path) -> Iterator[Write]:
        # The server starts a new file every 100 MB.
        for path in audit_log.parent.glob(f"{audit_log.stem}*{audit_log.suffix}"):
            with path.open() as lines:
                for line in lines:
                    if '"userAgent":"windlass/' in line and line.endswith("\n"):
                        yield from self._read(json.loads(line))

    def _read(self, event: Json) -> Iterator[Write]:
        if event["verb"] in ("get", "list", "watch") or "dryRun=" in event["requestURI"]:
            return
        target, note = event["objectRef"], self.notes.get(event["auditID"])
        resource, name = target["resource"], target.get("name", "")
        key, time = f"{resource}/{name}", datetime.fromisoformat(event["requestReceivedTimestamp"]).timestamp()
        if note and note.code >= 300:
            return
        if event["verb"].startswith("delete"):
            if resource not in {*HOOKS, *ITS_OWN}:
                yield Write(time, "delete", key)
        elif not note:
            if target.get("namespace") == NAMESPACE:
                raise RuntimeError(f"the daemon wrote {key} past the proxy")
        elif note.makes_hook:
            body = json.loads(note.request.body)
            notes = body["metadata"]["annotations"]
            yield Write(time, "hook", f"hooks/{notes[HOOK]}", app_of(body), notes[VALUE], notes["windlass.dev/run"])
        elif resource in COLLECTIONS and note.is_apply:
            body = json.loads(note.request.body)
            key = f"{resource}/{body['metadata']['name']}"
            yield Write(time, "apply", key, app_of(body), value_of(key, body))
