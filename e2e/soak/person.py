"""What a person does in the cluster: edits by hand, and confirming holds."""

import subprocess
from collections import Counter
from pathlib import Path
from random import Random

from author import Author
from cluster import manifest
from manifests import NAMESPACE, TRACKING, path_of, payload
from plane import Plane

STATES = "/apis/windlass.dev/v1alpha1/namespaces/argocd/applicationstates"


class Person:
    def __init__(self, windlass: Path, plane: Plane, author: Author, random: Random) -> None:
        self.counts, self.confirmations = Counter[str](), 0
        self._windlass, self._plane, self._author, self._random = windlass, plane, author, random

    def edit(self) -> None:
        kind = self._random.choices(["change", "delete", "copy"], [5, 3, 1])[0]
        key = self._author.pick_key(self._random)
        try:
            if kind == "change":
                self._plane.edit(path_of(key), payload(key, "by hand"))
            elif kind == "delete":
                self._plane.delete(path_of(key))
            else:
                self._copy(key)
        except RuntimeError as error:
            # The daemon has not made it yet.
            if ": 404 " not in str(error):
                raise
        else:
            self.counts[kind] += 1

    def _copy(self, key: str) -> None:
        """An object that carries an app's mark, and is not the app's to delete."""
        name = f"copy-{self.counts['copy']}"
        copy = manifest("v1", "ConfigMap", NAMESPACE, name)
        named = self._random.choice([name, key.partition("/")[2]])
        copy["metadata"]["annotations"] = {TRACKING: f"{self._author.tree[key].app}:/ConfigMap:{NAMESPACE}/{named}"}
        self._plane.apply(copy)

    def confirm_holds(self) -> None:
        """Only those of which git has dropped every object. Any other has to end by itself."""
        names = {key.partition("/")[2] for key in self._author.tree}
        for state in self._plane.get(STATES).get("items", []):
            hold = state.get("status", {}).get("hold")
            if not hold or hold["id"] == state.get("spec", {}).get("confirmedHold"):
                continue
            if not any(held["object"]["name"] in names for held in hold["objects"]):
                command = [str(self._windlass), "confirm", state["metadata"]["name"], "--hold", hold["id"]]
                command += ["--kubeconfig", str(self._plane.kubeconfig)]
                # It fails if the hold has changed since.
                self.confirmations += subprocess.run(command, capture_output=True, check=False).returncode == 0
