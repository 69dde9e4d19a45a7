"""How well each controller holds each nominal scenario, on the same starts and noise.

uv run python benchmarks/holding.py [SCENARIO ...]
"""

import sys

from methods import row, table

import steadyhold as sh

NOMINAL = ("spinner", "spinner-one-pair", "spinner-rough", "pointing", "attitude")
CLASSICAL = ("deadband", "schmitt", "lqr-pwpf", "lqr-look-ahead")
OTHERS = ("tree", "nearest", "avo-literal", "none")
RUNS, SEED = 300, 1


def fly(scenario, controller, runs=RUNS):
    metrics = sh.campaign(scenario, controller, runs, SEED).metrics
    return metrics["cost"].mean(), int(metrics["held"].sum())


def size(recognizer):
    return f"{len(recognizer.rules)} ({recognizer.face_count})"


def compare(names):
    controllers = ("avo", "teacher", *CLASSICAL, *OTHERS)
    title = f"Mean cost of {RUNS} paired runs, with the number held where it is not all."
    table(title, "Scenario", "avo", "Rules (faces)", *controllers[1:], "avo / best classical", "Gap closed")
    for name in names:
        flown = {controller: fly(name, controller) for controller in controllers}
        ours, teacher, rival = flown["avo"][0], flown["teacher"][0], min(flown[law][0] for law in CLASSICAL)
        gap = f"{(rival - ours) / (rival - teacher):.0%}" if teacher <= 0.95 * rival else "no gap of 5%"
        cells = [f"{cost:.4g}" + f" ({held})" * (held < RUNS) for cost, held in flown.values()]
        row(name, cells[0], size(sh.synthesize(name)), *cells[1:], f"{ours / rival:.3f}", gap)


def five_seeds(runs=1000):
    title = f"The spinner's recognizer by synthesis seed, on {runs} runs paired with the tuned deadband."
    columns = "Rules (faces)", "Actions admitted", "Teacher's best action", "Held", "Cost / deadband"
    table(title, "Admitted", "Seed", *columns)
    deadband, _ = fly("spinner", "deadband", runs)
    best_only = {"synthesis.near_best": False, "synthesis.most_rules": 200}
    for admitted, overrides in (("near-best", {}), ("best", best_only)):
        spinner = sh.scenario("spinner", overrides)
        for seed in range(5):
            recognizer, sample = sh.synthesize(spinner, seed), sh.precedents(spinner, seed)
            cost, held = fly(spinner, recognizer, runs)
            agreement = (recognizer.predict(sample.states) == sample.actions).mean()
            choices = f"{recognizer.precedents.choices.mean():.1f}"
            row(admitted, seed, size(recognizer), choices, f"{agreement:.1%}", held, f"{cost / deadband:.3f}")


if __name__ == "__main__":
    chosen = sys.argv[1:] or NOMINAL
    compare(chosen)
    if "spinner" in chosen:
        five_seeds()
