"""Giving a recognizer, a file or a callable as the controller."""

import numpy as np
import pytest

import steadyhold as sh
from steadyhold.design.catalog import controller_for
from steadyhold_controllers.controller import first_actions
from steadyhold_recognizer.rules.room import is_correct

ONCE = """
class Once:
    fired = False

    def __call__(self, state):
        first, self.fired = not self.fired, True
        return "z+" if first else "coast"
"""


@pytest.fixture(scope="module")
def short():
    return sh.scenario("spinner", {"duration": 10.0})


@pytest.mark.parametrize("names", [["wz", "wx", "wy"], ["wy"]])
def test_features_are_matched_by_name(short, names):
    states = np.random.default_rng(0).normal(0, 1e-3, size=(200, len(names)))
    recognizer = sh.Recognizer().fit(states, np.where(states[:, -1] > 0, "y-", "y+"), feature_names=names)
    run = sh.simulate(short, recognizer, start=[0.0, 0.0, 1.0])
    columns = [short.feature_names.index(name) for name in names]
    assert (run.action == recognizer.predict(run.measured[:, columns])).all()
    assert set(run.action) == {"y-", "y+"}


def test_a_number_is_an_actions_place_unless_actions_are_named_by_numbers(short):
    assert set(sh.simulate(short, lambda _state: 2).action) == {"x-"}
    numbered = short.with_overrides({"actions": {"1": [0, 0, 0], "0": [1, 0, 0]}})
    assert set(sh.simulate(numbered, lambda _state: 0).action) == {"0"}


@pytest.mark.parametrize(
    ("controller", "said"),
    [
        ("deadbnd", "Did you mean 'deadband'"),
        ("missing.json", "cannot read it"),
        (42, "is not a controller"),
        (sh.Recognizer(), "no rules yet"),
        (lambda _state: "caost", "at step 0 .*Did you mean 'coast'"),
        (lambda state: state[7], "at step 0 with the state .*IndexError"),
    ],
)
def test_a_bad_controller_is_explained(short, controller, said):
    with pytest.raises(sh.InputError, match=said):
        sh.simulate(short, controller)


def test_a_recognizer_for_another_plant_is_refused(spinner_recognizer):
    with pytest.raises(sh.InputError, match="None is named 'wx'"):
        sh.simulate("pointing", spinner_recognizer)
    with pytest.raises(sh.InputError, match="reads a, b, but the scenario's features are wx, wy, wz"):
        sh.simulate("spinner", sh.Recognizer().fit([[0, 0]], ["coast"], feature_names=["a", "b"]))


def test_a_class_in_a_file_starts_afresh_in_each_run(short, tmp_path):
    (tmp_path / "once.py").write_text(ONCE)
    assert list(sh.campaign(short, tmp_path / "once.py", runs=3).metrics["impulse"]) == [0.075] * 3


@pytest.mark.parametrize("names", [["wx", "wy", "wz"], ["wz", "wx", "wy"], ["wy", "wx"]])
def test_the_loop_computes_signals_to_the_bit_and_compiles_nothing_for_new_ones(short, names):
    random, columns = np.random.default_rng(1), [short.feature_names.index(name) for name in names]
    compiled = set()
    for _ in range(3):
        signal, states = sh.LinearSignal("s", random.normal(size=len(names))), random.normal(size=(300, 3))
        own = states[:, columns]
        labels = np.where(signal.values(own) > 0, "y-", "y+")
        recognizer = sh.Recognizer().fit(own, labels, feature_names=names, signals=[signal])
        first = recognizer.rules[0]
        (face,) = (value for value in (first.lower[-1], first.upper[-1]) if np.isfinite(value))
        # On the border but for rounding, where another order of the terms would tip many decisions.
        states[:, columns[0]] += (face - signal.values(own)) / signal.coefficients[0]
        policy = controller_for(short, recognizer).policy
        simulated = np.array(list(short.actions))[first_actions(policy, states, 0)]
        assert (simulated == recognizer.predict(states[:, columns])).all() and set(simulated) == {"y-", "y+"}
        compiled.add(policy.params_type)
    assert len(compiled) == 1
    run = sh.simulate(short, recognizer)
    assert (run.action == recognizer.predict(run.measured[:, columns])).all()


def test_lists_on_a_sum_and_an_expression_run_replay_and_are_tuned(short, two_lists, tmp_path):
    run = sh.simulate(short, two_lists, start=[0.01, -0.02, 1.0])
    assert (run.action == two_lists.predict(run.measured)).all() and len(set(run.action)) > 2
    run.save(tmp_path / "a.run")
    assert sh.load_run(tmp_path / "a.run").check() is None
    knobs = controller_for(short, two_lists).knobs()
    for end in knobs.bounds:
        moved = knobs.allowed(end)
        assert knobs.count == 4 and is_correct(moved) and moved.rules != two_lists.rules


def test_where_a_signal_has_no_value_the_last_rule_decides(short, banded):
    rules = banded(short, {"root": "sqrt(wz + 10)"}, {"action": ([3.316], ["z+", "z-"])})
    controller, states = controller_for(short, rules), np.array([[0, 0, -9.0], [0, 0, -11.0]])
    simulated = first_actions(controller.policy, states, 0)
    assert [list(short.actions)[action] for action in simulated] == ["z+", "z-"]
    assert (controller.actions_at(states) == simulated).all()


def test_an_expression_has_the_same_bits_in_the_loop_and_in_the_library(short, banded):
    rules = banded(short, {"s": "tanh(wx) + exp(wy) * sin(wz)"}, {"action": ([0.8], ["z+", "z-"])})
    policy, states = controller_for(short, rules).policy, np.random.default_rng(0).normal(size=(5000, 3))
    memory = np.zeros((policy.memory_rows, len(states)))
    policy.decide(policy.params, memory, states.T.copy(), np.zeros(len(states), np.int32))
    assert (rules.extended(states) == policy.fields(memory)["columns"].T).all()
