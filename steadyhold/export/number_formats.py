"""The three kinds of number that exported C computes in, and that arithmetic in Python, to the bit.

A *stored* number is what C holds: a float or a double as it is, and in fixed point a count of the column's steps.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from steadyhold_core.arrays import Floats
from steadyhold_core.errors import InputError, suggest

MOST_COUNTS = 2**31 - 1


@dataclass(frozen=True)
class NumberFormat:
    name: str
    c_type: str
    bits: int
    dtype: Any

    @property
    def is_fixed(self) -> bool:
        return self.name == "int32"

    @property
    def largest(self) -> float:
        return MOST_COUNTS if self.is_fixed else float(np.finfo(self.dtype).max)

    def stored(self, values: Any, steps: Any) -> Any:
        """The nearest stored numbers. Fixed point saturates, and takes halves away from zero."""
        with np.errstate(over="ignore"):
            if not self.is_fixed:
                return np.asarray(values, self.dtype)
            counts = np.clip(np.divide(values, steps), -MOST_COUNTS, MOST_COUNTS)
        return np.trunc(counts + np.copysign(0.5, counts)).astype(np.int64)

    def face(self, value: float, step: float) -> int:
        """The rank of the greatest stored number that is at most `value`, so that comparing with it is exact."""
        if self.is_fixed:
            return math.floor(min(max(value / step, -MOST_COUNTS - 1), MOST_COUNTS))
        with np.errstate(over="ignore"):
            nearest = self.dtype(value)
        return int(self.ranks(nearest)) - int(float(nearest) > value)

    def ranks(self, stored: Any) -> Any:
        """Whole numbers in the order of the stored ones, with neighbours 1 apart."""
        if self.is_fixed:
            return stored
        size = np.abs(stored).view(f"int{self.bits}").astype(np.int64)
        return np.where(stored < 0, -size, size)

    def literal(self, whole: int) -> str:
        least = -(2 ** (self.bits - 1))
        if whole == least:
            return f"INT{self.bits}_MIN"
        return f"{'-' if whole < 0 else ''}INT{self.bits}_C({abs(whole)})"

    def bits_of(self, stored: Any) -> str:
        """C text for its bits, which no option of a compiler can round."""
        return self.literal(int(stored if self.is_fixed else self.dtype(stored).view(f"int{self.bits}")))


FORMATS = {
    "double": NumberFormat("double", "double", 64, np.float64),
    "float": NumberFormat("float", "float", 32, np.float32),
    "int32": NumberFormat("int32", "int32_t", 32, np.int64),
}


def number_format(name: str) -> NumberFormat:
    if not isinstance(name, str) or name not in FORMATS:
        raise InputError(f"number = {name!r} is not double, float or int32. {suggest(str(name), FORMATS)}")
    return FORMATS[name]


def steps_for(limits: Floats) -> Floats:
    """The least powers of two with which 32 bits span more than ±`limits`."""
    return np.asarray(np.ldexp(1.0, np.frexp(np.where(limits > 0, limits, 1.0))[1] - 31))
