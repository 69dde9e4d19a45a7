"""Controllers and logs meet a scenario's features by name, and its actions by name or value."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier

import steadyhold as sh

ON_OFF = {"actions": {"on": [1.0], "off": [0.0]}}
STATES = np.random.default_rng(0).uniform(-0.1, 0.1, (200, 2))
PUSHES = np.where(STATES[:, 1] > 0, "left", "right")  # By the second column, the angle.


@pytest.fixture
def short(pendulum):
    return sh.scenario(pendulum, {"duration": 5.0})


def assert_pushes_against_the_angle(run):
    clear = np.abs(run.measured[:, 0]) > 0.005
    assert clear.any()
    assert (run.action == np.where(run.measured[:, 0] > 0, "left", "right"))[clear].all()


@pytest.mark.parametrize("names", [["Rate", "Angle"], ["rate (rad/s)", "angle (rad)"]])
def test_rules_bind_by_name(short, names):
    rules = sh.Recognizer().fit(STATES, PUSHES, feature_names=names)
    assert_pushes_against_the_angle(sh.simulate(short, rules, start=[0.03, -0.1]))


@pytest.mark.parametrize("use", [sh.simulate, sh.prove])
def test_rules_on_other_names_are_refused(use):
    rules = sh.Recognizer().fit([[0, 0, 0]], ["coast"], feature_names=["energy", "mass", "heat"])
    with pytest.raises(sh.InputError, match="reads energy, mass, heat"):
        use("spinner", rules)


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("steps", [[], [make_column_transformer(("passthrough", ["angle"]))]])
def test_an_outside_model_binds_by_name(short, steps):
    model = make_pipeline(*steps, DecisionTreeClassifier())
    model.fit(pd.DataFrame(STATES, columns=["rate", "angle"]), PUSHES)
    assert_pushes_against_the_angle(sh.simulate(short, model, start=[0.03, -0.1]))


def test_a_function_may_give_an_actions_value(short):
    heater = short.with_overrides(ON_OFF)
    for answer in (0.0, np.float32(0), [0.0], np.zeros(1)):
        assert set(sh.simulate(heater, lambda _state, answer=answer: answer).action) == {"off"}
    with pytest.raises(sh.InputError, match="value of the action 'off' but the place of 'on'"):
        sh.simulate(heater, lambda _state: 0)


def logged(scenario, text):
    Path("log.csv").write_text(text)
    return sh.precedents(scenario.with_overrides(ON_OFF | {"synthesis.table": "log.csv"}))


def test_a_logs_columns_are_found_by_name_and_its_numbers_are_values(short):
    table = logged(short, "Rate (rad/s),Angle,heater\n0.5,-1,1\n0.25,1,0\n")
    assert table.states.tolist() == [[-1, 0.5], [1, 0.25]]
    assert table.actions.tolist() == ["on", "off"]


def test_a_log_with_no_names_goes_by_place(short):
    assert logged(short, "0.5,-1,on\n0.25,1,off\n").states.tolist() == [[0.5, -1], [0.25, 1]]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("mass,heat,action\n0.5,-1,on\n0.25,1,off\n", "'angle'"),
        ("angle,rate,action\n0.5,-1,1\n0.25,1,0\n", "but the place of"),
        ("angle,rate,heater\n0.5,-1,7\n0.25,1,0\n", "log.csv does not fit .* gives 7"),
    ],
)
def test_a_log_that_could_be_misread_is_refused(short, text, said):
    with pytest.raises(sh.InputError, match=said):
        logged(short, text)


def test_a_logs_overruled_rows_are_counted_in_the_rules_and_the_report(short):
    Path("log.csv").write_text("angle,rate,action\n" + "0.01,0,left\n-0.01,0,right\n" * 3 + "0.01,0,right\n")
    scenario = short.with_overrides({"synthesis.table": "log.csv"})
    rules = sh.synthesize(scenario)
    assert (rules.overruled, rules.decide([0.01, 0])) == (1, "left")
    assert "1 row of its log" in str(sh.Report(scenario, runs=2, sections="recognizer").data)
