"""The array types. In the loop the last axis is the lane: one run of a batch."""

from ctypes import addressof, c_char
from itertools import count
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Integers = NDArray[np.integer[Any]]
Indices = NDArray[np.int32]
Flags = NDArray[np.bool_]
Words = NDArray[np.uint64]

Chosen = slice | Integers
"""Some lanes of a batch."""
EVERY = slice(None)

# These mark the fields that hold each run's own state, as against those that a whole batch shares.
LaneFloats = Annotated[Floats, "lanes"]
LaneIntegers = Annotated[Integers, "lanes"]
LaneIndices = Annotated[Indices, "lanes"]
LaneFlags = Annotated[Flags, "lanes"]
LaneWords = Annotated[Words, "lanes"]

_NO_BYTES: Any = c_char * 0
_LINE, _PAGE = 64, 4096
_places = count(step=13 * _LINE)


def address_of(array: NDArray[Any]) -> int:
    """Of a C-ordered array's first element. A batch asks for hundreds, and `ctypes.data` is several times slower."""
    try:
        return addressof(_NO_BYTES.from_buffer(array))
    except TypeError:  # It is read-only, or in another order.
        if not array.flags.c_contiguous:
            raise ValueError(f"An array of shape {array.shape} is not in C order.") from None
        return array.ctypes.data


def aligned(values: NDArray[Any]) -> NDArray[Any]:
    """A C-ordered copy that starts on a cache line. In NumPy's own arrays, half of all vectors may straddle two.

    Large ones start at different places in their pages, since the processor takes a load for dependent on any
    recent store to the same place in another page.
    """
    period = _PAGE if values.nbytes >= _PAGE else _LINE
    memory = np.empty(values.nbytes + period, np.uint8)
    offset = (next(_places) - address_of(memory)) % period
    copy: NDArray[Any] = np.ndarray(values.shape, values.dtype, memory, offset)
    copy[...] = values
    return copy
