import pytest
from numpy.testing import assert_allclose, assert_array_equal

import steadyhold as sh


@pytest.fixture(scope="module")
def scenario():
    return sh.scenario("spinner-alarm")


def test_the_craft_is_lost_without_the_alarm_and_held_with_it(scenario):
    assert not sh.campaign(scenario, "avo", 100).metrics["held"].any()
    metrics = sh.campaign(scenario, runs=100).metrics
    assert metrics["held"].all() and (metrics["steps_degraded"] < 2400 - 320).all()  # It fails at step 320.


def test_a_nominal_run_never_switches_and_is_that_of_the_rule_list(scenario):
    nominal = scenario.with_overrides({"events": []})
    watched, plain = (sh.campaign(nominal, name, 300).metrics for name in ("alarm", "avo"))
    assert watched["windows"].sum() > 5000 and not watched["steps_degraded"].any()
    assert_array_equal(watched["cost"], plain["cost"])


def test_the_bound_is_met_over_ten_thousand_windows(command):
    result = command("alarm", "spinner-alarm", "--json", "--out", "alarm.json").json
    for found in result["counted"]:
        assert min(found["healthy_windows"], found["faulty_windows"]) >= 10_000
        assert 0 < found["error"] < result["bound"] < 0.05
    # A window estimates the share lost: none, and from half to all.
    assert_allclose(
        [*result["game"]["healthy_means"], *result["game"]["faulty_means"]], [0, 0, 0.5, 1], atol=0.1
    )
    assert command("run", "spinner-alarm", "--controller", "alarm.json", "--out", "a.run").code == 0
    assert command("replay", "a.run", "--check").code == 0
    assert "another scenario" in command("run", "spinner-one-pair", "--controller", "alarm.json").err


def test_a_partial_loss_is_caught_and_the_failed_thruster_never_fired_again(scenario):
    weak = {"time": 80.0, "kind": "weak", "actuator": "tx", "factor": 0.5}
    run = sh.simulate(scenario.with_overrides({"events": [weak]}))
    assert_array_equal(run.applied[320:, 0], run.commanded[320:, 0] / 2)
    assert run.metrics["steps_degraded"] > 0 and not run.commanded[-run.metrics["steps_degraded"] :, 0].any()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"actuator": "tw"}, "alarm.actuator"),
        ({"loss": [0.001, 1.0], "window": 8}, "cannot be told from none"),
        ({"window": 10_000}, "Shorten alarm.window"),
    ],
)
def test_an_alarm_that_cannot_work_is_refused(scenario, settings, message):
    with pytest.raises(sh.InputError, match=message):
        sh.fault_alarm(scenario.with_overrides({"alarm": settings}))
