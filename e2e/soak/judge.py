"""Decides whether what was published in git explains what the daemon wrote. It does no I/O.

A request does not say which commit it comes from, and after a revert or a force push the same content has been
published more than once. So each write is put down to the earliest publication that explains it and is not before
the one that its app, or its object, has already reached. If there is none, no order of reading git explains it.
"""

from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple


class Content(NamedTuple):
    app: str
    value: str


@dataclass(frozen=True)
class Publication:
    """A move of the branch. `time` is from just before it."""

    time: float
    objects: Mapping[str, Content]


@dataclass(frozen=True)
class Write:
    """A request that took effect. A `hook` is the making of one."""

    time: float
    verb: Literal["apply", "delete", "hook"]
    key: str
    app: str = ""
    value: str = ""
    run: str = ""


class Violation(NamedTuple):
    rule: str
    detail: str


class Judge:
    def __init__(self, publications: Sequence[Publication], rests: Sequence[float] = ()) -> None:
        """`rests` are the times at which every app was seen to have reached the latest publication."""
        self._rests = rests
        self.violations: list[Violation] = []
        self.counts = Counter[str]()
        self._publications, self._times = publications, [it.time for it in publications]
        self._reached: dict[str, int] = {}
        self._owners: dict[str, str] = {}
        self._runs: set[tuple[str, str]] = set()
        # By hook: the publication of its last run.
        self._ran_at: dict[str, int] = {}

    def hear(self, writes: Iterable[Write]) -> "Judge":
        rules = {"apply": self._apply, "delete": self._delete, "hook": self._hook}
        for write in sorted(writes, key=lambda it: it.time):
            self.counts[write.verb] += 1
            rules[write.verb](write)
        return self

    def _floor(self, app: str, write: Write) -> int:
        rested = (bisect_right(self._times, it) - 1 for it in self._rests if it < write.time)
        return max(self._reached.get(app, 0), self._reached.get(write.key, 0), *rested)

    def _earliest(self, write: Write, content: Content | None, floor: int) -> int | None:
        known = range(floor, bisect_right(self._times, write.time))
        return next((it for it in known if self._publications[it].objects.get(write.key) == content), None)

    def _object(self, rule: str, write: Write, why: str) -> None:
        self.violations.append(Violation(rule, f"{write.key} at {write.time:.3f}: {why}"))

    def _apply(self, write: Write) -> int | None:
        content, floor = Content(write.app, write.value), self._floor(write.app, write)
        self._owners[write.key] = write.app
        found = self._earliest(write, content, floor)
        if found is not None:
            self._reached[write.app] = self._reached[write.key] = found
        elif self._earliest(write, content, 0) is None:
            self._object("invented", write, f"git has never given {write.app} the value {write.value}")
        else:
            self._object("older", write, f"{write.app} wrote {write.value}, which is from before publication {floor}")
        return found

    def _delete(self, write: Write) -> None:
        if (app := self._owners.get(write.key)) is None:
            return self._object("deleted", write, "no app has applied it")
        floor = self._floor(app, write)
        if (found := self._earliest(write, None, floor)) is None:
            return self._object("deleted", write, f"{app} had it, and git has had it ever since publication {floor}")
        self._reached[app] = self._reached[write.key] = found

    def _hook(self, write: Write) -> None:
        if (write.key, write.run) in self._runs:
            return self._object("twice", write, f"it was made again in the run {write.run}")
        self._runs.add((write.key, write.run))
        if (found := self._apply(write)) is None:
            return
        content, last = Content(write.app, write.value), self._ran_at.get(write.key)
        if last is not None and (change := self._next_change(write.key, last)) > found:
            if (back := self._earliest(write, content, change)) is not None:
                found = self._reached[write.app] = self._reached[write.key] = back
            else:
                self._object("twice", write, f"the run {write.run} repeats it, with no new manifests")
        self._ran_at[write.key] = found

    def _next_change(self, key: str, start: int) -> int:
        contents = (it.objects.get(key) for it in self._publications[start:])
        first = next(contents)
        return next((at for at, it in enumerate(contents, start + 1) if it != first), len(self._publications))
