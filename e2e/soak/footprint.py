"""What a replica at rest takes up, and whether that grows."""

import os
import shutil
import time
from collections.abc import Iterator

from judge import Violation
from replica import Replica
from system import MIB, Figures

# The share and the amount by which a figure may exceed its baseline. The unnamed files are fetched packs, which pile
# up to 64 and then go together.
SLACK = {"memory MiB": (0.25, 8), "open files": (0, 16), "temporary files": (0, 0), "unnamed disk MiB": (0, 4)}


def _sample(replica: Replica) -> Figures:
    def below(folder: os.PathLike[str]) -> list[str]:
        return [os.path.join(root, name) for root, folders, files in os.walk(folder) for name in folders + files]

    processes = [it.process for it in replica.containers]
    # The render cache grows up to its own limit. All else in the cache is scratch.
    kept = [path for path in below(replica.cache) if "/renders/v1/" in path]
    scratch = [path for path in below(replica.cache) if "scratch/" in path] + below(replica.temporary)
    named = sum(os.stat(path).st_blocks * 512 for path in kept)
    return {
        "memory MiB": sum(int(it.read("status").partition("RssAnon:")[2].split()[0]) for it in processes) / 1024,
        "open files": sum(_open_files(it.child.pid) for it in processes),
        "temporary files": len(scratch),
        "unnamed disk MiB": (shutil.disk_usage(replica.disk).used - named) / MIB,
    }


def _open_files(pid: int) -> int:
    return len(os.listdir(f"/proc/{pid}/fd"))


def measure(replicas: list[Replica], seconds: float) -> Figures:
    """Each replica's least over that time, since polls go on; and of those the greatest, since either may lead."""
    samples: dict[str, list[Figures]] = {it.name: [] for it in replicas}
    for _ in range(10):
        for replica in replicas:
            samples[replica.name].append(_sample(replica))
        time.sleep(seconds / 10)
    return {name: max(min(it[name] for it in its) for its in samples.values()) for name in SLACK}


def growth(baseline: Figures, last: Figures) -> Iterator[Violation]:
    for name, (share, amount) in SLACK.items():
        if last[name] > baseline[name] * (1 + share) + amount:
            yield Violation("growth", f"{name} went from {baseline[name]:.1f} to {last[name]:.1f}")
