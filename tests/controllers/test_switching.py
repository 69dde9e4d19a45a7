import numpy as np
import pytest

import steadyhold as sh
from steadyhold_controllers.classical.switching_law import SwitchingLaw, law_family


def answers(scenario, kind, changes, measurements):
    """The actions that a law gives to a sequence of errors, in half-widths."""
    family = law_family(kind, scenario)
    policy = family.checked_policy(family.starting_parameters() | changes)
    memory, action, names = np.zeros((policy.memory_rows, 1)), np.zeros(1, np.int32), []
    for errors in measurements:
        measured = scenario.region.target + scenario.region.half_width * errors
        policy.decide(policy.params, memory, measured[:, None].copy(), action)
        names.append(list(scenario.actions)[action[0]])
    return names


def test_the_deadband_opposes_each_error_by_its_level(spinner):
    errors = [[0.19, 0, 0], [0.21, 0, 0], [-0.51, 0, 0], [0.3, -0.3, 0], [0, 0, -0.6], [0, 0, 0.6]]
    assert answers(spinner, "deadband", {}, errors) == ["coast", "x-", "x+ strong", "x-y+", "z+ strong", "z-"]


def test_the_schmitt_trigger_stays_on_down_to_its_lower_threshold(spinner):
    errors = [[size, 0, 0] for size in (0.15, 0.21, 0.15, 0.11, 0.09, 0.15)]
    assert answers(spinner, "schmitt", {"hysteresis": 1.0}, errors) == [
        "coast",
        "x-",
        "x-",
        "x-",
        "coast",
        "coast",
    ]


def test_the_modulators_duty_cycle_is_linear_in_its_signal(spinner):
    # With strong feedback and a slow filter, a PWPF modulator's mean output is (signal - threshold) / feedback.
    changes = {"feedback": 30.0, "filter_steps": 2000.0, "tz.on+1": 0.2, "tz.on+2": 9.0, "hysteresis": 0.01}
    for error in (2.2, 5.2):
        actions = answers(spinner, "lqr-pwpf", changes, [[0, 0, -error]] * 3000)[1000:]
        assert set(actions) == {"coast", "z+"}
        assert actions.count("z+") / 2000 * (0.3 / 0.9) == pytest.approx((error - 0.2) / 30, rel=0.03)


def test_the_wheel_is_fed_the_thrusters_torque_forward():
    errors = [[0, 0, 0.9], [0.3, 0, 0.9], [0.3, 0, 0]]
    assert answers(sh.scenario("pointing"), "deadband", {}, errors) == [
        "unload-",
        "unload- wheel+1",
        "wheel+1",
    ]


def test_the_tuned_deadband_is_a_real_rival(spinner):
    deadband, teacher = (sh.campaign(spinner, name, runs=300).metrics for name in ("deadband", "teacher"))
    assert deadband["held"].all()
    assert deadband["cost"].mean() <= 1.05 * teacher["cost"].mean()


def test_a_law_is_saved_and_refused_by_another_scenario(spinner, tmp_path):
    law = SwitchingLaw("deadband", law_family("deadband", spinner).starting_parameters())
    law.save(tmp_path / "law.json")
    assert sh.load(tmp_path / "law.json") == law
    with pytest.raises(sh.InputError, match="made for another scenario"):
        sh.simulate("pointing", tmp_path / "law.json")
