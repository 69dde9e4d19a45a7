"""Campaigns by the Steadyhold of some commit, in a process that stays warm between them."""

import json
import os
import subprocess
import sys
import tarfile
import tempfile
from contextlib import contextmanager
from pathlib import Path

CHECKOUT = Path(__file__).parents[2]

# Only what the release had, so that any tree can run it.
_SERVER = """
import json, sys
import steadyhold as sh

assert sh.__file__.startswith(sys.argv[1]), sh.__file__
rules, scenarios = sh.load(sys.argv[2]), {}
for line in sys.stdin:
    name, runs, workers = json.loads(line)
    if name not in scenarios:
        scenarios[name] = sh.scenario(name)
    metrics = sh.campaign(scenarios[name], rules, runs, 0, workers).metrics
    print(json.dumps({name: float(metrics[name].mean()) for name in ("cost", "impulse", "switches")}), flush=True)
"""


@contextmanager
def tree_of(commit):
    with tempfile.TemporaryDirectory() as folder:
        archive = Path(folder, "tree.tar")
        subprocess.run(["git", "-C", CHECKOUT, "archive", "--output", archive, commit], check=True)
        with tarfile.open(archive) as files:
            files.extractall(folder, filter="data")
        yield Path(folder)


@contextmanager
def campaigns_by(tree, rules):
    """Gives a function of (scenario's name, runs, workers), which returns the means of some metrics."""
    command, environment = (
        [sys.executable, "-P", "-c", _SERVER, tree, rules],
        os.environ | {"PYTHONPATH": str(tree)},
    )
    with subprocess.Popen(
        command, env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as server:

        def campaign(*arguments):
            print(json.dumps(arguments), file=server.stdin, flush=True)
            return json.loads(server.stdout.readline())

        yield campaign
