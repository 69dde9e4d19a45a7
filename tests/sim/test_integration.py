"""Plants that fixed steps get wrong, against their closed forms."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.linalg import expm

import steadyhold as sh

ALWAYS_ON = {"actions": {"on": 1.0}}


@pytest.fixture
def oscillator(equations):
    def make(stiffness, growth, **keys):
        scenario = equations("x[1], -p.k * x[0] + p.g * x[1]", **keys)
        return scenario.with_overrides({"plant": {"model": "plant.py", "k": stiffness, "g": growth}})

    return make


def test_a_slowly_growing_oscillation_is_not_held(oscillator):
    run = sh.simulate(
        oscillator(400.0, 0.006, half_width=[0.02, 2.0], duration=600.0), "none", start=[0.01, 0]
    )
    assert not run.metrics["held"]
    assert 0.02 * run.metrics["peak_error"] == pytest.approx(0.01 * np.exp(0.003 * 600), rel=2e-3)


def test_an_undamped_oscillation_keeps_its_amplitude(oscillator):
    run = sh.simulate(oscillator(5.9**2, 0.0, half_width=1.0, duration=600.0), "none", start=[0.2, 0.0])
    assert np.hypot(run.state[-1, 0], run.state[-1, 1] / 5.9) == pytest.approx(0.2, rel=2e-3)


def test_a_swing_between_decisions_counts(oscillator):
    frequency = 20 * np.pi
    limit = {"feature": "x0", "max": 1.0}
    scenario = oscillator(frequency**2, 0.0, half_width=[1.0, 1000.0], requirements=[limit])
    run = sh.simulate(scenario, "none", start=[0.05, 1.6 * frequency])
    assert np.abs(run.state[:, 0]).max() < 0.06  # The decisions see none of it.
    assert not run.metrics["held"] and not run.passed
    assert run.metrics["peak_error"] == pytest.approx(np.hypot(0.05, 1.6), rel=1e-3)


def test_too_fast_an_oscillation_is_refused_with_its_cause(oscillator):
    with pytest.raises(sh.PlantError, match=r"At step 0 .*cannot be integrated accurately.*Shorten dt"):
        sh.simulate(oscillator(1e12, 0.0, half_width=[1.0, 1e6]), "none", start=[0.2, 0.0])


def test_a_kick_counts_though_it_is_gone_by_the_next_decision(oscillator):
    kick = {"time": 1.5, "kind": "kick", "change": [0.0, 3.0]}
    run = sh.simulate(oscillator(0.0, -100.0, half_width=1.0, events=[kick]), "none", start=[0.0, 0.0])
    assert np.abs(run.state).max() < 0.1
    assert (run.metrics["held"], run.metrics["peak_error"]) == (False, 3.0)


def test_a_plant_that_is_fast_under_one_action_only_is_held(equations):
    heater = equations(
        "(0.5 - 3 * u[0] * (x[0] - 19.5),)", target=[20.0], half_width=1.0, dt=1.0, duration=60.0
    )
    run = sh.simulate(heater, lambda seen: "on" if seen[0] > 20 else "off", start=[20.4])
    rest = 19.5 + 0.5 / 3
    assert run.metrics["held"]
    assert run.state[1, 0] == pytest.approx(rest + (20.4 - rest) * np.exp(-3), abs=1e-5)


@pytest.mark.parametrize(
    ("friction", "creep"), [("np.sign(x[1])", 0.0), ("np.tanh(x[1] / 0.001)", 20 * 0.001 * np.arctanh(0.5))]
)
def test_dry_friction_holds_a_weaker_push(equations, friction, creep):
    block = equations(f"x[1], u[0] - 2 * {friction}", dt=0.05, duration=20.0, **ALWAYS_ON)
    assert sh.simulate(block, "none", start=[0.0, 0.0]).state[-1, 0] == pytest.approx(creep, abs=1e-6)
    # Against the push it stops after 1/3 s, and a stronger push moves it at once.
    assert sh.propagate(block, [0.0, -1.0], [1.0] * 20)[-1, 0] == pytest.approx(-1 / 6, abs=1e-3)
    assert_allclose(sh.propagate(block, [0.0, 0.0], [3.0] * 20)[-1], [0.5, 1.0], atol=3e-3)


def test_two_bodies_stick_to_each_other_and_to_the_floor(equations):
    grip = "2 * np.sign(x[0] - x[1])"
    pair = equations(f"u[0] - {grip}, ({grip} - 0.2 * np.sign(x[1])) / 3", half_width=[0.3, 2.0])
    for push, speeds in ((0.1, [0.0, 0.0]), (1.0, [0.2, 0.2]), (4.0, [2.0, 0.6])):
        assert_allclose(sh.propagate(pair, [0.0, 0.0], [push] * 10)[-1], speeds, atol=1e-5)


def test_a_stiff_motor_spins_up_and_its_surge_of_current_is_seen(equations):
    rates = "(6 * u[0] - 4 * x[0] - 0.03 * x[1]) / 3e-6, (0.03 * x[0] - 4e-6 * x[1]) / 3e-6"
    keys = {"dt": 0.01, "region.settle": 1e-9, "duration": 1.0}
    run = sh.simulate(equations(rates, half_width=[1.0, 300.0], **keys, **ALWAYS_ON), "none", start=[0, 0])
    matrix, rest = (
        np.array([[-4, -0.03], [0.03, -4e-6]]) / 3e-6,
        np.linalg.solve([[4, 0.03], [0.03, -4e-6]], [6, 0]),
    )
    assert_allclose(
        run.state[[1, -1]], [rest - expm(matrix * time) @ rest for time in (0.01, 1.0)], rtol=1e-5
    )
    assert run.state[-1, 1] == pytest.approx(196.5, abs=0.05)
    assert run.metrics["peak_error"] == pytest.approx(6 / 4, rel=2e-3)


@pytest.mark.parametrize("root", ["np.sqrt", "math.sqrt"])
def test_a_tank_that_runs_dry_fails_its_runs_and_the_campaign_says_why(equations, command, root):
    keys = {"dt": 1.0, "duration": 40.0, "region.start": 0.2}
    tank = equations(f"(u[0] - 0.05 * {root}(x[0]),)", target=[1.0], half_width=0.3, **keys)
    many = sh.campaign(tank, "none", runs=20)
    runs = [sh.simulate(tank, "none", run=index) for index in range(20)]
    empties = [run.state[0, 0] < 1 for run in runs]  # It takes 40 √h seconds.
    assert 0 < sum(empties) < 20
    assert many.metrics["diverged"].tolist() == many.metrics["plant_failed"].tolist() == empties
    first = runs[empties.index(True)]
    assert f"At step {int(40 * np.sqrt(first.state[0, 0]))} " in first.outcome and "x0 = -" in first.outcome
    many.save("tank.campaign")
    first.save("tank.run")
    assert first.fault in sh.load_campaign("tank.campaign").fault
    shown = command("replay", "tank.run")
    assert shown.code == 1 and first.fault in shown.out


def test_a_run_is_the_same_alone_and_in_any_batch_whatever_method_its_steps_take(equations):
    keys = {"region.start": [0.5, 3.0], "disturbance.uniform": 2.5, "half_width": 0.5}
    block = equations("x[1], u[0] - 2 * np.sign(x[1]) - 300 * x[0] ** 3", **keys)
    alone = [sh.simulate(block, "none", run=index).metrics for index in range(0, 150, 15)]
    for workers in (1, 2):
        many = sh.campaign(block, "none", runs=150, workers=workers).metrics
        for name, values in many.items():
            assert_array_equal(values[::15], [metrics[name] for metrics in alone])
