"""What a plant may use beside arithmetic. Each works on floats, in compiled code and on intervals."""

from typing import Any

from numpy import absolute, arctan, cos, exp, maximum, minimum, sin, sqrt, tanh

from steadyhold_core.jit.arithmetic import where
from steadyhold_core.jit.kernels import inline

__all__ = ["absolute", "arctan", "clip", "cos", "exp", "maximum", "minimum", "sin", "sqrt", "tanh", "where"]


@inline
def clip(value: Any, lower: Any, upper: Any) -> Any:
    return minimum(maximum(value, lower), upper)
