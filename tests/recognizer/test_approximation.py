import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import steadyhold as sh
from steadyhold_recognizer.methods.approximation import Gain, Learner, LeastSquaresGain, flow, penalty

CORNERS, XOR = [[0, 0], [0, 1], [1, 0], [1, 1]], [-1, 1, 1, -1]


def test_gain_one_over_n_gives_the_running_mean():
    learner = Learner(0.0)
    assert_array_equal([learner.step(learner.c - x) for x in (2, 4, 9)], [[2], [3], [5]])


def test_a_gradient_or_bounds_of_another_length_are_refused():
    with pytest.raises(sh.InputError, match="Give 2 finite"):
        Learner([0, 0]).step(1)
    with pytest.raises(sh.InputError, match="bounds"):
        Learner([0, 0], bounds=([0, 0, 0], 1))


def test_the_continuous_form():
    assert_allclose(flow(lambda _t, c: c - 5, 0.0, Gain(delay=1), until=9), [4.5], rtol=1e-7)
    # With the gain a / (1 + t) the gap falls as (1 + t)^-a, along each eigenvector of a full gain.
    assert_allclose(flow(lambda _t, c: c, [1, 1], Gain([1, 2], 1), 9), [0.1, 0.01], rtol=1e-6)
    assert_allclose(flow(lambda _t, c: c, [1, -1], Gain([[3, 1], [1, 3]], 1), 9), [0.01, -0.01], rtol=1e-6)


def test_the_full_gain_is_recursive_least_squares():
    gain = LeastSquaresGain(100)
    for learner in (Learner([0, 0], gain), Learner([0, 0], gain)):  # The first must not use the gain up.
        for basis, value in zip([(1, 0), (1, 1), (1, 2)], [1, 3, 5], strict=True):
            learner.observe(basis, value)
        assert_allclose(learner.c, [1.001628, 1.995033], atol=5e-7)


def test_another_loss_learns_the_median():
    learner = Learner(0.0, Gain(2.0))
    for value in np.random.default_rng(0).exponential(size=3000):
        learner.observe([1.0], value, loss_slope=np.sign)
    assert_allclose(learner.c, np.log(2), atol=0.05)


@pytest.mark.parametrize(
    "settings",
    [{"power": 0.5}, {"power": 1.1}, {"scale": [1, 0]}, {"scale": [[1, 2], [2, 1]]}, {"delay": -1}],
)
def test_gains_that_would_not_converge_are_refused(settings):
    with pytest.raises(sh.InputError):
        Gain(**settings)


def test_the_penalty_method():
    learner = Learner(0.0, Gain(0.5, 10, 0.602))
    *_, last = learner.search(lambda c, _n: (c[0] - 2) ** 2 + penalty([c[0] - 1], 9), 200, 0.01)
    assert_allclose(last, 1.1, atol=1e-6)


def regulator_cost(c):
    """The matrix P for which x·Px is ∫(q² + u²)dt under q'' = u = -c₁q - c₂q'."""
    cross = (1 + c[0] ** 2) / (2 * c[0])
    rate = (2 * cross + c[1] ** 2) / (2 * c[1])
    return np.array([[c[1] * cross + c[0] * rate - c[0] * c[1], cross], [cross, rate]])


@pytest.mark.parametrize("seed", range(5))
def test_paired_episodes_find_the_optimal_regulator(seed):
    starts = np.random.default_rng(seed).normal(size=(501, 2))
    learner = Learner([3, 0.5], Gain(0.5, 10, 0.602), bounds=(0.2, 5), step_limit=0.25)
    assert_allclose(np.trace(regulator_cost(learner.c)), 13.667, atol=5e-4)
    *_, last = learner.search(lambda c, n: starts[n] @ regulator_cost(c) @ starts[n], 500, 0.1, seed)
    assert 2.828427 <= np.trace(regulator_cost(last)) < 2.83


def test_potentials_learn_exclusive_or_in_four_updates():
    model = sh.Potential(beta=1, standardize=False).fit(CORNERS, XOR)
    assert np.abs(model.charges).tolist() == [1] * 8
    assert_allclose(model.scores(CORNERS)[:, 1], 0.399576 * np.array(XOR), atol=5e-7)


def test_potentials_decide_by_their_scores_even_where_those_underflow():
    random = np.random.default_rng(0)
    states, queries = random.normal(size=(2, 300, 2))
    actions = np.digitize(np.hypot(*states.T), [0.7, 1.4])
    model = sh.Potential().fit(states, actions)
    assert model.errors(states, actions) == 0
    assert_array_equal(model.predict(queries), model.scores(queries).argmax(axis=1))
    assert not model.scores([[500, 0]]).any() and model.decide([500, 0]) == 2


def test_a_separating_function_needs_a_rich_enough_basis():
    assert sh.SeparatingFunction(1).fit(CORNERS, XOR).errors(CORNERS, XOR) > 0
    assert sh.SeparatingFunction(2).fit(CORNERS, XOR).errors(CORNERS, XOR) == 0
    states = np.random.default_rng(0).normal(size=(100, 4))
    assert (
        sh.SeparatingFunction().fit(states, states.argmax(axis=1)).errors(states, states.argmax(axis=1)) == 0
    )


def test_a_committee_of_three_learns_what_one_rule_cannot():
    errors = [sh.Committee(3, seed=seed).fit(CORNERS, XOR).errors(CORNERS, XOR) for seed in range(10)]
    assert errors.count(0) >= 8  # Convergence is not guaranteed.
    assert sh.Committee(1).fit(CORNERS, XOR).errors(CORNERS, XOR) > 0
    with pytest.raises(sh.InputError, match="odd"):
        sh.Committee(2)
    with pytest.raises(sh.InputError, match="tells two apart"):
        sh.Committee().fit(CORNERS, [0, 1, 2, 2])
