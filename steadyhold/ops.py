"""What a plant's function may use beside arithmetic, so that it compiles and can be used in a proof."""

from steadyhold_sim.plants.operations import (
    absolute,
    arctan,
    clip,
    cos,
    exp,
    maximum,
    minimum,
    sin,
    sqrt,
    tanh,
    where,
)

__all__ = ["absolute", "arctan", "clip", "cos", "exp", "maximum", "minimum", "sin", "sqrt", "tanh", "where"]
