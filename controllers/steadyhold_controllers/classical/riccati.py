"""The linear-quadratic regulator of a world's linearization."""

import numpy as np

from steadyhold_core.arrays import Floats

_DISCOUNT = 0.9999  # Makes a mode that no input reaches, such as a conserved momentum, harmless.


def regulator(a: Floats, b: Floats, error_weights: Floats, input_weights: Floats) -> tuple[Floats, Floats]:
    """P and K for e' = A e + B u with diagonal weights: the cost to go is eᵀPe, under u = −Ke."""
    from scipy.linalg import solve_discrete_are

    a, b, r = np.sqrt(_DISCOUNT) * a, np.sqrt(_DISCOUNT) * b, np.diag(input_weights)
    cost = solve_discrete_are(a, b, np.diag(error_weights), r)
    return cost, np.linalg.solve(r + b.T @ cost @ b, b.T @ cost @ a)


def scaled(a: Floats, b: Floats, half_width: Floats, full_scale: Floats) -> tuple[Floats, Floats]:
    """A and B for errors in half-widths and inputs as shares of `full_scale`."""
    return a * half_width / half_width[:, None], b * full_scale / half_width[:, None]
