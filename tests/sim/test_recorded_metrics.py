"""Each metric of a recorded signal, on one whose answer is known in closed form."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from steadyhold_sim.metrics import effort
from steadyhold_sim.metrics.pointing_errors import bounds, performance_errors
from steadyhold_sim.metrics.responses import largest_error, overshoot, reached_by, recovery_steps

TIME = np.arange(0, 40, 1e-3)


def one_run(*features):
    return np.stack(features, axis=-1)[None]


@pytest.mark.parametrize("damping", [0.1, 0.5, 0.8])
@pytest.mark.parametrize("start", [5.0, -3.0])
def test_overshoot_of_a_second_order_system(damping, start):
    ringing = np.sqrt(1 - damping**2)
    free = np.exp(-damping * TIME) * (np.cos(ringing * TIME) + damping / ringing * np.sin(ringing * TIME))
    assert overshoot(one_run(start * free)) == pytest.approx(np.exp(-np.pi * damping / ringing), rel=1e-5)


def test_a_plain_decay_and_a_start_inside_have_no_overshoot():
    assert overshoot(one_run(4 * np.exp(-TIME), 0.01 - 3 * np.sin(TIME))) == 0


def test_recovery_of_a_decay_takes_the_log_of_its_start():
    assert recovery_steps(one_run(7 * np.exp(-TIME / 2), 0 * TIME), 100) == np.ceil(2 * np.log(7) / 1e-3)


@pytest.mark.parametrize(
    ("errors", "steps"),
    [
        ([0, 1, -1, 0, 0], 0),
        ([2, 0, -2, 0, 0, 0], 3),
        ([2, 0, 0, 2, 0, 0], np.nan),
        ([0, 0, 0, 0, 2], np.nan),
        ([0, 0, 0, 0, np.nan], np.nan),
    ],
)
def test_recovery_is_the_last_entry_and_needs_its_dwell(errors, steps):
    assert_array_equal(recovery_steps(one_run(np.array(errors, float)), dwell=2), [steps])


def test_the_largest_error_of_a_lost_run_is_unbounded():
    assert_array_equal(largest_error(np.array([[[1, -3], [np.nan, 0]]])), [[3, np.inf]])


def test_a_percentile_is_one_of_the_values():
    values = np.append(np.arange(1.0, 100), np.inf)
    assert [reached_by(values, share) for share in (0.5, 0.95, 0.99, 1)] == [50, 95, 99, np.inf]


def test_pointing_errors_of_a_sinusoid():
    # A window of 1 s passes a sinusoid of period 4 s with the gain sinc(1/4), and |sin| stays within
    # sin(πp/2) for the share p of whole periods.
    errors = performance_errors(2 * np.sin(np.pi * np.arange(41_000) / 2000)[None], 1001)
    gain, level = np.sinc(1.001 / 4), 2 * np.sin(0.9 * np.pi / 2)
    assert bounds(errors["APE"][:, :40_000], 0.9).temporal == pytest.approx(level, rel=1e-3)
    assert bounds(errors["MPE"], 0.9).temporal == pytest.approx(level * gain, rel=1e-3)
    assert bounds(errors["RPE"], 0.9).temporal == pytest.approx(level * (1 - gain), rel=1e-3)


def test_a_bias_and_a_ramp_are_all_mean_error():
    errors = performance_errors(np.array([3 + 0 * TIME, TIME]), 101)
    assert_allclose(errors["MPE"], errors["APE"][:, 50:-50], atol=1e-9)
    assert_allclose(errors["RPE"], 0, atol=1e-9)


def test_the_three_readings_of_a_probability():
    # The error is a product of two uniform factors, one for the run and one for time: P(xy < z) = z - z ln z.
    factor = np.arange(1, 501) / 500
    found = bounds(-2 * np.outer(factor, factor), 0.8)
    assert (found.temporal, found.ensemble) == pytest.approx((1.6, 1.6))
    assert found.mixed / 2 * (1 - np.log(found.mixed / 2)) == pytest.approx(0.8, abs=3e-3)
    one_bad_run = np.vstack([np.full((1, 100), 9.0), np.ones((99, 100))])
    assert (bounds(one_bad_run, 0.95), bounds(one_bad_run.T, 0.95)) == ((9, 1, 1), (1, 9, 1))


def test_diverged_runs_count_against_pointing_errors():
    assert bounds(np.ones((99, 10)), 0.95, diverged=1) == (np.inf, 1, 1)
    assert bounds(np.ones((90, 10)), 0.95, diverged=10) == (np.inf,) * 3


def test_a_pulse_train():
    torque = np.tile([0.4, 0.4, 1.2, 0, 0, -0.4, 0, 0, 0, 0], 7)[None]
    assert (effort.cycles(torque > 0), effort.cycles(torque < 0)) == (7, 7)
    assert (effort.duty(torque > 0), effort.duty(torque < 0)) == (0.3, 0.1)
    assert effort.one_way_impulse(torque, 0.25) == pytest.approx(7 * 2.0 * 0.25)
    assert effort.chatter(torque[:, :, None], 0.25) == 0


def test_chatter_counts_a_step_once_however_many_inputs_reverse():
    flipping = np.tile([1.0, -1.0], 120)
    assert effort.chatter(one_run(flipping, -flipping), 0.25) == 239


def test_unloads_are_bursts_that_drain_the_wheel():
    firing = np.array([[1, 1, 0, 0, 1, 0, 0, 0, 1, 0, 0, 0, 1], [0] * 13], bool)
    change = np.array([1, 1, 0, 0, 1, 0, 0, 0, -4, 0, 0, 0, 1]) * firing
    momentum = -9 + np.pad(np.cumsum(change, axis=1), ((0, 0), (1, 0)))
    assert_array_equal(effort.unloads(firing, momentum, pause=2), [2, 0])
    assert_array_equal(effort.unloads(firing, momentum, pause=1), [3, 0])
    assert_array_equal(effort.peak_momentum(momentum), [10, 9])
