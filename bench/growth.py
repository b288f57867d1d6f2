"""Ways in which an installation grows. Each gives a column of figures for each case that it compares."""

import base64
import itertools
import json
import os
import socket
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path

import fleet
import race
from cluster import manifest
from contestants import OWN
from course import Course
from repository import HANGING
from system import MIB, Figures, Json, free_port, until

Table = dict[str, Figures]
PASSES = "argocd_app_reconcile_count"


def apps(windlass: Path) -> Table:
    """10, 1,000 and 10,000 plain apps."""
    table = {}
    for count in (10, 1000, 10_000):
        with Course(fleet.plain(count)) as course:
            course.lay_out()
            course.start_windlass(windlass)
            table[f"{count:,} apps"] = race.daemon(course, 0)
        with Course(fleet.plain(count)) as course:
            course.lay_out()
            table[f"{count:,} apps"]["first sync by the floor, s"] = race.floor(course)["first sync, s"]
    return table


def upheaval(windlass: Path) -> Table:
    """One commit prunes an object in every app, and then every app is deleted."""
    return {f"{count:,} apps": prune_and_delete(windlass, count) for count in (250, 1000)}


def prune_and_delete(windlass: Path, count: int) -> Figures:
    with Course(fleet.plain(count)) as course:
        course.lay_out()
        daemon, cluster, figures = course.start_windlass(windlass), course.cluster, Figures()
        roots = [app.application(course.repo.url()) for app in course.apps]
        for root in roots:
            root["metadata"]["finalizers"] = ["resources-finalizer.argocd.argoproj.io"]
        course.first_sync(roots)
        fewer = {f"{app.path}/workload.yaml": fleet.stream(*fleet.workload(app.name)[1:]) for app in course.apps}
        steps: list[tuple[str, Callable[[], object], str]] = [
            ("prune", partial(course.ship, fewer, [], "", ""), "/api/v1/serviceaccounts"),
            ("deletion", partial(cluster.delete, f"{OWN}/applications"), f"{OWN}/applications"),
        ]
        for name, begin, collection in steps:
            daemon.await_rest()
            cpu, began = daemon.cpu_seconds(), time.monotonic()
            begin()
            until(f"the {name}", partial(cluster.is_empty, collection), pause=0.2)
            figures |= {f"{name}, s": time.monotonic() - began, f"{name}, CPU s": daemon.cpu_seconds() - cpu}
        return figures


def unmanaged(windlass: Path) -> Table:
    """50,000 ConfigMaps that belong to no app, of which 50 change each second."""
    with Course(fleet.plain(100)) as course:
        course.lay_out()
        daemon, turns = course.start_windlass(windlass), itertools.count()
        course.first_sync([app.application(course.repo.url()) for app in course.apps])

        def stranger(number: int) -> Json:
            data = {"text": f"{next(turns):01000}"}
            return manifest("v1", "ConfigMap", fleet.TEAMS[number % len(fleet.TEAMS)], f"other-{number}", data=data)

        def watch(changes: bool) -> Figures:
            daemon.await_rest()
            passes, cpu, began = daemon.metric(PASSES), daemon.cpu_seconds(), time.monotonic()
            for number in range(1000):
                if changes:
                    course.cluster.apply(stranger(number))
                time.sleep(max(0, began + number / 50 - time.monotonic()))
            return {
                "memory, MiB": daemon.memory_mib(),
                "CPU s a minute": (daemon.cpu_seconds() - cpu) * 60 / (time.monotonic() - began),
                "passes": daemon.metric(PASSES) - passes,
            }

        table = {"none": watch(False)}
        course.cluster.apply_all(map(stranger, range(50_000)))
        table["50,000"] = watch(True)
        restart = course.restart()
        return table | {"restarted": watch(True) | {"restart to next push live, s": restart}}


def large(windlass: Path) -> Table:
    """One app of 300 objects, and one of 3,000 with short names and with the longest that there are."""
    table = {}
    for label, count, length in (("300", 300, 30), ("3,000", 3000, 30), ("long names", 3000, 253)):
        with Course(fleet.plain(1)) as course:
            course.lay_out()
            [app], daemon = course.apps, course.start_windlass(windlass)
            more = (fleet.settings(f"{number:x>{length}}", {"key": "value"}) for number in range(count - 4))
            course.repo.commit({f"{app.path}/more.yaml": fleet.stream(*more)})
            table[label] = {
                "first sync, s": course.median([course.first_sync([app.application(course.repo.url())])]),
                "the Application, KiB": size_kib(course.cluster.get(f"{OWN}/applications/{app.name}")),
                "push to one object, s": course.median(course.release(app, value) for value in "123"),
                "drift to healed, s": course.median([course.drift(app)]),
                "memory, MiB": daemon.memory_mib(),
            }
    return table


def size_kib(it: Json) -> float:
    return len(json.dumps(it, separators=(",", ":"))) / 1024


def relay(target: int | None, cleanup: ExitStack) -> int:
    """A port that leads to `target`, or that takes connections and never answers."""
    listener = cleanup.enter_context(socket.create_server(("127.0.0.1", 0), backlog=128))

    def pump(source: socket.socket, sink: socket.socket) -> None:
        with suppress(OSError):
            sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while data := source.recv(65536):
                sink.sendall(data)
            sink.shutdown(socket.SHUT_WR)

    def serve(port: int) -> None:
        with suppress(OSError):
            while True:
                ends = listener.accept()[0], socket.create_connection(("127.0.0.1", port))
                for pair in (ends, ends[::-1]):
                    threading.Thread(target=pump, args=pair, daemon=True).start()

    if target:
        threading.Thread(target=serve, args=[target], daemon=True).start()
    return int(listener.getsockname()[1])


def beside_failures(course: Course, doomed: list[Json], sound: list[Json]) -> Figures:
    """The apps that cannot work come first, so that they have every chance to be in the way."""
    course.cluster.apply_all(doomed)
    first = course.median([course.first_sync(sound)])
    urls = [root["spec"]["source"]["repoURL"] for root in sound]
    return {
        "first sync of the others, s": first,
        "push to one of them, s": course.median(map(course.release, course.apps[:9], ["1"] * 9, urls)),
        "drift to healed, s": course.median(map(course.drift, course.apps[-5:])),
        "memory, MiB": course.daemon.memory_mib(),
    }


def clusters(windlass: Path) -> Table:
    """90 destinations with an app each, and ten more with 100 apps, half of them closed and half silent."""

    def destination(course: Course, app: fleet.App, port: int) -> Json:
        tls = {"caData": base64.b64encode(course.cluster.ca.read_bytes()).decode()}
        server, login = f"https://127.0.0.1:{port}", {"bearerToken": course.cluster.token, "tlsClientConfig": tls}
        keys = {"name": f"c{port}", "server": server, "config": json.dumps(login)}
        secret = manifest("v1", "Secret", fleet.HOME, f"c{port}", stringData=keys)
        secret["metadata"]["labels"] = {"argocd.argoproj.io/secret-type": "cluster"}
        course.cluster.apply(secret)
        root = app.application(course.repo.url())
        root["spec"]["destination"]["server"] = server
        return root

    table = {}
    for label, failing in (("90", 0), ("10 more down", 10)):
        with Course(fleet.plain(90)) as course:
            course.lay_out()
            daemon = course.start_windlass(windlass)
            sound = [destination(course, app, relay(course.cluster.port, course)) for app in course.apps]
            dead = [relay(None, course) if number % 2 else free_port() for number in range(failing)]
            doomed = [destination(course, fleet.App(1000 + number), port) for number, port in enumerate(dead * 10)]
            daemon.settle()
            table[label] = beside_failures(course, doomed, sound)
    return table


def repositories(windlass: Path) -> Table:
    """190 repositories with an app each, and ten more with 100 apps that hang, on the same server."""
    table = {}
    for label, failing in (("190", 0), ("10 more hang", 100)):
        with Course(fleet.plain(190)) as course:
            course.lay_out()
            course.start_windlass(windlass)
            url = course.repo.url
            doomed = [fleet.App(1000 + number).application(url(f"{HANGING}{number % 10}")) for number in range(failing)]
            table[label] = beside_failures(course, doomed, [app.application(url(app.name)) for app in course.apps])
    return table


def history(windlass: Path) -> Table:
    """50,000 commits in 500 MB, and then 1,000 pushes of 100 kB each."""
    with Course(fleet.plain(100)) as course:
        course.repo.add_history(50_000, 10_000)
        course.repo.git("config", "core.bigFileThreshold", "1")
        course.lay_out()
        # Webhooks at this rate would count as a flood.
        daemon = course.start_windlass(windlass, "git: {pollInterval: 100ms}")
        figures = {"first sync, s": course.first_sync([app.application(course.repo.url()) for app in course.apps])}
        figures |= {"fetched for it, MiB": course.repo.bytes_sent / MIB, "disk after it, MiB": daemon.disk_mib()}
        for first in (0, 500):
            disk = []
            for number in range(first + 1, first + 501):
                app, bulk = course.apps[number % 10], {"bulk": base64.b64encode(os.urandom(100_000)).decode()}
                course.ship(app.release(str(number)) | bulk, [app], "release", str(number))
                disk.append(daemon.disk_mib())
            figures[f"most disk in pushes {first + 1} to {first + 500}, MiB"] = max(disk)
            figures[f"memory after push {first + 500}, MiB"] = daemon.memory_mib()
        return {"windlass": figures}
