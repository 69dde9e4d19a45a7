"""How well each controller holds each nominal scenario, on the same starts and noise.

uv run python benchmarks/holding.py [SCENARIO ...]
"""

import sys

from methods import row, table

import steadyhold as sh
from steadyhold_controllers.classical.switching_law import LAWS

NOMINAL = ("spinner", "pointing", "attitude")
OTHERS = ("tree", "nearest", "avo-literal", "none")
RUNS, SEED = 300, 1


def simulate_runs(scenario, controller, runs=RUNS):
    metrics = sh.campaign(scenario, controller, runs, SEED).metrics
    return metrics["cost"].mean(), int(metrics["held"].sum())


def size(recognizer):
    return f"{len(recognizer.rules)} ({recognizer.face_count})"


def compare(names):
    controllers = ("avo", "teacher", *LAWS, *OTHERS)
    title = f"Mean cost of {RUNS} paired runs, with the number held where it is not all."
    table(title, "Scenario", "avo", "Rules (faces)", *controllers[1:], "avo / best classical", "Gap closed")
    for name in names:
        simulated = {controller: simulate_runs(name, controller) for controller in controllers}
        ours, teacher, rival = (
            simulated["avo"][0],
            simulated["teacher"][0],
            min(simulated[law][0] for law in LAWS),
        )
        gap = f"{(rival - ours) / (rival - teacher):.0%}" if teacher <= 0.95 * rival else "no gap of 5%"
        cells = [f"{cost:.4g}" + f" ({held})" * (held < RUNS) for cost, held in simulated.values()]
        row(name, cells[0], size(sh.synthesize(name)), *cells[1:], f"{ours / rival:.3f}", gap)


def five_seeds(runs=1000):
    title = f"The spinner's recognizer by synthesis seed, on {runs} runs paired with the tuned deadband."
    columns = (
        "Rules (faces)",
        "Teacher's best action",
        "Errors of the best single action",
        "Held",
        "Cost / deadband",
    )
    table(title, "Seed", *columns)
    deadband, _ = simulate_runs("spinner", "deadband", runs)
    for seed in range(5):
        recognizer, sample = sh.synthesize("spinner", seed), sh.precedents("spinner", seed)
        cost, held = simulate_runs("spinner", recognizer, runs)
        agreement = (recognizer.predict(sample.states) == sample.actions).mean()
        errors = (~recognizer.precedents.admissible).sum(axis=0).min()
        row(seed, size(recognizer), f"{agreement:.1%}", errors, held, f"{cost / deadband:.3f}")


if __name__ == "__main__":
    chosen = sys.argv[1:] or NOMINAL
    compare(chosen)
    if "spinner" in chosen:
        five_seeds()
