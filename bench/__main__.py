"""Measures Windlass on a real API server. docs/performance.md has the method."""

import argparse
import fcntl
import os
import shutil
import signal
import socket
import struct
import subprocess
import sys
from pathlib import Path

import fleet
import growth
import race
from course import Course

HERE = Path(__file__).resolve().parent
GROWTH = [
    growth.apps,
    growth.upheaval,
    growth.unmanaged,
    growth.large,
    growth.clusters,
    growth.repositories,
    growth.history,
]
SCRIPTS = {"plugins": "100 plugin apps in a repository of 50 MB.", "preview": "`expand` and `plan` on 1,000 apps."}
PARTS = (
    {"race": "One fleet beside the floor, and beside Argo CD."} | {it.__name__: it.__doc__ for it in GROWTH} | SCRIPTS
)
ISOLATED = "WINDLASS_BENCH_ISOLATED"


def parse() -> argparse.Namespace:
    parts = "parts:\n" + "".join(f"  {name:14}{about}\n" for name, about in PARTS.items())
    parser = argparse.ArgumentParser("python3 bench", None, __doc__, parts, [], argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", default=["race"], metavar="PART", help="one of those below, or all")
    parser.add_argument("--windlass", type=Path, metavar="FILE", help="the binary; without it, a release is built")
    parser.add_argument("--argocd", type=Path, metavar="FILE", help="an Argo CD binary to race; needs redis-server")
    parser.add_argument("--apps", type=int, default=1000, help="the size of the race's fleet (default: 1000)")
    parser.add_argument("--idle", type=int, default=180, metavar="SECONDS", help="of doing nothing (default: 180)")
    args = parser.parse_args()
    if unknown := set(args.parts) - {*PARTS, "all"}:
        parser.error(f"there is no part {unknown.pop()}; choose from {', '.join(PARTS)}, or all")
    if args.apps < 10 or args.idle < 0:
        parser.error("--apps takes 10 or more, and --idle 0 or more")
    for binary in filter(None, [args.windlass, args.argocd]):
        if not shutil.which(binary.absolute()):
            parser.error(f"{binary} is not a program")
    for program in ["git", "openssl", "unshare"] + ["redis-server"] * bool(args.argocd):
        if not shutil.which(program):
            parser.error(f"{program} is not on PATH; install it")
    return args


def isolate(windlass: Path | None) -> None:
    """Gets the programs, and starts over in a network of its own: Argo CD cannot bind all its ports to loopback."""
    if not windlass:
        target = HERE.parent / "target"
        subprocess.run(["cargo", "build", "--release", "--locked", "--target-dir", target], cwd=HERE, check=True)
        windlass = target / "release" / "windlass"
    path = []
    for program in ("helm", "kustomize", "etcd", "kube-apiserver"):
        found = subprocess.check_output([windlass.absolute(), "sandbox", "locate", program], text=True)
        path.append(str(Path(found.strip()).parent))
    env = os.environ | {ISOLATED: str(windlass.absolute()), "PATH": os.pathsep.join([*path, os.environ["PATH"]])}
    os.execvpe("unshare", ["unshare", "--map-root-user", "--net", sys.executable, *sys.argv], env)


def raise_loopback() -> None:
    set_flags, up = 0x8914, 1
    with socket.socket() as control:
        fcntl.ioctl(control, set_flags, struct.pack("16sH22x", b"lo", up))


def run_race(windlass: Path, args: argparse.Namespace) -> growth.Table:
    table = {}
    for name in ["windlass", *["argocd"] * bool(args.argocd), "floor"]:
        with Course(fleet.mixed(args.apps)) as course:
            course.lay_out()
            if name == "windlass":
                course.start_windlass(windlass)
            elif name == "argocd":
                course.start_argocd(args.argocd.absolute(), windlass)
            table[name] = race.floor(course) if name == "floor" else race.daemon(course, args.idle)
    return table


def show(table: growth.Table) -> None:
    print(" " * 56, *(f"{name:>13}" for name in table))
    for row in dict.fromkeys(row for figures in table.values() for row in figures):
        print(f"{row:56}", *(f"{it[row]:13.3f}" if row in it else " " * 13 for it in table.values()), flush=True)


def main() -> None:
    args = parse()
    if ISOLATED not in os.environ:
        isolate(args.windlass)
    raise_loopback()
    # The servers have process groups of their own, so only unwinding ends them.
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: sys.exit("stopped"))
    windlass = Path(os.environ[ISOLATED])
    for part in PARTS if "all" in args.parts else args.parts:
        print(f"\n{part}: {PARTS[part]}", flush=True)
        if part in SCRIPTS:
            subprocess.run([HERE / f"{part}.sh", windlass], check=True)
        else:
            show(run_race(windlass, args) if part == "race" else getattr(growth, part)(windlass))


main()
