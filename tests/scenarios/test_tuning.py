import numpy as np
import pytest

import steadyhold as sh
from steadyhold_recognizer.rules.room import is_correct


@pytest.fixture(scope="module")
def brief(spinner):
    return spinner.with_overrides({"duration": 40.0})


def test_a_badly_set_deadband_is_put_right(command):
    result = command(
        "tune", "spinner-mistuned", "--steps", 200, "--runs", 16, "--out", "good.json", "--json"
    ).json
    # The tuned baseline costs about 43 here; benchmarks/methods.py compares the two on the same runs.
    assert result["before"]["cost"] > 200 and result["after"]["cost"] < 1.1 * 43
    simulated = sh.campaign("spinner-mistuned", "good.json", result["after"]["runs"]).metrics
    assert simulated["cost"].mean() == result["after"]["cost"] and simulated["held"].all()


def test_a_fuel_limit_is_met_at_some_cost(brief):
    free = sh.tune(brief, "template", steps=60)
    limited = sh.tune(brief, free.controller, fuel_limit=0.9 * free.after.impulse, steps=100)
    assert free.after.cost < free.before.cost
    assert 0.9 < limited.after.impulse / limited.fuel_limit <= 1 and free.after.cost < limited.after.cost


def test_a_fuel_limit_that_is_not_met_fails(command):
    outcome = command("tune", "spinner-mistuned", "--steps", 1, "--runs", 2, "--fuel-limit", 0.1)
    assert outcome.code == 1 and "NOT met" in outcome.out


def test_a_rule_list_stays_correct(brief):
    table = sh.precedents(brief)
    rules = sh.Recognizer().fit(table.states[::-12], table.actions[::-12])
    tuned = sh.tune(brief, rules, steps=20, runs=8)
    assert tuned.after.cost < tuned.before.cost and is_correct(tuned.controller)
    assert tuned.controller.face_count == rules.face_count


@pytest.mark.parametrize("blank", [sh.Partitions(5), sh.Potential()], ids=lambda blank: blank.kind)
def test_classifiers_are_improved_in_a_copy(brief, blank):
    table = sh.precedents(brief)
    given = blank.fit(table.states[::-25], table.actions[::-25]).to_dict()
    tuned = sh.tune(brief, blank, steps=30, runs=4)
    assert tuned.after.cost < tuned.before.cost and blank.to_dict() == given


def test_a_users_own_function_is_tuned_by_its_keywords(spinner):
    def make(band):
        return lambda w: "coast" if abs(w[2] - 1) < band else "z+" if w[2] < 1 else "z-"

    only_spin = spinner.with_overrides({"duration": 5.0, "region.start": [0, 0, 0.02]})
    tuned = sh.tune(only_spin, make, parameters={"band": 0.001}, steps=10)
    assert tuned.parameters["band"] > 0.001 and tuned.after.cost < tuned.before.cost
    assert tuned.controller(np.array([0, 0, 0.5])) == "z+"


def test_a_controller_with_nothing_to_tune_says_so(command):
    outcome = command("tune", "spinner", "--controller", "none")
    assert outcome.code == 2 and "no parameters to tune" in outcome.err
