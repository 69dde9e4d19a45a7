"""How long each command takes from process start, at its usual size and at ten times that.

    uv run python benchmarks/waits.py [--only GROUP ...]

"First" is with an empty cache of results; compiled code is there already, but for the group `cold`. A ratio
much above 10 means that a command grows faster than its job.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import steadyhold as sh

CONTROLLERS = ("teacher", "deadband", "schmitt", "lqr-pwpf", "avo-literal", "tree", "nearest")
COMPANIONS = ("partitions", "potential", "template")


def seconds(command, **environment):
    started = time.perf_counter()
    done = subprocess.run(
        [sys.executable, "-m", "steadyhold", *command.split()],
        env=os.environ | environment,
        capture_output=True,
        text=True,
        check=False,
    )
    if done.returncode not in (0, 1) or "Traceback" in done.stderr:  # A crash exits with 1 too.
        sys.exit(f"{command} failed:\n{done.stderr}")
    return time.perf_counter() - started


def row(command, tenfold=None, *, first=False):
    """`tenfold` is the command at ten times the size, or what to add to it for that."""
    cells = [f"{seconds(command):.1f}" if first else "", f"{(usual := seconds(command)):.2f}", ""]
    if tenfold:
        large = seconds(f"{command} {tenfold}" if tenfold.startswith("--") else tenfold)
        cells[2] = f"{large:.2f} ({large / usual:.1f}x)"
    print(f"| `{command}` | {' | '.join(cells)} |", flush=True)


def cold():
    for name, command in (
        ("picture", "view --screenshot a.png"),
        ("plain", "view --screenshot a.png --set synthesis.closed_loop=false"),
    ):
        wait = seconds(command, NUMBA_CACHE_DIR=f"{name}/code", STEADYHOLD_CACHE=f"{name}/results")
        print(f"| `{command}`, nothing compiled | {wait:.1f} | | |", flush=True)


def plants():
    seconds("new own")
    for name in ("spinner", "pointing", "attitude", "own"):
        row(f"run {name}", f"--set duration={10 * sh.scenario(name).duration}", first=True)
        row(f"campaign {name} --runs 1000", "--runs 10000")


def controllers():
    for name in CONTROLLERS + COMPANIONS:
        row(f"campaign spinner --controller {name} --runs 30", "--runs 300", first=True)


def runs():
    row("--help")
    row("list")
    row("run spinner --out a.run", "run spinner --out long.run --set duration=3000")
    row("replay a.run --check", "replay long.run --check")
    row("view a.run --screenshot a.png --at 300", "view long.run --screenshot a.png --at 3000")
    row("report spinner --out a.html", "--set duration=3000", first=True)
    row("prove spinner", first=True)
    row(
        "synth spinner --seed 1",
        "--set synthesis.precedents=10000 --set synthesis.most_rules=400",
        first=True,
    )


def tables():
    random = np.random.default_rng(0)
    for name, count in (("usual", 100_000), ("large", 1_000_000)):
        states = random.integers(0, 100, (count, 3)) / 10
        actions = (np.hypot(states[:, 0], states[:, 1]) > states[:, 2]) + 2 * (states[:, 0] > 5)
        sh.write_table(
            f"{name}.csv", ["a", "b", "c", "action"], zip(*states.T.tolist(), actions.tolist(), strict=True)
        )
    seconds("fit usual.csv --out usual.json")
    for command in (
        "fit {0}.csv --out {0}.json",
        "predict {0}.json {0}.csv",
        "rules {0}.json",
        "export {0}.json --out a.c",
    ):
        row(command.format("usual"), command.format("large"))


def main():
    groups = {group.__name__: group for group in (cold, plants, controllers, runs, tables)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--only", nargs="+", choices=groups, default=groups)
    chosen = parser.parse_args().only
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        os.environ["STEADYHOLD_CACHE"] = str(Path("cache").absolute())
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
        print("| `steadyhold ...` | First, s | Again, s | Ten times the size, s |\n|---|---|---|---|")
        for name in chosen:
            groups[name]()


if __name__ == "__main__":
    main()
