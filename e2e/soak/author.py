"""Makes random commits, and keeps the record of what was published when."""

import itertools
import time
from collections import Counter, deque
from dataclasses import replace
from random import Random

from judge import Publication
from manifests import Entry, Tree, lay_out
from repository import Files, Repository

KINDS = {
    "add": 5,
    "change": 5,
    "change many": 0.3,
    "drop": 2,
    "drop most": 1,
    "move": 5,
    "rename object": 2,
    "rename file": 1,
    "revert": 2,
    "force push": 2,
}


class Author:
    def __init__(self, repository: Repository, apps: list[str], random: Random) -> None:
        self.publications: list[Publication] = []
        self.counts = Counter[str]()
        self._repository, self._apps, self._random = repository, apps, random
        self._numbers = itertools.count()
        self._branch: list[tuple[str, Tree]] = []
        self._files: Files = {}
        self._recent, self._moved = deque(apps[:3], 6), ""
        self._commit({self._new_key(): self._new_entry(app) for app in apps for _ in range(5)})

    @property
    def head(self) -> str:
        return self._branch[-1][0]

    @property
    def tree(self) -> Tree:
        return self._branch[-1][1]

    def pick_key(self, random: Random) -> str:
        """Often of an app that has just changed, and so may be syncing."""
        return random.choice(self._keys(random.choice(self._recent if random.random() < 0.5 else self._apps)))

    def publish(self) -> None:
        kind = self._random.choices(list(KINDS), list(KINDS.values()))[0]
        back = self._random.randint(1, 3)
        if kind == "force push" and len(self._branch) > back:
            del self._branch[-back:]
            self._files = self._announce(self.tree)
            self._repository.git("reset", "--quiet", "--hard", self.head)
        elif kind == "revert" and len(self._branch) > back and self._branch[-1 - back][1] != self.tree:
            self._commit(self._branch[-1 - back][1])
        elif (tree := self._edited(kind)) != self.tree:
            self._commit(tree)
        else:
            return self.publish()
        self.counts[kind] += 1

    def _edited(self, kind: str) -> Tree:
        tree, key = dict(self.tree), self.pick_key(self._random)
        if kind == "move" and self._moved in tree and self._random.random() < 0.3:
            key = self._moved
        entry = tree[key]
        # An app that would be left empty is not pruned, by design.
        others = [it for it in self._keys(entry.app) if it != key]
        self._recent.append(entry.app)
        if kind == "add":
            tree |= {self._new_key(): self._new_entry(entry.app) for _ in range(self._random.randint(1, 2))}
        elif kind in ("change", "change many"):
            for it in [key, *self._random.sample(list(tree), len(tree) // 20 if kind == "change many" else 1)]:
                tree[it] = replace(tree[it], value=next(self._numbers))
        elif kind == "drop" and others:
            del tree[key]
        elif kind == "drop most":
            tree = {it: tree[it] for it in tree if it not in others}
        elif kind == "move" and others:
            tree[key], self._moved = replace(entry, app=self._random.choice(self._apps)), key
            self._recent.append(tree[key].app)
        elif kind == "rename object":
            tree[self._new_key()] = tree.pop(key)
        elif kind == "rename file":
            tree[key] = replace(entry, file=next(self._numbers))
        return tree

    def _keys(self, app: str) -> list[str]:
        return [key for key, entry in self.tree.items() if entry.app == app]

    def _new_key(self) -> str:
        resource = self._random.choices(["configmaps", "secrets", "deployments"], [7, 2, 1])[0]
        return f"{resource}/object-{next(self._numbers)}"

    def _new_entry(self, app: str) -> Entry:
        return Entry(app, next(self._numbers), self._random.randrange(1 << 40))

    def _announce(self, tree: Tree) -> Files:
        files, contents = lay_out(tree)
        self.publications.append(Publication(time.time(), contents))
        return files

    def _commit(self, tree: Tree) -> None:
        before, self._files = self._files, self._announce(tree)
        for name in before.keys() - self._files.keys():
            (self._repository.path / name).unlink()
        self._repository.commit({name: text for name, text in self._files.items() if before.get(name) != text})
        self._branch.append((self._repository.head, tree))
