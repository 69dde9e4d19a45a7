"""Brute force here visits every cell that the faces cut the space into."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose

import steadyhold as sh
from steadyhold_recognizer.rules.boxes import Rule
from steadyhold_recognizer.rules.room import face_room, is_correct


def small_problem(seed):
    random = np.random.default_rng(seed)
    features = 2 + seed % 2
    states = random.normal(size=(30, features)) if seed % 3 else random.integers(4, size=(40, features))
    scale = random.uniform(0.5, 2, features)
    return sh.Recognizer(0.6, scale, seed).fit(states, random.integers(3, size=len(states)))


@pytest.fixture(scope="module", params=range(6))
def rec(request):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("steadyhold_recognizer.rules.shorten._STEPS", 0)
        return small_problem(request.param)


def cells(rec):
    lower, upper, actions = rec.boxes
    cuts = [np.unique([*low, *high]) for low, high in zip(lower.T, upper.T, strict=True)]
    low = np.array(list(itertools.product(*(axis[:-1] for axis in cuts))))
    high = np.array(list(itertools.product(*(axis[1:] for axis in cuts))))
    return low, high, actions[((lower <= low[:, None]) & (high[:, None] <= upper)).all(axis=2).argmax(axis=1)]


def distances_to_cells(rec, states):
    low, high, actions = cells(rec)
    gaps = (states[:, None].clip(low, high) - states[:, None]) / rec.precedents.scale
    return np.linalg.norm(gaps, axis=2), actions


def correct_by_brute_force(rec):
    low, high, actions = cells(rec)
    first, last = rec.precedents.cubes
    touches = ((low < last[:, None]) & (first[:, None] <= high)).all(axis=2)
    return not (touches & ~rec.precedents.admissible[:, actions]).any()


def moved(rec, rule, feature, side, value):
    rules = list(rec.rules)
    bounds = {"lower": rules[rule].lower.copy(), "upper": rules[rule].upper.copy()}
    bounds[side][feature] = value
    rules[rule] = Rule(**bounds, action=rules[rule].action)
    return rec.with_rules(rules)


def faces(rec):
    sides = {"lower": rec.boxes.lower, "upper": rec.boxes.upper}
    return [(*where, side) for side, bounds in sides.items() for where in np.argwhere(np.isfinite(bounds))]


@pytest.mark.parametrize("few", [0, 100])
def test_radii_match_brute_force(rec, few, monkeypatch):
    monkeypatch.setattr("steadyhold_recognizer.rules.radius._FEW_RULES", few)
    rec = rec.with_rules(rec.rules)  # It has no least radius yet.
    states = np.random.default_rng(0).normal(0, 2, (200, len(rec.feature_names)))
    distances, actions = distances_to_cells(rec, states)
    other = actions != rec.predict(states)[:, None]
    assert_allclose(rec.radius(states), np.where(other, distances, np.inf).min(axis=1), atol=1e-12)

    distances, actions = distances_to_cells(rec, rec.precedents.states)
    assert_allclose(rec.least_radius, distances[~rec.precedents.admissible[:, actions]].min(), atol=1e-12)


def test_least_radius_of_many_precedents_is_the_least_of_their_radii():
    states = np.random.default_rng(0).normal(size=(1500, 2))
    rec = sh.Recognizer().fit(states, states[:, 0] > np.sin(states[:, 1]))
    assert rec.least_radius == rec.radius(states).min()


def test_one_action_everywhere_has_an_infinite_radius():
    rec = sh.Recognizer().fit([[0], [1], [1]], ["a", "a", "b"])
    assert rec.least_radius == rec.radius([[0.5]])[0] == np.inf


def test_a_face_is_correct_at_the_ends_of_its_room_and_wrong_one_double_beyond(rec):
    assert correct_by_brute_force(rec)
    for rule, feature, side in faces(rec)[::3]:
        low, high = face_room(rec, rule, feature, side)
        assert low <= getattr(rec.rules[rule], side)[feature] <= high
        for end, beyond in ((low, np.nextafter(low, -np.inf)), (high, np.nextafter(high, np.inf))):
            at_end = moved(rec, rule, feature, side, end)
            assert is_correct(at_end)
            assert correct_by_brute_force(at_end)
            if rec.range[0][feature] <= beyond < rec.range[1][feature]:
                past_end = moved(rec, rule, feature, side, beyond)
                assert not is_correct(past_end)
                assert not correct_by_brute_force(past_end)


def test_a_cube_may_be_shared_by_two_rules():
    rec = sh.Recognizer(0.5).fit([[0], [1], [2]], ["a", "b", "a"])
    rules = [Rule([0.5], [1.0], "b"), Rule([1.0], [1.5], "b"), Rule([-np.inf], [np.inf], "a")]
    assert is_correct(rec.with_rules(rules))
    rules[1] = Rule([np.nextafter(1.0, 2)], [1.5], "b")
    assert not is_correct(rec.with_rules(rules))
