"""The estimator, against the Riccati equation, python-control and the true state."""

import json

import control
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import steadyhold as sh
from steadyhold.design.catalog import controller_for
from steadyhold_controllers.classical.switching_law import SwitchingLaw
from steadyhold_controllers.estimators.kalman import EstimatorDesign
from steadyhold_sim.loop.batch import Batch

NOISY = {"disturbance.gaussian": 0.2, "sensors.gaussian": 0.02}
QUIET = {"sensors.gaussian": 0.0}


def design_of(scenario):
    return EstimatorDesign(
        scenario.design_world, scenario.feature_names, scenario.input_names, scenario.output_names
    )


def recorded(scenario, rules, runs):
    batch = Batch(scenario.world, controller_for(scenario, rules).policy, 0, range(runs))
    return batch.record(scenario.steps), batch


def test_the_filter_is_python_controls_and_errs_as_its_covariance_says(cart, on_estimate):
    scenario = cart(NOISY)
    plant = control.ss([[0, 1], [0, 0]], [[0], [1]], [[1, 0]], 0).sample(0.1)
    predicting_gain, prior, _ = control.dlqe(plant.A, plant.B, plant.C, 0.2**2, 0.02**2)
    gain = np.linalg.solve(plant.A, predicting_gain)
    assert_allclose(design_of(scenario).covariance(0.0, 0.0), prior, rtol=1e-7)
    assert_allclose(design_of(scenario).filtering(0.0, 0.0).gain, gain, rtol=1e-7)

    trace, _ = recorded(scenario, on_estimate(scenario, 0.0), 500)
    errors = (trace.measured - trace.features[:, :-1])[:, 100:].reshape(-1, 2)
    # 150,000 errors, of which about one in ten is independent, give a variance to 1%.
    assert_allclose(np.cov(errors.T), prior - gain @ plant.C @ prior, rtol=0.03)


@pytest.mark.parametrize(
    ("late", "ahead"),
    [
        ({"sensors.delay": 0.5}, 0),
        ({"actuators.delay": 0.3}, 3),
        ({"sensors.delay": 0.25, "sensors.period": 0.3, "actuators.delay": 0.2, "actuators.gain": 0.7}, 2),
        ({"sensors.measures": ["x + 0.5 * v"], "sensors.delay": 0.1}, 0),
    ],
)
def test_dead_time_is_predicted_through(cart, on_estimate, late, ahead):
    scenario = cart(QUIET | late)
    run = sh.simulate(scenario, on_estimate(scenario))
    assert run.metrics["held"] and run.metrics["switches"] > 4
    assert_allclose(run.estimate[200:390], run.features[200 + ahead : 390 + ahead], atol=1e-7)


def test_what_is_seen_through_a_lag_obeys_the_plant_that_has_none(cart, on_estimate):
    scenario = cart(
        QUIET | {"actuators.lag": 0.5, "events": [{"time": 20.0, "kind": "target", "target": [1, 0]}]}
    )
    run = sh.simulate(scenario, on_estimate(scenario))
    assert run.metrics["held"] and np.abs(run.applied - run.commanded).max() > 0.5
    assert_allclose(np.diff(run.estimate[150:, 1]), 0.1 * run.commanded[150:-1, 0], atol=0.01)


def test_a_steady_load_is_found_and_leaves_no_error_in_the_estimate(cart, on_estimate):
    scenario = cart(QUIET | {"disturbance.constant": 0.4, "sensors.delay": 0.3})
    trace, batch = recorded(scenario, on_estimate(scenario), 20)
    load = batch.lanes.actuators.load[0]
    assert 0.3 < np.abs(load).max() <= 0.4
    assert_allclose(trace.measured[:, -1, 2], -load, atol=1e-3)
    assert_allclose(trace.measured[:, -1, :2], trace.features[:, -2], atol=1e-3)


def test_a_state_that_cannot_be_observed_is_named(cart):
    with pytest.raises(sh.InputError, match="x cannot be observed from v"):
        sh.synthesize(cart({"sensors.measures": ["v"]}))
    design_of(cart({"sensors.measures": ["v"], "region.half_width": [np.inf, 0.4]})).filtering(0.3, 0.3)


def test_a_function_sees_only_the_outputs(cart):
    scenario, seen = cart(QUIET | {"sensors.measures": ["x * v"]}), []
    run = sh.simulate(scenario, lambda readings: seen.append(readings) or 0.0)
    assert_array_equal(seen, run.features[:-1].prod(axis=1, keepdims=True))
    assert run.estimate is None and run.measured_names == ("x * v",)


def test_the_estimator_is_saved_replayed_and_checked(cart, on_estimate, tmp_path):
    scenario = cart()
    rules = on_estimate(scenario)
    rules.save(file := tmp_path / "rules.json")
    sh.simulate(scenario, file).save(tmp_path / "a.run")
    run = sh.load_run(tmp_path / "a.run")
    assert run.check() is None and run.readings.shape == (400, 1) and "estimated from x" in str(sh.load(file))
    assert_array_equal(run.action, rules.predict(run.measured))
    with pytest.raises(sh.InputError, match="is for the sensors x, but the scenario's are x, v"):
        sh.simulate(cart({"sensors.measures": ["x", "v"]}), rules)
    document = json.loads(file.read_text())
    document["notes"]["estimator"]["gain"].pop()
    for checksum, said in (
        (document["checksum"], "checksum"),
        (None, "estimator.gain should have the shape"),
    ):
        file.write_text(json.dumps(document | {"checksum": checksum}))
        with pytest.raises(sh.InputError, match=said):
            sh.load(file)


def test_one_synthesis_follows_every_target_with_no_offset(moving_heater):
    rules = sh.synthesize(moving_heater)
    assert rules.trial.held == rules.trial.runs and rules.feature_names == (
        "temperature",
        "rest_u0",
        "last_u0",
    )
    for index in range(4):
        run = sh.simulate(moving_heater, rules, run=index)
        for end, target in ((500, 50), (1000, 60), (1500, 40)):
            settled = slice(end - 150, end)
            assert abs(run.features[settled].mean() - target) < 0.15 * 4.5
            assert abs(run.measured[settled, 1].mean() - run.commanded[settled].mean()) < 6


def test_the_pid_modulates_its_pulses_and_does_not_wind_up():
    heater = sh.scenario("heater", {"sensors": {}})
    law = SwitchingLaw("pid-pwm", {"u0.Kp": 0.5, "u0.Ti": 60.0, "u0.Td": 1e-9, "cycle": 10.0})
    run = sh.simulate(heater, law)
    cycles = run.commanded.reshape(-1, 10)
    assert (np.diff(cycles, axis=1) <= 0).all() and (cycles[0] == 100).all()
    # Its samples, at the starts of the cycles, are the troughs of the ripple. The integral centres the mean.
    assert abs(run.features[-500:].mean() - 50) < 0.05
    assert run.features.max() < 52  # Wound up over the approach, it would pass 58.


def test_python_control_runs_the_estimator_too(cart, on_estimate):
    scenario = cart({"sensors.delay": 0.2, "actuators.dwell": 0.3, "duration": 8.0})
    run = sh.simulate(scenario, rules := on_estimate(scenario))
    response = control.input_output_response(sh.to_control(scenario, rules), run.time[:-1], run.readings.T)
    assert_array_equal(response.outputs.ravel(), run.commanded[:, 0])
