"""Each command's time from process start and its peak memory, at its usual size and at ten times that.

    uv run python benchmarks/waits.py [--only GROUP ...]

"First" is with an empty cache of results; compiled code is there already, but for the group `cold`. A ratio
much above 10 means that a command grows faster than its job. The groups `craft` and `controllers` take minutes,
and run only when they are named. Not for Windows.
"""

import argparse
import math
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

# Steadyhold is not imported here, since a child's peak memory starts from its parent's.
CONTROLLERS = ("teacher", "deadband", "schmitt", "lqr-pwpf", "pid-pwm", "avo-literal", "tree", "nearest")
COMPANIONS = ("partitions", "potential", "template")


class Cost(NamedTuple):
    seconds: float
    megabytes: float

    def __str__(self):
        return f"{self.seconds:.2f} s, {self.megabytes:.0f} MB"


def measure(command, **environment):
    with tempfile.TemporaryFile("w+") as log:
        started = time.perf_counter()
        words = [sys.executable, "-m", "steadyhold", *command.split()]
        child = subprocess.Popen(words, env=os.environ | environment, stdout=subprocess.DEVNULL, stderr=log)
        _, status, usage = os.wait4(child.pid, 0)
        seconds, child.returncode = time.perf_counter() - started, os.waitstatus_to_exitcode(status)
        log.seek(0)
        errors = log.read()
    if child.returncode not in (0, 1) or "Traceback" in errors:  # A crash exits with 1 too.
        sys.exit(f"{command} failed:\n{errors}")
    return Cost(seconds, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10))


def show(label, first="", usual="", large=""):
    print(f"| {label} | {first} | {usual} | {large} |", flush=True)


def row(command, tenfold=None, *, first=False):
    """`tenfold` is the command at ten times the size, or what to add to it for that."""
    unkept, usual, grown = measure(command) if first else "", measure(command), ""
    if tenfold:
        large = measure(f"{command} {tenfold}" if tenfold.startswith("--") else tenfold)
        grown = f"{large} ({large.seconds / usual.seconds:.1f}x, {large.megabytes / usual.megabytes:.1f}x)"
    show(f"`{command}`", unkept, usual, grown)


def cold():
    command = "view spinner --screenshot a.png"
    show(
        f"`{command}`, nothing compiled",
        measure(command, NUMBA_CACHE_DIR="cold/code", STEADYHOLD_CACHE="cold/kept"),
    )


def runs():
    row("--help")
    row("list")
    row("run spinner", first=True)
    row("run spinner --out a.run --set duration=30000", "--out long.run --set duration=300000")
    row("replay a.run --check", "replay long.run --check")
    row("view a.run --screenshot a.png --at 30000", "view long.run --screenshot a.png --at 300000")
    row("campaign spinner")
    row("campaign spinner --runs 100000", "--runs 1000000")


def own():
    """A user's first hour, on the pendulum that `new` writes."""
    measure("new own")
    row("synth own.toml --out own.json", first=True)
    row("campaign own.toml --runs 10000", "--runs 100000")
    row("prove own.toml --out own.cert", first=True)
    row("prove own.toml --check own.cert")
    row("explain own.json 0.1 0.1")
    row("export own.json --out own.c --number int16")
    row("report own.toml --out own.html", "--set duration=100", first=True)


def tables():
    draw = random.Random(0).randrange
    for name, count in (("usual", 100_000), ("large", 1_000_000)):
        states = ((draw(100) / 10, draw(100) / 10, draw(100) / 10) for _ in range(count))
        with Path(f"{name}.csv").open("w") as file:
            file.write("a,b,c,action\n")
            file.writelines(f"{a},{b},{c},{(math.hypot(a, b) > c) + 2 * (a > 5)}\n" for a, b, c in states)
    measure("fit usual.csv --out usual.json")
    for command in ("fit {0}.csv --out {0}.json", "predict {0}.json {0}.csv", "rules {0}.json"):
        row(command.format("usual"), command.format("large"))


def craft():
    for name in ("pointing", "attitude"):
        row(f"run {name}", first=True)
        row(f"campaign {name}", "--runs 10000")
    row("prove spinner", first=True)
    row("report spinner --out a.html", first=True)


def controllers():
    for name in CONTROLLERS + COMPANIONS:
        row(f"campaign spinner --controller {name} --runs 30", "--runs 300", first=True)


def main():
    groups = {group.__name__: group for group in (cold, runs, own, tables, craft, controllers)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--only", nargs="+", choices=groups, default=list(groups)[:4])
    chosen = parser.parse_args().only
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        os.environ["STEADYHOLD_CACHE"] = str(Path("cache").absolute())
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
        print("| `steadyhold ...` | First | Again | At ten times the size |\n|---|---|---|---|")
        for name in chosen:
            groups[name]()


if __name__ == "__main__":
    main()
