"""What a plant may use beside arithmetic. Each works on floats, in compiled code and on intervals."""

from typing import Any

import numpy as np
from numba.extending import overload
from numpy import absolute, arctan, cos, exp, maximum, minimum, sin, sqrt, tanh

from steadyhold_core.jit.kernels import inline

__all__ = ["absolute", "arctan", "clip", "cos", "exp", "maximum", "minimum", "sin", "sqrt", "tanh", "where"]


@inline
def clip(value: Any, lower: Any, upper: Any) -> Any:
    return minimum(maximum(value, lower), upper)


def where(condition: Any, if_true: Any, if_false: Any) -> Any:
    """Choose between two values: a plant's stand-in for `if`."""
    chosen = np.where(condition, if_true, if_false)
    return chosen[()] if isinstance(chosen, np.ndarray) else chosen


@overload(where, jit_options={"forceinline": True})  # type: ignore[untyped-decorator]
def _compiled_where(condition: Any, if_true: Any, if_false: Any) -> Any:
    def choose(condition: Any, if_true: Any, if_false: Any) -> Any:
        return if_true if condition else if_false

    return choose
