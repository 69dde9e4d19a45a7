"""Monomials, as rows of exponents."""

from collections.abc import Sequence
from itertools import combinations, combinations_with_replacement
from math import comb

import numpy as np

from steadyhold_core.arrays import Floats, Integers
from steadyhold_core.errors import InputError
from steadyhold_core.jit.kernels import kernel

MOST_VALUES = 100_000_000
_MOST_MONOMIALS = 100_000


def monomials(variables: int, degree: int, rows: int = 1, *, boolean: bool = False) -> Integers:
    """All up to `degree`, in order of degree, if their values at `rows` states are few enough to hold."""
    sizes = range(degree + 1)
    count = sum(comb(variables, size) for size in sizes) if boolean else comb(variables + degree, degree)
    if count > min(_MOST_MONOMIALS, MOST_VALUES // rows):
        raise InputError(
            f"{variables} features have {count:,} monomials up to degree {degree}; with {rows:,} states the limit "
            f"is {min(_MOST_MONOMIALS, MOST_VALUES // rows):,}. Lower the degree, or take fewer features or states."
        )
    choose = combinations if boolean else combinations_with_replacement
    factors = (chosen for size in sizes for chosen in choose(range(variables), size))
    return np.array([np.bincount(np.array(chosen, int), minlength=variables) for chosen in factors], np.int64)


def evaluate(exponents: Integers, points: Floats) -> Floats:
    """Each monomial (columns) at each point (rows)."""
    values = np.ones((len(exponents), len(points)))
    for term, variable in np.argwhere(exponents):
        values[term] *= points[:, variable] ** exponents[term, variable]
    return values.T


def word(exponents: Integers, names: Sequence[str]) -> str:
    """One monomial as `x*y^2`; empty for the constant."""
    powers = zip(names, exponents, strict=True)
    return "*".join(f"{name}^{power}" if power > 1 else name for name, power in powers if power)


@kernel
def add_polynomials(exponents: Integers, coefficients: Floats, points: Floats, out: Floats) -> None:
    """Add a polynomial (a row of `coefficients`) to each row of `out`, for each column of `points`."""
    lanes = points.shape[1]
    monomial = np.empty(lanes)
    for term in range(len(exponents)):
        for lane in range(lanes):
            monomial[lane] = 1.0
        for feature in range(len(points)):
            values = points[feature]
            for _ in range(exponents[term, feature]):
                for lane in range(lanes):
                    monomial[lane] *= values[lane]
        for row in range(len(coefficients)):
            coefficient, total = coefficients[row, term], out[row]
            if coefficient != 0.0:
                for lane in range(lanes):
                    total[lane] += coefficient * monomial[lane]
