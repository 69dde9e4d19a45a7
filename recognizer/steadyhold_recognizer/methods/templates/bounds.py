"""Capacity bounds, and the number of terms below which a fit is unlikely to be chance. Logarithms are base 2."""

from math import comb, lgamma, log, log2

from steadyhold_core.errors import InputError
from steadyhold_core.settings import whole


def capacity(variables: int, degree: int, terms: int, values: int) -> float:
    """Bound the capacity of templates of `terms` monomials, whose coefficients each take one of `values`."""
    return _least(variables, degree, terms, values, comb(_count(variables) + _count(degree), degree))


def zhegalkin_capacity(variables: int, degree: int, terms: int) -> float:
    every = sum(comb(_count(variables), size) for size in range(_count(degree) + 1))
    return _least(variables, degree, terms, 2, every)


def chance_terms(length: int, errors: int = 0, chance: float = 0.1) -> float:
    """With fewer terms than this, a fit to `length` precedents with `errors` is luck with under that chance."""
    _check(length, chance)
    right = length - whole("errors", errors, 0, length - 2)
    ways = (lgamma(length + 1) - lgamma(errors + 1) - lgamma(right + 1)) / log(2)
    return (right + log2(chance) - ways + log2(1 - 2.0 ** (1 - right))) / log2(length)


def boolean_terms(length: int, chance: float = 0.1) -> float:
    """The like figure for Zhegalkin polynomials. It certifies nothing about one that was searched for."""
    _check(length, chance)
    return length - log2(length) + log2(chance)


def _least(variables: int, degree: int, terms: int, values: int, every_monomial: int) -> float:
    bits = log2(whole("values", values, 2, 2**64))
    naming = min(degree * log2(variables + 1), variables * log2(degree + 1))
    return min(whole("terms", terms, 0) * (naming + bits), every_monomial * bits)


def _count(value: int) -> int:
    return whole("The number of variables or the degree", value, 0, 500)


def _check(length: int, chance: float) -> None:
    whole("length", length, 2)
    if not 0 < chance < 1:
        raise InputError(f"chance = {chance!r}. Give a probability between 0 and 1, such as 0.1.")
