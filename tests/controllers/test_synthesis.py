import os
from dataclasses import replace
from itertools import product

import numpy as np
import pytest

import steadyhold as sh
from steadyhold.design import synthesize as design
from steadyhold.design.catalog import controller_for
from steadyhold_controllers.action_sets import action_coordinates, action_table, mirrored_actions
from steadyhold_controllers.scoring import score
from steadyhold_controllers.synthesis.list_fitting import ListFitter
from steadyhold_controllers.synthesis.switching_signals import switching_weights
from steadyhold_controllers.synthesis.visits import Visits
from steadyhold_recognizer.rules.input_lists import InputList
from steadyhold_recognizer.signals import LinearSignal
from steadyhold_sim.loop.batch import Batch


def points_of_guard_cubes(recognizer):
    """The corners, the centre and some random points of each cube, shaped (points, precedents, features)."""
    known = recognizer.precedents
    offsets = np.vstack(
        [list(product((-1, 0, 1), repeat=3)), np.random.default_rng(0).uniform(-1, 1, (20, 3))]
    )
    return known.states + offsets[:, None] * (1 - 1e-9) * known.guard[:, None] * known.scale


def test_it_can_give_the_teachers_best_action_on_every_guard_cube():
    scenario = sh.scenario("spinner", {"synthesis": {"closed_loop": False}})
    table, recognizer = sh.precedents(scenario), sh.synthesize(scenario)
    assert recognizer.precedents.guard.min() > 0
    for points in points_of_guard_cubes(recognizer):
        assert (recognizer.predict(points[:1000]) == table.actions).all()


def test_in_closed_loop_it_is_short_correct_and_cheaper_than_the_tuned_deadband(spinner, spinner_recognizer):
    recognizer, teacher, names = spinner_recognizer, design.teacher(spinner), list(spinner.actions)
    known = recognizer.precedents
    assert len(recognizer.rules) <= 32 and recognizer.face_count <= 134
    assert (known.states == sh.precedents(spinner).states).all()
    assert (len(known), len(recognizer.labels), known.shrunk) == (1000, 20, 0)

    values = teacher.action_values(known.states)
    worst_admitted = values.min(axis=1) + recognizer.notes["tolerance_share"] * teacher.stakes(values)
    assert (values <= worst_admitted[:, None]).sum(axis=1).mean() == pytest.approx(1 + 0.4 * 19, rel=0.03)
    assert known.admissible.sum(axis=0).max() < 800  # No one action comes near to being correct.
    for points in points_of_guard_cubes(recognizer):
        taken = values[np.arange(len(known)), [names.index(action) for action in recognizer.predict(points)]]
        assert (taken <= worst_admitted * (1 + 1e-12)).all()

    ours, rival = (sh.campaign(spinner, one, runs=1000).metrics for one in (recognizer, "deadband"))
    assert ours["held"].all()
    assert ours["cost"].mean() <= 0.99 * rival["cost"].mean()


def test_the_template_needs_one_signal_and_a_rule_for_each_action(pendulum_proof):
    _, recognizer, proof = pendulum_proof
    assert len(recognizer.signals) == 1 and len(recognizer.rules) <= 6 and proof.holds
    assert recognizer.trial.passed and sum(recognizer.notes["fired"]) == pytest.approx(1, abs=1e-4)


@pytest.mark.long
def test_the_size_is_the_users_choice(pendulum_proof):
    scenario, usual, _ = pendulum_proof
    short = sh.synthesize(scenario, rules=3)
    assert len(short.rules) == 3 and short.trial.passed
    costs = [sh.campaign(scenario, each, runs=100).metrics["cost"].mean() for each in (usual, short)]
    assert costs[0] < costs[1]
    with pytest.raises(sh.InputError, match=r"shortest correct list found has \d rules, and at most 1"):
        sh.synthesize(
            scenario.with_overrides({"synthesis.near_best": False, "synthesis.precedents": 50}), rules=1
        )


def fitted(states, regret, known, table, signals=(), price=1e-3):
    fitter, random = (
        ListFitter(known, known.admissible, table, np.zeros(states.shape[1])),
        np.random.default_rng(0),
    )
    visits = Visits(states, regret / len(states))
    draft = fitter.improved(fitter.blank(signals, visits), visits, price, [price, price], 60, random)
    for _ in range(50):
        draft = fitter.improved(draft, visits, price, [1e3], 60, random)
        if not fitter.wrong(draft).any():
            return draft
    raise AssertionError("It is never correct.")


@pytest.mark.parametrize(("best_face", "expected"), [(0.3, 0.3), (0.8, 0.8), (0.01, 0.05), (2.0, 0.94)])
def test_a_face_goes_to_its_best_place_but_not_into_a_guard_cube(best_face, expected):
    known = sh.Recognizer(margin=0.1, scale=1.0).with_precedents([[0.0], [1.0]], [0, 1]).precedents
    states = np.linspace(0, 1, 2001)[:, None]
    (boxes,) = fitted(
        states, np.hstack([states > best_face, states <= best_face]) * 1.0, known, np.arange(2)
    ).lists
    (face,) = np.ravel(boxes[:2])[np.isfinite(np.ravel(boxes[:2]))]
    assert face == pytest.approx(expected, abs=0.011)


@pytest.mark.parametrize("seed", range(3))
def test_lists_are_correct_on_whole_cubes_whatever_the_regret_asks_for(seed):
    random, table = np.random.default_rng(seed), np.arange(6).reshape(2, 3)
    states, signals = random.normal(size=(60, 3)), [LinearSignal("s", [1, -0.5, 0])]
    rows, actions = np.nonzero((random.random((60, 6)) < 0.4) | np.eye(6, dtype=bool)[np.arange(60) % 6])
    blank = sh.Recognizer(margin=0.5).with_precedents(states[rows], actions)
    draft = fitted(random.normal(size=(500, 3)), random.random((500, 6)), blank.precedents, table, signals)
    lists = [
        InputList(name, tuple(range(size)), boxes)
        for name, size, boxes in zip("ab", (2, 3), draft.lists, strict=True)
    ]
    recognizer = blank.with_lists(lists, np.array(blank.labels)[table], signals)
    assert recognizer.precedents.shrunk == 0
    for points in points_of_guard_cubes(recognizer):
        answers = recognizer.predict(np.clip(points, *recognizer.range))
        assert set(zip(range(60), answers, strict=True)) <= set(zip(rows, actions, strict=True))


def test_the_signal_is_the_plane_on_which_a_regulator_switches():
    random, levels = np.random.default_rng(0), np.array([[-1.0], [0.0], [1.0]])
    errors = random.normal(size=(5000, 4))
    regret = (errors @ [1.0, 0.4, 0.0, -2.0] - levels).T ** 2
    (weights,) = switching_weights(regret - regret.min(axis=1, keepdims=True), errors, levels, random)
    np.testing.assert_allclose(weights / weights[0], [1.0, 0.4, 0.0, -2.0], rtol=0.03)


def test_all_the_combinations_are_known_in_any_order_and_two_rotors_act_by_sum_and_difference(spinner):
    commands = np.random.default_rng(0).permutation(list(product((0.0, 2.0), (5.0,), (-1.0, 0.0, 3.0))))
    inputs, table = action_table(commands)
    assert inputs == [0, 2] and commands[table[1, 0]].tolist() == [2, 5, -1]
    assert action_table(commands[1:])[0] == []
    rotors = np.array([[0, 0], [0.5, 0.5], [-0.5, -0.5], [0.1, -0.1], [-0.1, 0.1]])
    assert sorted(action_coordinates(rotors)[0].tolist()) == [[1, -1], [1, 1]]


def test_only_a_symmetric_plant_is_mirrored(spinner, pendulum_proof):
    world = pendulum_proof[0].design_world
    np.testing.assert_array_equal(world.commands[mirrored_actions(world)], -world.commands)
    assert mirrored_actions(spinner.design_world) is None


def test_actions_that_are_all_the_same_need_one_rule(cart):
    small = {"sensors": {}, "synthesis.duration": 10.0, "synthesis.precedents": 20, "teacher.nodes": 5}
    assert len(design.synthesize(cart(small | {"actions": {"off": 0.0, "idle": 0.0}})).rules) == 1


def test_control_states_join_the_sample(spinner):
    scenario = spinner.with_overrides({"synthesis.closed_loop": False, "synthesis.precedents": 100})
    known = design.synthesize(scenario, control_states=np.array([[0.01, 0.0, 1.01]])).precedents
    assert known.states[~known.training].tolist() == [[0.01, 0.0, 1.01]]


def test_runs_and_ratings_do_not_depend_on_the_number_of_threads(spinner, spinner_recognizer, monkeypatch):
    teacher, results = design.teacher(spinner), []
    states = np.random.default_rng(0).normal([0, 0, 1], 0.03, (3000, 3))
    for cores in (1, 3):
        monkeypatch.setattr(os, "sched_getaffinity", lambda _, cores=cores: range(cores), raising=False)
        simulated = score(
            spinner.design_world, controller_for(spinner, spinner_recognizer).policy, 0, 50, cores
        )
        results.append((simulated.metrics["cost"], teacher.action_values(states)))
    np.testing.assert_equal(*results)


def test_ctrl_c_does_not_wait_for_design_runs(spinner, spinner_recognizer, monkeypatch):
    world, finish, batches = replace(spinner.design_world, steps=10**8), Batch.finish, []

    def interrupted(batch, should_stop):
        batches.append(batch)
        if batch.runs[0] == 0:
            raise KeyboardInterrupt  # It reaches the main thread where that waits for this batch.
        finish(batch, should_stop)

    monkeypatch.setattr(Batch, "finish", interrupted)
    with pytest.raises(KeyboardInterrupt):
        score(world, controller_for(spinner, spinner_recognizer).policy, 0, 16, threads=2)
    assert max(batch.step for batch in batches) < world.steps
