"""What the proof shows for the default recognizers of several synthesis seeds, and that it can fail.

    uv run python -m benchmarks.proof [--scenario spinner] [--seeds 0 1 2 3 4] [--learn]

`--learn` takes the recognizers from `synth --prove` instead.
"""

import argparse
import os
import resource
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

import steadyhold as sh
from benchmarks.pushing import steps_outside


def with_busiest_rule_reversed(scenario, recognizer):
    """The thrusting rule that fires most in settled flight gets the action nearest to its opposite."""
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


def timed(work, *arguments):
    began = time.perf_counter()
    return work(*arguments), time.perf_counter() - began


def measure(scenario, recognizer, file):
    proof, proving = timed(sh.prove, scenario, recognizer)
    row = {"rules": len(recognizer.rules), "proved": proof.holds, "proof, s": f"{proving:.1f}"}
    if not proof.holds:
        return row
    proof.save(file)
    checked, checking = timed(sh.check_certificate, scenario, recognizer, file)
    reverse, other = with_busiest_rule_reversed(scenario, recognizer), beyond_authority(scenario)
    failed = sh.prove(scenario, reverse, reach=False)
    return row | {
        "region": f"{proof.region_share:.1%}",
        "start box": f"{proof.start_share:.2%}",
        "within, s": proof.reach_time,
        "certificate, kB": file.stat().st_size // 1000,
        "checked": checked.holds,
        "check, s": f"{checking:.1f}",
        "steps from the edge, and outside": steps_outside(proof, recognizer),
        "reversed proved": failed.holds,
        "reversed runs held": f"{sh.campaign(scenario, reverse, 300).metrics['held'].mean():.0%}",
        "reversed steps, and outside": steps_outside(failed, reverse) if failed.holds else None,
        "disturbed proved": sh.prove(other, recognizer).holds,
        "accepted for others": [
            sh.check_certificate(*pair, file).holds for pair in ((scenario, reverse), (other, recognizer))
        ],
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scenario", default="spinner")
    parser.add_argument("--seeds", type=int, nargs="+", default=range(5))
    parser.add_argument("--learn", action="store_true")
    options = parser.parse_args()
    scenario = sh.scenario(options.scenario)
    with tempfile.TemporaryDirectory() as folder:
        os.environ["STEADYHOLD_CACHE"] = folder
        print(f"no control proved: {sh.prove(scenario, 'none').holds}")
        for seed in options.seeds:
            recognizer = (
                sh.synthesize_proved(scenario, seed)[0] if options.learn else sh.synthesize(scenario, seed)
            )
            with tempfile.TemporaryDirectory() as empty:  # So that no proof is timed from the cache.
                os.environ["STEADYHOLD_CACHE"] = empty
                row = measure(scenario, recognizer, Path(empty) / "certificate")
            os.environ["STEADYHOLD_CACHE"] = folder
            print(f"seed {seed}: " + "; ".join(f"{name}: {value}" for name, value in row.items()), flush=True)
    print(f"peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20:.2f} GB")


if __name__ == "__main__":
    main()
