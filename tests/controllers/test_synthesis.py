import os
import sys
from dataclasses import replace
from itertools import product

import numpy as np
import pytest

import steadyhold as sh
from steadyhold.design import synthesize as design
from steadyhold.design.catalog import controller_for
from steadyhold_controllers.proof.search.hardening import with_proved_set
from steadyhold_controllers.synthesis import warming
from steadyhold_controllers.synthesis.face_tuning import with_least_regret
from steadyhold_controllers.synthesis.judging import Judge
from steadyhold_controllers.synthesis.mending import mended
from steadyhold_controllers.synthesis.regret import Visits, sample_visits
from steadyhold_recognizer.rules.boxes import Rule
from steadyhold_recognizer.rules.room import is_correct
from steadyhold_sim.loop.batch import Batch


def points_of_guard_cubes(recognizer):
    """The corners, the centre and some random points of each cube, shaped (points, precedents, features)."""
    known = recognizer.precedents
    offsets = np.vstack(
        [list(product((-1, 0, 1), repeat=3)), np.random.default_rng(0).uniform(-1, 1, (20, 3))]
    )
    return known.states + offsets[:, None] * (1 - 1e-9) * known.guard[:, None] * known.scale


@pytest.mark.parametrize("strict", [{"closed_loop": False}, {"near_best": False}])
def test_it_can_give_the_teachers_best_action_on_every_guard_cube(strict):
    scenario = sh.scenario("spinner", {"synthesis": strict})
    table, recognizer = sh.precedents(scenario), sh.synthesize(scenario)
    assert recognizer.precedents.guard.min() > 0
    for points in points_of_guard_cubes(recognizer):
        assert (recognizer.predict(points[:1000]) == table.actions).all()


@pytest.mark.parametrize("seed", [0, 1])
def test_in_closed_loop_it_is_short_correct_and_as_cheap_as_the_tuned_deadband(spinner, seed):
    recognizer, teacher, names = sh.synthesize(spinner, seed), design.teacher(spinner), list(spinner.actions)
    known = recognizer.precedents
    assert len(recognizer.rules) <= 40
    assert (known.states[known.training] == sh.precedents(spinner, seed).states).all()

    values = teacher.action_values(known.states)
    least = teacher.action_values(np.array([[0.0, 0.0, 1.0]])).min()
    tolerance = 0.0005 + 0.005 * np.maximum(values.min(axis=1) - least, 0)
    for points in points_of_guard_cubes(recognizer):
        taken = values[np.arange(len(known)), [names.index(action) for action in recognizer.predict(points)]]
        assert (taken <= values.min(axis=1) + tolerance).all()

    ours, rival = (
        sh.campaign(spinner, one, runs=1000, seed=seed).metrics for one in (recognizer, "deadband")
    )
    assert ours["held"].all()
    assert ours["cost"].mean() <= 1.02 * rival["cost"].mean()


def test_regret_foretells_the_extra_cost_of_a_worse_controller(spinner):
    teacher, table = design.teacher(spinner), sh.precedents(spinner)
    worse = sh.Recognizer().fit(table.states[::3], table.actions[::3])
    visits = sample_visits(teacher, controller_for(spinner, worse).policy, 0, 20_000)
    taken = [list(spinner.actions).index(action) for action in worse.predict(visits.states)]
    extra = np.subtract(
        *(sh.campaign(spinner, one, runs=256).metrics["cost"].mean() for one in (worse, "teacher"))
    )
    assert extra > 1
    assert visits.weights.sum() == pytest.approx(1200, rel=0.05)
    assert visits.regret[np.arange(len(taken)), taken].sum() == pytest.approx(extra, rel=0.3)


@pytest.mark.parametrize(("best_face", "expected"), [(0.3, 0.3), (0.8, 0.8), (0.01, 0.05), (2.0, 0.95)])
def test_a_face_goes_to_its_best_place_but_not_into_a_guard_cube(best_face, expected):
    recognizer = sh.Recognizer(margin=0.1, scale=1.0).fit([[0.0], [1.0]], ["low", "high"])
    states = np.linspace(0, 1, 2001)[:, None]
    visits = Visits(states, np.hstack([states > best_face, states <= best_face]).astype(float), np.ones(2001))
    first = with_least_regret(recognizer, visits, ["low", "high"], 1e-6).rules[0]
    (face,) = (bound for bound in (*first.lower, *first.upper) if np.isfinite(bound))
    assert face == pytest.approx(expected, abs=1e-3)


def test_control_states_join_the_sample(spinner):
    scenario = spinner.with_overrides({"synthesis.closed_loop": False, "synthesis.precedents": 100})
    known = design.synthesize(scenario, control_states=np.array([[0.01, 0.0, 1.01]])).precedents
    assert known.states[~known.training].tolist() == [[0.01, 0.0, 1.01]]


def test_a_rule_that_nothing_needs_goes():
    recognizer = sh.Recognizer().fit([[0.0], [1.0]], ["low", "high"])
    states = np.linspace(0, 1, 100)[:, None]
    visits = Visits(states, np.hstack([states > 0.5, states <= 0.5]).astype(float), np.ones(100))
    padded = recognizer.with_rules([recognizer.rules[0], *recognizer.rules])
    assert with_least_regret(padded, visits, ["low", "high"], 1e-6).rules == recognizer.rules


def test_a_face_does_not_part_readings_that_a_coarse_sensor_makes_equal():
    recognizer = sh.Recognizer(margin=0.1, scale=1.0).fit([[0.0], [1.0]], ["low", "high"])
    # Taken together the readings at 0.7 do better as they are, though each half would gain by a change.
    states, values = np.full((4, 1), 0.7), np.array([[0.0, 1.0], [3.0, 0.0], [3.0, 0.0], [0.0, 1.0]])
    tuned = with_least_regret(recognizer, Visits(states, values, np.ones(4)), ["low", "high"], 1e-6)
    assert tuned.rules == recognizer.rules


def test_a_patch_takes_the_action_that_the_probes_favour_over_the_teachers(spinner, spinner_recognizer):
    state, names = np.array([[0.051, -0.047, 1.033]]), list(spinner.actions)
    values = 1e6 * (np.array([names]) != "coast")
    assert spinner_recognizer.decide(state[0]) != "coast"
    patched = mended(
        design.teacher(spinner), spinner_recognizer, [Visits(state, values, np.ones(1))], 1, 10.0
    )
    assert patched.decide(state[0]) == "coast" and is_correct(patched)


def test_a_sliver_too_thin_for_any_flight_is_mended_until_there_is_a_proved_set(pendulum_proof):
    scenario, sound, _ = pendulum_proof
    slivers = (Rule([at, -0.01], [at + 1e-12, 0.3], "hard right") for at in np.linspace(0, 0.01, 500))
    flawed = next(filter(is_correct, (sound.with_rules([sliver, *sound.rules]) for sliver in slivers)))
    assert not sh.prove(scenario, flawed, budget=20_000, reach=False).holds
    repaired = with_proved_set(design.teacher(scenario), flawed, np.random.default_rng(0))
    assert is_correct(repaired) and sh.prove(scenario, repaired, budget=20_000, reach=False).holds


def test_flights_and_ratings_do_not_depend_on_the_number_of_threads(spinner, spinner_recognizer, monkeypatch):
    teacher, results = design.teacher(spinner), []
    states = np.random.default_rng(0).normal([0, 0, 1], 0.03, (3000, 3))
    for cores in (1, 3):
        monkeypatch.setattr(os, "sched_getaffinity", lambda _, cores=cores: range(cores), raising=False)
        flown = Judge(spinner.design_world, 0, None).flown(spinner_recognizer, 50)
        results.append((flown.costs, teacher.action_values(states)))
    np.testing.assert_equal(*results)


def test_ctrl_c_does_not_wait_for_design_flights(spinner, spinner_recognizer, monkeypatch):
    world, advance, reached = replace(spinner.design_world, steps=10**7), Batch.advance, []

    def interrupted(batch, steps):
        advance(batch, steps)
        reached.append(batch.step)
        if batch.runs[0] == 0 and batch.step == steps:
            raise KeyboardInterrupt  # It reaches the main thread where that waits for this batch.

    monkeypatch.setattr(warming, "core_count", lambda: 2)
    monkeypatch.setattr(Batch, "advance", interrupted)
    with pytest.raises(KeyboardInterrupt):
        Judge(world, 0, None).flown(spinner_recognizer, 16)
    assert max(reached) < world.steps


@pytest.mark.filterwarnings("ignore::RuntimeWarning")  # Such quick rules lose runs.
@pytest.mark.parametrize("executable", [None, "/no/such/python"])
def test_a_first_start_needs_no_second_process(executable, pendulum_proof, monkeypatch, tmp_path):
    monkeypatch.setenv("STEADYHOLD_CACHE", str(tmp_path))
    monkeypatch.setattr(warming, "core_count", lambda: 2)
    monkeypatch.setattr(warming, "awaits_compiling", lambda _: True)
    monkeypatch.setattr(sys, "executable", executable)
    quick = {"synthesis.precedents": 20, "synthesis.closed_loop": False, "teacher.nodes": 11}
    assert is_correct(sh.synthesize(pendulum_proof[0].with_overrides(quick)))
