"""One run: rounds of commits, edits and faults, each followed by a rest in which all has to converge."""

import json
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import asdict, dataclass
from functools import partial
from http.client import HTTPConnection
from pathlib import Path
from random import Random

import faults
import footprint
import sabotage
from author import Author
from cluster import manifest
from convergence import differences
from judge import Judge, Violation
from ledger import Ledger
from manifests import APPLICATIONS, NAMESPACE, app_names, application
from person import Person
from plane import Plane
from proxy import Proxy
from replica import Replica
from repository import Repository
from system import Figures, until

ROUND_SECONDS = 300


@dataclass
class Options:
    windlass: Path
    seed: int
    apps: int
    minutes: float
    faults: int
    patience: float
    sabotage: bool


class Soak:
    def __init__(self, options: Options, folder: Path, cleanup: ExitStack) -> None:
        self.options, self.folder, self.random = options, folder, Random(f"{options.seed} faults")
        self.rounds = max(2, round(options.minutes * 60 / ROUND_SECONDS))
        self.round_seconds = options.minutes * 60 / self.rounds
        # Whether a round has the time to wait for a Lease to run out.
        self.may_lapse = self.round_seconds > 2 * faults.PAST_THE_LEASE
        self.struck, self.met = Counter[str](), Counter[str]()
        self.violations: list[Violation] = []
        self.rests: list[float] = []
        self.leaders: list[str] = []
        self.journal = cleanup.enter_context((folder / "journal.log").open("w", buffering=1))
        self.plane, self.ledger = Plane(options.windlass, folder, cleanup), Ledger()
        repository, apps = Repository(folder / "repository", cleanup), app_names(options.apps)
        self.git = Proxy(lambda: HTTPConnection("127.0.0.1", repository.server_port), cleanup)
        self.author = Author(repository, apps, Random(f"{options.seed} commits"))
        self.person = Person(options.windlass, self.plane, self.author, Random(f"{options.seed} edits"))
        self.replicas = [Replica(options.windlass, folder / it, self.plane, self.ledger, cleanup) for it in "ab"]
        self.plane.apply(manifest("v1", "Namespace", "", NAMESPACE))
        project = APPLICATIONS.replace("applications", "appprojects/default")
        until("the daemon's kinds", lambda: self.plane.get(project) and self.plane.get(APPLICATIONS), options.patience)
        url = f"http://127.0.0.1:{self.git.server_port}/team/soak.git"
        self.plane.apply_all(application(app, url) for app in apps)

    def run(self) -> None:
        footprints: list[Figures] = []
        # A process that is killed every minute shows no leak, so the daemons live through the second half.
        with_kills = self.rounds // 2
        if not self.rest("the first sync"):
            return
        for number in range(self.rounds):
            count = len(range(number, self.options.faults, self.rounds))
            self.storm(count, may_kill=number < with_kills)
            self.rest(f"round {number + 1} of {self.rounds}")
            footprints.append(footprint.measure(self.replicas, min(10, self.round_seconds / 6)))
            print("   ", ", ".join(f"{name} {figure:.1f}" for name, figure in footprints[-1].items()), flush=True)
        self.violations += footprint.growth(footprints[min(with_kills, self.rounds - 2)], footprints[-1])
        for act in sabotage.ACTS.values() if self.options.sabotage else []:
            act(self.plane, self.ledger, self.author)

    def deck(self, may_kill: bool) -> Iterator[faults.Fault]:
        """Every kind comes up in turn. The long ones are rarer, or the daemon would hardly ever work."""
        kinds = [it for it in faults.ALL if may_kill or it not in faults.KILLS]
        long = [it for it in kinds if it in faults.LONG and self.may_lapse]
        while True:
            hand = [it for it in kinds if it not in faults.LONG] + self.random.sample(long, min(1, len(long)))
            yield from self.random.sample(hand, len(hand))

    def storm(self, count: int, may_kill: bool) -> None:
        deck, began = self.deck(may_kill), time.monotonic()
        strikes: list[Future[tuple[str, bool]]] = []
        with ThreadPoolExecutor(max(count, 1)) as pool:

            def strike(fault: faults.Fault, seed: float) -> None:
                strikes.append(pool.submit(self.strike, fault, Random(seed)))

            steps: list[Callable[[], None]] = [partial(strike, next(deck), self.random.random()) for _ in range(count)]
            commits = max(2 * count, round(self.round_seconds / 2))
            steps += [self.commit] * commits + [self.person.edit] * (commits // 2)
            steps += [self.person.confirm_holds] * (commits // 20)
            timed = [(self.random.uniform(0, self.round_seconds), step) for step in steps]
            for moment, step in sorted(timed, key=lambda it: it[0]):
                time.sleep(max(0, began + moment - time.monotonic()))
                self.revive()
                step()
        for name, has_met in (it.result() for it in strikes):
            self.struck[name] += 1
            self.met[name] += has_met

    def commit(self) -> None:
        self.author.publish()
        self.note(f"publication {len(self.author.publications) - 1} is {self.author.head}")

    def strike(self, fault: faults.Fault, random: Random) -> tuple[str, bool]:
        standby, leader = sorted(self.replicas, key=lambda it: it.renewed)
        if [leader.name] != self.leaders[-1:]:
            self.leaders.append(leader.name)
        replica = leader if random.random() < 0.85 else standby
        seconds = random.uniform(0.2, 1) * min(6, self.round_seconds / 4)
        name = fault.__name__.replace("_", " ")
        self.note(f"{name} on {replica.name} for {seconds:.1f} s begins; {leader.name} leads")
        has_met = fault(faults.Strike(replica, self.git, self.ledger, random, seconds, self.may_lapse))
        self.note(f"{name} on {replica.name} ends")
        return name, has_met

    def note(self, text: str) -> None:
        self.journal.write(f"{time.time():.3f} {text}\n")

    def revive(self) -> None:
        for replica in self.replicas:
            for container in replica.containers:
                container.revive()

    def rest(self, after: str) -> bool:
        began = time.monotonic()
        while left := list(differences(self.plane, self.author)):
            if time.monotonic() - began > self.options.patience:
                self.violations += [Violation("stuck", f"after {after}: {it}") for it in left]
                (self.folder / f"apps after {after}.json").write_text(json.dumps(self.plane.get(APPLICATIONS)))
                print(f"{after}: stuck on {left[0]}", flush=True)
                return False
            self.revive()
            self.person.confirm_holds()
            time.sleep(max(0.2, self.options.apps / 100))
        self.rests.append(time.time())
        took, found = time.monotonic() - began, self.judge().violations
        print(f"{after}: converged in {took:.0f} s; {len(found)} violations so far", *found[-3:], flush=True)
        return True

    def judge(self) -> Judge:
        writes = sorted(self.ledger.writes(self.plane.audit_log), key=lambda it: it.time)
        (self.folder / "writes.json").write_text("".join(json.dumps(asdict(it)) + "\n" for it in writes))
        return Judge(self.author.publications, self.rests).hear(writes)

    def report(self) -> list[Violation]:
        judge = self.judge()
        violations = judge.violations + self.violations
        for container in (it for replica in self.replicas for it in replica.containers):
            violations += container.crashes + container.panics()
        # A judge that has heard nothing finds nothing.
        violations += [Violation("unheard", f"no {it}") for it in ("apply", "delete", "hook") if not judge.counts[it]]
        tallies = {
            "faults": self.struck,
            "faults that met something": self.met,
            "commits": self.author.counts,
            "hand edits": self.person.counts,
            "judged": judge.counts,
        }
        for title, counts in tallies.items():
            print(f"{title}: {counts.total()} ({', '.join(f'{name} {it}' for name, it in sorted(counts.items()))})")
        print(f"holds confirmed: {self.person.confirmations}; fail-overs: {len(self.leaders[1:])}")
        print(f"violations: {len(violations)}", *(f"  {rule}: {detail}" for rule, detail in violations), sep="\n")
        return violations
