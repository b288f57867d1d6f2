"""A fresh cluster and repository, and the steps that are timed on them. A time ends when a watch sees the result."""

import statistics
import tempfile
import time
from collections.abc import Iterable
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Self

import fleet
from cluster import Cluster, manifest
from contestants import OWN, ArgoCd, Contestant, Windlass
from fleet import App
from repository import Files, Repository
from system import Json, until


class Course(ExitStack):
    def __init__(self, apps: list[App]) -> None:
        super().__init__()
        self.apps = apps
        self.live: dict[str, Json] = {}
        self.synced: set[str] = set()

    def __enter__(self) -> Self:
        with ExitStack() as cleanup:
            # In memory, so that the figures do not hang on the disk under etcd.
            self.folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="bench-", dir="/dev/shm")))
            self.repo, self.cluster = Repository(self.folder / "repo", cleanup), Cluster(self.folder / "api", cleanup)
            self.cluster.apply_all(manifest("v1", "Namespace", "", name) for name in fleet.TEAMS)
            self.enter_context(cleanup.pop_all())
        return self

    def lay_out(self) -> None:
        self.repo.commit(fleet.base("0") | {name: text for app in self.apps for name, text in app.files().items()})
        self.repo.git("gc", "--quiet")
        self.cluster.watch("/api/v1/configmaps", lambda it: self.live.update({it["metadata"]["name"]: it}))

    def start_windlass(self, binary: Path, settings: str = "") -> Windlass:
        daemon = Windlass(binary, self.cluster, self.folder / "windlass")
        daemon.settings = settings
        self._start(daemon)
        self.cluster.watch(f"{OWN}/applications", self._note_status)
        return daemon

    def start_argocd(self, binary: Path, windlass: Path) -> ArgoCd:
        """Its binary holds no CRDs, so it gets those of Windlass, which have the same fields."""
        self.start_windlass(windlass).kill()
        daemon = ArgoCd(binary, self.cluster, self.folder / "argocd")
        self._start(daemon)
        return daemon

    def _start(self, daemon: Contestant) -> None:
        self.daemon = daemon
        self.callback(daemon.kill)
        daemon.start()
        daemon.settle()

    def _note_status(self, app: Json) -> None:
        status = app.get("status", {})
        found = status.get("sync", {}).get("status"), status.get("operationState", {}).get("phase")
        (self.synced.add if found == ("Synced", "Succeeded") else self.synced.discard)(app["metadata"]["name"])

    def value(self, app: App, key: str = "release") -> str:
        return str(self.live.get(app.name, {}).get("data", {}).get(key))

    def await_live(self, apps: list[App], key: str, value: str) -> None:
        left = list(apps)

        def is_done() -> bool:
            while left and self.value(left[-1], key) == value:
                left.pop()
            return not left

        until(f"{key}={value} to be live", is_done, pause=0.001)

    def first_sync(self, roots: list[Json]) -> float:
        began = time.monotonic()
        for root in roots:
            self.cluster.apply(root)
        count = 0
        while count < len(self.apps):
            count = until(f"over {count} apps to be Synced", partial(self._synced_beyond, count), 600, 0.02)
        took = time.monotonic() - began
        self.await_live(self.apps, "release", "0")
        return took

    def _synced_beyond(self, count: int) -> int:
        return len(self.synced) if len(self.synced) > count else 0

    def ship(self, files: Files, apps: list[App], key: str, value: str, url: str = "", restart: bool = False) -> float:
        before = self.repo.head
        self.repo.commit(files)
        began = time.monotonic()
        if restart:
            self.daemon.start()
        self.daemon.tell_of_push(url or self.repo.url(), before, self.repo.head, list(files))
        self.await_live(apps, key, value)
        return time.monotonic() - began

    def release(self, app: App, value: str = "1", url: str = "") -> float:
        return self.ship(app.release(value), [app], "release", value, url)

    def restart(self) -> float:
        self.daemon.crash()
        return self.ship(self.apps[-1].release("restarted"), self.apps[-1:], "release", "restarted", restart=True)

    def drift(self, app: App) -> float:
        wanted, began = self.value(app), time.monotonic()
        path = f"/api/v1/namespaces/{app.team}/configmaps/{app.name}"
        edit = int(self.cluster.edit(path, {"data": {"release": "edited"}})["metadata"]["resourceVersion"])

        def is_healed() -> bool:
            return int(self.live[app.name]["metadata"]["resourceVersion"]) > edit and self.value(app) == wanted

        until("the edit to be healed", is_healed, pause=0.001)
        return time.monotonic() - began

    def median(self, times: Iterable[float]) -> float:
        """Lets the daemon settle after each."""
        taken = []
        for seconds in times:
            taken.append(seconds)
            self.daemon.settle()
        return statistics.median(taken)
