"""Sensors, actuators and faults, each against what it should do to a known signal."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import steadyhold as sh
from steadyhold.design.catalog import controller_for
from steadyhold_sim.loop.batch import Batch

QUIET = {"sensors.uniform": 0.0, "disturbance.uniform": 0.0, "plant.drag": 0.0}


def simulate_runs(settings, *actions, then="coast", start=(0.0, 0.0, 1.0), seed=0):
    remaining = iter(actions)
    scenario = sh.scenario("spinner", QUIET | {"duration": 20.0} | settings)
    return sh.simulate(scenario, lambda _state: next(remaining, then), seed, start=start)


def error_of(run):
    return run.measured - run.features[:-1]


def event(time, kind, **keys):
    return {"events": [{"time": time, "kind": kind, **keys}]}


def test_bias_and_drift():
    run = simulate_runs({"sensors.bias": [1e-3, 0, -2e-3], "sensors.drift": [0, 1e-4, 1e-5]})
    assert_allclose(
        error_of(run), np.array([1e-3, 0, -2e-3]) + np.outer(run.time[:-1], [0, 1e-4, 1e-5]), atol=1e-15
    )


def test_gaussian_noise_and_random_walk_have_their_sizes():
    errors = error_of(
        simulate_runs(
            {"sensors.gaussian": [2e-3, 0, 0], "sensors.random_walk": [0, 1e-3, 0], "duration": 500.0}
        )
    )
    assert errors[:, 0].std() == pytest.approx(2e-3, rel=0.06)
    assert np.diff(errors[:, 1]).std() == pytest.approx(1e-3 * np.sqrt(0.25), rel=0.06)
    assert not errors[:, 2].any()


def test_quantization_rounds_to_the_nearest_level():
    run = simulate_runs({"sensors.quantum": 0.01}, start=[0.05, 0.0, 1.0])
    assert_allclose(run.measured, np.round(run.features[:-1], 2), atol=1e-15)


@pytest.mark.parametrize("delay", [0.1, 0.25, 0.6, 0.75])
def test_delay_shows_an_earlier_state(delay):
    run = simulate_runs({"sensors.delay": delay}, then="z+")
    assert_allclose(run.measured[:, 2], 1 + 0.3 / 40 * np.maximum(run.time[:-1] - delay, 0), rtol=1e-13)


@pytest.mark.parametrize(("dt", "lag"), [(0.25, 1.0), (1.0, 0.1), (1.0, 1e-6)])
def test_lag_follows_its_exponential_however_short(dt, lag):
    run = simulate_runs({"dt": dt, "actuators.lag": lag}, then="z+")
    delivered = 0.3 * (run.time - lag * (1 - np.exp(-run.time / lag)))
    assert_allclose(run.state[:, 2], 1 + delivered / 40, rtol=1e-13)
    assert_allclose(run.applied[:, 2] * dt, np.diff(delivered), rtol=1e-10)


def test_thrust_error_is_drawn_once_a_run():
    settings = {"actuators.thrust_error": 0.1, "actuators.gain": 2.0, "duration": 1.0}
    gains = np.array(
        [simulate_runs(settings, then="z+", seed=seed).applied[:, 2] / 0.6 for seed in range(60)]
    )
    assert (gains == gains[:, :1]).all()
    assert 0.9 <= gains.min() < 0.92
    assert 1.08 < gains.max() <= 1.1


def test_a_short_pulse_is_stretched_to_the_minimum_impulse_and_a_long_one_is_not():
    settings = {"actuators.minimum_impulse": 0.25}
    assert_allclose(simulate_runs(settings, "x+").applied[:5, 0], [0.4, 0.4, 0.2, 0, 0], atol=1e-15)
    assert_allclose(simulate_runs(settings, *["x+"] * 3).applied[:5, 0], [0.4, 0.4, 0.4, 0, 0])
    assert_allclose(simulate_runs(settings, "x+", then="x-").applied[:5, 0], [0.4, 0.4, 0.2, -0.4, -0.4])


def test_a_dead_thruster_shows_as_commanded_but_not_applied(tmp_path):
    def alternate(state):
        return "x-" if state[0] > 0 else "x+"

    run = sh.simulate(sh.scenario("spinner", event(50.0, "dead", actuator="+tx")), alternate)
    assert_array_equal(run.applied[:200], run.commanded[:200])
    assert_array_equal(run.applied[200:], np.minimum(run.commanded[200:], 0))
    assert run.commanded[200:].max() > 0 > run.applied[200:].min()
    run.save(tmp_path / "dead.run")
    assert sh.load_run(tmp_path / "dead.run").check(controller=alternate) is None


def test_two_dead_thrusters_of_a_pair_are_both_dead():
    deaths = [{"time": time, "kind": "dead", "actuator": side} for time, side in ((1.0, "+tz"), (2.0, "-tz"))]
    assert not simulate_runs({"events": deaths}, *["z+", "z-"] * 40).applied[8:].any()


def test_a_stuck_thruster_burns_fuel_unasked():
    run = simulate_runs(event(5.0, "stuck", actuator="tz", value=0.3))
    assert run.metrics["impulse"] == pytest.approx(0.3 * 15)
    assert run.state[-1, 2] == pytest.approx(1 + 0.3 * 15 / 40)
    assert run.events == [(5.0, "tz sticks at 0.3")]


def test_a_frozen_gyro_repeats_its_last_reading():
    run = simulate_runs(
        event(5.0, "frozen", feature="wy") | {"sensors.uniform": 1e-4}, start=[0.05, 0.0, 1.0]
    )
    assert len(set(run.measured[20:, 1])) == 1
    assert len(set(run.measured[:21, 1])) == 21
    assert len(set(run.measured[:, 0])) == run.steps


def test_a_kick_moves_the_state_just_after_its_time():
    assert_allclose(
        simulate_runs(event(5.0, "kick", change=[0, 0, 0.1])).state[:, 2], [1.0] * 21 + [1.1] * 60
    )


def test_an_override_commands_in_the_controllers_place_until_released():
    events = [{"time": 1.0, "kind": "override", "action": "z-"}, {"time": 2.0, "kind": "release"}]
    assert (
        list(simulate_runs({"events": events}, then="z+").action[:10]) == ["z+"] * 4 + ["z-"] * 4 + ["z+"] * 2
    )


def test_events_change_parameters_and_noise():
    run = simulate_runs(event(10.0, "set", parameter="drag", value=4.0))
    assert_allclose(run.state[:, 2], np.exp(-0.1 * np.maximum(run.time - 10, 0)), rtol=1e-8)
    plain, doubled = (
        error_of(simulate_runs({"sensors.uniform": 1e-3} | more))
        for more in ({}, event(10.0, "noise", factor=2.0))
    )
    assert_allclose(doubled, plain * np.where(np.arange(80) > 40, 2, 1)[:, None], atol=1e-15)


def test_a_seized_wheel_hands_its_momentum_to_the_body():
    telescope = sh.scenario("pointing-seized-wheel", {"plant.solar_torque": 0.0, "disturbance.uniform": 0.0})
    run = sh.simulate(telescope, lambda _state: "wheel+1", start=[0.0, 0.0, 8.0])
    assert run.state[300, 2] > 8
    assert_allclose(run.state[-1, 1:], [8.0 / 5000, 0.0], atol=1e-9)
    assert run.metrics["impulse"] == 0  # A wheel burns nothing.


def test_an_event_in_one_batch_leaves_the_scenario_as_it_was():
    scenario = sh.scenario("spinner", event(1.0, "disturbance", factor=50.0))
    batch = Batch(scenario.world, controller_for(scenario, "none").policy, 0, [0])
    first = batch.record(40).state[0]
    assert_array_equal(sh.simulate(scenario, "none").state[:41], first)
