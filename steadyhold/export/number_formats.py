"""The kinds of number that exported C computes in, and that arithmetic in Python, to the bit.

A *stored* number is what C holds: a float or a double as it is, and in fixed point a count of steps from an origin.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from steadyhold_core.arrays import Floats
from steadyhold_core.errors import InputError, suggest

FLOAT_ROUNDING, FLOAT_UNDERFLOW = 2.0**-24, 2.0**-126
"""A float errs by at most this share of its size, or by this much near zero."""
PRODUCT_ROUNDING = 1.75
"""Counts by which a product in fixed point can err: 1 cut off, ¼ from its weight, and ½ from an ignored bit."""
MARGIN = 1 + 1e-6
"""On a bound, for the rounding of its own arithmetic."""


@dataclass(frozen=True)
class NumberFormat:
    name: str
    c_type: str
    bits: int
    dtype: Any

    @property
    def is_fixed(self) -> bool:
        return self.name.startswith("int")

    @property
    def largest(self) -> float:
        return 2 ** (self.bits - 1) - 1 if self.is_fixed else float(np.finfo(self.dtype).max)

    def stored(self, values: Any) -> Any:
        """The nearest stored numbers. Fixed point saturates, and takes halves away from zero."""
        if not self.is_fixed:
            with np.errstate(over="ignore"):
                return np.asarray(values, self.dtype)
        counts = np.clip(values, -self.largest, self.largest)
        return np.trunc(counts + np.copysign(0.5, counts)).astype(np.int64)

    def rank_above(self, value: float) -> int:
        """The rank of the least stored number that exceeds `value`, so that comparing with it is exact."""
        if self.is_fixed:
            return math.floor(min(max(value + 1, -self.largest), self.largest))
        nearest = self.stored(value)
        return int(self.ranks(nearest)) + int(float(nearest) <= value)

    def ranks(self, stored: Any) -> Any:
        """Whole numbers in the order of the stored ones, with neighbours 1 apart."""
        if self.is_fixed:
            return stored
        size = np.abs(stored).view(f"int{self.bits}").astype(np.int64)
        return np.where(stored < 0, -size, size)

    def weights(self, values: Any) -> Any:
        """As stored. In fixed point they are under ½, in units of 2⁻ᵇⁱᵗˢ."""
        return self.stored(np.ldexp(values, self.bits) if self.is_fixed else values)

    def product(self, weight: Any, stored: Any) -> Any:
        if not self.is_fixed:
            return weight * stored
        return weight * (stored & ~1 if self.bits == 32 else stored) >> self.bits

    def steps_for(self, limits: Floats) -> Floats:
        """The least powers of two with which counts span more than ±`limits`."""
        return np.asarray(np.ldexp(1.0, np.frexp(np.where(limits > 0, limits, 1.0))[1] - (self.bits - 1)))

    def sum_steps(self, terms: Floats) -> Floats:
        """For each row of weights times their counts' steps, a step in which no counts can make the sum wrap."""
        room = 1 - 2 * (np.count_nonzero(terms, axis=1) + 1) / self.largest
        return np.asarray(np.maximum(abs(terms).sum(axis=1) / room, 2.001 * abs(terms).max(axis=1)))

    def literal(self, whole: int) -> str:
        if whole == -(2 ** (self.bits - 1)):
            return f"INT{self.bits}_MIN"
        return f"{'-' if whole < 0 else ''}INT{self.bits}_C({abs(whole)})"

    def bits_of(self, stored: Any) -> str:
        """C text for its bits, which no option of a compiler can round."""
        return self.literal(int(stored if self.is_fixed else self.dtype(stored).view(f"int{self.bits}")))

    def constant(self, stored: Any) -> str:
        """The same, as the initializer of an entry in a table."""
        return self.bits_of(stored) if self.is_fixed else f"{{{self.bits_of(stored)}}}"


FORMATS = {
    "double": NumberFormat("double", "double", 64, np.float64),
    "float": NumberFormat("float", "float", 32, np.float32),
    "int32": NumberFormat("int32", "int32_t", 32, np.int64),
    "int16": NumberFormat("int16", "int16_t", 16, np.int64),
}


def number_format(name: str) -> NumberFormat:
    if not isinstance(name, str) or name not in FORMATS:
        raise InputError(f"number = {name!r} is none of {', '.join(FORMATS)}. {suggest(str(name), FORMATS)}")
    return FORMATS[name]


def float_sum_rounding(sizes: Floats, terms: Any) -> Floats:
    """Of a sum of so many products in floats, whose `sizes` add up to this. The weights are rounded too."""
    return np.asarray(((1 + FLOAT_ROUNDING) ** (terms + 1) - 1) * sizes + 2 * terms * FLOAT_UNDERFLOW)


def check_sizes(number: NumberFormat, sizes: Floats, what: str) -> None:
    """Sizes within 2⁶⁰ of 1 leave a float room for products and sums."""
    sizes = np.abs(sizes[sizes != 0])
    if number.bits < 64 and (np.abs(np.log2(sizes)) > 60).any():
        raise InputError(
            f"{what} have sizes from {sizes.min():.3g} to {sizes.max():.3g}, which {number.name} cannot hold. "
            "Change their units, or use double."
        )
