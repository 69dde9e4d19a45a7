"""Synthesis with default settings on plants that are written as a first-time user writes them.

uv run python benchmarks/plants.py [compare seeds constraints rescaled others viper] [PLANT ...]

Each synthesis runs in a new process with an empty cache, and is timed from the scenario's file to its rules. Machine
code is compiled beforehand. Every controller gets the same 300 runs, which none was made on.
"""

import os
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from multiprocessing import get_context
from pathlib import Path

import numpy as np
from methods import row, table
from outside_plants import CONSTRAINTS, FOLDER, SPACECRAFT, TEXTBOOK

import steadyhold as sh
from steadyhold.design.estimation import designed
from steadyhold.design.peers import viper_trees
from steadyhold.design.synthesize import synthesize
from steadyhold_controllers.classical.switching_law import LAWS

OTHERS = ["tanks", "chemostat", "glucose", "ship", "crane", "fishery", "generator", "building"]
RUNS, SEED = 300, 1

WRAPPER = """
def derivative(state, command, p):
    rates = original(({states},), ({inputs},), p)
    return ({rates},)
"""


def source(name):
    """The file and its overrides. The shipped `cruise` has its constraint, which is tried apart."""
    path = FOLDER / f"{name}.toml"
    return (str(path) if path.exists() else name), {"constraints": []}


def rescaled(name, folder):
    """The same plant with its states reversed, and scaled by 1000 up and down in turn; and each input u as 30 u + 7."""
    scenario = sh.scenario(*source(name))
    count, region = len(scenario.feature_names), scenario.region
    factors = 1000.0 ** (-1) ** np.arange(count)
    code = scenario.code.path.read_text("utf-8").replace("def derivative", "def original")
    code += WRAPPER.format(
        states=", ".join(f"state[{count - 1 - k}] / {factors[k]}" for k in range(count)),
        inputs=", ".join(f"(command[{k}] - 7) / 30" for k in range(len(scenario.input_names))),
        rates=", ".join(f"rates[{k}] * {factors[k]}" for k in reversed(range(count))),
    )
    (path := Path(folder) / f"{name}.py").write_text(code, "utf-8")
    of_features = {
        f"region.{key}": getattr(region, key) for key in ("target", "half_width", "start", "start_centre")
    } | {"sensors.uniform": scenario.sensors.noise.uniform}
    return source(name)[0], source(name)[1] | {
        **{key: (values * factors)[::-1].tolist() for key, values in of_features.items()},
        "plant.model": str(path),
        "features.names": list(scenario.feature_names[::-1]),
        "actions": {action: (30 * command + 7).tolist() for action, command in scenario.actions.items()},
        "disturbance.uniform": (30 * scenario.disturbance.uniform).tolist(),
    }


def _synthesized(path, overrides, seed):
    start = time.perf_counter()
    recognizer = synthesize(sh.scenario(path, overrides), seed)
    return recognizer, time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def synthesized(path, overrides, seed=0):
    """The recognizer, its seconds and its peak megabytes."""
    with ProcessPoolExecutor(1, get_context("spawn")) as process:
        return process.submit(_synthesized, path, overrides, seed).result()


def simulated(scenario, controller):
    try:
        metrics = sh.campaign(scenario, controller, RUNS, SEED).metrics
    except sh.InputError:  # Some plants have no such law.
        return 0, np.inf
    return int(metrics["held"].sum()), metrics["cost"].mean()


def size(recognizer):
    return f"{len(recognizer.rules)} ({recognizer.face_count})"


def compare(names):
    columns = "Rules (faces)", "Admitted", "Held", "Best law", "Rules ÷ law", "Teacher ÷ law", "Seconds", "MB"
    table("The rules beside the classical law that holds most runs, and then costs least.", "Plant", *columns)
    for name in names or TEXTBOOK + SPACECRAFT:
        (recognizer, seconds, megabytes), scenario = synthesized(*source(name)), sh.scenario(*source(name))
        laws = {law: simulated(scenario, law) for law in LAWS}
        best = min(laws, key=lambda law: (-laws[law][0], laws[law][1]))
        (held, cost), (_, teachers), (law_held, laws_cost) = (
            simulated(scenario, recognizer),
            simulated(scenario, "teacher"),
            laws[best],
        )
        admitted = f"{recognizer.precedents.choices.mean():.1f} of {len(scenario.actions)}"
        admitted += f", at {100 * recognizer.notes['tolerance_share']:.3g}%"
        law = f"`{best}`" if law_held == RUNS else f"`{best}`, holds {law_held}"
        ratios = f"{cost / laws_cost:.3f}", f"{teachers / laws_cost:.3f}"
        row(f"`{name}`", size(recognizer), admitted, held, law, *ratios, f"{seconds:.0f}", f"{megabytes:.0f}")


def holding(title, cases):
    table(title, "Plant", "Seed", "Rules (faces)", "Held", "Cost", "Seconds", "")
    for name, stated, seed in cases:
        recognizer, seconds, _ = synthesized(*stated, seed)
        held, cost = simulated(sh.scenario(*stated), recognizer)
        row(
            name,
            seed,
            size(recognizer),
            held,
            f"{cost:.4g}",
            f"{seconds:.0f}",
            " ".join(recognizer.notes["obstacles"]),
        )


def seeds(names):
    cases = [(name, source(name), seed) for name in names or TEXTBOOK for seed in (1, 2)]
    holding("Other seeds. After `compare`, the teacher is in the cache.", cases)


def constraints(names):
    chosen = [name for name in names or CONSTRAINTS if name in CONSTRAINTS]
    stated = {name: (source(name)[0], {"constraints": [CONSTRAINTS[name]]}) for name in chosen}
    holding("With constraints.", [(name, stated[name], seed) for name in chosen for seed in range(3)])


def in_other_units(names):
    with tempfile.TemporaryDirectory() as folder:
        holding("In other units.", [(name, rescaled(name, folder), 0) for name in names or TEXTBOOK])


def others(names):
    holding("Plants from other fields.", [(name, source(name), 0) for name in names or OTHERS])


def viper(names):
    title = (
        "The smallest tree, of 2, 3, 4, 6, 8, 12 ... 512 leaves, that holds every run within 1.01x our cost."
    )
    table(title, "Plant", "Our rules", "Its leaves")
    for name in names or TEXTBOOK + SPACECRAFT:
        scenario = sh.scenario(*source(name))
        recognizer = synthesize(scenario)
        most_cost = 1.01 * simulated(scenario, recognizer)[1]
        estimator = designed(scenario).world.estimator
        trees = ((leaves, replace(policy, estimator=estimator)) for leaves, policy in viper_trees(scenario))
        results = ((leaves, *simulated(scenario, policy)) for leaves, policy in trees)
        as_good = (leaves for leaves, held, cost in results if held == RUNS and cost <= most_cost)
        row(f"`{name}`", len(recognizer.rules), next(as_good, "none"))


PARTS = {
    "compare": compare,
    "seeds": seeds,
    "constraints": constraints,
    "rescaled": in_other_units,
    "others": others,
    "viper": viper,
}

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as cache:
        os.environ["STEADYHOLD_CACHE"] = os.environ.get("BENCHMARK_CACHE", cache)
        for part in [word for word in sys.argv[1:] if word in PARTS] or PARTS:
            PARTS[part]([word for word in sys.argv[1:] if word not in PARTS])
