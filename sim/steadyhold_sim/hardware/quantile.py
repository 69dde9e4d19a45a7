"""The normal law's quantile, with no branch or library call: it vectorizes, and is the same on every machine."""

import math

import numpy as np

from steadyhold_core.jit.arithmetic import multiply_add
from steadyhold_core.jit.kernels import inline

_DIVIDEND = (0.453642210148e-4, 0.0204231210245, 0.342242088547, 1.0, 0.322232431088)
_DIVISOR = (0.38560700634e-2, 0.103537752850, 0.531103462366, 0.588581570495, 0.0993484626060)
_ARTANH = tuple(2 / power for power in (11, 9, 7, 5, 3, 1))

_ROOT_OF_A_HALF = np.float64(math.sqrt(0.5)).view(np.uint64)
_ONE, _TWO_TO_THE_52 = np.array([1.0, 2.0**52]).view(np.uint64)
_MANTISSA_BITS, _MANTISSA = np.uint64(52), np.uint64(2**52 - 1)


@inline
def tail_depth(probability: float) -> float:
    """-2 log of the smaller tail, with the sign of the quantile."""
    return math.copysign(2.0 * _logarithm(min(probability, 1.0 - probability)), probability - 0.5)


@inline
def quantile_at(depth: float) -> float:
    """Odeh and Evans's approximation (Applied Statistics, algorithm AS 70), within 1.5e-8."""
    root = np.sqrt(abs(depth))
    return math.copysign(root - _polynomial(_DIVIDEND, root) / _polynomial(_DIVISOR, root), depth)


@inline
def _logarithm(value: float) -> float:
    """Split a positive value into 2^e m, with m from √½ to √2. Then log m = 2 artanh((m - 1) / (m + 1))."""
    bits = np.float64(value).view(np.uint64) + (_ONE - _ROOT_OF_A_HALF)
    exponent = np.uint64(bits >> _MANTISSA_BITS | _TWO_TO_THE_52).view(np.float64) - (2.0**52 + 1023)
    mantissa = np.uint64((bits & _MANTISSA) + _ROOT_OF_A_HALF).view(np.float64)
    ratio = (mantissa - 1.0) / (mantissa + 1.0)
    return float(multiply_add(exponent, math.log(2), ratio * _polynomial(_ARTANH, ratio * ratio)))


@inline
def _polynomial(coefficients: tuple[float, ...], x: float) -> float:
    total = coefficients[0]
    for index in range(1, len(coefficients)):
        total = multiply_add(total, x, coefficients[index])
    return total
