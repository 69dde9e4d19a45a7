"""Random plants under random commands, against SciPy at tight tolerance: the same verdict and peak, or a refusal.

Set STEADYHOLD_RANDOM_PLANTS=150 for a longer check, on 600 plants.
"""

import os
from collections import Counter

import numpy as np
import pytest
from scipy.integrate import solve_ivp

import steadyhold as sh

PLANTS_OF_A_KIND = int(os.environ.get("STEADYHOLD_RANDOM_PLANTS", "8"))
STEPS, STEPS_A_COMMAND, SETTLE_STEP = 60, 10, 20

RATES = {
    "oscillating": "x[1], p.w**2 * (u[0] - x[0] - p.a * x[0] ** 3) - p.b * p.w * x[1] / 50",
    "stiff": "p.w * (x[1] - p.a * np.sin(x[0]) - x[0]), p.fast * (u[0] - x[1] - p.b * x[1] ** 3 - x[0])",
    "switched": "x[1], p.w**2 * (u[0] - x[0] - (p.a + p.b * x[0] if x[0] > 0.1 else 0.0)) - 0.1 * p.w * x[1]",
    "friction": "x[1], p.w**2 * (u[0] - x[0] - p.a / 2 * np.sign(x[1])) - p.b * p.w * x[1] / 5",
}


def reference(kind, scenario, start, commands):
    """The states in rows, sampled finely from `SETTLE_STEP` on."""
    world, span, state, seen = scenario.world, STEPS_A_COMMAND * scenario.dt, start, []
    for number, command in enumerate(commands):
        pieces = (stick_and_slip if kind == "friction" else smooth)(world, state, command, span)
        state = pieces[-1][-1]
        if number * STEPS_A_COMMAND >= SETTLE_STEP:
            seen += pieces
    return np.vstack(seen)


def sampled(solution):
    ends = solution.t
    return solution.sol(np.interp(np.arange(8 * len(ends) - 7) / 8, np.arange(len(ends)), ends)).T


def smooth(world, state, command, span):
    def rates(_, x):
        return world.plant.slope(x, command, world.parameters)

    return [sampled(solve_ivp(rates, (0, span), state, "LSODA", dense_output=True, rtol=1e-9, atol=1e-11))]


def stick_and_slip(world, state, command, span):
    """Between reversals the friction is constant; at one, the block sticks if the force is within the friction."""
    w, a, b = (world.parameters[name] for name in "wab")
    time, pieces = 0.0, [state[None]]
    while time < span and (state[1] != 0 or abs(command[0] - state[0]) > a / 2):
        sense = np.sign(state[1] or command[0] - state[0])

        def rates(_, x, sense=sense):
            return x[1], w**2 * (command[0] - x[0] - a / 2 * sense) - b * w * x[1] / 5

        def stops(now, x, sense=sense, since=time):
            return sense * x[1] if now > since else 1.0

        stops.terminal = True
        solution = solve_ivp(
            rates, (time, span), state, events=stops, dense_output=True, rtol=1e-10, atol=1e-12
        )
        time, state = solution.t[-1], solution.y[:, -1] * [1, solution.status == 0]
        pieces += [sampled(solution), state[None]]
    return pieces


@pytest.mark.parametrize("kind", RATES)
def test_the_verdict_and_the_peak_are_scipys(equations, kind):
    random, counts = np.random.default_rng(list(RATES).index(kind)), Counter()
    base = equations(RATES[kind], actions={"down": -0.5, "off": 0.0, "up": 0.5})
    for _ in range(PLANTS_OF_A_KIND):
        dt = 10 ** random.uniform(-3, 0)
        w = 10 ** random.uniform(-1.3, 0.6) / dt
        parameters = {
            "w": w,
            "a": random.random(),
            "b": random.random(),
            "fast": w * 10 ** random.uniform(1, 6),
        }
        half_width = 10 ** random.uniform(-0.4, 0.6, 2) * ([0.3, 0.3] if kind == "stiff" else [1, w])
        keys = {
            "dt": dt,
            "duration": STEPS * dt,
            "region.settle": SETTLE_STEP * dt,
            "region.half_width": half_width,
        }
        scenario = base.with_overrides({"plant": {"model": "plant.py", **parameters}, **keys})
        script = iter(
            np.repeat(random.choice(list(scenario.actions), STEPS // STEPS_A_COMMAND), STEPS_A_COMMAND)
        )
        start = half_width * random.uniform(-0.5, 0.5, 2)
        try:
            run = sh.simulate(scenario, lambda _, script=script: next(script), start=start)
        except sh.PlantError:
            counts["refused"] += 1
            continue
        peak = np.abs(reference(kind, scenario, start, run.applied[::STEPS_A_COMMAND]) / half_width).max()
        assert run.metrics["peak_error"] == pytest.approx(peak, rel=0.01, abs=1e-6)
        assert run.metrics["held"] == (peak <= 1)
        counts["held" if peak <= 1 else "not held"] += 1
        counts["worst error"] = max(
            counts["worst error"], abs(run.metrics["peak_error"] - peak) / (peak + 1e-4)
        )
    print(kind, dict(counts))
    assert counts["refused"] < 0.05 * PLANTS_OF_A_KIND
    assert counts["held"] and counts["not held"]
