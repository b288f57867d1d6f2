"""Child processes, ports and waiting."""

import os
import signal
import socket
import subprocess
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

T = TypeVar("T")
Json = dict[str, Any]
Figures = dict[str, float]
MIB = 1 << 20


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def until(what: str, probe: Callable[[], T], patience: float = 1800, pause: float = 0.05) -> T:
    deadline = time.monotonic() + patience
    while not (found := probe()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {patience:g} s for {what}")
        time.sleep(pause)
    return found


def timed(work: Callable[[], object]) -> float:
    began = time.monotonic()
    work()
    return time.monotonic() - began


class Process:
    """A child with a process group of its own, whose output goes to a file."""

    def __init__(self, command: Sequence[object], log: Path, env: dict[str, str] | None = None) -> None:
        self.log = log
        with log.open("ab") as output:
            self.child = subprocess.Popen(
                [str(word) for word in command],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                env=os.environ | (env or {}),
                start_new_session=True,
            )

    def kill(self) -> None:
        if self.child.poll() is None:
            os.killpg(self.child.pid, signal.SIGKILL)
        self.child.wait()

    def check(self) -> None:
        if self.child.poll() is not None:
            raise RuntimeError(f"{self.log.stem} has ended; its log ends:\n{self.log.read_text()[-2000:]}")

    def read(self, name: str) -> str:
        self.check()
        return Path(f"/proc/{self.child.pid}/{name}").read_text()

    def cpu_seconds(self) -> float:
        """With that of the children which have ended."""
        ticks = self.read("stat").rpartition(")")[2].split()[11:15]
        return sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")

    def memory_mib(self, with_children: bool) -> float:
        self.check()
        return _memory_mib(self.child.pid, with_children)


def _memory_mib(pid: int, with_children: bool) -> float:
    """The proportional set size, which counts a binary once however many processes share it."""
    folder, total = Path(f"/proc/{pid}"), 0.0
    # A tool may end at any moment.
    with suppress(OSError, IndexError):
        total = int((folder / "smaps_rollup").read_text().partition("\nPss:")[2].split()[0]) / 1024
        for task in (folder / "task").iterdir() if with_children else []:
            total += sum(_memory_mib(int(child), True) for child in (task / "children").read_text().split())
    return total
