"""The array types. In the loop the last axis is the lane: one run of a batch."""

from ctypes import addressof, c_char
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


def address_of(array: NDArray[Any]) -> int:
    """Of a C-ordered array's first element. A batch asks for hundreds, and `ctypes.data` is several times slower."""
    try:
        return addressof(_NO_BYTES.from_buffer(array))
    except TypeError:  # It is read-only, or in another order.
        if not array.flags.c_contiguous:
            raise ValueError(f"An array of shape {array.shape} is not in C order.") from None
        return array.ctypes.data


def aligned(values: NDArray[Any]) -> NDArray[Any]:
    """A C-ordered copy that starts on a cache line. In NumPy's own arrays, half of all vectors may straddle two."""
    memory = np.empty(values.nbytes + 64, np.uint8)
    copy: NDArray[Any] = np.ndarray(values.shape, values.dtype, memory, -address_of(memory) % 64)
    copy[...] = values
    return copy
