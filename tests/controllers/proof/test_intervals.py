import math
from fractions import Fraction

import numpy as np
import pytest

from steadyhold_controllers.proof.trusted.intervals import (
    NotOnIntervalsError,
    as_interval,
    middle_and_radius,
    variables,
    weighted_sum,
)
from steadyhold_sim.plants import operations as ops


def accumulated(x, y):
    total = x
    total += y
    total *= x
    return total - x


FUNCTIONS = {
    "polynomial": lambda x, y: 3 - x * y + x * x * 0.1 - y / 7,
    "powers": lambda x, y: x**2 - y**3 + (x * x + 1) ** -1.5 + (2 + abs(y)) ** 0.3 + 2.0**x,
    "quotient": lambda x, y: x / (y * y + 0.1),
    "waves": lambda x, y: ops.sin(3 * x + y) * ops.cos(x * y) + np.tan(ops.sin(x)),
    "saturating": lambda x, y: ops.tanh(20 * x) + ops.arctan(x - y),
    "growing": lambda x, y: ops.exp(x - y) + np.log(1 + x**2),
    "root": lambda x, y: ops.sqrt(x * x + y**2),
    "corners": lambda x, y: (
        ops.absolute(x) * ops.maximum(x, y) - ops.minimum(0.3, y) + ops.clip(5 * x, -1, y)
    ),
    "jumps": lambda x, y: ops.where(x > y, x + 1, -y) + np.sign(y) + (x <= 0.2) * 2.0,
    "logic": lambda x, y: ops.where(((x > 0) & (y < 1)) | np.logical_not(y >= -1), x, y * y),
    "guarded": lambda x, y: ops.where(x != 0, y, 0.0),
    "arrays": lambda x, y: (np.array([[1.0, 2.0], [3.0, -1.0]]) @ np.sin(np.array([x, y])) * x).sum(),
    "in place": accumulated,
}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_both_forms_hold_every_sampled_value(name):
    function, random = FUNCTIONS[name], np.random.default_rng(0)
    lower = random.uniform(-2, 2, (2, 150))
    upper = lower + 10 ** random.uniform(-9, 0.3, lower.shape)
    with np.errstate(all="ignore"):
        found = function(*variables(lower, upper))
    middle, radius = middle_and_radius(lower, upper)
    defined = np.isfinite(found.lower)
    assert defined.mean() > 0.9
    for _ in range(30):
        points = np.clip(random.uniform(1.3 * lower - 0.3 * upper, 1.3 * upper - 0.3 * lower), lower, upper)
        values = np.array([function(*point) for point in points.T])
        linear = found.centre + (found.slopes * (points - middle) / radius).sum(axis=0)
        assert ((found.lower <= values) & (values <= found.upper))[defined].all()
        assert (np.abs(values - linear) <= found.error + 1e-15)[defined].all()
    # Bounds of ±inf would pass all that.
    assert np.median((found.upper - found.lower)[(upper - lower).max(axis=0) < 1e-4]) < 1e-3


def test_rounding_is_outward():
    for a, b in np.random.default_rng(1).normal(size=(200, 2)):
        found = (as_interval(a) * b + 0.1) / b - a
        exact = (Fraction(a) * Fraction(b) + Fraction(0.1)) / Fraction(b) - Fraction(a)
        assert Fraction(found.lower.item()) < exact < Fraction(found.upper.item())


def test_a_weighted_sum_is_rounded_outward_though_its_terms_cancel():
    for a, b, weight in np.random.default_rng(2).normal(size=(200, 3)):
        weights, terms = [weight, 1.0, -1.0], [a, 1e-9 * b, weight * a]
        found = weighted_sum(np.array(weights), list(map(as_interval, terms)))
        exact = sum(Fraction(w) * Fraction(x) for w, x in zip(weights, terms, strict=True))
        assert Fraction(found.lower.item()) < exact < Fraction(found.upper.item())


@pytest.mark.parametrize("large", [1e120, 1e170])
def test_a_reciprocal_is_enclosed_where_its_derivatives_underflow(large):
    with np.errstate(all="ignore"):
        found = 1 / variables(np.array([[large]]), np.array([[2 * large]]))[0]
    assert found.lower < 0.5 / large < 1 / large < found.upper


def test_a_variable_cancels_against_itself():
    (x,) = variables(np.array([[1.0]]), np.array([[2.0]]))
    assert (3 * x - x - 2 * x).upper < 1e-11


@pytest.mark.parametrize("function", [lambda x: 1 / x, ops.sqrt, np.log, lambda x: x**0.3])
@pytest.mark.parametrize("then", [ops.sin, ops.tanh, abs, lambda x: 0 * x, lambda x: ops.clip(x, 0, 1)])
def test_what_may_be_undefined_stays_so(function, then):
    with np.errstate(all="ignore"):
        assert np.isnan(then(function(*variables(np.array([[-1.0]]), np.array([[2.0]])))).lower).all()


def test_an_overflow_that_may_end_in_nan_is_undefined():
    x, y = variables(np.array([[0.0], [-1.0]]), np.array([[800.0], [2.0]]))
    with np.errstate(all="ignore"):  # At (800, 0) the product is inf × 0.
        assert np.isnan(ops.tanh(ops.exp(x) * y).lower).all()


@pytest.mark.parametrize(
    "function", [math.sin, lambda x: max(x, 0), np.floor, lambda x: np.interp(x, [0], [0])]
)
def test_what_has_no_enclosure_is_refused(function):
    with pytest.raises(NotOnIntervalsError):
        function(*variables(np.zeros((1, 1)), np.ones((1, 1))))
