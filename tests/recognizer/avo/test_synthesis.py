"""The dissertation's theorems, on random problems with and without ties."""

from fractions import Fraction
from functools import cache
from itertools import combinations_with_replacement, product

import numpy as np
import pytest
from scipy.optimize import Bounds, LinearConstraint, milp

from steadyhold_core.errors import InputError
from steadyhold_recognizer.methods.avo import (
    LiteralRecognizer,
    Problem,
    basis_operator,
    correct_algorithm,
    minimal_covers,
)

CASES = list(product([False, True], range(5)))
every_case = pytest.mark.parametrize(("ties", "seed"), CASES)


def samples(ties, seed, control=12):
    rng = np.random.default_rng(seed)
    while True:
        # A grid of tenths has exact ties, and ties but for rounding.
        grid = rng.permutation(list(product(range(4), range(5)))) / (10 if seed % 2 else 1)
        states = (grid if ties else rng.normal(size=(20, 2)))[: 4 + control]
        labels = rng.integers(0, 3, control)
        # The first control object is in two classes.
        rows, labels = [*range(4, 4 + control), 4], [*labels, (labels[0] + 1) % 3]
        found = states[:4], [0, 1, 2, 0], states[rows], labels
        if not any(Problem(*found).irregularities()):
            return found


@cache
def solved(ties, seed):
    problem = Problem(*samples(ties, seed))
    return problem, minimal_covers(problem)


def holds(problem, interval, state):
    anchor = problem.training.objects[interval.anchor, interval.feature]
    return interval.near < abs(Fraction(state[interval.feature]) - Fraction(anchor)) <= interval.far


@every_case
def test_theorem_2_2_2_a_basis_operator_is_large_on_its_interval_and_small_elsewhere(ties, seed):
    problem, covers = solved(ties, seed)
    normaliser = 2 * 4 * 2 + 1  # The least that the theorem allows.
    for j, cover in enumerate(covers):
        for interval in (cover.first + cover.second)[:2]:
            operator = basis_operator(problem.training, interval, j, normaliser)
            for state in problem.control.objects[::2]:
                estimate = operator.estimates(problem.training, state)[j]
                assert abs(estimate - holds(problem, interval, state)) <= Fraction(3, normaliser)


@every_case
def test_theorems_2_3_1_and_2_3_3_two_covers_err_on_chi_objects(ties, seed):
    problem, covers = solved(ties, seed)
    algorithm = correct_algorithm(problem, [cover.without_products() for cover in covers])
    wrong = (
        np.array([algorithm.answers(state) for state in problem.control.objects]) != problem.control.member
    )
    assert [np.flatnonzero(column).tolist() for column in wrong.T] == [cover.lost for cover in covers]


@every_case
def test_theorems_2_3_2_and_2_4_1_every_regular_problem_gets_a_correct_algorithm(ties, seed):
    problem, _ = solved(ties, seed)
    algorithm = correct_algorithm(problem)
    assert [algorithm.answers(state) for state in problem.control.objects] == problem.control.member.tolist()


def test_the_random_problems_need_second_covers_and_products():
    covers = [cover for case in CASES for cover in solved(*case)[1]]
    assert any(cover.second and not cover.lost for cover in covers)
    assert any(cover.lost for cover in covers)


def least_cost(problem, member):
    """Minimise W + W′ + χ over flags: in the first cover, in the second, and caught (or lost) objects."""
    sets = {
        tuple((near <= distances) & (distances <= far))
        for anchor in problem.training.objects
        for distances in abs(problem.control.objects - anchor).T
        for near, far in combinations_with_replacement(np.unique(distances), 2)
    }
    holding = np.array(sorted(sets), float).T
    q, count = holding.shape
    eye, none = np.eye(q), np.zeros_like(holding)
    constraints = [
        np.hstack([holding, none, 0 * eye])[member],  # The class is covered.
        np.hstack([-holding, none, q * eye])[~member],  # Others in the first cover are excess.
        np.hstack([none, holding, -eye])[~member],  # The excess is covered.
        np.hstack([none, -holding, q * eye])[member],  # The class's objects in the second cover are lost.
    ]
    floors = np.arange(2 * q) < member.sum()
    cost = np.concatenate([np.ones(2 * count), member])
    found = milp(
        cost, constraints=LinearConstraint(np.vstack(constraints), floors), integrality=1, bounds=Bounds(0, 1)
    )
    return round(found.fun)


def test_the_greedy_cover_is_close_to_the_least():
    excess = []
    for ties, seed in product([False, True], range(3)):
        problem = Problem(*samples(ties, seed, control=8))
        for cover, member in zip(minimal_covers(problem), problem.control.member.T, strict=True):
            excess.append(cover.cost - least_cost(problem, member))
    assert 0 <= min(excess) <= max(excess) <= 2
    assert np.mean(excess) < 0.5


@every_case
def test_the_compiled_algorithm_answers_as_the_general_model(ties, seed):
    literal = LiteralRecognizer().fit(*samples(ties, seed))
    problem, rng = literal.problem, np.random.default_rng(seed)
    states = [*problem.control.objects[:3], *rng.normal(0, 2, (3, 2))]
    intervals = [
        each
        for cover in literal.covers
        for part in (cover.first, cover.second, *cover.products)
        for each in part
    ]
    for index in rng.permutation(len(intervals))[:4]:
        i, k, near, far = intervals[index]
        state = rng.choice(problem.control.objects)
        edge = float(
            problem.training.exact[i][k] + int(rng.choice([-1, 1])) * (far if far < np.inf else near)
        )
        for value in np.nextafter(edge, [-np.inf, edge, np.inf]):
            states.append(np.where(np.arange(2) == k, value, state))

    algorithm = literal.algorithm
    for state, chosen, ambiguous in zip(states, *literal.answer(states), strict=True):
        estimates = algorithm.estimates(state)
        assert all(abs(estimate - round(estimate)) < 0.25 for estimate in estimates)
        assert chosen == np.argmax(list(map(round, estimates)))  # Class 0 is the commonest.
        assert ambiguous == (sum(map(algorithm.rule, estimates)) != 1)


@pytest.mark.parametrize("digits", [0, 9])
def test_the_compiled_algorithm_is_correct_on_a_larger_sample(digits):
    rng = np.random.default_rng(0)
    states = rng.permutation(np.unique(rng.normal(0, 3, (400, 3)).round(digits), axis=0))
    labels = np.array(["a", "b", "c", "d"])[2 * (states[:, 0] > states[:, 1]) + (states[:, 2] > 0)]
    literal = LiteralRecognizer().fit(states[:100], labels[:100], states[100:], labels[100:])
    assert literal.predict(states[100:]).tolist() == labels[100:].tolist()
    assert not literal.answer(states[100:])[1].any()
    assert literal.answer([[np.nan, 0, 0], [0, np.inf, 0]])[1].all()


@pytest.mark.parametrize(
    ("problem", "message"),
    [
        (([[0], [0]], ["a", "b"], [[1]], ["a"]), "classes 'a' and 'b' have the same"),
        (([[0]], [1], [[-2], [3], [2]], [1, 1, 0]), r"control objects 0 \[-2.0\] and 2 \[2.0\] are equally"),
        (([[0], [1]], [0, 1], [[5], [1]], [0, 1]), r"control object 1 \[1.0\] is training object 1"),
        (([[0]], [0], [[1, 2]], [0]), "1 features and control states 2"),
        (([[0]], [0], [[1]], ["a"]), "mix numbers and text"),
        ((np.arange(8000)[:, None], [0] * 8000) * 2, "past the limit"),
    ],
)
def test_a_problem_that_is_not_regular_is_refused_with_its_objects(problem, message):
    with pytest.raises(InputError, match=message):
        LiteralRecognizer().fit(*problem)
