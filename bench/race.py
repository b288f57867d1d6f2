"""One fleet through a daemon, or through the floor: the tools and one apply for each object, with no daemon."""

import subprocess
import sys
import threading
import time
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor

import fleet
from course import Course
from fleet import App
from system import Figures, Json, timed


def daemon(course: Course, idle: int) -> Figures:
    apps, cluster, it, url = course.apps, course.cluster, course.daemon, course.repo.url()
    overlays = [app for app in apps if app.tool == "kustomize"]
    figures, samples, over = {"memory with no apps, MiB": it.memory_mib()}, [(0.0, 0.0)], threading.Event()

    def sample() -> None:
        while not over.wait(1):
            samples.append((it.memory_mib(), it.memory_mib(with_tools=True)))

    def measure(name: str, rounds: int, times: Iterable[float]) -> None:
        """`times` is lazy, and does the work. What the daemon puts off counts too."""
        cpu, served, requests = it.cpu_seconds(), cluster.cpu_seconds(), cluster.requests()
        figures[f"{name}, s"] = course.median(times)
        it.await_rest()
        figures[f"{name}, CPU s"] = (it.cpu_seconds() - cpu) / rounds
        figures[f"{name}, API server's CPU s"] = (cluster.cpu_seconds() - served) / rounds
        made = cluster.requests() - requests
        figures[f"{name}, API requests"] = made.total() / rounds
        print(f"{name}: {figures[f'{name}, s']:.3g} s, {dict(made.most_common(8))}", file=sys.stderr)

    threading.Thread(target=sample, daemon=True).start()
    course.callback(over.set)
    roots = fleet.sets(url, it.is_tuned) if overlays else [app.application(url, it.is_tuned) for app in apps]
    measure("first sync", 1, map(course.first_sync, [roots]))
    in_git = course.repo.seconds_spent
    measure("push to one app, in a row of nine", 9, map(course.release, apps[1:10]))
    figures["push to one app, the git server's s"] = (course.repo.seconds_spent - in_git) / 9
    # With more, the status writes take longer than all the rest.
    if len(apps) <= 1000:
        measure("push to one app, alone", 1, map(course.release, apps[:1]))
    if overlays:
        measure("push to the shared base", 1, (course.ship(fleet.base(it), overlays, "base", it) for it in ["1"]))
    measure("drift to healed", 9, map(course.drift, apps[-9:]))
    if idle:
        cpu, requests = it.cpu_seconds(), cluster.requests()
        time.sleep(idle)
        figures["idle, CPU s a minute"] = (it.cpu_seconds() - cpu) * 60 / idle
        made = cluster.requests() - requests
        figures["idle, API requests a minute"] = made.total() * 60 / idle
        print(f"idle: {dict(made.most_common(8))}", file=sys.stderr)
    over.set()
    figures["memory at rest, MiB"] = it.memory_mib()
    figures["memory at peak, MiB"] = max(figures["memory at rest, MiB"], *(own for own, _ in samples))
    figures["memory at peak with its tools, MiB"] = max(figures["memory at peak, MiB"], *(all_ for _, all_ in samples))
    figures["restart to next push live, s"] = course.restart()
    return figures


def floor(course: Course) -> Figures:
    def deploy(app: App, objects: list[Json]) -> None:
        if command := {"kustomize": ["kustomize", "build"], "helm": ["helm", "template", app.name]}.get(app.tool):
            subprocess.run([*command, course.repo.path / app.path], check=True, stdout=subprocess.DEVNULL)
        for it in objects:
            it["metadata"]["namespace"] = app.team
            course.cluster.apply(it)

    def first(app: App) -> None:
        deploy(app, [*fleet.workload(app.name), fleet.settings(app.name, {"release": "0"})])

    def again(app: App) -> None:
        deploy(app, [fleet.settings(app.name, {"release": "0", "base": "1"})])

    with ThreadPoolExecutor(8) as pool:
        figures = {"first sync, s": timed(lambda: list(pool.map(first, course.apps)))}
        if overlays := [app for app in course.apps if app.tool == "kustomize"]:
            figures["push to the shared base, s"] = timed(lambda: list(pool.map(again, overlays)))
    return figures
