"""Moving targets, dwell, the price of switching, late actuators and sampled sensors, against their records."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import steadyhold as sh


def targets(*changes):
    return [{"time": time, "kind": "target", "target": target} for time, target in changes]


def thermostat(seen):
    return "on" if seen[0] < 50 else "off"


def test_each_change_of_target_has_the_figures_of_its_record():
    heater = sh.scenario("heater", {"events": targets((500.0, 60.0), (1000.0, 40.0)), "sensors.delay": 5.0})
    run = sh.simulate(heater, thermostat)
    temperature, errors = run.features[:, 0], np.abs(run.features - run.target)[:, 0]
    assert_array_equal(run.target[[500, 501, 1000, 1001], 0], [50, 60, 60, 40])
    for number, (first, old, new) in enumerate(((500, 50, 60), (1000, 60, 40)), 1):
        progress = (temperature[first : first + 501] - old) / (new - old)
        assert (
            run.metrics[f"rise_time_{number}"]
            == (progress[1:] >= 0.9).argmax() - (progress[1:] >= 0.1).argmax()
        )
        assert_allclose(run.metrics[f"overshoot_{number}"], progress.max() - 1)
        assert (
            run.metrics[f"settling_time_{number}"]
            == np.flatnonzero(errors[first : first + 501] > 4.5)[-1] + 1
        )
    judged = errors[np.r_[300:501, 800:1001, 1300:1501]] / 4.5
    assert run.metrics["held"] and run.metrics["settling_time"] < 100
    assert_allclose(
        [run.metrics["peak_error"], run.metrics["rms_error"]], [judged.max(), np.sqrt((judged**2).mean())]
    )
    assert np.abs(run.readings[5:, 0] - temperature[:-6]).max() <= 0.1 + 1e-12


def test_a_target_that_is_missed_is_not_forgotten_and_a_late_one_is_not_judged():
    missed = sh.simulate(
        sh.scenario("heater", {"events": targets((400.0, 10.0), (900.0, 50.0)), "sensors.delay": 5.0}),
        thermostat,
    )
    assert not missed.metrics["held"] and np.isnan(missed.metrics["rise_time_1"])
    assert missed.metrics["settling_time_2"] < 100
    late = sh.simulate(
        sh.scenario("heater", {"events": targets((1400.0, 52.0)), "sensors.delay": 5.0}), thermostat
    )
    assert late.judgement.result == "NOT JUDGED"


def test_no_input_changes_within_its_dwell_whatever_is_asked():
    dwell, random = [1.0, 2.5, 0.0], np.random.default_rng(0)
    levels = {name: [-0.01, 0.0, 0.01] for name in ("tx", "ty", "tz")}
    stated = {key: value for key, value in sh.scenario("spinner").document.items() if key != "actions"}
    scenario = sh.scenario(stated | {"inputs": levels, "duration": 200.0}, {"actuators.dwell": dwell})
    names, asked = list(scenario.actions), []
    run = sh.simulate(scenario, lambda _: asked.append(random.choice(names)) or asked[-1])
    for commands, least in zip(run.commanded.T, dwell, strict=True):
        assert np.diff(np.flatnonzero(np.diff(commands))).min() == max(np.ceil(least / scenario.dt), 1)
    assert_array_equal(run.commanded[:, 2], [scenario.actions[name][2] for name in asked])


def test_each_change_of_an_input_is_charged_on_top_of_the_default_cost(tmp_path):
    free, priced = (
        sh.simulate(sh.scenario("heater", more), thermostat) for more in ({}, {"cost.switch": 2.5})
    )
    assert_allclose(priced.metrics["cost"] - free.metrics["cost"], 2.5 * free.metrics["switches"])
    priced.save(tmp_path / "a.run")
    assert sh.load_run(tmp_path / "a.run").check(controller=thermostat) is None


def test_a_command_arrives_after_its_delay_and_a_reading_is_held_for_its_period():
    late = {"sensors": {"period": 4.0}, "actuators.delay": 2.25}
    run = sh.simulate(sh.scenario("heater", late), thermostat)
    commands = np.pad(run.commanded[:, 0], (3, 0))
    assert_allclose(run.applied[:, 0], 0.75 * commands[1:-2] + 0.25 * commands[:-3])
    assert_array_equal(run.measured, run.features[:-1:4].repeat(4, axis=0))


@pytest.mark.parametrize(
    ("overrides", "said"),
    [
        ({"sensors.measures": ["temperatur"]}, "sensors.measures.*no feature"),
        ({"sensors.measures": ["temperature", "temperature"]}, "each output once"),
        ({"sensors.period": 1.5}, "whole number of steps"),
        ({"actuators.delay": 1e6}, "actuators.delay.*is over"),
        ({"events": targets((1.0, [1.0, 2.0]))}, "events.0.target"),
        ({"requirements": [{"metric": "overshoot_1", "max": 0.1}]}, "requirements.0.metric"),
    ],
)
def test_bad_keys_are_named(overrides, said):
    with pytest.raises(sh.InputError, match=said):
        sh.scenario("heater", overrides)
