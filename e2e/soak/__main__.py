"""Runs Windlass under random commits, edits and faults, and judges it by the audit log. See docs/soak.md."""

import argparse
import os
import shutil
import signal
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

BENCH = Path(__file__).resolve().parents[2] / "bench"
ISOLATED = "WINDLASS_SOAK_ISOLATED"


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python3 e2e/soak", description=__doc__)
    parser.add_argument("--windlass", type=lambda it: Path(it).absolute(), required=True, metavar="FILE")
    parser.add_argument("--seed", type=int, default=1, help="of the commits, edits and faults (default: 1)")
    parser.add_argument("--apps", type=int, default=200, help="(default: 200)")
    parser.add_argument("--minutes", type=float, default=30, help="of faults, without the rests (default: 30)")
    parser.add_argument("--faults", type=int, default=500, help="(default: 500)")
    parser.add_argument("--patience", type=float, default=600, metavar="SECONDS", help="for a rest (default: 600)")
    parser.add_argument("--sabotage", action="store_true", help="break three guards at the end, so that the run fails")
    args = parser.parse_args()
    if args.apps < 5 or args.minutes <= 0 or args.faults < 0:
        parser.error("--apps takes 5 or more, --minutes more than 0, and --faults 0 or more")
    for program in (args.windlass, "git", "unshare", "mount"):
        if not shutil.which(program):
            parser.error(f"{program} is not a program, or is not on PATH")
    return args


def main() -> int:
    args = parse()
    if ISOLATED not in os.environ:
        # The caches' small disks need a mount namespace.
        env = os.environ | {ISOLATED: "1", "PYTHONPATH": str(BENCH)}
        os.execvpe("unshare", ["unshare", "--map-root-user", "--mount", sys.executable, *sys.argv], env)
    # Only now is the benchmark's code on the path.
    from soak import Options, Soak

    # The daemons have process groups of their own, so only unwinding ends them.
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: sys.exit("stopped"))
    folder = Path(tempfile.mkdtemp(prefix="windlass-soak-"))
    print(f"seed {args.seed}; the logs are in {folder}, which stays if the run fails", flush=True)
    with ExitStack() as cleanup:
        soak = Soak(Options(**vars(args)), folder, cleanup)
        try:
            soak.run()
        finally:
            violations = soak.report()
    if not violations:
        shutil.rmtree(folder)
    return 1 if violations else 0


sys.exit(main())
