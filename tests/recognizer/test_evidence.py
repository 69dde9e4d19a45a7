"""Repeated rows are evidence, and a state on a grid stands for its cell."""

import os
import subprocess
import sys
from itertools import product
from pathlib import Path

import numpy as np
import pytest

import steadyhold as sh
from steadyhold_recognizer.rules.room import is_correct


@pytest.fixture(scope="module")
def thermostat():
    """20,000 readings in steps of 0.5 K, and how many of them someone overrode."""
    random = np.random.default_rng(0)
    warmth, overridden = random.integers(32, 49, 20_000) / 2, random.random(20_000) < 0.01
    return warmth[:, None], np.where((warmth <= 20) ^ overridden, "heat", "cool"), int(overridden.sum())


def test_the_majority_wins_and_the_rest_is_counted(thermostat, tmp_path):
    states, actions, overridden = thermostat
    rules = sh.Recognizer().fit(states, actions)
    assert rules.predict([[16], [20], [20.5], [24]]).tolist() == ["heat", "heat", "cool", "cool"]
    assert len(rules.rules) == 2
    rules.save(tmp_path / "rules.json")
    assert sh.load(tmp_path / "rules.json").overruled == rules.errors(states, actions) == overridden


@pytest.mark.parametrize("method", ["rule-list", "template"])
def test_fit_counts_the_rows_that_it_goes_against(thermostat, command, method):
    states, actions, overridden = thermostat
    sh.write_table("log.csv", ["T", "action"], zip(states[:, 0], actions, strict=True))
    line = "fit", "log.csv", "--out", "rules.json", "--method", method
    result = command(*line, "--json").json
    assert result["errors"] == (sh.load("rules.json").predict(states) != actions).sum()
    assert f"{result['errors']} errors" in command(*line).out
    if method == "rule-list":
        assert result["overruled"] == result["errors"] == overridden


def test_a_table_that_lists_each_pair_once_admits_them_all():
    states, actions = [[0], [0], [1], [1]], ["a", "b", "b", "c"]
    rules = sh.Recognizer().fit(states, actions)
    assert (rules.describe(), rules.overruled, rules.errors(states, actions)) == (["otherwise b"], 0, 0)


def test_a_tie_in_a_log_is_no_freedom_from_error():
    states, actions = [[0]] * 4, ["a", "a", "b", "b"]
    assert sh.Recognizer().fit(states, actions).errors(states, actions) == 2


def test_an_action_that_is_always_outnumbered_is_never_given():
    rules = sh.Recognizer().fit([[0], [0], [0], [1]], ["a", "a", "z", "b"])
    assert {rule.action for rule in rules.rules} == {"a", "b"}


@pytest.mark.parametrize("margin", [0.0, 0.1, 0.45])
def test_rules_on_a_grid_are_right_on_whole_cells(margin):
    random, step = np.random.default_rng(1), np.array([0.08, 0.3])
    places = np.array(list(product(range(40), range(25))))
    places = places[random.random(len(places)) < 0.7]  # A controller has no action for some cells.
    centres = np.round([2.24, -3] + places * step, 10)
    actions = (places @ [1, 2] > 45).astype(int) + (places @ [1, -1] > 20)
    rules = sh.Recognizer(margin).fit(centres, actions)
    for corner in product([-0.499999, 0.499999], repeat=2):
        assert (rules.predict(centres + step * corner) == actions).all()
    assert is_correct(rules)


WITHOUT_NUMBA = """
import numpy as np
from steadyhold_recognizer.rules.lookup import index
from steadyhold.cli import main
import steadyhold as sh

states, answers, usual = sh.read_table("log.csv").states, [], dict(vars(index))
for barred in ("_MOST_TILED_AXES", "MOST_CELLS"):  # A grid, and then pages; `fit` uses tiles.
    setattr(index, barred, 0)
    answers.append(sh.load("compiled.json").predict(states))
np.save("answers.npy", answers)
vars(index).update(usual)
main(["fit", "log.csv", "--out", "plain.json"])
"""


@pytest.mark.long
def test_fit_gives_the_same_rules_with_numba_off(command):
    states = np.random.default_rng(0).random((16, 2))
    actions = (states[:, 0] > states[:, 1]).astype(int)
    sh.write_table("log.csv", ["a", "b", "action"], zip(*states.T, actions, strict=True))
    command("fit", "log.csv", "--out", "compiled.json")
    run = [sys.executable, "-W", "error::RuntimeWarning", "-c", WITHOUT_NUMBA]
    subprocess.run(run, env=os.environ | {"NUMBA_DISABLE_JIT": "1"}, check=True, timeout=120)
    assert Path("plain.json").read_text() == Path("compiled.json").read_text()
    assert (np.load("answers.npy") == actions).all()
