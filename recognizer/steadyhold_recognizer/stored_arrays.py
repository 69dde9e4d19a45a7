"""Reading a controller file's arrays. Compiled code trusts their shapes, so all are checked here."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from steadyhold_core.arrays import Floats
from steadyhold_core.errors import InputError
from steadyhold_recognizer.states import as_numbers


def read_arrays(
    document: Mapping[str, Any], axes: Mapping[str, tuple[str, ...]], known: Mapping[str, int]
) -> dict[str, Floats]:
    """Read each array named in `axes`. Axes of one name have one length, which `known` gives for some."""
    lengths, arrays = dict(known), {}
    for name, named in axes.items():
        array = as_numbers(document[name], name)
        if array.shape == (0,) and len(named) == 2:  # JSON cannot say how wide no rows are.
            array = array.reshape(0, lengths.get(named[1], 0))
        wanted = tuple(map(lengths.setdefault, named, array.shape))
        if array.ndim != len(named) or array.shape != wanted or not np.isfinite(array).all():
            raise ValueError(f"{name} should hold finite numbers in the shape ({', '.join(named)})")
        arrays[name] = array
    return arrays


def whole_numbers(name: str, values: NDArray[Any], least: int, most: int) -> NDArray[np.int64]:
    """Check a stored array that compiled code indexes or counts by."""
    if not ((values == np.rint(values)) & (least <= values) & (values <= most)).all():
        raise ValueError(f"{name} should hold whole numbers from {least} to {most}")
    return values.astype(np.int64)


def damaged(error: Exception) -> InputError:
    problem = f"it lacks {error}" if isinstance(error, KeyError) else str(error).removesuffix(".")
    return InputError(f"The controller is damaged: {problem}.")
