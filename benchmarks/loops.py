"""Synthesis from few sensors, through dead time, with moving targets and with a price on switching.

uv run python benchmarks/loops.py [holding wear propellant speed] [CASE ...]

Every controller gets the same 300 runs, which none was made on. The classical laws have the rules' estimator.
"""

import sys
import time
from pathlib import Path

import numpy as np
from methods import row, table
from scipy.optimize import linprog

import steadyhold as sh
from steadyhold.design.catalog import controller_for
from steadyhold_controllers.classical.switching_law import LAWS
from steadyhold_sim.loop.batch import LANES, Batch

BOOST, DOCKING = (str(Path(__file__).parent / "plants" / f"{name}.toml") for name in ("boost", "docking"))
TARGETS = [{"time": time, "kind": "target", "target": [to]} for time, to in ((500.0, 60.0), (1000.0, 40.0))]
OUTPUTS_ONLY = {
    "cartpole": ("cartpole", {"measures": ["x", "angle"], "uniform": 0.001}),
    "maglev": ("maglev", {"measures": ["gap", "current"], "uniform": [2e-5, 0.005]}),
    "docking": (DOCKING, {"measures": ["x", "y"], "gaussian": 0.02}),
    "attitude": ("attitude", {"measures": ["roll", "pitch", "yaw"], "uniform": 2e-4}),
}
CASES = {name: (source, {"sensors": sensors}) for name, (source, sensors) in OUTPUTS_ONLY.items()} | {
    "heater": ("heater", {}),
    "heater-targets": ("heater", {"events": TARGETS}),
    "heater-gain": ("heater", {"events": TARGETS, "actuators.thrust_error": 0.2}),
    "boost": (BOOST, {"cost.switch": 1.0}),
    "orbiter": ("orbiter", {}),
}
RUNS, SEED = 300, 1
FORESIGHT_STEPS = 60


def simulate_runs(scenario, controller):
    return sh.campaign(scenario, controller, RUNS, SEED).metrics


def holding(names):
    title = (
        f"Mean cost of {RUNS} paired runs. The best classical law is the cheapest of those that hold most."
    )
    columns = (
        "Held",
        "Rules",
        "Cost",
        "Best classical law",
        "Cost / its",
        "Teacher / its",
        "Cost / full state",
    )
    table(title, "Case", *columns)
    for name in names:
        scenario = sh.scenario(*CASES[name])
        ours, laws = simulate_runs(scenario, "avo"), {law: simulate_runs(scenario, law) for law in LAWS}
        best = min(laws, key=lambda law: (-laws[law]["held"].sum(), laws[law]["cost"].mean()))
        cost, rival = ours["cost"].mean(), laws[best]["cost"].mean()
        full = (
            f"{cost / simulate_runs(CASES[name][0], 'avo')['cost'].mean():.3f}"
            if name in OUTPUTS_ONLY
            else ""
        )
        ratios = f"{cost / rival:.3f}", f"{simulate_runs(scenario, 'teacher')['cost'].mean() / rival:.3f}"
        rules = len(sh.synthesize(scenario).rules)
        row(name, ours["held"].sum(), rules, f"{cost:.4g}", f"`{best}`", *ratios, full)


def wear(_names):
    table("Switchings of `boost` in a run of 400 steps.", "`cost.switch`", "Held", "Switchings")
    for price, overrides in ((0, {}), (1, CASES["boost"][1])):
        metrics = simulate_runs(sh.scenario(BOOST, overrides), "avo")
        row(price, metrics["held"].sum(), f"{metrics['switches'].mean():.1f}")


def least_firing(scenario):
    """With the true state and the load known from the start, and pulses of any size: a linear program an axis.

    It ends at rest, as a hold that is to go on must on average. The region is checked at the ends of its long steps.
    """
    batch = Batch(scenario.world, controller_for(scenario, "none").policy, SEED, range(RUNS))
    angles, rates = np.split(batch.lanes.motion.features, 2)
    step, total = scenario.duration / FORESIGHT_STEPS, 0.0
    times = step * np.arange(1, FORESIGHT_STEPS + 1)
    judged = times[times >= scenario.region.settle]
    since = judged[:, None] - (times - step / 2)
    effects = np.vstack([np.maximum(since, 0), since > 0])  # Of a second's firing, on the angle and the rate.
    for axis, jets in enumerate(scenario.parameters["jets"]):
        limits = np.repeat(scenario.region.half_width[axis::3], len(judged))
        limits[-1] = 0.0
        for angle, rate, load in zip(
            angles[axis], rates[axis], batch.lanes.actuators.load[axis], strict=True
        ):
            coasting = np.append(
                angle + rate * judged + jets * load * judged**2 / 2, rate + jets * load * judged
            )
            matrix = jets * np.block([[effects, -effects], [-effects, effects]])
            total += linprog(
                np.ones(len(matrix.T)), matrix, np.append(limits - coasting, limits + coasting)
            ).fun
    return total / RUNS


def propellant(_names):
    scenario = sh.scenario("orbiter")
    table("Seconds of firing in a run of `orbiter`.", "Controller", "Held", "Firing", "Over `schmitt`'s")
    simulated = {name: simulate_runs(scenario, name) for name in ("schmitt", "avo")}
    schmitt = simulated["schmitt"]["impulse"].mean()
    for name, metrics in simulated.items():
        firing = metrics["impulse"].mean()
        row(f"`{name}`", metrics["held"].sum(), f"{firing:.3f}", f"{firing / schmitt:.3f}")
    least = least_firing(scenario)
    row("The optimum with foresight", "", f"{least:.3f}", f"{least / schmitt:.3f}")


def steps_a_second(scenario, rules):
    policy, best = controller_for(scenario, rules).policy, 0.0
    for _ in range(7):
        batch, began = Batch(scenario.world, policy, SEED, range(LANES)), time.process_time()
        batch.advance(min(scenario.steps, 1500))
        best = max(best, LANES * batch.step / (time.process_time() - began))
    return best


def with_every_feature(scenario):
    """The same sensors, and others with no noise for the rest of the features."""
    sensors, noise = scenario.sensors, np.zeros((2, len(scenario.feature_names)))
    noise[:, sensors.sources] = sensors.noise
    stated = {"uniform": noise[0].tolist(), "gaussian": noise[1].tolist(), "delay": sensors.delay}
    return scenario.with_overrides({"sensors": stated | {"period": sensors.period * scenario.dt}})


def speed(names):
    title = "Million steps a second of CPU on one core: the same rules with their estimator, and on the full state."
    table(title, "Case", "With", "Without", "Ratio")
    for name in names:
        scenario = sh.scenario(*CASES[name])
        rules = sh.synthesize(scenario)
        if rules.feature_names == scenario.feature_names and rules.estimator_document:
            ours = steps_a_second(scenario, rules)
            del rules.notes["estimator"]
            bare = steps_a_second(with_every_feature(scenario), rules)
            row(name, f"{ours / 1e6:.0f}", f"{bare / 1e6:.0f}", f"{ours / bare:.2f}")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (holding, wear, propellant, speed)}
    cases = [word for word in sys.argv[1:] if word not in parts]
    for part in [word for word in sys.argv[1:] if word in parts] or parts:
        parts[part](cases or CASES)
