"""Prints a table for each benchmark. Exits 1 if a figure misses its target."""

import argparse
import importlib
import importlib.util
import sys
import time

import uvloop

from benchmarks import machine, page, rig

NAMES = ["burst", "lateness", "accepting", "shapes", "depth", "series", "sinks", "pods", "pools"]
NAMES += ["packing", "backup", "command", "cost", "redisson", "sidecar", "lookups", "clients"]


def arguments():
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"default: {' '.join(NAMES)}")
    parser.add_argument("--scale", type=float, default=1, help="multiplies counts and durations")
    parser.add_argument("--runs", type=int, default=rig.RUNS, help="default: %(default)s")
    parser.add_argument("--no-peers", action="store_true", help="leave out the other queues")
    parser.add_argument("--record", action="store_true", help="rewrite the benchmark page")
    args = parser.parse_args()
    for name in args.names:
        if not (name.isidentifier() and importlib.util.find_spec(f"benchmarks.{name}")):
            parser.error(f"no benchmark named {name}")
    if args.scale <= 0 or args.runs < 1:
        parser.error("--scale and --runs must be above 0")
    if args.record and (args.scale != 1 or args.runs < rig.RUNS or args.no_peers):
        parser.error(f"--record takes the full size, the peers and {rig.RUNS} runs or more")
    return args


def run(name, *, record):
    """Whether a figure missed its target."""
    part = importlib.import_module(f"benchmarks.{name}")
    if not hasattr(part, "measure"):
        sys.exit(f"no benchmark named {name}")
    if record and name in NAMES:  # the others bring a busy cluster with them
        machine.require_quiet()
    print(f"\n## {name}\n", flush=True)
    started = time.monotonic()
    figures = uvloop.run(part.measure())
    text = page.table(figures)
    if hasattr(part, "explain"):
        text += f"\n\n{part.explain(figures)}"
    print(f"{text}\n\nIt took {time.monotonic() - started:.0f} s.", flush=True)
    if record:
        page.record(name, text, figures, setting=machine.describe())
    return any(figure.misses for figure in figures)


args = arguments()
# Before any part is imported, since they import these by name.
rig.SCALE, rig.RUNS, rig.PEERS = args.scale, args.runs, not args.no_peers
if args.scale != 1:
    print(f"At {args.scale:g} of the full size: these figures only check the harness.")
missed = [name for name in args.names or NAMES if run(name, record=args.record)]
sys.exit(f"\nMissed a target: {', '.join(missed)}" if missed else 0)
