from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import steadyhold as sh
from steadyhold_recognizer.methods.templates import boolean_terms, capacity, chance_terms, zhegalkin_capacity

STATES, FRESH = np.random.default_rng(0).uniform(-1, 1, (2, 1000, 3))
BITS = np.array(list(product([0, 1], repeat=3)))


def law(x):
    return np.rint(9.5 + 5 * x[:, 0] + 3 * x[:, 1] ** 3 + 1.4 * x[:, 0] * x[:, 2]).astype(int)


def terms(model):
    return sorted(map(tuple, model.exponents.tolist()))


def test_the_bounds():
    assert_allclose(
        [chance_terms(1000, errors) for errors in (0, 50, 100)], [100.01, 66.67, 43.37], atol=5e-3
    )
    assert capacity(3, 3, 10, 65536) == 220
    assert_allclose(zhegalkin_capacity(10, 3, 5), 56.891, atol=5e-4)
    assert zhegalkin_capacity(10, 3, 100) == 1 + 10 + 45 + 120


def test_the_table_of_terms_against_sample_length():
    table = [round(boolean_terms(length)) for length in (*range(10, 101, 10), 1000, 10_000)]
    assert table == [3, 12, 22, 31, 41, 51, 61, 70, 80, 90, 987, 9983]


def test_an_ordered_law_is_recovered_and_its_formula_is_the_law():
    model = sh.Template(allowance=10).fit(STATES, law(STATES), feature_names="xyz")
    assert terms(model) == [(0, 0, 0), (0, 3, 0), (1, 0, 0), (1, 0, 1)]
    assert model.errors(STATES, law(STATES)) <= 10 and (model.predict(FRESH) == law(FRESH)).mean() > 0.98
    names = dict(zip("xyz", 1.1 * FRESH.T, strict=True), clip=np.clip)
    exec("\n".join(model.describe()[:-1]).replace("'", "_").replace("^", "**"), names)
    nearest = np.abs(names["u1"][:, None] - model.labels).argmin(axis=1)
    assert_array_equal(np.take(model.labels, nearest), model.predict(1.1 * FRESH))


def test_unordered_actions_get_a_polynomial_each():
    def rings(x):
        return np.array(["in", "out", "between"])[np.digitize(x[:, 0] ** 2 + x[:, 1] ** 2, [0.3, 0.8])]

    model = sh.Template(degree=2, allowance=3).fit(STATES, rings(STATES))
    assert terms(model) == [(0, 0, 0), (0, 2, 0), (2, 0, 0)] and model.coefficient_count == 9
    assert (model.predict(FRESH) == rings(FRESH)).mean() > 0.98


def test_vector_actions_are_ordered_along_each_axis():
    levels = np.rint([2 * STATES[:, 0], 3 * STATES[:, 1] * STATES[:, 2]]).clip(-1, 1) + 0.0
    actions = [f"({0.4 * u}, {v})" for u, v in levels.T]
    model = sh.Template(allowance=4).fit(STATES, actions)
    assert terms(model) == [(0, 1, 1), (1, 0, 0)] and model.coefficient_count == 2


@pytest.mark.parametrize("vector", [[], [np.nan]])
def test_a_vector_must_hold_finite_numbers(vector):
    with pytest.raises(sh.InputError, match="'off' has the vector"):
        sh.Template(vectors={"on": [1], "off": vector})


def test_no_template_within_the_limit_is_an_error_that_says_what_was_reached():
    with pytest.raises(sh.InputError, match=r"the best has \d+ errors. Raise terms"):
        sh.Template(terms=2, allowance=10).fit(STATES, law(STATES))
    with pytest.raises(sh.InputError, match="Lower the degree"):
        sh.Template(degree=10).fit(np.eye(30), range(30))


def test_zhegalkin_polynomials_of_majority_and_or():
    assert terms(sh.Zhegalkin().fit(BITS, BITS.sum(axis=1) > 1)) == [(0, 1, 1), (1, 0, 1), (1, 1, 0)]
    assert len(sh.Zhegalkin(degree=1).fit(BITS, BITS.any(axis=1)).exponents) == 7
    with pytest.raises(sh.InputError, match="degree 2 or less"):
        sh.Zhegalkin(2, most_degree=2).fit(BITS, BITS.any(axis=1))
    with pytest.raises(sh.InputError, match="only 0 and 1"):
        sh.Zhegalkin().fit(2 * BITS, BITS[:, 0])


@pytest.mark.parametrize("seed", range(10))
def test_a_short_zhegalkin_polynomial_is_recovered_from_a_quarter_of_its_table(seed):
    x = np.unpackbits(np.random.default_rng(seed).permutation(256)[:60, None].astype(np.uint8), axis=1)
    model = sh.Zhegalkin().fit(x, x[:, 0] ^ x[:, 1] & x[:, 2] ^ x[:, 3] & x[:, 4] & x[:, 5])
    assert model.describe()[0] == "p = x0 ⊕ x1*x2 ⊕ x3*x4*x5"


def test_random_labels_fit_far_below_the_table_so_it_is_no_certificate():
    random = np.random.default_rng(0)
    x = random.permutation(1024)[:100, None] >> np.arange(10) & 1
    labels = random.integers(0, 2, 100)
    model = sh.Zhegalkin().fit(x, labels)
    assert model.errors(x, labels) == 0 and len(model.exponents) < 45 < boolean_terms(100)
