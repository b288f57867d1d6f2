"""The faults. Each lasts about `seconds`, undoes itself, and returns whether it met anything."""

import errno
import json
import os
import shutil
import signal
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from random import Random

from ledger import Ledger, Note
from proxy import Proxy, Rule, chunk, status
from replica import Container, Replica

# Another replica takes the Lease after 12 s.
PAST_THE_LEASE = 15
SERVER_ERRORS = (500, 502, 503, 504)


@dataclass
class Strike:
    replica: Replica
    git: Proxy
    ledger: Ledger
    random: Random
    seconds: float
    may_lapse: bool

    def cached(self) -> list[Path]:
        """A restart without its identity has to wait for its own Lease to run out."""
        paths = [Path(root, name) for root, _, files in os.walk(self.replica.cache) for name in files]
        return [it for it in paths if self.may_lapse or it.name != "identity"]

    def obey(self, proxy: Proxy, rule: Rule) -> bool:
        with proxy.obeying(rule):
            time.sleep(self.seconds)
        return rule.hits > 0

    def share(self) -> float:
        return self.random.choice([0.2, 0.5, 1])

    def kill(self, container: Container) -> bool:
        with container.turn:
            container.process.kill()
            time.sleep(self.seconds)
            container.restart()
        return True

    def at_a_write(self, number: signal.Signals, is_awaited: Callable[[Note], bool]) -> None:
        """Signals the daemon between a write and its answer, or after a while if none comes."""
        sprung = threading.Event()

        def trap(note: Note) -> None:
            if is_awaited(note) and not sprung.is_set():
                self.replica.daemon.send(number)
                sprung.set()

        self.ledger.traps.append(trap)
        sprung.wait(self.seconds * 2)
        self.ledger.traps.remove(trap)
        sprung.set()
        self.replica.daemon.send(number)

    def freeze(self, seconds: float) -> bool:
        with self.replica.daemon.turn:
            self.at_a_write(signal.SIGSTOP, lambda _: True)
            time.sleep(seconds)
            self.replica.daemon.send(signal.SIGCONT)
        return True


def kill_daemon(it: Strike) -> bool:
    return it.kill(it.replica.daemon)


def kill_daemon_at_a_hook(it: Strike) -> bool:
    with it.replica.daemon.turn:
        it.at_a_write(signal.SIGKILL, lambda note: note.makes_hook)
        it.replica.daemon.restart()
    return True


def kill_daemon_past_the_lease(it: Strike) -> bool:
    it.seconds += PAST_THE_LEASE
    return it.kill(it.replica.daemon)


def freeze_daemon(it: Strike) -> bool:
    return it.freeze(it.seconds)


def freeze_daemon_past_the_lease(it: Strike) -> bool:
    return it.freeze(it.seconds + PAST_THE_LEASE)


def kill_sidecar(it: Strike) -> bool:
    return it.kill(it.replica.sidecar)


def cut_git(it: Strike) -> bool:
    return it.obey(it.git, Rule("cut", max(it.share(), 0.5), it.random))


def git_429_or_5xx(it: Strike) -> bool:
    return it.obey(it.git, Rule("refuse", max(it.share(), 0.5), it.random, (429, *SERVER_ERRORS)))


def cut_api(it: Strike) -> bool:
    return it.obey(it.replica.proxy, Rule("cut", it.share(), it.random))


def api_429(it: Strike) -> bool:
    return it.obey(it.replica.proxy, Rule("refuse", it.share(), it.random, (429,)))


def api_5xx(it: Strike) -> bool:
    return it.obey(it.replica.proxy, Rule("refuse", it.share(), it.random, SERVER_ERRORS))


def api_5xx_after_the_write(it: Strike) -> bool:
    return it.obey(it.replica.proxy, Rule("disown", it.share(), it.random, SERVER_ERRORS))


def api_away_past_the_lease(it: Strike) -> bool:
    it.seconds += PAST_THE_LEASE
    return it.obey(it.replica.proxy, Rule("drop", 1, it.random))


def cut_watches(it: Strike) -> bool:
    watches = [watch for watch in list(it.replica.proxy.watches) if not watch.is_deaf]
    for watch in watches:
        watch.end(chunk(b'{"type":"DELETED","object":{"metadata":{"na'))
    return bool(watches)


def expire_watches(it: Strike) -> bool:
    """They miss events first, so that only a new list puts the daemon right."""
    watches = [watch for watch in list(it.replica.proxy.watches) if it.random.random() < 0.7]
    expiry = chunk(json.dumps({"type": "ERROR", "object": status(410)}).encode() + b"\n") + chunk(b"")
    for watch in watches:
        watch.is_deaf, watch.last_words = True, expiry
    time.sleep(it.seconds)
    for watch in watches:
        watch.end(expiry)
    return bool(watches)


def fill_disk(it: Strike) -> bool:
    path, deadline = it.replica.disk / f"ballast-{it.random.random()}", time.monotonic() + it.seconds
    with ExitStack() as stack:
        stack.callback(path.unlink)
        ballast = stack.enter_context(path.open("wb", buffering=0))
        # Again and again, because the daemon frees room.
        while time.monotonic() < deadline:
            try:
                ballast.write(bytes(1 << 20))
            except OSError as error:
                if error.errno != errno.ENOSPC:
                    raise
                time.sleep(0.05)
    return True


def corrupt_cache(it: Strike) -> bool:
    files = [path for path in it.cached() if it.random.random() < 0.7]
    for path in files:
        # Files come and go meanwhile.
        with suppress(OSError), path.open("r+b") as file:
            content = file.read()
            # The first two leave YAML that still parses, with a wrong value or with objects missing.
            wrong = content.replace(b'value: "', b'value: "9')
            damaged = it.random.choice([wrong, content.rpartition(b"---\n")[0], it.random.randbytes(len(content))])
            file.seek(0)
            file.write(damaged)
            file.truncate()
    return bool(files)


def delete_cache(it: Strike) -> bool:
    for path in [it.replica.cache] if it.may_lapse else it.replica.cache.glob("*/"):
        shutil.rmtree(path, ignore_errors=True)
    return True


Fault = Callable[[Strike], bool]
KILLS: list[Fault] = [kill_daemon, kill_daemon_at_a_hook, kill_daemon_past_the_lease]
LONG: list[Fault] = [kill_daemon_past_the_lease, freeze_daemon_past_the_lease, api_away_past_the_lease]
ALL: list[Fault] = [
    *dict.fromkeys(KILLS + LONG),
    freeze_daemon,
    kill_sidecar,
    cut_git,
    git_429_or_5xx,
    cut_api,
    api_429,
    api_5xx,
    api_5xx_after_the_write,
    cut_watches,
    expire_watches,
    fill_disk,
    corrupt_cache,
    delete_cache,
]
