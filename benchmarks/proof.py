"""What is proved of each plant, from its file to a checked certificate; and that nothing leaves the sets.

    uv run python -m benchmarks.proof [PLANT ...]

The rules are those of `synth --prove`, each made in a new process with an empty cache. The time runs from the start
of that process until the saved certificate has been checked again, and includes compiling the plant.
"""

import os
import resource
import sys
import tempfile
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from multiprocessing import get_context
from pathlib import Path

import numpy as np

import steadyhold as sh
from benchmarks.outside_plants import CONSTRAINTS, FOLDER, SPACECRAFT, TEXTBOOK
from benchmarks.pushing import late_starts, steps_outside
from steadyhold_core.confidence import percent_at_least

PLANTS = [*TEXTBOOK, *SPACECRAFT, "engine-surge", "cartpole-estimated"]
VARIANTS = {
    "engine-surge": {"constraints": [CONSTRAINTS["engine"]]},
    "cartpole-estimated": {"sensors.measures": ["x", "angle"], "sensors.uniform": 1e-4},
}
COLUMNS = (
    "Plant",
    "Attempt",
    "Rules",
    "Cost / the usual",
    "Set",
    "Of the region",
    "Runs enter, s",
    "Starts",
    "Within, s",
    "Settle, s",
)
COLUMNS += "Pushed out", "Late", "Time, s", "Peak MB"
_RUNS = 10


def with_busiest_rule_reversed(scenario, recognizer):
    """The thrusting rule that fires most once the loop has settled gets the action nearest to its opposite."""
    settled = scenario.world.step_at(scenario.region.settle)
    seen = np.vstack([sh.simulate(scenario, recognizer, run=run).measured[settled:] for run in range(20)])
    rules, commands = list(recognizer.rules), scenario.actions
    thrusts = [commands[rule.action].any() for rule in rules]
    busiest = (np.bincount(recognizer.rule_of(seen), minlength=len(rules)) * thrusts).argmax()
    was = commands[rules[busiest].action]
    opposite = min(recognizer.labels, key=lambda name: np.abs(commands[name] + was).sum())
    rules[busiest] = replace(rules[busiest], action=opposite)
    return recognizer.with_rules(rules)


def beyond_authority(scenario):
    strongest = np.abs(scenario.world.commands).max(axis=0)
    return scenario.with_overrides({"disturbance.uniform": (1.1 * strongest).tolist()})


def entry_time(proof, recognizer):
    """The median time at which ordinary runs are first in the set."""
    runs = (sh.simulate(proof.scenario, recognizer, run=run) for run in range(_RUNS))
    return (
        np.median([np.append(proof.contains(run.features), True).argmax() for run in runs])
        * proof.scenario.dt
    )


def measured(name, folder, began):
    warnings.simplefilter("ignore", RuntimeWarning)
    path = FOLDER / f"{name.partition('-')[0]}.toml"
    scenario = sh.scenario(path if path.exists() else path.stem, VARIANTS.get(name, {}))
    recognizer, proof = sh.synthesize_proved(scenario)
    if proof.holds:
        proof.save(file := Path(folder) / "certificate")
        assert sh.check_certificate(scenario, recognizer, file).verdict == proof.verdict
    effort = round(time.time() - began), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024
    if not proof.holds:
        return [name, "", len(recognizer.rules), "", "none", *[""] * 7, *effort]
    attempt = next(note for note in recognizer.notes["attempts"] if proof.verdict in note).split()[1][:-1]
    steps, outside = steps_outside(proof, recognizer)
    arrives = proof.reach_time is not None
    kept = proof.method, proof.size, f"{entry_time(proof, recognizer):.3g}"
    share = "all" if proof.start_share == 1 else percent_at_least(proof.start_share)
    times = f"{proof.reach_time:.4g}" if arrives else "", f"{scenario.region.settle:g}"
    pushed = f"{outside} of {steps:,}", late_starts(proof, recognizer) if arrives else ""
    cost = f"{recognizer.notes.get('cost_over_usual', 1.0):.2f}"
    return [name, attempt, len(recognizer.rules), cost, *kept, share, *times, *pushed, *effort]


def main():
    print(f"| {' | '.join(COLUMNS)} |\n|{'---|' * len(COLUMNS)}")
    seconds = []
    for name in sys.argv[1:] or PLANTS:
        with tempfile.TemporaryDirectory() as folder:
            os.environ["STEADYHOLD_CACHE"], began = folder, time.time()
            with ProcessPoolExecutor(1, get_context("spawn")) as process:
                row = process.submit(measured, name, folder, began).result()
        print(f"| {' | '.join(map(str, row))} |", flush=True)
        seconds += [row[-2]] if name in TEXTBOOK else []
    if seconds:
        print(f"Median of {len(seconds)} outside plants: {np.median(seconds):g} s")


if __name__ == "__main__":
    main()
