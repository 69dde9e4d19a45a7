import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import steadyhold as sh
from steadyhold.design.catalog import controller_for
from steadyhold_sim.loop.batch import Batch

QUIET = {"sensors.uniform": 0.0, "disturbance.uniform": 0.0}
TARGET = [0.0, 0.0, 1.0]


def scripted(*actions):
    """Take these actions in turn, then coast."""
    remaining = iter(actions)
    return lambda _state: next(remaining, "coast")


def test_the_loop_agrees_with_the_open_loop_and_the_stated_cost(spinner_recognizer):
    quiet = sh.scenario("spinner", QUIET)
    run = sh.simulate(quiet, spinner_recognizer, seed=3)
    assert_array_equal(run.action, spinner_recognizer.predict(run.measured))
    assert_array_equal(run.state, sh.propagate(quiet, run.state[0], run.commanded))

    r, torque = np.abs(run.state - TARGET) / 0.02, run.commanded
    stage = (
        np.abs(torque).sum(1)
        + 0.5 * (torque**2).sum(1)
        + (0.03 * r**2 + 0.6 * np.maximum(r - 0.5, 0)).sum(1)[:-1]
    )
    inside = (r <= 1).all(axis=1)
    expected = {
        "held": inside[300:].all(),
        "cost": 0.25 * stage.sum(),
        "impulse": 0.25 * np.abs(torque).sum(),
        "propellant": 0.25 * np.abs(torque).sum() / (220 * 9.80665),
        "settling_time": run.time[np.flatnonzero(~inside)[-1] + 1],
        "time_inside": inside.mean(),
        "peak_error": r[300:].max(),
        "rms_error": np.sqrt((r[300:] ** 2).sum(axis=1).mean()),
        "switches": (np.append("coast", run.action[:-1]) != run.action).sum(),
    }
    assert {name: run.metrics[name] for name in expected} == pytest.approx(expected, rel=1e-12)


@pytest.mark.parametrize("name", ["spinner", "spinner-rough", "spinner-kick"])
def test_a_run_is_the_same_bit_for_bit_alone_and_in_a_batch(name, spinner_recognizer):
    many = sh.campaign(name, spinner_recognizer, runs=530, seed=5).metrics
    for index in (0, 101, 529):
        alone = sh.simulate(name, spinner_recognizer, seed=5, run=index)
        np.testing.assert_equal(alone.metrics, {metric: values[index] for metric, values in many.items()})
    assert len(set(many["cost"])) == 530


def test_a_run_is_the_same_in_pieces_and_uncompiled(spinner_recognizer):
    rough = sh.scenario("spinner-rough", {"events": [{"time": 30.0, "kind": "dead", "actuator": "+tx"}]})
    whole = sh.simulate(rough, spinner_recognizer, seed=2)
    assert_array_equal(sh.simulate(rough, spinner_recognizer.decide, seed=2).state, whole.state)
    batch = Batch(rough.world, controller_for(rough, spinner_recognizer).policy, 2, [0])
    pieces = [batch.record(steps).state[0, 1:] for steps in (1, 119, 0, 1, 1079)]
    assert_array_equal(np.vstack(pieces), whole.state[1:])


def test_all_controllers_meet_the_same_start_and_noise(spinner, spinner_recognizer):
    one, other = sh.simulate(spinner, spinner_recognizer, seed=1), sh.simulate(spinner, "none", seed=1)
    assert_array_equal(one.state[0], other.state[0])
    assert_allclose(one.measured - one.state[:-1], other.measured - other.state[:-1], rtol=0, atol=1e-15)


def test_starts_fill_the_start_box(spinner):
    starts = (
        Batch(spinner.world, controller_for(spinner, "none").policy, 0, range(2000)).lanes.motion.state.T
        - TARGET
    )
    assert_allclose([starts.min(axis=0), starts.max(axis=0)], [[-0.084] * 3, [0.084] * 3], atol=1e-3)
    assert np.abs(starts).max() <= 0.084


def test_the_disturbance_is_uniform_and_held_over_a_step():
    still = sh.scenario("spinner", {"plant.drag": 0.0, "region.target": [0, 0, 0]})
    torque = np.diff(sh.simulate(still, "none", start=[0, 0, 0]).state, axis=0) * [120, 100, 40] / 0.25
    assert_allclose(torque.std(axis=0), np.array([0.1, 0.1, 0.03]) / np.sqrt(3), rtol=0.06)


def test_a_controller_is_called_once_a_step_and_held_over_sub_steps():
    calls = []
    run = sh.simulate(
        sh.scenario("spinner", QUIET | {"substeps": 5, "duration": 10.0, "plant.drag": 0.0}),
        lambda state: calls.append(state) or "z+",
        start=TARGET,
    )
    assert_array_equal(calls, run.measured)
    assert len(calls) == 40
    assert_allclose(run.state[:, 2], 1 + 0.3 / 40 * run.time, rtol=1e-13)


def test_fuel_is_exact():
    def impulse(pulses):
        return sh.simulate(
            sh.scenario("spinner", {"duration": 250.0}), scripted(*["x+", "coast"] * pulses)
        ).metrics["impulse"]

    assert impulse(0) == 0.0
    assert [impulse(count) for count in (3, 10, 333)] == [count * impulse(1) for count in (3, 10, 333)]


def test_a_run_that_ends_early_keeps_the_offending_state_alone_and_in_a_batch():
    fenced = sh.scenario("spinner", {"region.abort": 0.3})
    batch = Batch(fenced.world, controller_for(fenced, "none").policy, 0, range(20))
    batch.advance(fenced.steps)
    runs = [sh.simulate(fenced, "none", run=index) for index in range(20)]
    assert len({run.steps for run in runs}) > 10
    for index, run in enumerate(runs):
        assert np.abs(run.state[-2] - TARGET).max() <= 0.3 < np.abs(run.state[-1] - TARGET).max()
        assert_array_equal(batch.lanes.motion.state[:, index], run.state[-1])
        np.testing.assert_equal(
            run.metrics, {name: values[index] for name, values in batch.metrics().items()}
        )
        assert run.outcome.startswith(f"diverged at step {run.steps}")
        assert (run.metrics["cost"], run.metrics["held"], run.passed) == (np.inf, False, False)


def test_a_run_that_never_settles_has_no_settling_time(spinner_recognizer):
    assert np.isnan(sh.simulate("spinner", "none").metrics["settling_time"])
    settled = sh.simulate("spinner", spinner_recognizer).metrics["settling_time"]
    too_short = sh.scenario("spinner", {"duration": settled + 5, "region.dwell": 5.5})
    assert np.isnan(sh.simulate(too_short, spinner_recognizer).metrics["settling_time"])


def test_steps_outside_the_precedents_range_are_counted(spinner_recognizer):
    run = sh.simulate("spinner", spinner_recognizer, start=[0.2, 0.0, 1.0])
    least, most = spinner_recognizer.range
    assert (
        run.metrics["steps_out_of_range"]
        == ((run.measured < least) | (run.measured > most)).any(axis=1).sum()
        > 0
    )


def test_dispersion_spreads_each_runs_parameters():
    rough = sh.scenario("spinner-rough")
    drawn = Batch(rough.world, controller_for(rough, "none").policy, 0, range(1000)).lanes.motion.parameters
    shares = drawn.T / [120, 100, 40, 1.3e-3, 0.02] - 1
    assert_allclose(np.abs(shares).max(axis=0), [0.05, 0.05, 0.05, 0.3, 0.0], rtol=0.01)


def test_a_table_with_named_columns_gives_commands_by_its_rows(spinner):
    class Frame:  # As pandas's behaves.
        ndim = 2

        def __array__(self, dtype=None, copy=None):
            return spinner.world.commands[:2]

        def __iter__(self):
            return iter(spinner.input_names)

        def __len__(self):
            return 2

        def __contains__(self, name):
            return name in spinner.input_names

    by_name = sh.propagate(spinner, TARGET, np.array(list(spinner.actions)[:2]))
    assert_array_equal(sh.propagate(spinner, TARGET, Frame()), by_name)
