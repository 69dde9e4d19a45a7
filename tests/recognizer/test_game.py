import math
from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import chdtr, ndtr

import steadyhold as sh
from steadyhold_recognizer.methods import game
from steadyhold_recognizer.methods.game import Bayes, Gaussian, Uncertain, best_linear, best_slab

PAIR = Gaussian([0, 0], [[4, 1], [1, 2]]), Gaussian([1, 1], np.diag([0.5, 1]))


def test_slabs_on_one_feature():
    pair = Gaussian(0, 1), Gaussian(1, 4)
    slab = best_slab(*pair)
    assert_allclose([slab.lower, slab.upper, slab.error(*pair)], [-1.847545, 1.180878, 0.304967], atol=5e-7)
    assert slab.predict([-2, 0, 2]).tolist() == [2, 1, 2]
    assert_allclose(Bayes(*pair).error(), 0.304967, atol=2e-6)


def test_a_point_that_is_not_finite_gets_no_class():
    for rule in (game.Slab(np.ones(2), 0, 1, 1), Bayes(*PAIR)):
        with pytest.raises(sh.InputError, match="z2 = nan"):
            rule.predict([[0, np.nan]])


def test_a_prior_in_percent_is_refused():
    rule, side = game.Slab(np.ones(1), 0, 1, 1), Uncertain(0, 1, [1])
    with pytest.raises(sh.InputError, match="prior"):
        game.worst_error(rule, side, side, 50)
    with pytest.raises(sh.InputError, match="prior"):
        rule.error(Gaussian(0, 1), Gaussian(1, 1), 50)


def test_classes_that_cannot_be_told_apart_get_the_likelier_answer():
    for pair in ((Gaussian(0, 1), Gaussian(0, 2)), (Gaussian(0, 1), Gaussian(0, 1))):
        slab = best_slab(*pair, 0.2)
        assert slab.error(*pair, 0.2) == 0.2 and set(slab.predict([-9, 0, 9])) == {2}


@pytest.mark.parametrize("variance", [2, 2 + 1e-13, 2 - 1e-13])
def test_equal_variances_need_one_threshold(variance):
    rule = best_linear(Gaussian(1, 2), Gaussian(4, variance), 0.3)
    threshold = 2.5 + 2 * math.log(3 / 7) / 3
    assert rule.predict([threshold - 1e-9, threshold + 1e-9]).tolist() == [1, 2]


def test_the_three_rules_on_two_features():
    rules = best_linear(*PAIR), best_slab(*PAIR), Bayes(*PAIR)
    slab = rules[1]
    assert_allclose([*slab.direction, slab.lower, slab.upper], [0.9573, 0.2890, 0.1800, 2.6639], atol=6e-5)
    assert_allclose(game.mixing_weight(slab, *PAIR), -13.62, atol=5e-3)
    errors = [rules[0].error(*PAIR), slab.error(*PAIR), rules[2].error()]
    assert_allclose(errors, [0.26569, 0.23241, 0.20940], atol=5e-6)
    random = np.random.default_rng(0)
    first, second = (random.multivariate_normal(side.mean, side.covariance, 100_000) for side in PAIR)
    counted = [((rule.predict(first) == 2).mean() + (rule.predict(second) == 1).mean()) / 2 for rule in rules]
    assert_allclose(counted, errors, atol=0.003)


@pytest.mark.parametrize(("features", "ratio", "gap"), [(2, 15.04, 0.09880), (10, 4.653, 0.27459)])
def test_the_worst_gaps_from_slab_to_bayes(features, ratio, gap):
    def closed_form(m, c):
        t = m * c * np.log(c) / (c - 1)
        return (1 - chdtr(m, t) + chdtr(m, t / c)) / 2

    pair = [Gaussian(np.zeros(features), c * np.eye(features)) for c in (1, ratio)]
    assert_allclose(best_slab(*pair).error(*pair) - Bayes(*pair).error(), gap, atol=6e-6)
    ratios = np.geomspace(1.01, 1000, 20_000)
    assert_allclose((closed_form(1, ratios) - closed_form(features, ratios)).max(), gap, atol=6e-6)


@pytest.mark.parametrize(
    "covariance", [[[1, 1], [1, 1]], [[1, 0], [0, 0]], [[1, 0.5], [0, 1]], [[1, 0], [0, -1]]]
)
def test_a_singular_covariance_is_refused(covariance):
    with pytest.raises(sh.InputError, match="singular"):
        Gaussian([0, 0], covariance)


@pytest.mark.parametrize(
    ("b", "s", "r", "prior", "variances", "threshold", "value"),
    [
        (1, (1, 2), (1, 1.5), 0.3, (1, 1.5), -0.53965, 0.28463),
        (1, (0.25, 2), (1, 1.5), 0.4, (1.29849, 1.5), 0, 0.32426),
        (2, (0.5, 1), (1, 4), 0.5, (1, 4), 1.23758, 0.22973),
        (0.5, (0.5, 1), (1, 9), 0.5, (1, 1.28403), 0.5, 0.40427),
        (0.5, (0.5, 1), (4, 9), 0.5, (1, 4), 1.23316, 0.37590),
    ],
)
def test_the_five_saddle_points(b, s, r, prior, variances, threshold, value):
    saddle = game.saddle_point((-1, 0), (b, 9), s, r, prior)
    assert_allclose(
        [*saddle.variances, saddle.threshold, saddle.value], [*variances, threshold, value], atol=5e-6
    )


def test_a_game_that_cannot_be_won_has_a_constant_answer():
    saddle = game.saddle_point((0, 0), (1, 1), (0.5, 1), (1, 4), 0.3)
    assert (saddle.threshold, saddle.value, saddle.distinguishable) == (-math.inf, 0.3, False)
    with pytest.raises(sh.InputError, match="use minimax"):
        game.saddle_point((0, 1), (1, 2), (1, 1), (1, 1))


def test_saddle_points_match_brute_force():
    random, y = np.random.default_rng(0), np.concatenate([np.linspace(-12, 15, 5401), [-np.inf, np.inf]])
    for _ in range(300):
        b, prior, (s, r) = (
            random.uniform(0.1, 3),
            random.uniform(0.1, 0.9),
            np.sort(random.uniform(0.1, 5, (2, 2))),
        )
        worst = prior * ndtr(-y / np.sqrt(s[:, None])).max(0) + (1 - prior) * ndtr(
            (y - b) / np.sqrt(r[:, None])
        ).max(0)
        assert_allclose(game.saddle_point((0, 0), (b, b), s, r, prior).value, worst.min(), atol=1.2e-3)


def test_overlapping_means_have_no_pure_saddle_and_mixing_pays():
    sides = Uncertain(-1, 1, [1]), Uncertain(-1, 1, [4])
    rule = game.minimax(*sides)
    assert_allclose([rule.lower, rule.upper], [-2.033, 2.033], atol=5e-4)
    assert_allclose([game.maximin(*sides), game.worst_error(rule, *sides)], [0.33866, 0.42131], atol=5e-6)
    assert_allclose([game.mixed_error(1, 4, k * math.sqrt(3)) for k in (1.5, 3)], [0.4565, 0.4988], atol=5e-5)


def test_the_numerical_minimax_finds_the_saddle_point_among_useless_features():
    sides = (
        Uncertain([-1, -1], [0, 1], [np.diag([0.5, 1]), np.eye(2)]),
        Uncertain([2, -1], [3, 1], [np.eye(2), np.diag([4, 1])]),
    )
    assert_allclose(game.worst_error(game.minimax(*sides, linear=True), *sides), 0.22973, atol=1e-5)


def test_the_worst_error_is_the_worst_that_the_opponent_can_pick():
    ends = [((-1, 0.5), (0.2, 2)), ((1.5, 3), (0.3, 30))]
    sides = [Uncertain(*means, variances) for means, variances in ends]
    for rule in (game.Slab(np.ones(1), -1.5, 0.8, 1), game.Slab(np.ones(1), 1, math.inf, 2)):
        picks = [
            list(product(means, np.geomspace(*variances, count)))
            for (means, variances), count in zip(ends, (2, 60), strict=True)
        ]
        firsts, seconds = ([Gaussian(*pick) for pick in side] for side in picks)
        forced = max(rule.error(*pair, 0.4) for pair in product(firsts, seconds))
        assert forced - 1e-12 <= game.worst_error(rule, *sides, 0.4) < forced + 1e-4
